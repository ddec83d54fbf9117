"""The contract of class_center_sample, and searches for inputs that break it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, count, product
from typing import NamedTuple

import class_center_model as model
import numpy as np
from class_center_model import Integers
from numpy.typing import ArrayLike
from scipy import stats


class Batch(NamedTuple):
    """One call's input: the labels of all ranks, each rank's number of classes, and S."""

    labels: list[int]
    shards: list[int]
    num_samples: int


DOCUMENTED = Batch(
    [10, 17, 15, 11, 9, 12, 18, 18, 17, 18, 19, 2, 8, 13, 11, 13, 9, 10, 0, 4], [10, 10], 6
)  # the two-GPU example of Paddle's docstring


class Faults(NamedTuple):
    """How an output breaks the contract."""

    dropped: list[int]  # positive classes that no rank returned
    mislabelled: list[int]  # positions whose new label does not select their own class
    surplus: int  # classes returned beyond max(S, positives), over all ranks


def positives(batch: Batch) -> list[Integers]:
    """Each rank's distinct labels, ascending, as indices into its own shard."""
    distinct = np.unique(batch.labels)
    firsts = np.cumsum(batch.shards) - batch.shards
    return [
        distinct[(distinct >= first) & (distinct < first + size)] - first
        for first, size in zip(firsts, batch.shards, strict=True)
    ]


def centres(batch: Batch, sampled: Sequence[ArrayLike]) -> list[int]:
    """All ranks' sampled classes in a row, numbered as the labels are."""
    firsts = np.cumsum(batch.shards) - batch.shards
    return [
        int(first + local) if 0 <= local < size else model.PAST_THE_SHARD
        for first, size, classes in zip(firsts, batch.shards, sampled, strict=True)
        for local in np.asarray(classes)
    ]


def selected(batch: Batch, remapped: ArrayLike, sampled: Sequence[ArrayLike]) -> list[int | None]:
    """The class that each new label selects, or None where it points past the last one."""
    row = centres(batch, sampled)
    return [row[index] if 0 <= index < len(row) else None for index in np.asarray(remapped)]


def faults(batch: Batch, remapped: ArrayLike, sampled: Sequence[ArrayLike]) -> Faults:
    """Judge an output by the contract alone, whatever produced it."""
    chosen = selected(batch, remapped, sampled)
    due = [max(batch.num_samples, own.size) for own in positives(batch)]
    return Faults(
        dropped=sorted(set(batch.labels) - set(centres(batch, sampled))),
        mislabelled=[i for i, label in enumerate(batch.labels) if chosen[i] != label],
        surplus=sum(max(0, np.size(got) - n) for got, n in zip(sampled, due, strict=True)),
    )


def certain(batch: Batch, remapped: ArrayLike, sampled: Sequence[ArrayLike]) -> tuple[list, ...]:
    """The part of an output that is not random: new labels, counts and leading positives."""
    rows = [np.asarray(classes).tolist() for classes in sampled]
    fronts = [row[: own.size] for row, own in zip(rows, positives(batch), strict=True)]
    return np.asarray(remapped).tolist(), [len(row) for row in rows], fronts


def modelled(batches: Iterable[Batch], step_11: model.Step11 | None = None) -> list[tuple]:
    """The model's (remapped, sampled) for each batch."""
    return [model.run(*batch, seed, step_11)[:2] for seed, batch in enumerate(batches)]


def tally(batches: Sequence[Batch], outputs: Sequence[tuple]) -> dict[str, int]:
    """How many batches show each fault."""
    found = [faults(batch, *output) for batch, output in zip(batches, outputs, strict=True)]
    return {
        "batches": len(found),
        "drop a positive": sum(bool(f.dropped) for f in found),
        "have a wrong label": sum(bool(f.mislabelled) for f in found),
        "oversample": sum(f.surplus > 0 for f in found),
    }


def agreeing(batches: Sequence[Batch], outputs: Sequence[tuple]) -> int:
    """How many outputs equal the model's in everything but the random negatives."""
    rows = zip(batches, outputs, modelled(batches), strict=True)
    return sum(certain(batch, *theirs) == certain(batch, *ours) for batch, theirs, ours in rows)


def random_batches(ranks: int, trials: int, seed: int) -> list[Batch]:
    """Small batches with uniform labels, unequal shards and any S that Paddle accepts."""
    rng = np.random.default_rng(seed)
    batches = []
    for _ in range(trials):
        shards = rng.integers(1, 21, size=ranks)
        labels = rng.integers(shards.sum(), size=rng.integers(1, 20 * ranks + 1))
        num_samples = int(rng.integers(1, shards.min() + 1))
        batches.append(Batch(labels.tolist(), shards.tolist(), num_samples))
    return batches


def uniform_batches(
    ranks: int, classes: int, size: int, num_samples: int, trials: int
) -> list[Batch]:
    """Batches of uniform labels over equal shards."""
    labels = np.random.default_rng(3).integers(ranks * classes, size=(trials, size))
    return [Batch(row, [classes] * ranks, num_samples) for row in labels.tolist()]


def smallest_drop() -> Batch:
    """The first batch to lose a positive on two equal shards, by shard size and then length."""
    batches = (
        Batch(list(labels), [size, size], num_samples)
        for size in count(1)
        for length in range(1, 2 * size + 1)
        for num_samples in range(1, size + 1)
        for labels in combinations(range(2 * size), length)
    )
    return next(batch for batch in batches if faults(batch, *model.run(*batch)[:2]).dropped)


def negative_chances(classes: int, num_samples: int) -> tuple[float, float]:
    """The exact chances that steps 5 to 7 pick the lowest and the highest negative.

    There is one positive. The lowest negative wins every tie, so it is picked when too few
    rivals drew a smaller key to fill the places. The highest loses every tie.
    """
    rivals, places = classes - 2, num_samples - 1
    room_left = stats.binom.cdf(places - 1, rivals, np.arange(classes + 1) / classes)
    return float(room_left[:-1].mean()), float(room_left[1:].mean())


def modelled_picks(classes: int, num_samples: int, trials: int, seed: int) -> Integers:
    """How often the model returns each class, when class 0 is the only positive."""
    rng = np.random.default_rng(seed)
    picks = [model.run([0], [classes], num_samples, rng).sampled[0] for _ in range(trials)]
    return np.bincount(np.concatenate(picks), minlength=classes)


def undersized_ranges(ranks: int, step: int = 10**5) -> list[tuple[int, int]]:
    """The lengths, to within `step`, at which the size wraps to a positive number and passes."""
    lengths = np.arange(step, 2**31, step)
    short = [
        0 < model.buffer_size(n, ranks) < model.buffer_needed(n, ranks) for n in lengths.tolist()
    ]
    changes = np.flatnonzero(np.diff([False, *short, False]))
    return [(int(lengths[a]), int(lengths[b - 1])) for a, b in changes.reshape(-1, 2)]


def searches(max_ranks: int, max_shard: int) -> Iterator[tuple[list[int], int]]:
    """Every (edges, label) up to these sizes, with labels from below 0 to beyond the last edge."""
    for ranks in range(1, max_ranks + 1):
        for shards in product(range(1, max_shard + 1), repeat=ranks):
            edges = np.cumsum([0, *shards]).tolist()
            yield from ((edges, label) for label in range(-2, edges[-1] + 3))


def search_strays(edges: list[int], label: int) -> bool:
    """Whether step 10's search reads outside `edges`."""
    try:
        model.find_rank(edges, label)
    except IndexError:
        return True
    return False
