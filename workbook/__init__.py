"""Investigate "it got slower" and "the numbers changed" in numerical software.

Names load on first use, because every point of a matrix pays for this import.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from workbook.errors import WorkbookError
    from workbook.evidence.claims import claim, finding
    from workbook.evidence.figures import figure, show
    from workbook.evidence.statements import fingerprint, note, reproduction, require, skip
    from workbook.measure.failures import compare_errors
    from workbook.measure.memory import compare_memory
    from workbook.measure.numerics import accuracy, bit_classes, difference, gamma
    from workbook.measure.profiles import compare_profiles
    from workbook.measure.timing import compare_time, compare_trend, compare_variants, sweep
    from workbook.measure.values import compare_values
    from workbook.report.frames import load
    from workbook.subjects.subject import Subject
    from workbook.subjects.workload import Workload
    from workbook.triage.bisection import bisect
    from workbook.triage.pairing import matched_subjects

__all__ = [
    "Subject",
    "WorkbookError",
    "Workload",
    "accuracy",
    "bisect",
    "bit_classes",
    "claim",
    "compare_errors",
    "compare_memory",
    "compare_profiles",
    "compare_time",
    "compare_trend",
    "compare_values",
    "compare_variants",
    "difference",
    "figure",
    "finding",
    "fingerprint",
    "gamma",
    "load",
    "matched_subjects",
    "note",
    "reproduction",
    "require",
    "show",
    "skip",
    "sweep",
]

_HOMES = {
    "errors": "WorkbookError",
    "evidence.claims": "claim finding",
    "evidence.figures": "figure show",
    "evidence.statements": "fingerprint note reproduction require skip",
    "measure.failures": "compare_errors",
    "measure.memory": "compare_memory",
    "measure.numerics": "accuracy bit_classes difference gamma",
    "measure.profiles": "compare_profiles",
    "measure.timing": "compare_time compare_trend compare_variants sweep",
    "measure.values": "compare_values",
    "report.frames": "load",
    "subjects.subject": "Subject",
    "subjects.workload": "Workload",
    "triage.bisection": "bisect",
    "triage.pairing": "matched_subjects",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"workbook.{home}"), name)
        raise AttributeError(f"module 'workbook' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


if "IPython" in sys.modules:
    import_module("workbook.evidence.shell").install()
