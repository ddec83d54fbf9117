import datetime
import decimal
import io
import struct

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import workbook as wb
from workbook.subjects.agent import wire


def crossed(value):
    return wire.loads(io.BytesIO(wire.dumps(value)).read)


@given(npst.arrays(npst.scalar_dtypes(), npst.array_shapes(min_dims=0, min_side=0)))
def test_arrays_arrive_exact(array):
    back = crossed(array.T)
    assert (back.dtype, back.shape, back.tobytes()) == (
        array.dtype,
        array.T.shape,
        array.T.tobytes(),
    )


@given(st.binary(min_size=8, max_size=8) | st.floats().map(lambda x: struct.pack("<d", x)))
def test_floats_arrive_exact(bits):
    assert struct.pack("<d", crossed(struct.unpack("<d", bits)[0])) == bits


LEAVES = st.none() | st.booleans() | st.integers() | st.text() | st.binary()


@given(
    st.recursive(
        LEAVES, lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(LEAVES, x), max_leaves=12
    )
)
def test_containers_keep_their_types(value):
    assert repr(crossed(value)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        datetime.datetime(2021, 7, 2, 3, 4),
        datetime.timedelta(3, 4, 5),
        decimal.Decimal("1.10"),
        np.float32(0.1),
        np.array([1.5, -0.0], ml_dtypes.bfloat16),
        np.array([(1, 2.0)], [("a", "i4"), ("b", "f8")]),
        np.ma.array([1, 2], mask=[0, 1]),
        {1, 2},
        1 + 2j,
    ],
    ids=repr,
)
def test_other_values_arrive_as_they_left(value):
    assert repr(crossed(value)) == repr(value)


def test_a_frame_keeps_its_dtypes_and_labels():
    frame = pd.DataFrame(
        {
            "float": [np.nan, -0.0],
            "nullable": pd.array([1, None], "Int64"),
            "text": ["a", None],
            "objects": pd.Series(["a", "b"], dtype=object),
            "category": pd.Categorical(["u", "v"], ordered=True),
            "zoned": pd.date_range("2021", periods=2, tz="Europe/Paris"),
            "offset": pd.to_datetime(["2020-01-01 00:00+01:00"] * 2),
            "interval": pd.interval_range(0, 2),
            "period": pd.period_range("2021", periods=2, freq="M"),
        }
    ).set_axis(pd.MultiIndex.from_tuples([(1, "x"), (1, "y")], names=["n", None]))
    pd.testing.assert_frame_equal(crossed(frame), frame, check_exact=True)
    assert wb.difference(crossed(frame), frame).identical


@pytest.mark.heavy
def test_tensors_arrive_exact():
    source = (
        "import torch\ndef case(): return [torch.tensor([1.5, -0.0], dtype=t, requires_grad=True)"
        " for t in (torch.bfloat16, torch.float16)]"
    )
    brain, half = wb.Workload(source=source).on(wb.Subject()).run()
    assert (brain.dtype.name, half.dtype.name) == ("bfloat16", "float16")
    assert brain.view("u2").tolist() == [0x3FC0, 0x8000]

    import torch

    ones = torch.ones(3, dtype=torch.bfloat16)
    assert wb.difference(ones, ones + 2**-7).max_ulp == 1
