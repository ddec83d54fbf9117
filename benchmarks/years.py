"""One release from each year of twelve libraries, built and imported with no other help."""

import time

import workbook as wb
from benchmarks.common import Rows
from workbook.environments import listings

MODULES = {
    "scikit-learn": "sklearn",
    "tensorflow-cpu": "tensorflow",
    "matplotlib": "matplotlib.pyplot",
    "scipy": "scipy.stats",
    "jax": "jax.numpy",
}
PACKAGES = (
    "numpy scipy pandas scikit-learn matplotlib numba xarray polars onnxruntime jax transformers"
    " tensorflow-cpu"
)
YEARS = range(2019, 2027)


def run(scale: float) -> Rows:
    for package in PACKAGES.split():
        days = {
            str(v): day
            for v, one in listings.releases(package).items()
            if not v.is_prerelease and (day := one.released())
        }
        row: dict[str, object] = {"package": package}
        began, failures = time.monotonic(), []
        for year in YEARS:
            # The release nearest to the middle of the year.
            own = [version for version, day in days.items() if day.year == year]
            version = min(own, key=lambda one: abs(days[one].timetuple().tm_yday - 183), default="")
            failure = _failure(package, version) if version else ""
            row[str(year)] = f"{version} (fails)" if failure else version
            failures += [failure] if failure else []
        yield row | {"seconds": round(time.monotonic() - began), "failures": " ".join(failures)}


def _failure(package: str, version: str) -> str:
    workload = wb.Workload(source=f"import {MODULES.get(package, package)}\ndef case(): pass")
    try:
        workload.on(wb.Subject(f"{package}=={version}")).run()
    except wb.WorkbookError as error:
        return error.headline
    return ""
