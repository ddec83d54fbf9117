"""Searching an ordered list for where it changes, when some entries cannot be judged."""

from collections.abc import Callable

# Whether the entry at an index has the problem; None if that cannot be told.
Judge = Callable[[int], bool | None]


def narrow(low: int, high: int, judge: Judge, high_is_bad: bool) -> tuple[int, int]:
    """Close in on a change between two ends. Only unjudged entries lie between the results."""
    passed: set[int] = set()
    while open_ones := [i for i in range(low + 1, high) if i not in passed]:
        middle = open_ones[len(open_ones) // 2]
        bad = judge(middle)
        if bad is None:
            passed.add(middle)
        elif bad == high_is_bad:
            high = middle
        else:
            low = middle
    return low, high


def first_good_after(start: int, count: int, judge: Judge) -> tuple[int, int] | None:
    """The last bad entry and the good one after it. Strides double, since fixes come early."""
    last_bad, stride, passed = start, 1, set[int]()
    while ahead := [i for i in range(last_bad + 1, count) if i not in passed]:
        index = ahead[min(stride, len(ahead)) - 1]
        bad = judge(index)
        if bad is None:
            passed.add(index)
        elif bad:
            last_bad, stride = index, index - start
        else:
            return narrow(last_bad, index, judge, high_is_bad=False)
    return None
