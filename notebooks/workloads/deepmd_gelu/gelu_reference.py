"""gelu's tanh form and its two derivatives in float64, and the error allowed around them."""

from __future__ import annotations

import numpy as np

CUBIC = 0.044715
SCALE = np.sqrt(2 / np.pi)


def reference(x: np.ndarray, cubic: float = CUBIC) -> np.ndarray:
    """Return the value and the first and second derivatives, one a row."""
    x = x.astype(np.float64)
    u = SCALE * (x + cubic * x**3)
    slope, bend = SCALE * (1 + 3 * cubic * x**2), SCALE * 6 * cubic * x
    tanh = np.tanh(u)
    # 1 - tanh² would cancel in the tails, and the reference must be the accurate side.
    decay = np.exp(-2 * np.abs(u))
    sech2 = 4 * decay / (1 + decay) ** 2
    return np.stack(
        [
            x * (1 + tanh) / 2,
            (1 + tanh + x * slope * sech2) / 2,
            sech2 * (slope + x * bend / 2 - x * slope**2 * tanh),
        ]
    )


def bound(x: np.ndarray, epsilons: tuple[float, float, float]) -> np.ndarray:
    """Return so many machine epsilons of x's type for each row; the value's grow with |x|."""
    ones = np.ones(x.shape)
    scale = np.stack([np.maximum(ones, np.abs(x)), ones, ones])
    return np.finfo(x.dtype).eps * np.array(epsilons, np.float64)[:, None] * scale
