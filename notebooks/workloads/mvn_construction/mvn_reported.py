"""The reported workload: build one 2 × 2 MultivariateNormal, and wait for the device."""

from functools import lru_cache
from typing import Optional

import torch


@lru_cache(maxsize=2)
def inputs(device: str) -> tuple:
    loc, covariance = torch.tensor([2.0, 4.0]), torch.tensor([[5.0, 0.0], [0.0, 2.0]])
    return loc.to(device), covariance.to(device)


def case(device: str, validate: Optional[bool] = None) -> None:
    torch.distributions.MultivariateNormal(*inputs(device), validate_args=validate)
    if device.startswith("cuda"):
        torch.cuda.synchronize(device)
    elif device == "mps":
        torch.mps.synchronize()
