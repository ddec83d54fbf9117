"""What a bisection found."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from packaging.version import Version

from workbook.evidence import figures
from workbook.evidence.display import record_of
from workbook.measure.result import Measurement, Verdict, format_ratio
from workbook.measure.timings import Timing
from workbook.subjects.workload import Case
from workbook.triage import pairing

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

QUANTITIES = {
    "time": "Time ÷ the good end's (×)",
    "value": "Values that differ (count)",
    "memory": "Extra memory (MiB)",
    "error": "Fails (1) or runs (0)",
}


@dataclass(frozen=True)
class Step:
    """One release, measured against the good end."""

    judged: Literal["good", "bad", "unclear", "skipped"]
    result: Measurement | None = None
    reason: str = ""


@dataclass(frozen=True)
class Boundary:
    """Two neighbouring releases, measured against each other."""

    before: Version
    after: Version
    doubt: str | None
    confirmation: Measurement | None = None
    cases: tuple[Case, ...] = ()
    caveats: str = ""


@dataclass(repr=False)
class Bisection(Measurement):
    package: str
    measure: str
    versions: list[Version]
    bad_end: Version
    ends: Measurement
    midpoint: float
    steps: dict[Version, Step] = field(default_factory=dict)
    onset: Boundary | None = None
    recovery: Boundary | None = None
    searched_for_fix: bool = False

    def boundary(
        self, before: Version, after: Version, confirmation: Measurement, cases: tuple[Case, Case]
    ) -> Boundary:
        between = {
            str(v): step.judged for v, step in sorted(self.steps.items()) if before < v < after
        }
        others = pairing.differences(cases[0].subject, cases[1].subject)
        others.pop(pairing.package_of(self.package), None)
        doubt = None
        if unclear := [version for version, judged in between.items() if judged == "unclear"]:
            doubt = f"{', '.join(unclear)} could not be judged"
        elif confirmation.verdict != "reproduced":
            doubt = "the two do not clearly differ when measured against each other"
        elif "Python" in others:
            doubt = "no one Python runs both, so Python itself may be the cause"
        caveats = f" The change may be in {', '.join(between)}, which could not be tried." * bool(
            between
        )
        if others:
            listed = ", ".join(f"{name} ({a} and {b})" for name, (a, b) in others.items())
            caveats += f" They also differ in {listed}."
        return Boundary(before, after, doubt, confirmation, cases, caveats)

    @property
    def verdict(self) -> Verdict:
        if not self.onset:
            return self.ends.verdict
        return "inconclusive" if self.onset.doubt else "reproduced"

    @property
    def last_good(self) -> str | None:
        return str(self.onset.before) if self.onset and not self.onset.doubt else None

    @property
    def first_bad(self) -> str | None:
        return str(self.onset.after) if self.onset and not self.onset.doubt else None

    @property
    def first_fixed(self) -> str | None:
        return str(self.recovery.after) if self.recovery and not self.recovery.doubt else None

    @property
    def skipped(self) -> dict[str, str]:
        return {
            str(v): step.reason
            for v, step in sorted(self.steps.items())
            if step.judged == "skipped"
        }

    @property
    def sentence(self) -> str:
        if not (onset := self.onset):
            return (
                "No release is blamed, since the two ends were not shown to differ."
                f" {self.ends.sentence}"
            )
        if onset.doubt or not onset.confirmation:
            return (
                f"Unsure: the change seems to lie between {onset.before} and {onset.after}, but"
                f" {onset.doubt}."
            )
        text = (
            f"The first bad release is {self.package} {onset.after}; the last good one is"
            f" {onset.before}."
        )
        skipped = f" Skipped: {', '.join(self.skipped)}." if self.skipped else ""
        return f"{text} {onset.confirmation.sentence}{onset.caveats}{self._fix_sentence()}{skipped}"

    def _fix_sentence(self) -> str:
        if not (recovery := self.recovery):
            tried = f" No later release that was tried, up to {self.versions[-1]}, is good again."
            return tried if self.searched_for_fix else ""
        if recovery.doubt:
            return (
                f" It seems mended between {recovery.before} and {recovery.after}, but"
                f" {recovery.doubt}."
            )
        text, remains = f" It is good again in {recovery.after}", self.steps[recovery.after].result
        if isinstance(remains, Timing):
            ratio, interval = format_ratio(remains.ratio, remains.interval)
            text += f", which takes {ratio} the time of {self.versions[0]} ({interval})"
        return f"{text}.{recovery.caveats}"

    def _measured(self) -> dict[Version, Step]:
        return dict(sorted(({self.bad_end: Step("unclear", self.ends)} | self.steps).items()))

    @property
    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (
                str(version),
                step.judged,
                step.reason or (step.result.sentence if step.result else ""),
            )
            for version, step in sorted(self.steps.items())
        ]
        return (
            pd.DataFrame(rows, columns=["release", "judged", "against the good end"])
            if rows
            else None
        )

    def plot(self) -> "Figure":
        title = f"{self.package}: each release tried, against {self.versions[0]}"
        canvas, axes = figures.figure(title, "Release", QUANTITIES[self.measure], size=(8, 3.6))
        steps = self._measured()
        shown = [version for version in self.versions if version <= max(steps)]
        origin = 1 if self.measure == "time" else 0
        marks = {"good": [(0, float(origin))]}
        for version, step in steps.items():
            x = shown.index(version)
            record = step.result.record() if step.result else {}
            marks.setdefault(step.judged, []).append(
                (x, record.get("value", origin + (step.judged == "bad")))
            )
            if "interval" in record:
                axes.vlines(x, *record["interval"], color=figures.GUIDE)
        styles = {"good": ("o", figures.GOOD), "bad": ("s", figures.BAD), "unclear": ("D", "black")}
        for judged, points in marks.items():
            marker, colour = styles.get(judged, ("x", figures.GUIDE))
            label = judged if self.onset or judged == "good" else "the other end"
            axes.plot(*zip(*points, strict=True), marker, color=colour, label=label)
        if self.measure == "time":
            if self.onset:
                axes.axhline(self.midpoint, color=figures.GUIDE, linestyle="--", label="midpoint")
            figures.ratio_axis(axes, "y")
        ticks = [
            i for i, version in enumerate(shown) if len(shown) <= 40 or not i or version in steps
        ]
        if self.measure == "error":
            axes.set_yticks([0, 1])
        axes.set_xticks(
            ticks, [str(shown[i]) for i in ticks], rotation=60 * (len(ticks) > 10), fontsize=9
        )
        canvas.legend(loc="outside right center", frameon=False)
        return canvas

    def record(self) -> dict[str, Any]:
        confirmation = (self.onset and self.onset.confirmation) or self.ends
        steps = [
            {"release": str(version), "judged": step.judged, "reason": step.reason}
            | (record_of(step.result) if step.result else {})
            for version, step in self._measured().items()
        ]
        names = ("last_good", "first_bad", "first_fixed", "skipped")
        return confirmation.record() | {
            "steps": steps,
            **{name: getattr(self, name) for name in names},
        }
