"""A numpy model of Paddle's GPU kernel for class_center_sample, for any number of ranks.

The step numbers are those of the comments in the kernel. The model keeps the kernel's faults.
Its random keys come from numpy, so it picks other negatives than a GPU would.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]
Step11 = Callable[[Integers, int], Integers]

# Stands for whatever lies in the buffer behind a rank's last class.
PAST_THE_SHARD = -1

# CUB's radix sort asks for a second copy of the keys and the values, and a few counters.
SORT_SCRATCH_PER_ELEMENT = 2.03


class Run(NamedTuple):
    """The labels that every rank returns, each rank's classes, and what each step produced."""

    remapped: Integers
    sampled: list[Integers]
    steps: dict[int, tuple[str, object]]


def run(
    labels: ArrayLike,
    shards: Sequence[int],
    num_samples: int,
    seed: int | np.random.Generator = 0,
    step_11: Step11 | None = None,
) -> Run:
    """Run the 14 steps on every rank. `shards` holds each rank's number of classes."""
    labels = np.asarray(labels, dtype=np.int64)
    check_arguments(labels, shards, num_samples)
    rng = np.random.default_rng(seed)

    sizes = np.array([0, *shards])
    longest = max(labels.size, *shards)
    allocated = buffer_size(longest, len(shards))
    if allocated <= 0:
        raise ValueError(f"The buffer's size overflows to {allocated}")
    edges = np.cumsum(sizes)

    drawn = [rng.integers(size, size=size) for size in shards]
    keys = [mark_positives(draw, labels - edges[rank]) for rank, draw in enumerate(drawn)]
    orders = [np.argsort(key, kind="stable") for key in keys]

    origin = np.argsort(labels, kind="stable")
    ascending = labels[origin]
    dense = np.cumsum(np.diff(ascending, prepend=ascending[0]) != 0)
    starts, bounds = rank_bounds(ascending, dense, edges)

    counts = (step_11 or scanned_counts)(bounds, num_samples)
    offsets = np.cumsum(counts)
    remapped = np.empty_like(labels)
    remapped[origin] = shift_labels(dense, starts, offsets - bounds)
    sampled = [copy_front(order, count) for order, count in zip(orders, counts[1:], strict=True)]

    steps = {
        1: ("Gather the shard sizes", sizes),
        2: ("Find the longest array to sort", longest),
        3: ("Allocate one buffer (elements)", allocated),
        4: ("Sum the sizes into shard edges", edges),
        5: ("Draw a key for each class", drawn),
        6: ("Give the positives keys below zero", keys),
        7: ("Sort each rank's classes by key", orders),
        8: ("Sort the labels", ascending),
        9: ("Number the distinct labels", dense),
        10: ("Count the positives before each edge", bounds),
        11: ("Decide how many classes each rank returns", counts),
        12: ("Sum those counts into offsets", offsets),
        13: ("Remap the labels", remapped),
        14: ("Return the front of each rank's order", sampled),
    }
    return Run(remapped, sampled, steps)


def check_arguments(labels: Integers, shards: Sequence[int], num_samples: int) -> None:
    """Reject what Paddle rejects. Like Paddle, never look at the labels' values."""
    if labels.ndim != 1 or labels.size == 0:
        raise ValueError(f"The labels must be a non-empty vector, but have shape {labels.shape}")
    if not 0 < num_samples <= min(shards):
        raise ValueError(f"num_samples must be from 1 to {min(shards)}, but is {num_samples}")


def buffer_needed(longest: int, ranks: int) -> int:
    """Step 2: the elements that four arrays, three tables of bounds and CUB's scratch take."""
    return 4 * longest + 3 * (ranks + 1) + int(SORT_SCRATCH_PER_ELEMENT * longest) + 1


def buffer_size(longest: int, ranks: int) -> int:
    """Step 3: that number as the kernel holds it, in an int32 that is assumed to wrap."""
    return (buffer_needed(longest, ranks) + 2**31) % 2**32 - 2**31


def mark_positives(keys: Integers, local_labels: Integers) -> Integers:
    """Step 6: make this shard's positives sort first, in ascending order."""
    own = local_labels[(local_labels >= 0) & (local_labels < keys.size)]
    marked = keys.copy()
    marked[own] = own - keys.size
    return marked


def find_rank(edges: Sequence[int], label: int) -> int:
    """Search as step 10 does, probe for probe, so that a stray read raises IndexError."""
    low, high = 0, len(edges) - 1
    while low < high:
        probe = (low + high) // 2 + 1
        if edges[probe] == label:
            return probe
        if edges[probe] > label:
            high = probe - 1
        else:
            low = probe
    return high


def rank_bounds(ascending: Integers, dense: Integers, edges: Integers) -> tuple[Integers, Integers]:
    """Step 10: where each rank's labels start, and how many distinct labels come before them."""
    edge_list = edges.tolist()
    owners = [find_rank(edge_list, label) for label in ascending.tolist()]
    starts = np.searchsorted(owners, np.arange(edges.size))
    return starts, np.append(dense, dense[-1] + 1)[starts]


def scanned_counts(bounds: Integers, num_samples: int) -> Integers:
    """Step 11 as shipped: a scan, whose left operand is its own previous output."""
    return np.array(list(accumulate(bounds, lambda a, b: max(num_samples, b - a))))


def adjacent_counts(bounds: Integers, num_samples: int) -> Integers:
    """Step 11 as intended: the left operand is the previous bound."""
    return np.array([0, *(max(num_samples, b - a) for a, b in pairwise(bounds))])


def shift_labels(dense: Integers, starts: Integers, shifts: Integers) -> Integers:
    """Step 13: move each rank's labels to where its classes lie among all the sampled ones."""
    shifted = dense.copy()
    for rank, (start, stop) in enumerate(pairwise(starts)):
        shifted[start:stop] += shifts[rank]
    return shifted


def copy_front(order: Integers, count: int) -> Integers:
    """Step 14: copy `count` classes, whether or not the shard has that many."""
    return np.append(order[:count], np.full(max(0, count - order.size), PAST_THE_SHARD))
