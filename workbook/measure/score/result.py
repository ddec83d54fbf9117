"""What a comparison of a score found, and its words."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from workbook.credentials import hidden_in_text
from workbook.errors import option
from workbook.measure import wording
from workbook.measure.fault import Number
from workbook.measure.finding import Finding
from workbook.measure.result import Figures, Words
from workbook.measure.runs import Pair, Runs, runs_in
from workbook.measure.score import moving
from workbook.measure.score.statistics import SEEDS_TO_CLEAR, Shift
from workbook.text import abridged, plural

NO_SCORE = "No number that it shows both differs and moves with the seed."
VARY_THE_SEED = (
    "take the fixed seed out of the script, or pass it in the command, as in"
    " `-- python train.py --seed {seed}`"
)
SIGN_OF_A_SEED = re.compile(r"(?i)seed|random_?state|default_rng\(\w|\bRandom\(\w|PRNGKey")
MAX_PLACES, MAX_SEEDS_NAMED = 12, 4


@dataclass(frozen=True, repr=False, kw_only=True)
class Score(Finding):
    kind = "score"

    number: Number | None = None
    shift: Shift | None = None
    pairs: Sequence[Pair] = ()  # one for each seed
    lacking: str = ""  # the side that never shows the number
    is_named: bool = True  # if not, nobody has said which way is worse

    @property
    def name(self) -> str:
        return hidden_in_text(str(self.number or "the score"))

    @property
    def is_fixed(self) -> bool:
        """Whether each side gives the same at every seed."""
        return bool(self.shift and self.shift.is_measured and not self.shift.spread)

    @property
    def figures(self) -> Figures:
        """The two means, the bad one's minus the good one's, and the interval on that."""
        shift = self.shift
        figures: Figures = dict.fromkeys(("good", "bad", "difference", "interval"))
        if shift and shift.is_measured:
            figures = shift.means._asdict()
            figures |= {"difference": shift.difference, "interval": list(shift.interval)}
        name = self.number.name if self.number else None
        return {"name": name, **figures, "seeds": shift.seeds if shift else 0}

    def record(self) -> Figures:
        record = super().record() | {"score": self.figures}
        shift = self.shift
        if shift and shift.is_measured:
            record |= {"value": shift.difference, "interval": list(shift.interval)}
            record |= {"unit": f"in {self.name}", "margin": shift.margin}
            record["seeds"] = [pair.seed for pair in self.pairs]
            record["scores"] = shift.scores._asdict()
        return record

    def describe(self) -> Words:
        shift = self.shift
        if not shift:
            return Words(self._why_it_is_unknown())
        if not shift.is_measured:
            return Words([self._divergence(shift)])
        if self.is_fixed and not shift.diverged.bad.events:
            return Words(self._of_one_result(shift))
        sentences = [self._means(shift), *self._meaning(shift)]
        if shift.diverges:
            sentences = [self._divergence(shift), self._means(shift)]
        remarks = []
        if self.is_worse is False and shift.seeds < SEEDS_TO_CLEAR:
            remarks.append(f"A rare seed that diverges may be missing among {shift.seeds}.")
        return Words(sentences, remarks)

    def _why_it_is_unknown(self) -> list[str]:
        if failed := [unseen for unseen in self.blind_to if unseen.failure]:
            return [f"{wording.failure_headline(failed[0])}, so it gives no score."]
        if self.lacking:
            return [f"With {self.lacking}, the job shows no `{self.name}`. Have it print that."]
        return [NO_SCORE, f"Name one with `{option('--score')}` or `{option('--loss')}`."]

    def _means(self, shift: Shift) -> str:
        good, bad = wording.labels(self.sides)
        before, after = shift.means.map(lambda mean: _figure(mean, shift))
        change, low, high = (_figure(x, shift, "+") for x in (shift.difference, *shift.interval))
        return (
            f"Over {len(shift.finite.good)} seeds, `{self.name}` averages {after} with {bad} and"
            f" {before} with {good}: a change of {change} (95% interval {low} to {high})."
        )

    def _meaning(self, shift: Shift) -> list[str]:
        spread = f"It varies by {_figure(shift.spread, shift)} from seed to seed."
        margin = _figure(shift.margin, shift)
        if shift.given_margin is None:
            margin += ", the spread between seeds,"
        change = {1: "drop", -1: "rise", 0: "change"}[shift.sign]
        if self.is_worse:
            return [f"That is more than another seed explains. {spread}"]
        if cut := wording.what_was_cut(self.blind_to):
            return cut
        if self.is_worse is None and shift.is_ruled_out:
            return [self._divergence(shift), self._advice(shift.seeds)]
        if self.is_worse is None:
            return [
                f"A {change} of {margin} is neither shown nor ruled out.",
                self._advice(shift.seeds_needed),
            ]
        ruled_out = f"A {change} of {margin} is ruled out."
        if shift.is_sure:
            return [ruled_out, f"To count a smaller one, give `{option('--margin')}`."]
        if shift.finite.good == shift.finite.bad:
            return ["Each seed gives the same on both sides."]
        if self.is_named and abs(shift.difference) > shift.half_width:
            return ["That is better."]
        return ["The sides differ only as another random stream would.", ruled_out]

    def _advice(self, more_seeds: int) -> str:
        spent = sum(run.seconds for run in runs_in(self.pairs))
        budget = math.ceil(spent * (1 + more_seeds / len(self.pairs)))
        advice = f"`{option('--budget', budget)}`"
        if self.is_named:
            advice += f", or a larger `{option('--margin')}`"
        return f"To settle it takes about {plural(more_seeds, 'more seed')}: give {advice}."

    def _of_one_result(self, shift: Shift) -> list[str]:
        good, bad = wording.labels(self.sides)
        before, after = shift.finite.map(lambda side: f"{side[0]:.8g}")
        sentences = [f"`{self.name}` is {after} with {bad} and {before} with {good}, in every run."]
        if shift.difference:
            sentences.append(
                f"If the job has a seed of its own, that is one draw. To ask whether quality"
                f" changed, {VARY_THE_SEED}."
            )
        return [*sentences, *wording.what_was_cut(self.blind_to)]

    def _divergence(self, shift: Shift) -> str:
        good, bad = wording.labels(self.sides)
        rate = shift.diverged
        seeds = [
            str(pair.seed)
            for pair, has_diverged in zip(self.pairs, shift.divergences.bad, strict=True)
            if has_diverged
        ]
        which = f" (seed {abridged(seeds, MAX_SEEDS_NAMED)})" if seeds else ""
        return (
            f"`{self.name}` diverges, is NaN or is missing at {wording.how_often(rate.bad)}"
            f" seeds{which} with {bad}, against {wording.how_often(rate.good)} with {good}."
        )


def how_to_ask(runs: Runs) -> list[str]:
    """For results that differ, where one of them may be the score of a single draw."""
    if not (fixes_its_seed(runs) and (differing := moving.differing(runs))):
        return []
    name = hidden_in_text(str(list(differing)[-1])).replace(" ", "_")  # which needs no quotes
    advice = f"give `{option('--score', name)}`, or `{option('--loss')}` if lower is better"
    if not runs.sides.bad.case.kind.takes_a_seed:
        advice += f", and {VARY_THE_SEED}"
    return [f"One seed is one draw. To ask whether quality changed, {advice}."]


def fixes_its_seed(runs: Runs) -> bool:
    """A guess from its text."""
    case = runs.sides.bad.case
    return bool(SIGN_OF_A_SEED.search(" ".join([case.workload.source, *case.kind.command])))


def _figure(value: float, shift: Shift, sign: str = "") -> str:
    """To two digits of the spread, or of the difference if that is finer and sure."""
    scale = min(shift.spread, shift.loss) if shift.is_sure else shift.spread
    places = 1 - math.floor(math.log10(scale)) if scale else 4
    if places > MAX_PLACES or abs(value) > 10**MAX_PLACES:
        return f"{value:{sign}.4g}"
    return f"{value:{sign},.{max(places, 0)}f}"
