"""The two searches: for a boundary in a history, and for the smallest thing that has a fault.

Neither knows what it searches. Each asks about a list of candidates, and reads the answers only as
far as it needs them.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import compress, pairwise, tee
from typing import TypeVar

T = TypeVar("T", bound=Hashable)
# For each candidate in turn: whether it has what is sought, or None if that cannot be told.
Ask = Callable[[Iterable[T]], Iterator[bool | None]]
Parents = Sequence[Sequence[int]]  # for each entry, the earlier ones that it directly follows


def boundary(
    parents: Parents,
    end: int,
    ask: Ask[int],
    width: int = 1,
    expect: Callable[[list[int], list[int]], None] | None = None,
) -> list[int]:
    """The entries that may be the first to have what `end` has. The last is known to have it.

    Invariant: the first entry that has it is among the suspects, which are the ancestors of an
    entry that has it, without those of any entry that lacks it. One without parents lacks it.
    Several suspects remain only if all but the last could not be judged.
    Before each round, `expect` hears of its entries, and of those that the next round may have.
    """
    ancestors = _ancestors(parents[: end + 1])
    suspects = ancestors[end]
    asked = {end}

    def best_of(entries: int) -> list[int]:
        """The untried ones whose ancestors cut these into equal parts."""
        untried = [index for index in _members(entries) if index not in asked]
        if not untried:
            return []
        sizes = {index: (ancestors[index] & entries).bit_count() for index in untried}
        part = entries.bit_count() / (width + 1)
        chosen = {min(untried, key=lambda i: abs(sizes[i] - n * part)) for n in range(1, width + 1)}
        return sorted(chosen, reverse=True)

    while newest_first := best_of(suspects):
        asked.update(newest_first)
        if expect:
            later, older = [], suspects
            for index in newest_first:
                later += best_of(older & ~ancestors[index])
                older &= ancestors[index]
            expect(newest_first, later + best_of(older))
        for index, has_it in zip(newest_first, ask(newest_first), strict=True):
            if has_it and suspects >> index & 1:
                suspects &= ancestors[index]
            elif has_it is False:
                suspects &= ~ancestors[index]
    return _members(suspects)


def boundary_ahead(start: int, count: int, ask: Ask[int], width: int = 1) -> list[int]:
    """As `boundary`, in a row where only `start` is known, and lacks it. Empty if none has it.

    Invariant: `known` is the furthest entry that lacks it. Strides double, as fixes come early.
    """
    known = start
    unjudged: set[int] = set()
    while ahead := [index for index in range(known + 1, count) if index not in unjudged]:
        gone = known - start
        strides = [(max(gone, 1) << n) - gone for n in range(bool(gone), bool(gone) + width)]
        chosen = sorted({ahead[min(stride, len(ahead)) - 1] for stride in strides})
        for index, has_it in zip(chosen, ask(chosen), strict=True):
            if has_it:
                return boundary(row(count, after=known), index, ask, width)
            if has_it is None:
                unjudged.add(index)
            else:
                known = index
    return []


def row(count: int, after: int = 0) -> Parents:
    """Entries that each follow the last. Those up to `after` are known to lack what is sought."""
    return [[index - 1] if index > after else [] for index in range(count)]


def _ancestors(parents: Parents) -> list[int]:
    """For each entry: itself and all that it descends from, without those that have no parents.

    A set of entries is the bits of an integer, since a history can have many thousands.
    """
    ancestors: list[int] = []
    for index, its_parents in enumerate(parents):
        bits = 1 << index if its_parents else 0
        for parent in its_parents:
            bits |= ancestors[parent]
        ancestors.append(bits)
    return ancestors


def _members(bits: int) -> list[int]:
    return [index for index in range(bits.bit_length()) if bits >> index & 1]


def smallest(start: T, cuts: Callable[[T], Iterable[T]], ask: Ask[T]) -> Iterator[T]:
    """Ever smaller things that have what `start` has. The caller may stop at any one.

    Invariant: each one that is given has it. No cut of the last one has.
    """
    kept = start
    while (smaller := first(cuts(kept), ask)) is not None:
        kept = smaller
        yield kept


def first(candidates: Iterable[T], ask: Ask[T]) -> T | None:
    """The first that has what is sought."""
    asked, given = tee(candidates)
    return next(compress(given, ask(asked)), None)


def subsets(items: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    """The cuts of delta debugging: each half, each quarter, all but each quarter, and so on."""
    parts = 1
    while parts < len(items):
        parts = min(2 * parts, len(items))
        ends = [index * len(items) // parts for index in range(parts + 1)]
        chunks = [items[start:stop] for start, stop in pairwise(ends)]
        yield from chunks
        if parts > 2:  # of two, each is all but the other
            for chunk in chunks:
                yield tuple(item for item in items if item not in chunk)
