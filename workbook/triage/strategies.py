"""Searching a list, a graph or a set for what is bad, when some entries cannot be judged."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
# Whether the entry at an index has the problem; None if that cannot be told.
Judge = Callable[[int], bool | None]


def narrow(low: int, high: int, judge: Judge, high_is_bad: bool) -> tuple[int, int]:
    """Close in on a change between two ends. Only unjudged entries lie between the results."""
    unjudged: set[int] = set()
    while untried := [index for index in range(low + 1, high) if index not in unjudged]:
        middle = untried[len(untried) // 2]
        is_bad = judge(middle)
        if is_bad is None:
            unjudged.add(middle)
        elif is_bad == high_is_bad:
            high = middle
        else:
            low = middle
    return low, high


def first_good_after(start: int, count: int, judge: Judge) -> tuple[int, int] | None:
    """The last bad entry and the good one after it. Strides double, since fixes come early."""
    last_bad, stride = start, 1
    unjudged: set[int] = set()
    while ahead := [index for index in range(last_bad + 1, count) if index not in unjudged]:
        index = ahead[min(stride, len(ahead)) - 1]
        is_bad = judge(index)
        if is_bad is None:
            unjudged.add(index)
        elif is_bad:
            last_bad, stride = index, index - start
        else:
            return narrow(last_bad, index, judge, high_is_bad=False)
    return None


def one_that_works(
    count: int, works: Callable[[int], bool], fails_alike: Callable[[int], bool]
) -> int | None:
    """Strides double, since faults are mostly new. The last entry is always tried."""
    strides = sorted({min(2**power, count) - 1 for power in range(count.bit_length() + 1)} - {-1})
    found = next(filter(works, strides), None)
    if found is not None or not strides or fails_alike(strides[-1]):
        return found
    # Those that work may lie between the fault and the ones that are too old for the workload.
    last_alike = max(filter(fails_alike, strides), default=-1)
    too_old = min(index for index in strides if index > last_alike)
    _, first_other = narrow(last_alike, too_old, fails_alike, high_is_bad=False)
    return first_other if works(first_other) else None


def narrow_graph(parents: Sequence[Sequence[int]], end: int, judge: Judge) -> list[int]:
    """The entries that may be the first bad one, the known bad one last.

    Parents come before their children, and an entry without parents is good. Sets of entries are
    the bits of an integer, since a history can have many thousands.
    """
    ancestors = _ancestors(parents[: end + 1])
    suspects = ancestors[end]
    unjudged: set[int] = set()
    while untried := [index for index in _members(suspects) if index not in {end} | unjudged]:
        # The best entry to try is the one whose ancestors are half of the suspects.
        half = suspects.bit_count() / 2
        middle = min(untried, key=lambda i: abs((ancestors[i] & suspects).bit_count() - half))
        is_bad = judge(middle)
        if is_bad is None:
            unjudged.add(middle)
        elif is_bad:
            end, suspects = middle, suspects & ancestors[middle]
        else:
            suspects &= ~ancestors[middle]
    return _members(suspects)


def _ancestors(parents: Sequence[Sequence[int]]) -> list[int]:
    """For each entry: itself and all that it descends from, without those known to be good."""
    ancestors: list[int] = []
    for index, its_parents in enumerate(parents):
        bits = 1 << index if its_parents else 0
        for parent in its_parents:
            bits |= ancestors[parent]
        ancestors.append(bits)
    return ancestors


def _members(bits: int) -> list[int]:
    return [index for index in range(bits.bit_length()) if bits >> index & 1]


def smallest(items: Sequence[T], is_bad: Callable[[list[T]], bool | None]) -> list[T]:
    """Delta debugging: a bad subset of bad items, from which no one item can be dropped."""
    kept, parts = list(items), 2
    while len(kept) > 1:
        chunks = [kept[i * len(kept) // parts : (i + 1) * len(kept) // parts] for i in range(parts)]
        rests = ([item for item in kept if item not in chunk] for chunk in chunks)
        if bad_chunk := next(filter(is_bad, chunks), None):
            kept, parts = bad_chunk, 2
        elif parts > 2 and (bad_rest := next(filter(is_bad, rests), None)):  # of 2, each is a chunk
            kept, parts = bad_rest, parts - 1
        elif parts < len(kept):
            parts = min(2 * parts, len(kept))
        else:
            break
    return kept
