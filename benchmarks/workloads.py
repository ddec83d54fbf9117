"""Workloads whose slowdown is known: a call repeats one identical unit of work."""

from pathlib import Path

from benchmarks.common import module

UNITS = 20
SET_UP = {
    "Python loop": "def unit():\n    total = 0\n    for i in range(3000):\n        total += i * i",
    "numpy": (
        "import numpy as np\nx = np.random.RandomState(0).rand(10_000)\n"
        "def unit():\n    np.sort(np.sin(x) * x)"
    ),
    "threaded BLAS": (
        "import numpy as np\na, b, c = np.random.RandomState(0).rand(3, 160, 160)\n"
        "def unit():\n    np.matmul(a, b, out=c)"
    ),
}


def source(name: str, units: int | None = None) -> str:
    """With no `units`, the workload reads the number from the variable UNITS."""
    count = units or 'int(__import__("os").environ["UNITS"])'
    return (
        f"{SET_UP[name]}\nUNITS = {count}\ndef case():\n    for _ in range(UNITS):\n       "
        " unit()\n"
    )


def units_for(ratio: float) -> int:
    return round(UNITS * ratio)


def compare_command(name: str, ratio: float, *options: str) -> list[str]:
    Path("planted.py").write_text(source(name))
    sides = [f"--good-env=UNITS={UNITS}", f"--bad-env=UNITS={units_for(ratio)}"]
    return [*module("workbook"), "compare", "planted.py", *sides, *options]
