"""Searching a list, a graph or a set for what is bad, when some entries cannot be judged."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import TypeVar

T = TypeVar("T")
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


def narrow_graph(parents: Sequence[Sequence[int]], end: int, judge: Judge) -> list[int]:
    """The entries that may be the first bad one, the known bad one last.

    Parents come before their children, and an entry without parents is good.
    """
    ancestors: list[int] = []  # as bit sets, each with its own entry
    for i, own in enumerate(parents[: end + 1]):
        ancestors.append(reduce(or_, (ancestors[parent] for parent in own), 1 << i) if own else 0)
    suspects, passed = ancestors[end], set[int]()
    while open_ones := [i for i in range(end) if suspects >> i & 1 and i not in passed]:
        half = suspects.bit_count() / 2
        middle = min(open_ones, key=lambda i: abs((ancestors[i] & suspects).bit_count() - half))
        bad = judge(middle)
        if bad is None:
            passed.add(middle)
        elif bad:
            end, suspects = middle, suspects & ancestors[middle]
        else:
            suspects &= ~ancestors[middle]
    return [i for i in range(end + 1) if suspects >> i & 1]


def smallest(items: Sequence[T], is_bad: Callable[[list[T]], bool | None]) -> list[T]:
    """Delta debugging: a bad subset of bad items, from which no one item can be dropped."""
    kept, parts = list(items), 2
    while len(kept) > 1:
        chunks = [kept[i * len(kept) // parts : (i + 1) * len(kept) // parts] for i in range(parts)]
        rests = ([item for item in kept if item not in chunk] for chunk in chunks)
        if chunk := next(filter(is_bad, chunks), None):
            kept, parts = chunk, 2
        elif parts > 2 and (rest := next(filter(is_bad, rests), None)):
            kept, parts = rest, parts - 1
        elif parts < len(kept):
            parts = min(2 * parts, len(kept))
        else:
            break
    return kept
