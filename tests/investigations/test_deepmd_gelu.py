"""The logic of the deepmd_gelu workloads, and that they stand for the real op."""

import importlib
import logging
import platform
import shutil
from pathlib import Path

import numpy as np
import pytest

import workbook as wb

WORKLOADS = Path(__file__).parents[2] / "notebooks/workloads/deepmd_gelu"
DTYPES = ["float32", "float64"]

needs_compiler = pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(WORKLOADS)
    return importlib.import_module


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_forces_are_the_slope_of_the_energy(load, rng):
    water = load("water_frames")
    atoms, edge = water.lattice(2, rng)
    forces = water.label(atoms, edge)[1]
    for step in 1e-6 * rng.normal(size=(5, *atoms.shape)):
        rise = water.label(atoms + step, edge)[0] - water.label(atoms - step, edge)[0]
        assert rise / 2 == pytest.approx(-(forces * step).sum(), rel=1e-5)


def test_written_water_has_its_density_and_matching_labels(load, tmp_path):
    water = load("water_frames")
    water.write(tmp_path, side=3, frames=2)
    data = {path.stem: np.load(path) for path in (tmp_path / "set.000").iterdir()}
    edge = data["box"][1, 0]
    assert 27 * 18.015 / 6.02214e23 / (edge * 1e-8) ** 3 == pytest.approx(1, rel=1e-3)
    assert np.loadtxt(tmp_path / "type.raw").tolist() == [0, 1, 1] * 27
    energy, forces = water.label(data["coord"][1].reshape(81, 3), edge)
    assert data["energy"][1] == pytest.approx(energy)
    np.testing.assert_allclose(data["force"][1], forces.ravel(), atol=1e-10)


def test_a_box_too_small_for_the_potential_is_refused(load, tmp_path):
    with pytest.raises(ValueError, match="side is 1"):
        load("water_frames").write(tmp_path, side=1)


def test_reference_rows_are_successive_derivatives(load):
    reference = load("gelu_reference").reference
    x, step = np.linspace(-7, 7, 1001), 1e-5
    slopes = (reference(x + step) - reference(x - step)) / (2 * step)
    np.testing.assert_allclose(reference(x)[1:], slopes[:2], atol=1e-9)


@needs_compiler
@pytest.mark.parametrize("dtype", DTYPES)
def test_vector_loops_stay_within_the_stated_bound(load, rng, dtype):
    exact = load("gelu_reference")
    extremes = [0.0, 1e-30, -1e-30, 8.0, -8.0, 1e30, -1e30]
    x = np.concatenate([rng.uniform(-12, 12, 100_000), extremes]).astype(dtype)
    error = np.abs(load("gelu_loops").values("vector", x) - exact.reference(x))
    assert (error <= exact.bound(x, (8, 8, 8))).all()


@needs_compiler
@pytest.mark.parametrize("dtype", DTYPES)
def test_vector_loops_pass_nan_and_reach_the_asymptotes(load, dtype):
    x = np.tile(np.array([np.nan, np.inf, -np.inf], dtype), 43)  # vector body and remainder
    expected = np.tile([[np.nan, np.inf, 0], [np.nan, 1, 0], [np.nan, 0, 0]], 43)
    np.testing.assert_allclose(load("gelu_loops").values("vector", x), expected, atol=1e-18)


@needs_compiler
@pytest.mark.parametrize("order", [0, 1, 2])
def test_vector_loops_take_upstream_gradients(load, rng, order):
    inputs = rng.normal(size=(order + 1, 1001))
    expected = load("gelu_reference").reference(inputs[0])[order] * inputs[1:].prod(axis=0)
    call, ours = load("gelu_loops").bind("vector", *inputs)
    call()
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-13)


@pytest.fixture
def logger(request):
    logger = logging.getLogger(request.node.name)
    logger.setLevel(logging.INFO)
    return logger


def test_training_runs_one_window_a_turn_and_drops_the_warm_up(load, logger):
    ran = []

    def command():
        for step, seconds in [(20, 5.0), (40, 0.25), (60, 0.5)]:
            ran.append(step)
            logger.info("saved checkpoint model.ckpt")
            logger.info("batch %7d training time %.2f s, testing time 0.01 s", step, seconds)

    windows = load("dp_training").Windows(command, logger)
    assert ran == [20]
    assert (windows.next(), ran) == (0.25, [20, 40])
    assert windows.next() == 0.5
    for _ in range(2):
        with pytest.raises(RuntimeError, match="ended before"):
            windows.next()


def test_wall_time_is_net_of_the_wait_for_a_turn(load, logger, monkeypatch):
    def command():
        logger.info("Batch      20: total wall time = 5.00 s, eta = 1:00:00")
        logger.info("Batch      40: total wall time = 3.25 s, eta = 1:00:00")

    training = load("dp_training")
    monkeypatch.setattr(training, "perf_counter", iter([10.0, 13.0, 14.0]).__next__)
    assert training.Windows(command, logger).next() == 0.25


def test_a_failed_training_raises_in_the_caller(load, logger):
    def command():
        raise ValueError("bad input.json")

    with pytest.raises(ValueError, match="bad input"):
        load("dp_training").Windows(command, logger)


@pytest.mark.heavy
@pytest.mark.skipif(platform.machine() != "x86_64", reason="these wheels are for x86-64")
def test_the_real_op_is_its_loops_and_gelu_tf_agrees_to_single_precision(load):
    subject, x = load("gelu_patch").deepmd("2.1.5"), np.linspace(-12, 12, 100_001)
    with wb.Workload(WORKLOADS / "deepmd_op.py").start(subject) as process:
        op, composed = (process.call("values", activation=one, x=x) for one in ("gelu", "gelu_tf"))
    loops = wb.Workload(WORKLOADS / "gelu_loops.py").on(subject, "values", loops="deepmd", x=x)
    assert loops.run().tobytes() == op.tobytes()
    single = load("gelu_reference").bound(x.astype("float32"), (8, 128, 512))
    assert (np.abs(composed - op) <= single).all()
    assert np.abs(composed - op).max() > 1e-12
