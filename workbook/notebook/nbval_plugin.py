"""Has nbval compare the plain text of workbook's outputs, and not their HTML, which holds times."""

from typing import Any


def pytest_collectstart(collector: Any) -> None:
    if hasattr(collector, "skip_compare") and b"import workbook" in collector.path.read_bytes():
        collector.skip_compare += ("text/html",)
