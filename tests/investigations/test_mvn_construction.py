"""The ways to build a MultivariateNormal, and the counts of what each asks of its device."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import workbook as wb

WORKLOADS = Path(__file__).parents[2] / "notebooks/workloads/mvn_construction"
OPERATIONS = wb.Workload(WORKLOADS / "mvn_operations.py")


pytestmark = pytest.mark.heavy  # every test here needs torch


@pytest.fixture(scope="module")
def process():
    with OPERATIONS.start(wb.Subject(device="cpu")) as started:
        yield started


@pytest.mark.parametrize("dimension", [1, 2, 33])
def test_every_way_builds_the_same_distribution(process, dimension):
    sample = process.call("log_probabilities", dimension=dimension, points=20)
    reference = stats.multivariate_normal(sample["loc"], sample["covariance"]).logpdf(sample["at"])
    assert {"default", "factor_on_cpu", "factor_first", "unchecked"} <= set(sample["ways"])
    for values in sample["ways"].values():
        np.testing.assert_allclose(values, reference, rtol=1e-5)


@pytest.mark.parametrize(("dimension", "batch"), [(2, 1), (64, 1), (2, 300), (5, 7)])
def test_problems_are_symmetric_and_positive_definite(process, dimension, batch):
    loc, covariance = map(
        np.asarray, process.call("problem", dimension=dimension, batch=batch, device="cpu")
    )
    assert loc.size == batch * dimension
    assert covariance.shape == (*loc.shape, dimension)
    assert np.array_equal(covariance, covariance.swapaxes(-1, -2))
    assert np.linalg.eigvalsh(covariance).min() > 0.99


def test_only_the_unchecked_way_accepts_a_bad_matrix(process):
    assert [way for way, raised in process.call("rejections").items() if not raised] == [
        "unchecked"
    ]


def test_counts_include_a_workarounds_own_factorization(process):
    counts = process.call("by_way")
    assert counts["unchecked"] == {"scalar reads": 0, "factorizations": 1, "operations": 1}
    assert counts["factor_first"]["factorizations"] == 1
    assert counts["factor_on_cpu"] == counts["factor_first"]
    assert counts["validated"]["scalar reads"] > counts["unvalidated"]["scalar reads"]


def test_the_patch_keeps_every_result_and_error():
    setup = wb.Workload(WORKLOADS / "mvn_subjects.py").module()
    with wb.Workload(WORKLOADS / "mvn_patched.py").start(wb.Subject(device="cpu")) as process:
        patch = setup.factorizing_once(process.call("installed_source"))
        before, after = (process.call("behaviour", source=x) for x in (patch.original, patch.text))
    assert wb.difference(before, after).identical and "+def _checked_factor" in patch.diff
    assert before["indefinite, validate_args=None"].startswith("ValueError")


@pytest.mark.parametrize(
    ("subject", "reads"),
    [
        (wb.Subject("torch==1.1.0", "numpy", python="3.6"), [2, 0, 2, 0, 2, 0]),
        (wb.Subject("torch==1.8.1", "numpy", python="3.8"), [3, 0, 3, 0, 4, 1]),
        (wb.Subject(conda=["pytorch-cpu=1.9.1"], python="3.8"), [3, 1, 3, 0, 4, 2]),
        (wb.Subject(conda=["pytorch-cpu=1.13.1"], python="3.10"), [5, 1, 2, 0, 5, 1]),
        (wb.Subject(conda=["pytorch-cpu=2.13.0"], python="3.12"), [5, 1, 2, 0, 5, 1]),
    ],
    ids=["1.1.0", "1.8.1", "1.9.1", "1.13.1", "2.13.0"],
)
def test_scalar_reads_of_each_release(subject, reads):
    """For covariance_matrix, scale_tril and precision_matrix, with validation and then without."""
    rows = OPERATIONS.on(subject, "by_argument").run()
    assert [row["scalar reads"] for row in rows] == reads
