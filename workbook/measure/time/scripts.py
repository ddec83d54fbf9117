"""Judges the time of a plain script, statement by statement, as it runs for the first time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from workbook.errors import option
from workbook.measure import noticing
from workbook.measure.fault import Fault
from workbook.measure.finding import Finding, MoreRuns, Weight, rank
from workbook.measure.question import Question
from workbook.measure.result import RATIO, Bars, Figures, Listing, Words
from workbook.measure.runs import Pair, Runs, Unseen
from workbook.measure.settling import until_next_look
from workbook.measure.sides import Sides
from workbook.measure.time.statement import NOTABLE_SECONDS, THRESHOLD, Statement
from workbook.measure.values.outputs import Outputs, ever_differs, shows_results
from workbook.measure.wording import labels, what_was_cut, where
from workbook.subjects.agent import watcher
from workbook.subjects.run import Place, Run, StepCost
from workbook.text import format_time

MIN_PAIRS = 4
MIN_PAIRS_OF_A_STATEMENT = 3  # some pairs may have failed before it
MAX_RECORDED, MAX_ROWS, MAX_REMARKS = 10, 5, 4
WHOLE = Place(0, watcher.WHOLE)
COUNTED = Place(0, "the work that the script counts against the clock")


@dataclass(frozen=True, repr=False, kw_only=True)
class ScriptTimes(Finding):
    kind = "cold_times"

    statements: Sequence[Statement]  # by the time that they add
    lead: Statement | None
    rival: Statement | None  # that would lead if it were settled
    pairs: int

    def describe(self) -> Words:
        others = [one for one in self.statements if one is not self.lead]
        notable = [one for one in others if one.is_worse]
        notable += [one for one in others if one.is_under_the_bar]
        remarks = [" ".join(one.sentences(self.sides)) for one in notable[:MAX_REMARKS]]
        if self.verdict != "reproduced":
            return Words(self._sentences(), remarks)
        good, bad = labels(self.sides)
        rows, added_ms = [], {}
        for statement in self.statements[:MAX_ROWS]:
            name, typical = where(self.sides, statement.place).replace("`", ""), statement.typical
            added_ms[name] = 1e3 * (typical.bad - typical.good)
            if max(typical) > NOTABLE_SECONDS:
                rows.append((name, *typical.map(format_time), f"{statement.estimate.ratio:.2f}×"))
        return Words(
            self._sentences(),
            remarks,
            listing=Listing(["Statement", good, bad, "Ratio"], rows),
            bars=Bars(f"The time that {bad} adds to {good}", "Added time, cold (ms)", added_ms),
        )

    def _sentences(self) -> list[str]:
        if not self.pairs:
            only_time = option("--measure", "time")
            return [f"It was not timed, since it has a graver fault. `{only_time}` does that."]
        if not self.lead:
            return ["No statement ran through on both sides, so none was timed."]
        if any(unseen.kind == "device" for unseen in self.unseen):
            return ["The clock cannot wait for this device.", "Define case() and synchronize()."]
        if self.blind_to and not self.lead.is_worse:
            cut = ["The script does not run to its end, so not everything was timed."]
            return what_was_cut(self.blind_to) or cut
        if self.rival:
            more = "Another statement may add more."
            return [*self.lead.sentences(self.sides), more, *self.rival.sentences(self.sides)]
        if self.lead.is_worse is not False or self.is_under_the_bar:
            return self.lead.sentences(self.sides)
        own = [one for one in self.statements if one.place not in (WHOLE, COUNTED)]
        good_times, bad_times = zip(*(one.typical for one in own or self.statements), strict=True)
        good, bad = labels(self.sides)
        return [
            "No statement is slower by enough to count.",
            f"In all, {bad} takes {format_time(sum(bad_times))} and {good}"
            f" {format_time(sum(good_times))}, cold, in {self.pairs} pairs of runs.",
        ]

    def record(self) -> Figures:
        statements = [
            self.sides.bad.locate(one.place)
            | {"name": one.place.name, "verdict": one.verdict, **one.walls._asdict()}
            for one in self.statements[:MAX_RECORDED]
        ]
        figures = super().record() | {"statements": statements}
        lead = self.lead
        # The ratio of a statement that is too short to count would only mislead.
        is_notable = self.is_under_the_bar or self.is_worse is not False
        if lead and (is_notable or max(lead.typical) > lead.floor):
            ratio, interval = lead.estimate.ratio, list(lead.estimate.interval)
            figures |= {"value": ratio, "ratio": ratio, "interval": interval, "unit": RATIO}
            figures |= {"threshold": lead.threshold, **self.sides.bad.locate(lead.place)}
        return figures


def judge(runs: Runs, question: Question) -> ScriptTimes:
    pairs = [pair for pair in runs.pairs[1:] if pair.is_timed]  # the first compiled bytecode
    statements = _statements(pairs, _counted_work(runs, question) if pairs else [], question)
    lead = min(statements, key=lambda one: rank(one.verdict, one.weight), default=None)
    is_worse = lead.is_worse if lead else None
    if is_worse is False:
        lead = next((one for one in statements if one.is_under_the_bar), lead)
    rival = _rival(lead, statements) if lead and is_worse else None

    unseen = runs.unseen
    if lead and question.fault:  # the one statement that matters was timed
        unseen = [replace(one, may_be_result=False) for one in unseen]
    if not all(pair.bad.clock_waits for pair in pairs):
        is_worse, unseen = None, [*unseen, Unseen("device")]

    return ScriptTimes(
        sides=runs.sides,
        is_worse=is_worse,
        unseen=unseen,
        more_runs=None if runs.blocked else _more_runs(len(pairs), rival or lead),
        weight=lead.weight if lead else Weight.FULL,
        is_faint=is_worse is not False and _are_faint(statements, runs, question),
        is_under_the_bar=bool(lead and lead.is_under_the_bar),
        fault=Fault(place=lead.place) if lead else None,
        rate=lead.pauses if lead and not lead.is_slower else None,
        slowdown=lead.estimate.ratio if lead and lead.is_slower else None,
        place=lead.place if lead else None,
        statements=statements,
        lead=lead,
        rival=rival,
        pairs=len(pairs),
    )


def _rival(lead: Statement, statements: list[Statement]) -> Statement | None:
    """A steady cost, such as a first call's, settles sooner than a larger one that varies."""
    for one in statements:
        is_open = one.is_worse is None and not one.is_import and one.place != WHOLE
        is_always_slower = all(pair.bad.wall > pair.good.wall for pair in one.costs)
        if is_open and is_always_slower and one.seems_slower and one.added > lead.added:
            return one
    return None


