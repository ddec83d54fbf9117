"""For the notebook's own kernel: each torch as a subject, the patch, and scipy's reference."""

from __future__ import annotations

from importlib import metadata, util

import numpy as np
from packaging.version import Version
from scipy import stats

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


def against_scipy(sample: dict) -> object:
    """The bound is γ₃ₙ₊₁ times the condition number and the size of the result."""
    reference = stats.multivariate_normal(sample["loc"], sample["covariance"]).logpdf(sample["at"])
    values = np.array(list(sample["ways"].values()))
    reference = np.broadcast_to(reference, values.shape)
    rounding = wb.gamma(3 * len(sample["loc"]) + 1, "float32")
    return wb.accuracy(
        values, reference, rounding * np.linalg.cond(sample["covariance"]) * abs(reference)
    )
