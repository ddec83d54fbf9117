"""The operands of the report's two operations, and their products in float64."""

from typing import Tuple

import numpy as np

WIDTH, CHANNELS = 128, 3


def uniform(seed: int, *shapes: Tuple[int, ...]) -> Tuple[np.ndarray, ...]:
    """Values on [0, 1). RandomState's stream is frozen, so every numpy gives the same bytes."""
    random = np.random.RandomState(seed)
    return tuple(random.random_sample(shape).astype(np.float32) for shape in shapes)


def fc_operands(seed: int = 0) -> Tuple[np.ndarray, ...]:
    """Input and weights of the layer that the report logged as SGEMM(N,N,128,16,384)."""
    return uniform(seed, (16, 384), (384, 128))


def match_operands(length: int, seed: int = 0) -> Tuple[np.ndarray, ...]:
    """x, W and y for two sequences of `length` words."""
    return uniform(seed, (length, WIDTH), (WIDTH, CHANNELS * WIDTH), (length, WIDTH))


def match_reference(length: int, seed: int = 0) -> np.ndarray:
    """x·W·yᵀ for each channel, in float64."""
    x, w, y = (operand.astype(np.float64) for operand in match_operands(length, seed))
    return np.stack([part @ y.T for part in np.hsplit(x @ w, CHANNELS)])
