"""PyTorch's gelu in its tanh form, and both gradients, on one thread."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import torch

torch.set_num_threads(1)


def bind(x: torch.Tensor, *upstream: torch.Tensor) -> Callable[[], torch.Tensor]:
    """Return a call that gives the value or a gradient. Each upstream gradient adds an order."""
    out = torch.empty_like(x)
    if not upstream:
        return lambda: torch.ops.aten.gelu.out(x, approximate="tanh", out=out)
    backward = torch.ops.aten.gelu_backward
    if len(upstream) == 1:
        return lambda: backward.grad_input(upstream[0], x, approximate="tanh", grad_input=out)
    # PyTorch has no fused second gradient: autograd composes it from elementwise ops.
    x = x.detach().requires_grad_()
    gradient = backward(upstream[0], x, approximate="tanh")
    return lambda: torch.autograd.grad(gradient, x, upstream[1], retain_graph=True)[0]


@cache
def prepared(order: int, dtype: str, size: int) -> Callable[[], torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(order + 1, size, generator=generator, dtype=getattr(torch, dtype))
    return bind(*inputs)


def case(dtype: str, size: int, order: int) -> None:
    """Compute one order: 0 is the value, 1 and 2 are the gradients."""
    prepared(order, dtype, size)()
