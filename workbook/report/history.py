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
        later = [f"{word(i)} from run {i + 1} ({self.dates[i]})" for i in self.changes[-4:]]
        return f"{self.name}: {word(0)} at first, then {', then '.join(later)}."


def series(matrix: Matrix) -> list[Series]:
    """Those whose verdict has changed come first."""
    found = []
    for runs in matrix.found.history:
        by_claim: dict[str, list[tuple[Record, ClaimEntry]]] = {}
        for record in (one.record for one in runs):
            for claim in record["claims"]:
                by_claim.setdefault(claim["id"], []).append((record, claim))
        values = runs[-1].record["parameters"]
        at = ", ".join(
            f"{axis} {shortened(shown(values[axis]), 40)}" for axis in matrix.axes if axis in values
        )
        for id, made in by_claim.items():
            dates = [one.get("finished", "")[:16].replace("T", " ") for one, _ in made]
            if made[1:]:
                found.append(Series(f"{id} at {at}" if at else id, dates, [x for _, x in made]))
    return sorted(found, key=lambda one: (not one.changes, one.name == "worse"))


def blocks(matrix: Matrix) -> Iterator[str | Picture]:
    for number, one in enumerate(series(matrix)[:MAX_SERIES]):
        yield escape(one.sentence)
        if number < MAX_PLOTS and (picture := _plot(one)):
            yield picture
        if one.changes:
            rows = [
                (i, date, verdict_text(claim["verdict"], claim["role"]), measured(claim))
                for i, (date, claim) in enumerate(zip(one.dates, one.claims, strict=True), 1)
            ]
            yield table(["Run", "Finished (UTC)", "Verdict", "Measured"], rows[-MAX_ROWS:])


def _plot(one: Series) -> Picture | None:
    found = {i: figure for i, claim in enumerate(one.claims, 1) if (figure := quantity(claim))}
    unit = next(reversed(found.values())).unit if found else ""
    if len(found := {i: figure for i, figure in found.items() if figure.unit == unit}) < 2:
        return None
    title, span = f"{one.name}, run by run", f"Run, from {one.dates[0]} to {one.dates[-1]} UTC"
    label = "Ratio (×)" if unit == RATIO else figures.plain(unit or "Measured")
    canvas, axes = figures.figure(title, span, f"{label}, with its interval", size=(7.5, 3))
    axes.plot(list(found), [figure.value for figure in found.values()], color=figures.GUIDE, lw=0.8)
    for i, figure in found.items():
        claim = one.claims[i - 1]
        seen = look(claim["verdict"], claim["role"])
        marker = {"reproduced": "s", "not_reproduced": "o"}.get(claim["verdict"], "D")
        axes.plot(i, figure.value, marker, color=seen.colour, label=seen.word)
        if figure.interval:
            axes.vlines(i, *figure.interval, color=seen.colour)
    for i in one.changes:
        axes.axvline(i + 1, color="black", linestyle=":", label="the verdict changed")
    handles, labels = axes.get_legend_handles_labels()
    once = dict(zip(labels, handles, strict=True))
    canvas.legend(once.values(), once, loc="outside lower center", ncols=4, frameon=False)
    figures.whole_ticks(axes.xaxis)
    return Picture(figures.png(canvas), title, figures.narrow_png(canvas))
