"""Count what one construction of a MultivariateNormal asks of its device."""

import warnings
from functools import partial
from typing import Callable

import torch
from mvn_ways import DEVICE, WAYS, cholesky, log_probabilities, problem, rejections  # noqa: F401
from torch.distributions import Distribution, MultivariateNormal

FACTORIZATIONS = ("cholesky", "symeig")


def facts() -> dict:
    """What the notebook must know about this version."""
    return {
        "torch": str(torch.__version__).split("+")[0],
        "validates": bool(Distribution._validate_args),
        "chooses_library": hasattr(torch.backends.cuda, "preferred_linalg_library")
        and torch.cuda.has_magma,
    }


def by_argument() -> list:
    """The counts for each of the constructor's matrix arguments, with and without validation."""
    loc, covariance = problem(2, 1, DEVICE)
    matrices = {
        "covariance_matrix": covariance,
        "scale_tril": cholesky(covariance),
        "precision_matrix": covariance,
    }
    rows = []
    for argument, matrix in matrices.items():
        for validate in (True, False):
            build = partial(MultivariateNormal, loc, validate_args=validate, **{argument: matrix})
            rows.append({"argument": argument, "validation": validate, **counts(build)})
    return rows


def by_way() -> dict:
    """The counts for each way in mvn_ways, its own factorization included."""
    return {name: counts(partial(way, *problem(2, 1, DEVICE))) for name, way in WAYS.items()}


def decompositions(batch: int) -> int:
    """Those of the default constructor, for a batch of 2 × 2 matrices."""
    return counts(partial(MultivariateNormal, *problem(2, batch, DEVICE)))["factorizations"]


def counts(build: Callable) -> dict:
    """Everything that this version of torch lets us count in one call."""
    build()  # The first call also initializes libraries.
    with torch.autograd.profiler.profile() as profile:
        build()
    events = profile.function_events
    found = {
        "scalar reads": sum(event.name.endswith("_local_scalar_dense") for event in events),
        "factorizations": factorizations(events),
    }
    if int(torch.__version__.split(".")[0]) >= 2:  # Earlier, an op does not say if it is a view.
        found["operations"] = operations(build)
    if DEVICE.startswith("cuda") and hasattr(torch.cuda, "set_sync_debug_mode"):
        found["synchronizations"] = synchronizations(build)
    return found


def factorizations(events: list) -> int:
    """The profiled factorizations, counting one that calls another only once."""
    spans = [
        getattr(event, "time_range", None) or event.cpu_interval
        for event in events
        if any(word in event.name for word in FACTORIZATIONS)
    ]
    outermost, busy_until = 0, float("-inf")
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.end > busy_until:
            outermost, busy_until = outermost + 1, span.end
    return outermost


def operations(build: Callable) -> int:
    """The dispatched operations that are not views: a proxy for kernel launches."""
    from torch.utils._python_dispatch import TorchDispatchMode

    called = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            called.append(op)
            return op(*args, **(kwargs or {}))

    with Recorder():
        build()
    return sum(not op.is_view for op in called)


def synchronizations(build: Callable) -> int:
    """The times that torch itself says it made the host wait for the GPU."""
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            build()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)
