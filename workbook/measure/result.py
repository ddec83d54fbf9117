"""What all measurements have in common, and how their figures are written."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from workbook.errors import InputError
from workbook.subjects.workload import Case

Verdict = Literal["reproduced", "not_reproduced", "inconclusive", "skipped"]


class Result:
    """Something measured, which can say in a sentence what it found."""

    @property
    def sentence(self) -> str:
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        """The figures and raw samples to keep. `value`, `interval` and `unit` are plotted."""
        return {}

    def __repr__(self) -> str:
        return self.sentence


class Measurement(Result):
    """A result that can back a claim."""

    @property
    def verdict(self) -> Verdict:
        raise NotImplementedError


def verdict_of(holds: bool | None) -> Verdict:
    return "inconclusive" if holds is None else "reproduced" if holds else "not_reproduced"


def at_least(minimum: float, **options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not minimum <= value < math.inf:
            raise InputError(f"{name} is {value}. Make it a number of at least {minimum:g}.")


def side_records(cases: Sequence[Case], labels: Sequence[str]) -> list[dict[str, str]]:
    return [
        {"label": label, "subject": case.subject.identity, "function": case.function}
        for case, label in zip(cases, labels, strict=True)
    ]


def time_unit(seconds: float) -> tuple[float, str]:
    units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")]
    return next((unit for unit in units if abs(seconds) >= unit[0]), (1e-9, "ns"))


def format_time(seconds: float) -> str:
    scale, unit = time_unit(seconds)
    return f"{format_number(seconds / scale)} {unit}"


def format_number(value: float) -> str:
    """Three digits, and no exponent for the sizes that people read whole."""
    whole = math.isfinite(value) and (abs(value) >= 100 or value == int(value))
    return f"{value:,.0f}" if whole and abs(value) < 1e12 else f"{value:.3g}"


def format_ratio(ratio: float, interval: Sequence[float]) -> tuple[str, str]:
    """A ratio and its interval, to the digits that the interval supports."""
    width = min(interval[1] - interval[0], ratio)
    places = min(max(math.ceil(-math.log10(width / 4)), 0), 3) if width > 0 else 3
    places = max(places, 2 if ratio < 1.5 else 1 if ratio < 10 else 0)
    return f"{ratio:.{places}f}×", f"{interval[0]:.{places}f} to {interval[1]:.{places}f}"
