"""MultivariateNormal from a given source text, so that a patch runs without changing torch."""

import inspect
from functools import lru_cache

import torch
from mvn_ways import DEVICE, problem


def installed_source() -> str:
    return inspect.getsource(torch.distributions.multivariate_normal)


@lru_cache(maxsize=2)
def _class_in(source: str) -> type:
    names = {"__name__": "torch.distributions.multivariate_normal"}
    exec(source, names)
    return names["MultivariateNormal"]


def construct(source: str) -> None:
    _class_in(source)(*problem(2, 1, DEVICE))
    if DEVICE != "cpu":
        getattr(torch, DEVICE.split(":")[0]).synchronize()


def behaviour(source: str) -> dict:
    """For valid and invalid arguments: the density and its gradient, or the error's text."""
    nan, good = float("nan"), [[2.0, 1.0], [1.0, 2.0]]
    cases = {
        "valid": ([0.0, 1.0], good),
        "valid batch": ([[0.0, 1.0]] * 3, good),
        "indefinite": ([0.0, 1.0], [[1.0, 2.0], [2.0, 1.0]]),
        "singular": ([0.0, 1.0], [[1.0, 1.0], [1.0, 1.0]]),
        "asymmetric": ([0.0, 1.0], [[2.0, 0.0], [1.0, 2.0]]),
        "not square": ([0.0, 1.0], [[2.0, 0.0, 0.0], [0.0, 2.0, 0.0]]),
        "one bad in a batch": ([0.0, 1.0], [good, [[1.0, 2.0], [2.0, 1.0]]]),
        "NaN in the covariance": ([0.0, 1.0], [[nan, 0.0], [0.0, 1.0]]),
        "NaN in the mean": ([nan, 1.0], good),
    }
    return {
        f"{name}, validate_args={validate}": _outcome(_class_in(source), *arguments, validate)
        for name, arguments in cases.items()
        for validate in (None, False)
    }


def _outcome(normal: type, mean: list, matrix: list, validate: object) -> object:
    loc = torch.tensor(mean, device=DEVICE)
    covariance = torch.tensor(matrix, device=DEVICE, requires_grad=True)
    try:
        density = normal(loc, covariance, validate_args=validate).log_prob(loc + 1)
    except (ValueError, RuntimeError) as error:
        return f"{type(error).__name__}: {error}"
    density.sum().backward()
    return [density.tolist(), covariance.grad.tolist()]
