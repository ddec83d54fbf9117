"""Judges the resident memory of a plain script: at its peak, at its end, and over each loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

from workbook.measure import noticing
from workbook.measure.fault import Fault
from workbook.measure.finding import Finding, MoreRuns, Weight
from workbook.measure.quantity import Quantity
from workbook.measure.question import Question
from workbook.measure.result import Bars, Figures, Words
from workbook.measure.runs import Pair, Runs, by_side
from workbook.measure.sides import Sides
from workbook.measure.values.outputs import shows_results
from workbook.measure.wording import labels, sizes, what_was_cut, where
from workbook.subjects.run import Place, Run

FLOOR_MIB = 8
# A larger footprint also has to pass this share of the good side's, since allocators wander.
BODY_SHARE, IMPORTS_SHARE = 0.1, 0.25
SLIGHT_MIB = 64
SLOW_LEAK_MIB = 2  # a loop that always keeps this much more may leak, though it is under the floor
MAX_BARS = 8
NAMES = {
    "held": "most memory held before the run ends or is stopped",
    "final": "final memory (without imports)",
    "peak": "peak memory (without imports)",
    "gpu": "peak memory on the GPU",
    "children": "peak memory of its child processes",
    "imports": "memory that its imports take",
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Footprint(Finding):
    kind = "footprint"

    quantities: Sequence[Quantity]
    unsettled: Quantity | None  # the first that is high too often to pass, if none is larger
    slow_leak: Quantity | None
    peaks: Sides[float] | None  # of the whole run, imports included

    def describe(self) -> Words:
        good, bad = labels(self.sides)
        if self.is_worse and self.quantity:
            shown = self.quantities[-MAX_BARS:]
            added = {self._name(one).replace("`", ""): one.added for one in shown}
            bars = Bars(f"The memory that {bad} adds to {good}", "Added memory (MiB)", added)
            return Words(self._sizes(self.quantity), bars=bars)
        if cut := what_was_cut(self.blind_to):
            return Words(cut)
        if self.unseen or not self.quantities or not self.peaks:
            return Words(["The script fails, so its memory was not compared."])
        if self.unsettled:
            return Words([*self._sizes(self.unsettled), "That is not settled: raise the budget."])
        if leak := self.slow_leak:
            advice = f"That is under the floor of {leak.floor:.0f} MiB: make the loop longer."
            return Words([*self._sizes(leak), advice])
        peaks = f"{bad} peaks at {self.peaks.bad:.0f} MiB and {good} at {self.peaks.good:.0f} MiB."
        return Words(["Nothing grows by enough to count.", peaks])

    def _name(self, quantity: Quantity) -> str:
        if quantity.place:
            return f"growth over {where(self.sides, quantity.place)}"
        return NAMES[quantity.name]

    def _sizes(self, quantity: Quantity) -> list[str]:
        return sizes(quantity, self._name(quantity), self.sides)

    def record(self) -> Figures:
        gauges = [
            {"name": self._name(one), "good": one.good, "bad": one.bad} for one in self.quantities
        ]
        return super().record() | {"gauges": gauges}


def judge(runs: Runs, question: Question) -> Footprint:
    sure_runs = question.effort.sure_runs
    # The first pair compiles bytecode, which takes memory. It counts only while it is needed.
    uses_first_pair = len(runs.pairs) <= sure_runs
    pairs = runs.pairs if uses_first_pair else runs.pairs[1:]
    whole = by_side(list(filter(_ended_alike, pairs)))

    quantities = _quantities(runs, whole, question)
    larger = [one for one in quantities if one.high.is_worse(len(quantities), sure_runs)]
    suspects = [one for one in quantities if one.high.is_suspect]
    slow_leaks = list(filter(_may_leak_slowly, quantities))

    is_worse: bool | None = bool(larger)
    if not larger and (suspects or slow_leaks or not quantities):
        is_worse = None
    more_runs = None
    if suspects and (uses_first_pair or not larger):
        more_runs = MoreRuns(is_required=uses_first_pair)
    lead = larger[0] if larger else max(quantities, key=lambda one: one.added, default=None)
    return Footprint(
        sides=runs.sides,
        is_worse=is_worse,
        unseen=runs.unseen_beyond_loops(),  # a leak shows in every round
        more_runs=more_runs,
        weight=_weight(larger),
        is_under_the_bar=bool(slow_leaks) and not larger,
        is_faint=_are_faint([*larger, *suspects, *slow_leaks], runs, question),
        quantity=lead,
        fault=Fault(place=lead.place, cost=lead.name) if lead else None,
        rate=lead.high if lead else None,
        place=_heaviest_statement(runs, whole) if larger else None,
        quantities=quantities,
        unsettled=suspects[0] if suspects and not larger else None,
        slow_leak=slow_leaks[0] if slow_leaks else None,
        peaks=whole.map(lambda side: median(map(_most_held, side))) if whole.good else None,
    )


def _are_faint(larger: list[Quantity], runs: Runs, question: Question) -> bool:
    """A loop that grows past the floor may be a leak, however little it has kept so far."""
    if not larger or noticing.reads_meters(runs, question):
        return False
    if any(one.added >= (one.floor if one.name == "growth" else SLIGHT_MIB) for one in larger):
        return False
    return shows_results(runs) or all(one.name == "imports" for one in larger)


def _ended_alike(pair: Pair) -> bool:
    finished = pair.good.finished and pair.bad.finished
    return finished and pair.good.failed_places == pair.bad.failed_places


def _quantities(runs: Runs, whole: Sides[list[Run]], question: Question) -> list[Quantity]:
    """The one that says most about a fault comes first."""

    def over_floor(
        name: str, read: Callable[[Run], float], share: float, place: Place | None = None
    ) -> Quantity:
        good, bad = whole.map(lambda side: list(map(read, side)))
        return Quantity(name, "MiB", good, bad, max(FLOOR_MIB, share * median(good)), place)

    quantities = []
    # A run that is stopped for its memory has no end to measure, only what it held.
    if any(_ran_out(pair.bad) for pair in runs.pairs) or question.fault == Fault(cost="held"):
        good, bad = by_side(runs.pairs).map(lambda side: list(map(_most_held, side)))
        quantities.append(Quantity("held", "MiB", good, bad, max(SLIGHT_MIB, median(good))))
    if not whole.good:
        return quantities
    for loop in _shared_loops([*whole.good, *whole.bad]):
        quantities.append(over_floor("growth", partial(_growth, loop), BODY_SHARE, loop))
    if any(run.gpu_peak_mib for run in whole.good):
        quantities.append(over_floor("gpu", lambda run: run.gpu_peak_mib, BODY_SHARE))
    quantities += [
        over_floor("final", _final, BODY_SHARE),
        over_floor("peak", _peak, BODY_SHARE),
        over_floor("children", lambda run: run.children_mib, IMPORTS_SHARE),
        over_floor("imports", _imported, IMPORTS_SHARE),
    ]
    return [one for one in quantities if question.seeks(one.place, one.name)]


def _shared_loops(runs: list[Run]) -> list[Place]:
    loops = [place for place, cost in runs[0].steps.items() if cost.kind == "loop"]
    return [place for place in loops if all(place in run.steps for run in runs)]


def _growth(loop: Place, run: Run) -> float:
    return run.steps[loop].mib_after - run.steps[loop].mib_before


def _imported(run: Run, through: Place | None = None) -> float:
    """What imports have added, by the end of a step or of the run."""
    total = 0.0
    for place, cost in run.steps.items():
        if cost.kind == "import" and cost.mib_after:
            total += cost.mib_after - cost.mib_before
        if place == through:
            break
    return total


def _peak(run: Run) -> float:
    peaks = [
        cost.mib_peak - _imported(run, through=place)
        for place, cost in run.steps.items()
        if cost.kind in ("loop", "other")
    ]
    return max(peaks, default=0)


def _final(run: Run) -> float:
    ended = [cost for cost in run.steps.values() if cost.kind != "exit" and cost.mib_after]
    return ended[-1].mib_after - _imported(run) if ended else 0


def _ran_out(run: Run) -> bool:
    failures = run.failures.values()
    return any(one.kind == "memory" or one.exception == "MemoryError" for one in failures)


def _most_held(run: Run) -> float:
    stopped_at = [one.size / 2**20 for one in run.failures.values() if one.kind == "memory"]
    return max([*stopped_at, *(cost.mib_peak for cost in run.steps.values())], default=0)


def _may_leak_slowly(quantity: Quantity) -> bool:
    return quantity.name == "growth" and min(quantity.bad) > max(quantity.good) + SLOW_LEAK_MIB


def _weight(larger: list[Quantity]) -> Weight:
    if [quantity.name for quantity in larger] == ["imports"]:
        return Weight.IMPORTS
    if all(quantity.added < SLIGHT_MIB for quantity in larger):
        return Weight.SLIGHT
    return Weight.FULL


def _heaviest_statement(runs: Runs, whole: Sides[list[Run]]) -> Place | None:
    """Where the bad side ran out, or else where its peak rises most over the good side's."""
    for pair in runs.pairs:
        if _ran_out(pair.bad):
            return next(iter(pair.bad.failures))
    if not whole.good:
        return None
    good, bad = whole.good[0], max(whole.bad, key=_peak)

    def rise(run: Run, place: Place) -> float:
        return run.steps[place].mib_peak - run.steps[place].mib_before

    shared = [place for place in bad.steps if place in good.steps]
    return max(shared, key=lambda place: rise(bad, place) - rise(good, place), default=None)
