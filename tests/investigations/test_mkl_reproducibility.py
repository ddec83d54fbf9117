"""The logic of the MKL investigation's workloads, on black boxes whose order is known."""

import platform
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import workbook as wb

WORKLOADS = Path(__file__).parents[2] / "notebooks/workloads/mkl_reproducibility"


def load(name):
    return wb.Workload(WORKLOADS / f"{name}.py").module()


summation = load("summation_order")
drawing = load("summation_drawing")
explain = load("mkl_explanation")
convergence = load("mkl_convergence")
inputs = load("mkl_inputs")
library = load("mkl_library")


def operands(m, n, k, seed=0):
    random = np.random.default_rng(seed)
    return random.standard_normal((m, k), np.float32), random.standard_normal((k, n), np.float32)


def in_lanes(lanes):
    """A product that keeps `lanes` running sums, and adds them up at the end."""

    def gemm(a, b):
        terms = a.T[:, :, None] * b[:, None, :]
        return sum(sum(terms[lane::lanes]) for lane in range(lanes))

    return gemm


def with_edge(a, b):
    """Four lanes, except in the last column."""
    return np.hstack([in_lanes(4)(a, b[:, :-1]), in_lanes(2)(a, b[:, -1:])])


def nearest_float32(exact):
    """Round a fraction once, with ties to even."""
    guess = np.float32(float(exact))
    near = [guess, *(np.nextafter(guess, np.float32(end)) for end in (-np.inf, np.inf))]
    return min(near, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(np.uint32) & 1))


def fused(a, b):
    """One chain of fused multiply-adds for each output, in exact arithmetic."""
    out = np.zeros((len(a), b.shape[1]), np.float32)
    for i, j in np.ndindex(out.shape):
        for x, y in zip(a[i].tolist(), b[:, j].tolist(), strict=True):
            out[i, j] = nearest_float32(Fraction(x) * Fraction(y) + Fraction(float(out[i, j])))
    return out


@pytest.mark.parametrize("lanes", [1, 2, 4, 8])
def test_running_sums_are_recovered(lanes):
    order = summation.recover(in_lanes(lanes), 2, 3, 32)
    (tree,) = order["trees"]
    assert summation.running_sums(tree) == [list(range(i, 32, lanes)) for i in range(lanes)]
    assert not order["fused"].any()


@pytest.mark.parametrize("seed", range(20))
def test_any_order_is_replayed_exactly(seed):
    k = int(np.random.default_rng(seed).integers(1, 40))

    def gemm(a, b):
        random, nodes = np.random.default_rng(seed), list(a.T[:, :, None] * b[:, None, :])
        while len(nodes) > 1:
            left, right = (nodes.pop(random.integers(len(nodes))) for _ in range(2))
            nodes.append(left + right)
        return nodes[0]

    a, b = operands(4, 5, k, seed)
    assert (
        summation.replay(summation.recover(gemm, 4, 5, k), a, b).tobytes() == gemm(a, b).tobytes()
    )


def test_fused_products_are_detected_and_replayed():
    order = summation.recover(fused, 3, 3, 12)
    assert (order["fused"] == [False] + [True] * 11).all()
    a, b = operands(3, 3, 12)
    assert (summation.replay(order, a, b) == fused(a, b)).all()
    assert summation.summed_differently(order, summation.recover(in_lanes(1), 3, 3, 12)).all()


def test_addition_rounds_once():
    tie, tiny = np.array([1 + 2.0**-24]), np.array([2.0**-80])
    assert (tie + tiny).astype(np.float32) == 1
    assert summation.add(tie, tiny) == np.float32(1 + 2.0**-23)
    assert summation.add(tie, -tiny) == 1
    assert summation.add(-tie, -tiny) == -np.float32(1 + 2.0**-23)


def test_only_the_edge_is_summed_differently():
    plain, edged = (summation.recover(gemm, 3, 4, 16) for gemm in (in_lanes(4), with_edge))
    assert summation.summed_differently(plain, edged).tolist() == [[False] * 3 + [True]] * 3
    a, b = operands(3, 4, 16)
    assert (summation.replay(edged, a, b) == with_edge(a, b)).all()


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_box_with_no_tree_is_unknown_and_never_matches(value):
    order = summation.recover(lambda a, b: np.full((2, 2), value, np.float32), 2, 2, 8)
    assert (order["tree"] == summation.UNKNOWN).all()
    assert np.isnan(summation.replay(order, *operands(2, 2, 8))).all()
    assert summation.summed_differently(order, order).all()


def test_a_wider_accumulator_fails_the_replay():
    def wide(a, b):
        return in_lanes(1)(a.astype(np.float64), b.astype(np.float64)).astype(np.float32)

    a, b = operands(6, 6, 64)
    assert (summation.replay(summation.recover(wide, 6, 6, 64), a, b) != wide(a, b)).any()


def test_a_tree_in_words():
    (tree,) = summation.recover(in_lanes(4), 1, 1, 32)["trees"]
    assert drawing.in_words(tree) == "4 running sums (the first adds terms 0, 4, 8, …, 28)"


