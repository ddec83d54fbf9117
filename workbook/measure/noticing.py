"""What a person would not notice who ran both sides by hand. Unless asked for, that is a remark."""

from dataclasses import dataclass

from workbook.errors import option
from workbook.measure.finding import Finding
from workbook.measure.question import Question
from workbook.measure.result import Figures, Words
from workbook.measure.runs import Pair, Runs
from workbook.measure.values.outputs import Outputs, ever_differs
from workbook.subjects.run import Run

# A wait is noticed from a second on, or from this long if it is also that share of the whole run.
PLAIN_SECONDS, LEAST_SECONDS, LEAST_SHARE = 1, 0.15, 0.25
PLAIN_MIB = 64
COSTLIER = 1.5  # times as much, for one run to be worth following up


@dataclass(frozen=True, repr=False, kw_only=True)
class Remark(Finding):
    """A finding that is told, but gives no verdict and starts no search."""

    kind = "bystander"
    finding: Finding
    measure: str

    @classmethod
    def of(cls, finding: Finding, measure: str) -> "Remark":
        return cls(
            sides=finding.sides,
            is_worse=False,
            unseen=finding.unseen,
            finding=finding,
            measure=measure,
            made_by=finding.made_by,
        )

    def describe(self) -> Words:
        remarks = []
        if self.finding.is_worse or self.finding.is_under_the_bar:
            seen = self.finding.words.sentences[0]
            remarks = [f"{seen} To follow that, give `{option('--measure', self.measure)}`."]
        return Words(["No difference is large enough to notice."], remarks)

    def record(self) -> Figures:
        return self.finding.record()


def is_plain_wait(added: float, whole: float, share: float = LEAST_SHARE) -> bool:
    """Whether so many more seconds are noticed, in a run that took `whole` seconds."""
    return added >= PLAIN_SECONDS or added >= max(LEAST_SECONDS, share * whole)


def seems_costlier(pair: Pair) -> bool:
    """Whether one pair makes time or memory worth measuring."""

    def cost(run: Run) -> tuple[float, float, float]:
        work = sum(step.wall for step in run.steps.values() if step.kind != "import")
        peak = max((step.mib_peak for step in run.steps.values()), default=0)
        return work, run.seconds, peak + run.children_mib

    floors = LEAST_SECONDS, PLAIN_SECONDS, PLAIN_MIB
    costs = zip(cost(pair.good), cost(pair.bad), floors, strict=True)
    return any(bad > max(COSTLIER * good, good + floor) for good, bad, floor in costs)


def reads_meters(runs: Runs, question: Question) -> bool:
    """Whether the script measures its own time or memory, in which case any change is noticed."""
    if not runs.skewed:
        return False
    reader = Outputs.of(runs, question)
    changing = [one for one in reader.comparable(runs.pairs) if ever_differs(one, runs.pairs)]
    return any(mask.any() for one in changing for mask in reader.readings(one).masks.values())
