import copy

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import workbook as wb
from workbook.notebook.plots import plot

FLOATS = [np.dtype(kind) for kind in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]


@st.composite
def bit_patterns(draw):
    """Two arrays of one float dtype with any bits at all: NaNs, infinities, subnormals, zeros."""
    dtype, shape = draw(st.sampled_from(FLOATS)), draw(npst.array_shapes(min_side=0, max_side=4))
    return [draw(npst.arrays(f"u{dtype.itemsize}", shape)).view(dtype) for _ in range(2)]


@given(bit_patterns())
def test_differences_count_bits_and_are_symmetric(pair):
    a, b = pair
    forward, back = wb.difference(a, b), wb.difference(b, a)
    assert forward.differing == (a.view(f"u{a.itemsize}") != b.view(f"u{a.itemsize}")).sum()
    assert forward.identical == (a.tobytes() == b.tobytes())
    assert (forward.max_ulp, forward.max_abs, forward.rounding) == (
        back.max_ulp,
        back.max_abs,
        back.rounding,
    )
    assert forward.sentence and wb.difference(a, a.copy()).identical


@given(
    st.sampled_from(FLOATS),
    st.floats(-1000, 1000) | st.just(0.0),
    st.integers(0, 9),
    st.integers(0, 9),
)
def test_ulps_count_steps_along_the_number_line(dtype, start, down, up):
    ends = []
    for steps, towards in ((down, -np.inf), (up, np.inf)):
        value = np.array([start], dtype)
        for _ in range(steps):
            value = np.nextafter(value, np.array([towards], dtype))
        ends.append(value)
    assert wb.difference(*ends).max_ulp == down + up


ARRAYS = npst.arrays(npst.scalar_dtypes(), npst.array_shapes(min_dims=0, min_side=0, max_side=3))
LEAVES = st.none() | st.integers() | st.floats() | st.complex_numbers() | st.text() | ARRAYS
VALUES = st.recursive(
    LEAVES, lambda x: st.lists(x) | st.dictionaries(st.text(max_size=2), x), max_leaves=6
)


@given(VALUES, VALUES)
def test_any_two_values_can_be_compared(a, b):
    assert wb.difference(a, copy.deepcopy(a)).identical
    assert wb.difference(a, b).identical == wb.difference(b, a).identical
    assert wb.difference(a, b).sentence


@pytest.mark.parametrize(
    ("good", "bad", "rounding", "words"),
    [
        (0.0, -0.0, True, "Only the signs of zeros"),
        (np.array([np.inf, 4]), np.array([np.nan, 4]), False, "Element [0] goes from inf to nan"),
        (0.1 + 0.2, 0.3, True, "1 ULP"),
        (np.float32([1, 1, 1e-7]), np.float32([1, 1, 2e-7]), True, "size of rounding"),
        (np.float32([1e10, 1]), np.float32([1e10, 2]), False, "more than rounding"),
        (np.array([1 + 1j]), np.array([1 + 1.0000000000000002j]), True, "1 ULP"),
        (np.array([2**62]), np.array([2**62 + 1]), False, "1 absolute"),
        (np.array([-(2**63)]), np.array([2**63 - 1]), False, "1.8e+19 absolute"),
        (np.ones(2), np.ones(3), False, "changed shape from (2,) to (3,)"),
        (np.ones(0), np.ones(0, "f4"), False, "changed dtype from float64 to float32"),
        ({"a": [1, 2]}, {"a": [1, 3]}, False, "['a'][1] goes from 2 to 3"),
        ([1.0, 3.0, 2.0], [1 + 2e-16, 9.0, 2.5], False, "worst, element [1] goes from 3.0 to 9.0"),
        (np.eye(2) + 1, (np.eye(2) + 1) * [1, -1], False, "sign is flipped, in column 1"),
        (["a", "b"], ["b", "a"], False, "another order"),
        ([0, 0, 0, 1, 1, 2], [2, 2, 2, 0, 0, 1], False, "same groups"),
        (
            {"labels": [1], "proba": [0.1, 0.2]},
            {"labels": [1], "proba": [0.3, 0.5]},
            False,
            "Unchanged: ['labels']",
        ),
        ({"a": 1}, {"b": 1}, False, "lost the keys ['a']"),
        ([1], (1,), False, "changed type from list to tuple"),
        (pd.Series([1.0], index=["a"]), pd.Series([1.0], index=["b"]), False, ".index"),
        (pd.DataFrame({"x": [1]}), pd.DataFrame({"x": pd.array([1], "Int64")}), False, "dtype"),
    ],
)
def test_findings(good, bad, rounding, words):
    found = wb.difference(good, bad)
    assert (found.verdict, found.rounding) == ("reproduced", rounding)
    assert words in found.sentence
    assert (plot(found) is None) == (not found.worst or found.worst[1].differs.size < 2)


