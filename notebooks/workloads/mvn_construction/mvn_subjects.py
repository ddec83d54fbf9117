"""For the notebook's own kernel: each torch as a subject, the patch, and what a GPU is given."""

from __future__ import annotations

from importlib import metadata, util

import pandas as pd
from packaging.version import Version

import workbook as wb

# The releases of 1.9 need not share a Python on conda-forge, so its solver chooses.
PYTHONS = {(1, 0): "3.6", (1, 4): "3.8", (1, 9): None, (1, 11): "3.10", (2, 2): "3.12"}
CHECKED_FACTOR = '''def _checked_factor(loc, covariance):
    """The Cholesky factor, or None unless the arguments are valid. It waits for a device once."""
    real = covariance.dtype in (torch.float32, torch.float64)
    if not real or covariance.shape[-1] != covariance.shape[-2]:
        return None
    factor, info = torch.linalg.cholesky_ex(covariance)
    symmetric = torch.isclose(covariance, covariance.mT, atol=1e-6).all()
    valid = symmetric & (info == 0).all() & (loc == loc).all()
    return factor if torch._is_all_true(valid) else None


'''
BEFORE_VALIDATION = """        factor = None
        validate = self._validate_args if validate_args is None else validate_args
        usual = self.arg_constraints is MultivariateNormal.arg_constraints
        if validate and usual and covariance_matrix is not None:
            factor = _checked_factor(self.loc, covariance_matrix)
        if factor is not None:  # otherwise the usual validation says what is wrong
            super().__init__(batch_shape, event_shape, validate_args=False)
            self._validate_args = True
            self._unbroadcasted_scale_tril = factor
            return
"""


def _variables(device: str) -> dict:
    if device == "cpu":
        return {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    return {"PYTORCH_ENABLE_MPS_FALLBACK": "0"}


def current(device: str) -> wb.Subject | None:
    """This environment, if it has torch."""
    if not util.find_spec("torch"):
        return None
    label = f"torch {metadata.version('torch').split('+')[0]}"
    return wb.Subject(env=_variables(device), device=device, label=label)


def with_torch(version: str, device: str) -> wb.Subject:
    """Before 1.9 from PyPI, and later from conda-forge, whose CPU builds are far smaller."""
    if version == "current":
        subject = current(device) or wb.skip(
            "torch is not installed: install it, or name a release"
        )
        wb.require(subject)
        return subject
    release = Version(version).release[:2]
    python = PYTHONS[max(first for first in PYTHONS if first <= release)]
    pip = [f"torch=={version}", "numpy"] if release < (1, 9) else []
    conda = [] if pip else [f"pytorch-cpu={version}"]
    options = {"env": _variables(device), "device": device, "label": f"torch {version}"}
    subject = wb.Subject(*pip, conda=conda, python=python, **options)
    wb.require(subject, machine="x86_64" if release < (1, 12) else None)
    return subject


def factorizing_once(source: str) -> wb.Patch:
    patch = wb.Patch("torch/distributions/multivariate_normal.py", source)
    patch = patch.replace(r"^(?=class MultivariateNormal\b)", CHECKED_FACTOR)
    return patch.replace(r"(?<=event_shape = self\.loc\.shape\[-1:\]\n)", BEFORE_VALIDATION)


def on_the_gpu(profile: object) -> pd.DataFrame:
    """The kernels, copies and waits of one call, by the operator that asks for them."""
    rows = [
        (one.operator or "the script", one.kind, one.name[:70], one.times, 1e6 * one.seconds)
        for one in profile.activities.bad
        if one.kind != "operator" and one.times >= 1  # the clock's own wait comes once in all calls
    ]
    table = pd.DataFrame(rows, columns=["Operator", "Kind", "Name", "Count", "µs"])
    return table.sort_values("µs", ascending=False).round(1).reset_index(drop=True)


def launches_and_waits(profile: object) -> str:
    table = on_the_gpu(profile).query("Operator != 'the script'")  # whose last wait is our own
    counts, micros = (table.groupby("Kind")[name].sum() for name in ("Count", "µs"))
    return (
        f"Each one launches {counts.get('kernel', 0):.0f} kernels, which run for only "
        f"{micros.get('kernel', 0):.0f} µs together, and waits for the GPU "
        f"{counts.get('wait', 0):.0f} times."
    )
