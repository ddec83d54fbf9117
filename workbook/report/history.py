"""Each claim over several runs of the same point."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from workbook.measure.result import RATIO
from workbook.notebook import figures
from workbook.notebook.markup import escape, look, table, verdict_text
from workbook.records.model import ClaimEntry, Record
from workbook.report.matrix import Matrix, Picture, measured, quantity
from workbook.text import shortened, shown

MAX_PLOTS, MAX_SERIES, MAX_ROWS = 8, 40, 30
MAX_NAMED_CHANGES = 4
MARKERS = {"reproduced": "s", "not_reproduced": "o"}


@dataclass(frozen=True)
class Series:
    name: str
    dates: list[str]
    claims: list[ClaimEntry]

    @property
    def changes(self) -> list[int]:
        """The runs whose verdict is not that of the run before, counted from 0."""
        pairs = enumerate(pairwise(self.claims), 1)
        return [i for i, (before, now) in pairs if before["verdict"] != now["verdict"]]

    @property
    def sentence(self) -> str:
        def word(i: int) -> str:
            return look(self.claims[i]["verdict"], self.claims[i]["role"]).word

        if not self.changes:
            return f"{self.name}: {word(0)} in all {len(self.claims)} runs."
        latest = self.changes[-MAX_NAMED_CHANGES:]
        later = [f"{word(i)} from run {i + 1} ({self.dates[i]})" for i in latest]
        return f"{self.name}: {word(0)} at first, then {', then '.join(later)}."


def series(matrix: Matrix) -> list[Series]:
    """Those whose verdict has changed come first."""
    all_series: list[Series] = []
    for runs in matrix.found.history:
        all_series += _series_of_point([run.record for run in runs], matrix.axes)
    return sorted(all_series, key=lambda series: (not series.changes, series.name == "worse"))


def _series_of_point(records: list[Record], axes: list[str]) -> list[Series]:
    """One for each claim that was made in more than one of the runs."""
    values = records[-1]["parameters"]
    at = ", ".join(
        f"{axis} {shortened(shown(values[axis]), 40)}" for axis in axes if axis in values
    )
    by_claim: dict[str, Series] = {}
    for record in records:
        date = record.get("finished", "")[: len("YYYY-MM-DDThh:mm")].replace("T", " ")
        for claim in record["claims"]:
            id = claim["id"]
            series = by_claim.setdefault(id, Series(f"{id} at {at}" if at else id, [], []))
            series.dates.append(date)
            series.claims.append(claim)
    return [series for series in by_claim.values() if len(series.claims) > 1]


def blocks(matrix: Matrix) -> Iterator[str | Picture]:
    for number, history in enumerate(series(matrix)[:MAX_SERIES]):
        yield escape(history.sentence)
        if number < MAX_PLOTS and (picture := _plot(history)):
            yield picture
        if history.changes:
            yield _table(history)


def _table(series: Series) -> str:
    rows = [
        (run, date, verdict_text(claim["verdict"], claim["role"]), measured(claim))
        for run, (date, claim) in enumerate(zip(series.dates, series.claims, strict=True), 1)
    ]
    return table(["Run", "Finished (UTC)", "Verdict", "Measured"], rows[-MAX_ROWS:])


def _plot(series: Series) -> Picture | None:
    by_run = {}
    unit = ""
    for run, claim in enumerate(series.claims, 1):
        if figure := quantity(claim):
            by_run[run] = figure
            unit = figure.unit
    # One axis has one unit, which is that of the latest figure.
    by_run = {run: figure for run, figure in by_run.items() if figure.unit == unit}
    if len(by_run) < 2:
        return None

    title = f"{series.name}, run by run"
    span = f"Run, from {series.dates[0]} to {series.dates[-1]} UTC"
    label = "Ratio (×)" if unit == RATIO else figures.plain(unit or "Measured")
    canvas, axes = figures.figure(title, span, f"{label}, with its interval", size=(7.5, 3))
    values = [figure.value for figure in by_run.values()]
    axes.plot(list(by_run), values, color=figures.GUIDE, lw=0.8)
    for run, figure in by_run.items():
        claim = series.claims[run - 1]
        style = look(claim["verdict"], claim["role"])
        marker = MARKERS.get(claim["verdict"], "D")
        axes.plot(run, figure.value, marker, color=style.colour, label=style.word)
        if figure.interval:
            axes.vlines(run, *figure.interval, color=style.colour)
    for index in series.changes:
        axes.axvline(index + 1, color="black", linestyle=":", label="the verdict changed")
    handles, labels = axes.get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))  # each label once
    canvas.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)
    figures.whole_ticks(axes.xaxis)
    return Picture(figures.png(canvas), title, figures.narrow_png(canvas))