def test_a_small_change_is_called_neither_a_flip_nor_a_reordering():
    assert wb.difference([1.0, 2.0], [1.0, 2.0000001]).sentence.endswith("more than rounding.")


def test_one_differing_value_among_many_shows_on_the_map():
    good = np.ones((2000, 700), "f4")
    bad = good.copy()
    bad[1234, 567] = np.nextafter(bad[0, 0], np.float32(2))
    assert plot(wb.difference(good, bad)).axes[0].images[0].get_array().sum() == 1


def test_rounding_is_told_from_a_wrong_result():
    a, b = np.random.default_rng(0).random((2, 20, 20), "f4")
    exact = a.astype("f8") @ b
    bound = wb.gamma(20) * exact
    assert wb.accuracy(a @ b, exact, bound).verdict == "reproduced"
    assert wb.accuracy(a[:, 1:] @ b[1:], exact, bound).verdict == "not_reproduced"
    assert wb.accuracy([np.nan], [1.0], np.inf).verdict == "not_reproduced"


def test_bit_classes():
    values = {"a": np.zeros(2), "b": -np.zeros(2), "c": np.zeros(2), "d": np.zeros(2, "f4")}
    assert wb.bit_classes(values) == {"a": "A", "b": "B", "c": "A", "d": "C"}
    assert wb.bit_classes({1: {"a": 1, "b": 2}, 2: {"b": 2, "a": 1}}) == {1: "A", 2: "A"}


@given(st.lists(st.tuples(st.floats(-9, 9), st.floats(-9, 9))), st.floats(0.01, 1), st.floats(0, 1))
def test_a_tolerance_means_what_it_does_in_numpy(pairs, rtol, atol):
    good, bad = np.array(pairs).reshape(-1, 2).T
    found = wb.difference(good, bad, rtol=rtol, atol=atol)
    assert found.differing == (~np.isclose(bad, good, rtol, atol)).sum()


@pytest.mark.parametrize("order", "CF")
def test_an_array_of_many_pieces_is_summed_up_whole(order):
    good = np.asarray(np.random.default_rng(0).random((700, 500)) + 1, order=order)
    bad = np.nextafter(good, 3)
    assert (wb.difference(good, bad).rounding, wb.difference(good, bad).max_ulp) == (True, 1)
    bad[600, 7] += 0.5
    found = wb.difference(good, bad)
    assert (found.differing, found.rounding) == (good.size, False)
    assert found.max_abs == pytest.approx(0.5) and "[600, 7] goes" in found.sentence
    assert [at for at, *_ in wb.difference(good, bad, rtol=1e-9).where()] == ["[600, 7]"]
    assert "another order" in wb.difference(good, good[::-1]).sentence
    back = wb.Workload(source="def case(x): return x").on(wb.Subject(), x=bad).run()
    assert wb.difference(bad, back).identical


@pytest.mark.parametrize("container", [list, lambda rows: {f"k{i}": x for i, x in enumerate(rows)}])
def test_many_records_are_compared_in_columns_and_each_difference_keeps_its_place(container):
    def record(i):
        return {"id": i, "at": (i / 2, i % 2 == 0), "note": f"n{i}" if i % 3 else None}

    good, bad = ([record(i) for i in range(3000)] for _ in range(2))
    assert wb.difference(container(good), container(bad)).identical
    bad[7]["id"], bad[0]["at"], bad[11]["note"], bad[13]["note"] = 8, (-0.0, True), "x", None
    bad[2999] = dict(reversed(bad[2999].items()))
    found = wb.difference(container(good), container(bad))
    at = str if container is list else "'k{}'".format
    assert found.where() == [
        (f"[{at(7)}]['id']", 7, 8),
        (f"[{at(0)}]['at'][0]", 0.0, -0.0),
        (f"[{at(11)}]['note']", "n11", "x"),
    ]
    assert found.changes == [
        f"[{at(2999)}] changed the order of its keys",
        f"[{at(13)}]['note'] changed type from str to NoneType",
    ]
    assert found.total == 4 * 3000 - 1 and len(found.parts) < 20
