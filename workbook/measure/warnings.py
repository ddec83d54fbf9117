"""Judges whether the bad side gives a warning that the good side does not."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbook.errors import NUMBER_OR_PATH
from workbook.measure import wording
from workbook.measure.finding import Finding, MoreRuns, Weight
from workbook.measure.question import Question
from workbook.measure.rate import Rate
from workbook.measure.result import Figures, Words
from workbook.measure.runs import Runs
from workbook.measure.sides import Sides
from workbook.subjects.run import Place, Run, Warned

Gist = tuple[str, str]  # a category, and a message without what changes from run to run


@dataclass(frozen=True, repr=False, kw_only=True)
class Warnings(Finding):
    kind = "warnings"
    repeatable = True

    first: Warned | None  # the first new one, or else the first that may prove new
    new: Sequence[Warned]
    gone: Sequence[Warned]

    def describe(self) -> Words:
        return wording.of_warnings(self)

    def record(self) -> Figures:
        new = [
            {"category": warned.category, "message": warned.message, "line": warned.place.line}
            for warned in self.new
        ]
        return super().record() | {"value": len(new), "unit": "new warnings", "warnings": new}


def judge(runs: Runs, question: Question) -> Warnings:
    sides, sure_runs = runs.independent, question.effort.sure_runs
    suspects = [warned for warned in _suspects(sides) if question.focus in (None, warned.category)]
    new = [warned for warned in suspects if _rate(warned, sides).is_worse(len(suspects), sure_runs)]
    first = next(iter(new or suspects), None)
    is_open = bool(suspects) and not new
    return Warnings(
        sides=runs.sides,
        is_worse=None if is_open else bool(new),
        unseen=runs.unseen_beyond_loops() if question.focus else runs.unseen,
        more_runs=MoreRuns() if is_open else None,
        weight=Weight.INCIDENTAL,
        focus=first.category if first else None,
        rate=_rate(first, sides) if first else None,
        place=first.place if first else None,
        frames=first.frames if first else (),
        first=first,
        new=new,
        gone=gone(runs),
    )


def gone(runs: Runs) -> list[Warned]:
    """Those that only the good side gives. They often announced the change that has now come."""
    good, bad = runs.independent
    return given_only_by(good, other=bad)


def _suspects(sides: Sides[list[Run]]) -> list[Warned]:
    good, bad = sides.map(_distinct)
    shared = [warned for gist, warned in bad.items() if gist in good]
    uneven = [warned for warned in shared if _rate(warned, sides).is_suspect]
    return [*given_only_by(sides.bad, other=sides.good), *uneven]


def given_only_by(side: list[Run], other: list[Run]) -> list[Warned]:
    """The warnings of one side that the other never gives, in these or other words."""
    ours, theirs = _distinct(side), _distinct(other)
    # One of theirs that we lack may be one of ours reworded, if its place and category are alike.
    reworded = [(one.place, one.category) for gist, one in theirs.items() if gist not in ours]
    only_ours = []
    for gist, warned in ours.items():
        if gist in theirs:
            continue
        if (warned.place, warned.category) in reworded:
            reworded.remove((warned.place, warned.category))
        elif not all(_failed_before(warned.place, run) for run in other):
            only_ours.append(warned)
    return only_ours


def _failed_before(place: Place, run: Run) -> bool:
    return bool(run.failed_places) and place not in run.steps


def _distinct(runs: list[Run]) -> dict[Gist, Warned]:
    distinct = {}
    for run in runs:
        for warned in run.warnings:
            if not _is_between_libraries(warned, run):
                distinct[_gist(warned)] = warned
    return distinct


def _is_between_libraries(warned: Warned, run: Run) -> bool:
    """Whether it is what libraries say to each other as they load, and no user sees."""
    is_from_library = warned.is_hidden and "-packages/" in warned.file
    return is_from_library and run.steps[warned.place].kind == "import"


def _rate(warned: Warned, sides: Sides[list[Run]]) -> Rate:
    def gives_it(run: Run) -> bool:
        return _gist(warned) in map(_gist, run.warnings)

    return Rate.of(map(gives_it, sides.good), map(gives_it, sides.bad))


def _gist(warned: Warned) -> Gist:
    return warned.category, NUMBER_OR_PATH.sub("", warned.message)
