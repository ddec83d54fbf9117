"""Has nbval compare the plain text of workbook's outputs, and not their HTML, which holds times."""

import re
import sys
from typing import Any

USES_WORKBOOK = re.compile(rb"(import|%load_ext) workbook")


def pytest_collectstart(collector: Any) -> None:
    if hasattr(collector, "skip_compare") and USES_WORKBOOK.search(collector.path.read_bytes()):
        collector.skip_compare += ("text/html",)


def pytest_runtest_setup(item: Any) -> None:
    """nbval passes a cell that has no stored output, whatever its claim says now."""
    if not (hasattr(item, "cell") and item.options.get("check")):
        return
    if item.cell.execution_count is None and "wb.claim(" in item.cell.source:
        reason = f"No verdict is stored to compare with. Run `workbook refresh {item.path}`."
        sys.modules["pytest"].fail(reason, pytrace=False)
