"""Judges whether the bad side gives a warning that the good side does not."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbook.credentials import without_known
from workbook.measure import wording
from workbook.measure.fault import Fault, Match, Symptom, words_of
from workbook.measure.finding import Finding, MoreRuns, Weight
from workbook.measure.question import Question
from workbook.measure.rate import Rate
from workbook.measure.result import Figures, Listing, Words
from workbook.measure.runs import Runs
from workbook.measure.sides import Sides
from workbook.subjects.run import Place, Run, Warned

MAX_ROWS = 10
Gist = tuple[str, frozenset[str]]  # a category and a message, from whatever function


@dataclass(frozen=True, repr=False, kw_only=True)
class Warnings(Finding):
    kind = "warnings"
    repeatable = True

    first: Warned | None  # the first new one, or else the first that may prove new
    new: Sequence[Warned]
    gone: Sequence[Warned]

    def describe(self) -> Words:
        good, bad = wording.labels(self.sides)
        remarks = wording.gone_warnings(self.sides, list(self.gone))
        if not (self.first and self.rate):
            limit = " as far as the script runs" if self.unseen else ""
            return Words([f"{bad} gives no warning that {good} does not{limit}."], remarks)
        sentences = [f"{bad} gives {wording.quoted(self.sides, self.first)}."]
        if self.new and self.rate.is_steady:
            sentences.append(f"{good} does not.")
        else:
            on_good, on_bad = map(wording.how_often, (self.rate.good, self.rate.bad))
            sentences.append(f"It does so in {on_bad} runs, and {good} in {on_good}.")
        rows = []
        for warned in self.new[:MAX_ROWS]:
            message = without_known(warned.message)[: wording.TABLE_MESSAGE_ROOM]
            rows.append((wording.where(self.sides, warned.place), warned.category, message))
        listing = Listing(["Where", "Warning", "Message"], rows) if len(rows) > 1 else None
        return Words(sentences, remarks, listing=listing)

    def record(self) -> Figures:
        new = [
            {"category": warned.category, "message": warned.message}
            | self.sides.bad.locate(warned.place)
            for warned in self.new
        ]
        return super().record() | {"value": len(new), "unit": "new warnings", "warnings": new}


def judge(runs: Runs, question: Question) -> Warnings:
    sides, sure_runs, followed = runs.independent, question.effort.sure_runs, question.fault
    suspects, match = _suspects(sides), Match.SAME
    if followed and suspects:
        match = max(map(followed.match, suspects))
        suspects = [one for one in suspects if followed.match(one) is match is not Match.OTHER]
    new = [warned for warned in suspects if _rate(warned, sides).is_worse(len(suspects), sure_runs)]
    new.sort(key=lambda warned: warned.is_hidden)
    first = next(iter(new or suspects), None)
    is_open = bool(suspects) and not new
    return Warnings(
        sides=runs.sides,
        is_worse=None if is_open else bool(new) and match is Match.SAME,
        unseen=runs.unseen_beyond_loops() if followed else runs.unseen,
        more_runs=MoreRuns() if is_open else None,
        weight=Weight.INCIDENTAL,
        is_faint=bool(suspects) and all(warned.is_hidden for warned in suspects),
        fault=_fault(first, sides.bad) if first else None,
        match=match,
        rate=_rate(first, sides) if first else None,
        place=first.place if first else None,
        frames=first.frames if first else (),
        first=first,
        new=new,
        gone=gone(runs),
    )


def _fault(first: Warned, bad: list[Run]) -> Fault:
    return Fault(Symptom.of(first), besides=frozenset(map(Symptom.of, _distinct(bad).values())))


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
    return warned.category, words_of(warned.message)