def _are_faint(statements: list[Statement], runs: Runs, question: Question) -> bool:
    """A script that shows no result can only be about its cost, so all that is certain counts."""
    suspects = [one for one in statements if one.is_worse is not False]
    if not suspects or question.threshold or noticing.reads_meters(runs, question):
        return False
    of_imports = [one for one in suspects if one.is_import]
    of_work = [one for one in suspects if not one.is_import]
    has_work = any(cost.kind in ("loop", "other") for cost in runs.pairs[0].good.steps.values())
    about = of_work if has_work else of_imports
    if any(one.is_worse for one in about) and not shows_results(runs):
        return False
    whole = sum(one.typical.good for one in statements if one.place not in (WHOLE, COUNTED))
    # Most releases import a little more slowly than the last.
    are_imports_plain = noticing.is_plain_wait(sum(one.added for one in of_imports), whole, share=1)
    is_work_plain = noticing.is_plain_wait(sum(one.added for one in of_work), whole)
    return not (are_imports_plain or is_work_plain)


def _more_runs(pairs: int, lead: Statement | None) -> MoreRuns | None:
    if pairs < MIN_PAIRS:
        return MoreRuns(pairs=MIN_PAIRS - pairs, is_required=True)
    if lead and lead.verdict == "inconclusive":
        return until_next_look(pairs)
    return None


def _counted_work(runs: Runs, question: Question) -> list[Sides[StepCost]]:
    """A loop that ends by the clock takes equally long on both sides, but one gets less done.

    Each side's cost is the time in which it would do what the good side usually does.
    """
    if not runs.skewed:
        return []
    reader = Outputs.of(runs, question)
    for output in reader.comparable(runs.pairs):
        count = ever_differs(output, runs.pairs) and reader.readings(output).count
        if count:
            total = median(count.good) * _body_cost(runs.pairs[-1].good).wall
            return [
                Sides(StepCost("other", total / good), StepCost("other", total / bad))
                for good, bad in zip(count.good, count.bad, strict=True)
            ]
    return []


def _statements(
    pairs: Sequence[Pair], counted: list[Sides[StepCost]], question: Question
) -> list[Statement]:
    threshold = question.threshold or THRESHOLD
    costs = {}
    for place in dict.fromkeys(place for pair in pairs for place in pair.bad.steps):
        through = [pair for pair in pairs if all(_got_through(run, place) for run in pair.runs)]
        costs[place] = [Sides(pair.good.steps[place], pair.bad.steps[place]) for pair in through]
    if not any(pair.bad.was_endless for pair in pairs):
        costs[WHOLE] = [pair.runs.map(_body_cost) for pair in pairs if not pair.has_failures]
    costs[COUNTED] = counted
    work = median(_body_cost(pair.good).wall for pair in pairs) if pairs else 0
    statements = [
        Statement(place, its_costs, threshold, question.error_share, work, not question.threshold)
        for place, its_costs in costs.items()
        if len(its_costs) >= MIN_PAIRS_OF_A_STATEMENT and question.seeks(place=place)
    ]
    # A statement that never reaches the floor cannot raise a false alarm, and so costs no error.
    tests = max(1, sum(one.longest > one.least_added for one in statements)) * question.effort.tries
    statements = [replace(one, error=question.error_share / tests) for one in statements]
    slower = [one.place for one in statements if one.is_slower and not one.is_import]
    suspects = slower or [one.place for one in statements if one.seems_slower and not one.is_import]
    if not question.fault and suspects != [WHOLE]:  # it speaks only where no statement does
        statements = [one for one in statements if one.place != WHOLE]
    return sorted(statements, key=lambda one: one.typical.good - one.typical.bad)


def _got_through(run: Run, place: Place) -> bool:
    return place in run.steps and place not in run.failures


def _body_cost(run: Run) -> StepCost:
    """All but the imports: a thread's work, or many small losses, show in no one statement."""
    body = [cost for cost in run.steps.values() if cost.kind != "import"]
    return StepCost("other", sum(cost.wall for cost in body), sum(cost.waited for cost in body))
