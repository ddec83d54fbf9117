"""Recovers the order in which a black-box float32 matrix product adds its terms, and replays it.

Make every term of a dot product 1, except for a huge term i and its negative, term j. Each 1 that
joins either of them before they cancel is rounded away, so the result tells how many terms lie
under the addition where i and j meet. Those counts determine the tree. The idea is FPRev's.

The black box is any `gemm(a, b)` that returns a·b for float32 arrays. Only numpy is needed:

    order = recover(np.matmul, m=11, n=11, k=128)
    assert (replay(order, a, b) == a @ b).all()
"""

from functools import lru_cache
from typing import Any, Callable, Dict, Iterator, List, Tuple

import numpy as np

Gemm = Callable[[np.ndarray, np.ndarray], np.ndarray]
# Terms are nodes 0 to k - 1. Row r of a tree names the two nodes that are added to make node k + r.
Tree = List[Tuple[int, int]]
# "trees": the distinct trees; "tree": the index of each output's tree, or UNKNOWN;
# "fused": for each output and term, whether the product is added without being rounded first.
Order = Dict[str, Any]

UNKNOWN = -1
HUGE = 2.0**100  # swallows the ones even in a float64 accumulator
INEXACT = 1 + 2.0**-12  # its square needs one bit more than float32 has


class NotATreeError(Exception):
    """The probes of an output contradict every fixed order of two-term additions."""


def recover(gemm: Gemm, m: int, n: int, k: int) -> Order:
    """The summation order of every output of an (m, k) by (k, n) product."""

    def dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Have all m·n outputs compute the same dot product, each in its own order."""
        return np.array(gemm(np.tile(left, (m, 1)), np.repeat(right[:, None], n, axis=1)))

    @lru_cache(maxsize=None)
    def meeting(i: int, j: int) -> np.ndarray:
        terms = np.ones(k, np.float32)
        terms[i], terms[j] = HUGE, -HUGE
        return k - dot(terms, np.ones(k, np.float32))

    @lru_cache(maxsize=None)
    def unrounded(i: int, j: int) -> np.ndarray:
        """Cancel term i's rounded value with term j: a bit is left only if i was not rounded."""
        left, right = np.zeros((2, k), np.float32)
        left[i] = right[i] = INEXACT
        left[j], right[j] = -np.float32(INEXACT**2), 1
        return dot(left, right) != 0

    order: Order = {"trees": [], "tree": np.full((m, n), UNKNOWN)}
    order["fused"] = np.zeros((m, n, k), bool)
    pending = np.ones((m, n), bool)
    while pending.any():
        tree, alike = _trace(meeting, tuple(np.argwhere(pending)[0]), k, pending)
        pending &= ~alike
        if tree is None:
            continue
        order["tree"][alike] = len(order["trees"])
        order["trees"].append(tree)
        for term, partner in _partners(tree):
            order["fused"][alike, term] = unrounded(term, partner)[alike]
    return order


def _trace(
    meeting: Callable[[int, int], np.ndarray], output: Tuple[int, ...], k: int, among: np.ndarray
) -> Tuple[Any, np.ndarray]:
    """One output's tree (None if it has none), and the outputs that answered every probe alike."""
    tree: Tree = []
    alike = among.copy()

    def join(terms: List[int]) -> int:
        first, branches = terms[0], {}
        for term in terms[1:]:
            sizes = meeting(first, term)
            alike[(sizes != sizes[output]) & ~(np.isnan(sizes) & np.isnan(sizes[output]))] = False
            branches.setdefault(sizes[output], []).append(term)
        node, covered = first, 1
        for size, branch in sorted(branches.items()):
            covered += len(branch)
            if size != covered:
                raise NotATreeError
            tree.append((node, join(branch)))
            node = k + len(tree) - 1
        return node

    try:
        join(list(range(k)))
    except NotATreeError:
        return None, alike
    return tree, alike


def _partners(tree: Tree) -> Iterator[Tuple[int, int]]:
    """Each term, with one term from the other side of the addition that takes it in."""
    k = len(tree) + 1
    first = list(range(k))
    for left, right in tree:
        first.append(first[left])
        if left < k:
            yield left, first[right]
        if right < k:
            yield right, first[left]


def add(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """x + y for float64 operands, rounded to float32 once, as a fused multiply-add does."""
    total = x + y
    part = total - x
    lost = (x - (total - part)) + (y - part)
    # Rounding to float64 and then to float32 can break a tie the wrong way. Rounding to odd cannot.
    even = total.view(np.int64) & 1 == 0
    odd = np.nextafter(total, np.copysign(np.inf, lost))
    return np.where((lost != 0) & even, odd, total).astype(np.float32)


def replay(order: Order, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a·b by plain arithmetic in the recovered order. Outputs with no known order are NaN."""
    result = np.full(order["tree"].shape, np.nan, np.float32)
    for index, tree in enumerate(order["trees"]):
        rows, columns = np.nonzero(order["tree"] == index)
        exact = a[rows].astype(np.float64) * b.T[columns]
        nodes = list(np.where(order["fused"][rows, columns], exact, exact.astype(np.float32)).T)
        for left, right in tree:
            nodes.append(add(nodes[left], nodes[right]).astype(np.float64))
        result[rows, columns] = nodes[-1]
    return result


def summed_differently(one: Order, other: Order) -> np.ndarray:
    """The outputs not known to have the same tree and the same fused products in both orders."""
    same = np.zeros(one["tree"].shape, bool)
    for index, tree in enumerate(one["trees"]):
        for other_index, other_tree in enumerate(other["trees"]):
            if np.array_equal(tree, other_tree):
                same |= (one["tree"] == index) & (other["tree"] == other_index)
    return ~same | (one["fused"] != other["fused"]).any(axis=-1)


def running_sums(tree: Tree) -> List[List[int]]:
    """The terms of each chain that starts with two terms and takes in one more at a time."""
    k = len(tree) + 1
    chains: List[List[int]] = []
    ending_at: Dict[int, List[int]] = {}
    for node, children in enumerate(tree, start=k):
        low, high = sorted(children)
        if high < k:
            chains.append([low, high])
            ending_at[node] = chains[-1]
        elif low < k and high in ending_at:
            ending_at[node] = ending_at[high]
            ending_at[node].append(low)
    return sorted(chains)
