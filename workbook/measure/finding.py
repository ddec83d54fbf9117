"""What a judge makes of the runs, and which of several findings comes first."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from workbook.errors import Site
from workbook.measure import interference, wording
from workbook.measure.fault import Fault, Match
from workbook.measure.quantity import Quantity
from workbook.measure.question import Question
from workbook.measure.rate import Rate
from workbook.measure.result import Bars, Figures, Measurement, Verdict, Words, verdict_of
from workbook.measure.runs import Runs, Unseen
from workbook.measure.sides import Side, Sides
from workbook.subjects.run import Place
from workbook.subjects.workload import Case

GRAVEST_FIRST: list[Verdict] = ["reproduced", "inconclusive", "not_reproduced"]


class Weight(Enum):
    """How likely a difference is to be what a report is about."""

    FULL = auto()
    INCIDENTAL = auto()  # the script does not show it: a value left in a variable, or a warning
    SLIGHT = auto()  # a small slowdown, or a little more memory
    ROUNDING = auto()
    LAYOUT = auto()  # equal values are written otherwise
    IMPORTS = auto()  # only the imports are slower or larger


GRAVE = [Weight.FULL, Weight.INCIDENTAL]  # the graver first. All others are minor.


class MoreRuns(NamedTuple):
    """What a judge would like next."""

    pairs: int = 1
    seed: int | None = None  # of an earlier pair, to repeat that; with none, a new seed
    is_required: bool = False  # even past the budget
    longer: bool = False  # for live processes: keep each one going for longer


@dataclass(frozen=True, repr=False, kw_only=True)
class Finding(Measurement):
    """A measure with more to show adds its fields and its words in a subclass."""

    kind = "quantity"

    sides: Sides[Side]
    is_worse: bool | None  # in what was seen; None if that is not settled
    unseen: Sequence[Unseen]  # it has no default, so that every judge has to say
    more_runs: MoreRuns | None = None
    weight: Weight = Weight.FULL
    is_under_the_bar: bool = False  # whether the bad side is surely worse, by too little to count
    is_faint: bool = False  # whether nobody would notice it who merely ran the workload
    is_empty: bool = False  # whether the workload gives this measure nothing to judge
    quantity: Quantity | None = None  # the amount that differs, or that comes nearest to it
    statement: str = ""  # in place of its measure's

    # A search needs these, to look for the same fault in other sides and to say where it is.
    fault: Fault | None = None  # which the judge gets back in its question
    match: Match = Match.SAME  # of that with the one in the question
    rate: Rate | None = None  # how often the fault came
    slowdown: float | None = None  # the ratio, if the bad side is steadily slower
    place: Place | None = None
    room: int = 1  # how many runs like its own can go at once
    frames: Sequence[Site] = ()  # the outermost first

    @property
    def verdict(self) -> Verdict:
        """Blind is not no: a fault may be in whatever could not be seen."""
        if self.doubts or (not self.is_worse and self.blind_to):
            return "inconclusive"
        return verdict_of(self.is_worse)

    @property
    def cases(self) -> Sides[Case]:
        return self.sides.map(lambda side: side.case)

    @property
    def doubts(self) -> list[str]:
        return interference.doubts(self.sides, self.is_worse)

    @cached_property
    def words(self) -> Words:
        """A difference that may be our own doing is not told, since it would blame a side."""
        words = super().words
        if self.doubts:
            return words._replace(sentences=self.doubts)
        return words._replace(remarks=[*words.remarks, *interference.remarks(self.sides)])

    @property
    def blind_to(self) -> list[Unseen]:
        return [unseen for unseen in self.unseen if unseen.may_be_result]

    def describe(self) -> Words:
        good, bad = wording.labels(self.sides)
        quantity, bars = self.quantity, None
        if quantity:
            sentences = wording.sizes(quantity, quantity.name, self.sides)
            lengths = {good: quantity.medians.good, bad: quantity.medians.bad}
            bars = Bars(f"The {quantity.name}", f"Median of the runs ({quantity.unit})", lengths)
        elif self.is_worse:
            sentences = [f"{bad} is worse than {good}."]
        else:
            sentences = [f"{bad} was not shown to be worse than {good}."]
        failed = [unseen for unseen in self.blind_to if unseen.failure]
        cut = wording.what_was_cut(self.blind_to)
        if failed and not self.is_worse:
            failure = wording.failure_headline(failed[0])
            sentences.append(f"{failure}, so not everything was measured.")
        elif cut and not self.is_worse:
            sentences += cut
        elif self.verdict == "inconclusive":
            sentences.append("That is not settled: raise the budget.")
        return Words(sentences, bars=bars)

    def record(self) -> Figures:
        figures: Figures = {"sides": [side.record() for side in self.sides]}
        if self.quantity:
            figures["value"] = self.quantity.added
            figures["unit"] = f"{self.quantity.unit} more"
            figures["threshold"] = self.quantity.floor
        return figures


def judge_quantity(quantity: Quantity, runs: Runs, question: Question) -> Finding:
    """Is an amount high more often on the bad side? A simple measure needs no other rule."""
    high, is_worse = quantity.high, None
    if high.is_worse(sure_runs=question.effort.sure_runs):
        is_worse = True
    elif not high.is_suspect:
        is_worse = False
    return Finding(
        sides=runs.sides,
        is_worse=is_worse,
        unseen=runs.unseen,
        more_runs=MoreRuns() if is_worse is None else None,
        quantity=quantity,
        rate=high,
    )


def rank(verdict: Verdict, weight: Weight = Weight.FULL) -> tuple[int, int]:
    """A key that sorts the gravest first: among measures, statements, outputs or benchmarks."""
    if verdict != "reproduced":
        return GRAVEST_FIRST.index(verdict), 0
    if weight in GRAVE:
        return 0, GRAVE.index(weight)
    # Between two releases, a new layout is the likeliest of all to be intended.
    return 0, len(GRAVE) + (weight is Weight.LAYOUT)
