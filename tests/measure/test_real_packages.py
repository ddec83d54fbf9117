"""The values and habits of real packages, which a stand-in could get wrong."""

import pytest

import workbook as wb

pytestmark = pytest.mark.heavy

PACKAGES = [
    "dask[array]==2025.1.0",
    "joblib==1.4.2",
    "pandas==2.2.3",
    "polars==1.20.0",
    "pyarrow==19.0.0",
    "sympy==1.13.3",
    "xarray==2025.1.1",
]
HEAD = "import os\nk = int(os.environ['K'])\n"
# The import, and an expression that is another value for each k.
DIFFERENT = {
    "the child of a tree": (
        "xarray as xr",
        "xr.DataTree.from_dict({'/child': xr.Dataset({'a': ('x', [1.0 + k])})})",
    ),
    "nanoseconds": ("polars as pl", "pl.Series([10**9 + 500 * k]).cast(pl.Datetime('ns'))"),
    "an Arrow dtype": ("pandas as pd", "pd.Series([1, 2], dtype=f'int{64 - 32 * k}[pyarrow]')"),
    "the zone of a timestamp": (
        "pandas as pd",
        "pd.Timestamp('2020-01-01', tz='UTC').tz_convert(['UTC', 'Asia/Tokyo'][k])",
    ),
    "an unsolved integral": ("sympy as s", "[s.integrate, s.Integral][k](s.Symbol('x'))"),
}


def sides(script):
    workload = wb.read_script("repro.py", HEAD + script)
    return [workload.on(wb.Subject(*PACKAGES, env={"K": k})) for k in "01"]


@pytest.mark.parametrize("name", DIFFERENT)
def test_a_value_that_is_not_printed_still_differs(name):
    module, expression = DIFFERENT[name]
    found = wb.compare_values(*sides(f"import {module}\ndef case(): return {expression}"))
    assert found.verdict == "reproduced", found.sentence


def test_one_step_of_a_polars_float32_is_rounding():
    value = "pl.Series([1.1 + 1.2e-7 * k], dtype=pl.Float32)"
    found = wb.compare_values(*sides(f"import polars as pl\ndef case(): return {value}"))
    assert (found.difference.max_ulp, found.difference.rounding) == (1, True)


def test_a_lazy_array_of_terabytes_is_left_alone():
    script = (
        "import dask.array as da\ndel k\n"
        "x = da.ones((10**6, 10**6), chunks=(10**6, 10**3))\nprint(x.shape)"
    )
    found = wb.compare_values(*sides(script))
    assert found.verdict == "not_reproduced", found.sentence


def test_joblib_can_import_a_function_in_its_workers():
    script = (
        "from joblib import Parallel, delayed\ndef square(x): return x * x\n"
        "def case(): return Parallel(n_jobs=2)(delayed(square)(i) for i in range(3))"
    )
    assert sides(script)[0].run() == [0, 1, 4]


@pytest.mark.parametrize(
    ("script", "good", "bad"),
    [
        (
            "import numpy, scipy.stats\nprint(numpy.random.default_rng().normal(size=3))",
            ["scipy==1.14.1", "numpy==2.2.1"],
            ["scipy==1.15.0", "numpy==2.2.1"],
        ),
        (
            "import httplib2\nprint(httplib2.Http().follow_redirects)",
            ["pyparsing==3.2.5", "httplib2==0.22.0"],
            ["pyparsing==3.3.2", "httplib2==0.22.0"],
        ),
    ],
    ids=["generators made at import", "a deprecation that Python never shows"],
)
def test_what_a_release_does_unseen_as_it_loads_is_no_finding(script, good, bad):
    workload = wb.read_script("repro.py", script)
    found = wb.compare(workload.on(wb.Subject(*good)), workload.on(wb.Subject(*bad)), budget=4)
    assert found.measures["value"] == found.measures["warning"] == "not_reproduced", found.sentence
