"""What is asked of two sides, and how much work the answer may take."""

from dataclasses import dataclass, field, replace

from workbook.errors import InputError, at_least, option
from workbook.measure.fault import Fault
from workbook.measure.kept import KeptRuns
from workbook.subjects.hangs import HANG_AGAIN_SECONDS
from workbook.subjects.run import Place

ERROR_RATE = 0.01  # the chance that an interval misses the truth
SURE_RUNS = 5  # always against never in so many runs is chance in under 1 of 1,000 comparisons
SCREENING_RUNS = 2
DEFAULT_BUDGET = 30
GLANCE = 0.1  # of the budget


@dataclass(frozen=True)
class Effort:
    min_runs: int = SURE_RUNS  # whole runs of each side, before any judge looks
    min_pairs: int = 5  # of live processes, for timing a function
    memory_pairs: int = 3  # and for watching its memory
    extra_seconds: float = 2  # to go on for, in case a fault comes only sometimes
    timeout: float = 600  # the least wait for an answer before it counts as a hang
    tries: int = 1  # how many measurements share the error
    sure_runs: int = SURE_RUNS  # whole runs, from which always against never is believed
    steady_runs: int = SURE_RUNS  # fewer do, where a search has other runs to go by
    first_seed: int = 0
    is_patient: bool = False  # whether the very first run may take an hour
    reuses_runs: bool = False  # from the question's kept ones
    skews_meters: bool = True  # whether one pair runs with wrong clocks, once outputs differ

    def __post_init__(self) -> None:
        at_least(3, min_pairs=self.min_pairs)


@dataclass(frozen=True)
class Question:
    """It names no sides, since a search asks the same of many."""

    measure: str | None = None  # a measure's name, or "all"; with none, the workload decides
    threshold: float | None = None  # the least slowdown that counts; with none, the default
    budget: float = DEFAULT_BUDGET  # seconds
    rtol: float = 0
    atol: float = 0
    effort: Effort = field(default_factory=Effort)
    benchmark: str | None = None  # of a script's several, the only one to judge
    fault: Fault | None = None  # in a search: the only one to look for
    error_share: float = ERROR_RATE  # the part of that rate which one look at the runs may spend
    kept: KeptRuns | None = None  # in a search
    score: str | None = None  # the name of a number that is better when higher
    loss: str | None = None  # or of one that is better when lower
    margin: float | None = None  # the least worsening of it that counts; with none, its spread

    def __post_init__(self) -> None:
        at_least(1, threshold=self.threshold)
        at_least(0, budget=self.budget, rtol=self.rtol, atol=self.atol, margin=self.margin)
        if self.score is not None and self.loss is not None:
            raise InputError(
                f"Give either {option('--score')} or {option('--loss')}, and not both."
            )

    @classmethod
    def from_options(
        cls,
        measure: str | None,
        threshold: float | None,
        budget: float,
        rtol: float,
        atol: float,
        score: str | None = None,
        loss: str | None = None,
        margin: float | None = None,
    ) -> "Question":
        """As `compare`, `bisect` and `why` have it: the budget also says what a hang is."""
        is_patient = budget >= DEFAULT_BUDGET
        timeout = max(budget or DEFAULT_BUDGET, HANG_AGAIN_SECONDS)  # a busy disk stalls a run
        effort = Effort(timeout=timeout, extra_seconds=budget / 4, is_patient=is_patient)
        question = cls(
            measure, threshold, budget, rtol, atol, effort, score=score, loss=loss, margin=margin
        )
        if question.score_name is None and margin is not None:
            raise InputError(
                f"A margin needs a number: give {option('--score')} or {option('--loss')}."
            )
        if question.score_name is not None and measure not in (None, "all", "score"):
            raise InputError(
                f"{option('--measure', measure)} judges no score. Leave one of them out."
            )
        return question

    def options(self) -> dict[str, str | float | None]:
        """The arguments of `from_options`."""
        names = ("measure", "threshold", "budget", "rtol", "atol", "score", "loss", "margin")
        return {name: getattr(self, name) for name in names}

    @property
    def score_name(self) -> str | None:
        return self.loss if self.score is None else self.score

    @property
    def is_open(self) -> bool:
        """Whether it names no measure, and so asks only about what a person would notice."""
        return self.measure in (None, "all") and self.score_name is None

    def seeks(self, place: Place | None, cost: str = "") -> bool:
        """Whether this cost in time or memory is to be judged."""
        return self.fault in (None, Fault(place=place, cost=cost))

    def with_effort(self, **changes: float) -> "Question":
        return replace(self, effort=replace(self.effort, **changes))  # type: ignore[arg-type]

    def for_a_search(self) -> "Question":
        """With a memory for runs, which all the questions that come from it share."""
        return replace(self, kept=KeptRuns())

    def for_screening(self) -> "Question":
        """Believe two runs that agree: a full comparison will confirm whatever a search ends on."""
        return self.with_effort(min_runs=SCREENING_RUNS, sure_runs=SCREENING_RUNS, extra_seconds=0)

    def for_a_known_hang(self) -> "Question":
        """Wait only a few times the good side's time."""
        return self.with_effort(timeout=min(self.effort.timeout, HANG_AGAIN_SECONDS))

    def for_one_pair(self) -> "Question":
        """Of runs that a search has mostly made already. Only what differs in them gets more."""
        return self.with_effort(min_runs=1, extra_seconds=0, reuses_runs=True)

    def for_a_glance(self) -> "Question":
        """For a grave fault that nobody has reported. Such a one shows in the least runs."""
        brief = replace(self, budget=self.budget * GLANCE)
        return brief.with_effort(extra_seconds=0, memory_pairs=1)
