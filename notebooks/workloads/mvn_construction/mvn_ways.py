"""Ways to build a MultivariateNormal from a covariance. Runs on torch 1.1 and Python 3.6."""

import os
from functools import lru_cache

import torch
from torch import Tensor
from torch.distributions import MultivariateNormal

DEVICE = os.environ.get("WORKBOOK_DEVICE") or "cpu"

# torch.cholesky was the only spelling until 1.8, and has since been deprecated.
cholesky = getattr(getattr(torch, "linalg", None), "cholesky", None) or torch.cholesky
cholesky_ex = getattr(getattr(torch, "linalg", None), "cholesky_ex", None)


class Unavailable(Exception):
    """This build of torch cannot run the workload on the device."""


def default(loc: Tensor, covariance: Tensor) -> MultivariateNormal:
    """As in the report."""
    return MultivariateNormal(loc, covariance)


def validated(loc: Tensor, covariance: Tensor) -> MultivariateNormal:
    """With validation, whatever this version's default."""
    return MultivariateNormal(loc, covariance, validate_args=True)


def unvalidated(loc: Tensor, covariance: Tensor) -> MultivariateNormal:
    """Without validation. The factorization still raises on a bad matrix."""
    return MultivariateNormal(loc, covariance, validate_args=False)


def factor_on_cpu(loc: Tensor, covariance: Tensor) -> MultivariateNormal:
    """The thread's first workaround, with the copies in both directions."""
    return MultivariateNormal(loc, scale_tril=cholesky(covariance.cpu()).to(loc.device))


def factor_first(loc: Tensor, covariance: Tensor) -> MultivariateNormal:
    """The thread's second workaround."""
    return MultivariateNormal(loc, scale_tril=cholesky(covariance))


def unchecked(loc: Tensor, covariance: Tensor) -> MultivariateNormal:
    """With no check at all, so nothing to wait for. Needs torch 1.9."""
    return MultivariateNormal(loc, scale_tril=cholesky_ex(covariance)[0], validate_args=False)


WAYS = {way.__name__: way for way in (default, validated, unvalidated, factor_on_cpu, factor_first)}
if cholesky_ex is not None:
    WAYS["unchecked"] = unchecked


@lru_cache(maxsize=32)
def problem(dimension: int, batch: int, device: str) -> tuple:
    """A seeded mean and a well-conditioned covariance. A batch of 1 has no batch axis."""
    torch.manual_seed(0)
    shape = (dimension,) if batch == 1 else (batch, dimension)
    root = torch.randn(*shape, dimension)
    half = root @ root.transpose(-1, -2) / (2 * dimension)
    covariance = half + half.transpose(-1, -2) + torch.eye(dimension)
    return torch.randn(*shape).to(device), covariance.to(device)


def construct(way: str, dimension: int = 2, batch: int = 1, device: str = DEVICE) -> None:
    """Build one distribution and wait for the device, as the report does."""
    WAYS[way](*problem(dimension, batch, device))
    if device.startswith("cuda"):
        torch.cuda.synchronize(device)
    elif device == "mps":
        torch.mps.synchronize()


def log_probabilities(dimension: int, points: int) -> dict:
    """Each way's log-probabilities at seeded points, with the inputs that define them."""
    loc, covariance = problem(dimension, 1, DEVICE)
    torch.manual_seed(1)
    at = torch.randn(points, dimension).to(DEVICE)
    values = {name: way(loc, covariance).log_prob(at).tolist() for name, way in WAYS.items()}
    return {
        "loc": loc.tolist(),
        "covariance": covariance.tolist(),
        "at": at.tolist(),
        "ways": values,
    }


def rejections() -> dict:
    """Whether each way raises on a matrix that is not positive definite."""
    loc = torch.zeros(2, device=DEVICE)
    indefinite = torch.tensor([[1.0, 2.0], [2.0, 1.0]], device=DEVICE)
    raised = dict.fromkeys(WAYS, False)
    for name, way in WAYS.items():
        try:
            way(loc, indefinite)
        except (ValueError, RuntimeError):
            raised[name] = True
    return raised


def check_device() -> None:
    """Raise Unavailable unless this build can reach the device and factorize on it."""
    if DEVICE.startswith("cuda") and not torch.cuda.is_available():
        raise Unavailable(f"torch {torch.__version__} cannot use CUDA here")
    if DEVICE == "mps" and not (hasattr(torch, "mps") and torch.backends.mps.is_available()):
        raise Unavailable(f"torch {torch.__version__} cannot use and synchronize MPS here")
    try:
        default(*problem(2, 1, DEVICE))  # This also pays for torch's lazy imports.
    except NotImplementedError as error:
        raise Unavailable(f"torch {torch.__version__} has no Cholesky on {DEVICE}") from error


check_device()