def layer_orders(first, second):
    projection = summation.recover(first, 3, inputs.CHANNELS * inputs.WIDTH, inputs.WIDTH)
    return [projection, *[summation.recover(second, 3, 3, inputs.WIDTH)] * inputs.CHANNELS]


def test_orders_are_carried_through_the_layer():
    plain = layer_orders(in_lanes(4), in_lanes(4))
    late, early = layer_orders(in_lanes(4), with_edge), layer_orders(with_edge, in_lanes(4))

    x, w, y = inputs.match_operands(3)
    parts = np.hsplit(in_lanes(4)(x, w), inputs.CHANNELS)
    assert (explain.replay_layer(late) == [with_edge(part, y.T) for part in parts]).all()
    np.testing.assert_allclose(explain.replay_layer(late), inputs.match_reference(3), rtol=1e-5)

    assert (explain.causes(plain, late) == [explain.SAME, explain.SAME, explain.REORDERED]).all()
    assert (explain.causes(plain, early).T == [explain.SAME] * 2 + [explain.INHERITED]).all()
    assert explain.examples(plain, late)[0].where == "channel 0, row 0, column 2"
    assert explain.examples(plain, early)[0].where == "x·W, row 0, column 383"


@pytest.mark.parametrize("mode", ["OFF", "COMPATIBLE"])
def test_the_reports_log_is_parsed(mode):
    log = (
        "MKL_VERBOSE Intel(R) MKL 2019.0 Update 1 Product build 20180928 for Intel(R) 64 "
        "architecture Intel(R) Architecture processors, Lnx 2.00GHz lp64 intel_thread\n"
        "MKL_VERBOSE SGEMM(N,N,128,16,384,0x7ffdc1b3d3c8,0x7f723e89a080,128,0x7f723e8cb080,384,"
        f"0x7ffdc1b3d3d0,0x7f723e8d2080,128) 7.04ms CNR:{mode} Dyn:1 FastMM:1 TID:0 NThr:1\n"
    )
    assert library.parse_log(log) == {
        "release": "2019.0 Update 1",
        "build": "20180928",
        "products": [{"sgemm": "N,N,128,16,384", "cbwr": mode, "threads": 1}],
    }


def test_an_empty_log_proves_nothing():
    assert library.parse_log("") == {"release": None, "build": None, "products": []}


def test_modes_are_named():
    names = [library.mode_name(code) for code in (0, 1, 2, 3, 0x1000A, 99)]
    assert names == ["OFF", "OFF", "AUTO", "COMPATIBLE", "AVX2,STRICT", "branch 99"]


def runs(pnr):
    return [{"pnr": value} for value in pnr]


@pytest.mark.parametrize(
    ("shift", "scatter", "verdict"), [(-0.05, 0.01, True), (0, 0.002, False), (0, 0.1, None)]
)
def test_a_loss_is_shown_ruled_out_or_left_open(shift, scatter, verdict):
    random = np.random.default_rng(0)
    base, logs = random.uniform(2, 5, 10), random.normal(shift, scatter, 10)
    change = convergence.change(runs(base), runs(base * np.exp(logs)))
    expected = np.expm1(stats.ttest_1samp(logs, 0).confidence_interval(0.99))
    assert (change.low, change.high) == pytest.approx(expected)
    assert change.is_a_loss(-0.016) is verdict


def test_one_seed_gives_no_interval():
    with pytest.raises(ValueError, match="two seeds"):
        convergence.change(runs([2]), runs([3]))


@pytest.mark.heavy
@pytest.mark.skipif(platform.machine() != "x86_64", reason="MKL runs only on x86-64")
@pytest.mark.parametrize(
    ("asked", "applied"), [("COMPATIBLE", "COMPATIBLE"), ("COMPATIBL", "AUTO")]
)
def test_a_real_mkl_is_replayed(asked, applied):
    pins = "mkl==2018.0.0", "intel-openmp==2018.*", "numpy==1.21.6"
    subject = wb.Subject(*pins, python="3.7", env={"MKL_CBWR": asked, "MKL_NUM_THREADS": "1"})
    with wb.Workload(WORKLOADS / "mkl_gemm.py").start(subject) as process:
        assert process.call("describe")["cbwr"] == applied  # even before the first product
        seen, orders = process.call("case"), process.call("orders", length=11)
    assert explain.replay_layer(orders).tobytes() == seen["long"].tobytes()


@pytest.mark.heavy
@pytest.mark.skipif(platform.machine() != "x86_64", reason="MKL runs only on x86-64")
def test_direct_calls_stand_for_paddle_at_any_alignment():
    setup, gemm = load("mkl_subjects"), wb.Workload(WORKLOADS / "mkl_gemm.py")
    bare, paddle = (setup.with_mkl("2019.0", "COMPATIBLE", paddle=one) for one in (False, True))
    seen = setup.observe(wb.Workload(WORKLOADS / "mkl_in_paddle.py"), paddle)
    assert setup.is_intended(paddle, seen)
    with pytest.raises(RuntimeError, match="another library"):
        setup.require_intended([setup.with_mkl("2018.0.0", "COMPATIBLE")], [seen])

    shifted = gemm.on(bare, "vary", factor="offset", values=list(range(0, 64, 4)), length=11).run()
    assert {one.tobytes() for one in shifted} == {seen["long"].tobytes()}
