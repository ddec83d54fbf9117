"""Judges whether one side raises, crashes or hangs more often than the other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from workbook.errors import Failure, add_package
from workbook.host import memory
from workbook.measure import wording
from workbook.measure.fault import Fault, Match, Symptom
from workbook.measure.finding import Finding, MoreRuns
from workbook.measure.question import Question
from workbook.measure.rate import Count, Rate
from workbook.measure.result import Figures, Words
from workbook.measure.runs import Runs, Unseen
from workbook.measure.sides import Side, Sides, are_scripts
from workbook.subjects.agent.run_tests import COLLECTING
from workbook.subjects.run import Place, Run

MAX_RECORDED = 3


class Failed(NamedTuple):
    place: Place
    failure: Failure

    @property
    def origin(self) -> object:
        """Equal for one failure in two runs of a side, whose messages may differ by chance."""
        return self.place, Symptom.of(self.failure).source


@dataclass(frozen=True, repr=False, kw_only=True)
class Errors(Finding):
    kind = "errors"
    repeatable = True

    first: Failed | None  # the first that is shown to come more often on the bad side
    examples: Sides[Sequence[Failed]]  # each side's failures, run after run
    failed: Rate  # the runs that had any failure at all
    lacks_package: bool  # whether the bad side fails only for want of a package
    last_words: str  # of the first run of the bad side that failed

    @property
    def is_hang(self) -> bool:
        return self.first is not None and self.first.failure.kind == "hung"

    def describe(self) -> Words:
        on_good = next(iter(self.examples.good), None)
        on_bad = self.first or next(iter(self.examples.bad), None)
        sentences = [
            self._outcome(self.sides.bad, on_bad, self.failed.bad),
            self._outcome(self.sides.good, on_good, self.failed.good),
        ]
        if on_bad:
            sentences += self._advice(on_bad.failure)
        else:
            sentences += wording.what_was_cut(self.blind_to)
        shown = on_bad or on_good
        return Words(sentences, details=shown.failure.details if shown else "")

    def _outcome(self, side: Side, failed: Failed | None, count: Count) -> str:
        gives_rates = self.failed.good.is_sometimes or self.failed.bad.is_sometimes
        if not failed:
            rate = f" (it failed in {wording.how_often(count)} runs)" if gives_rates else ""
            return f"{side.label} ran without error{rate}."
        text = f"{side.label} {failed.failure.summary.rstrip('.')}"
        if are_scripts(self.sides) and side.case.kind.has_places and not failed.failure.at_exit:
            link = "while" if failed.place.name == COLLECTING else "at"
            text += f", {link} {wording.where(self.sides, failed.place)}"
        if gives_rates:
            text += f" (in {wording.how_often(count)} runs)"
        return f"{text}."

    def _advice(self, failure: Failure) -> list[str]:
        if self.lacks_package:
            return [
                "That is a missing requirement, and says nothing about the release.",
                add_package(failure.missing_module),
            ]
        advice = []
        has_only_a_status = failure.exception == "SystemExit" or failure.status > 0
        if has_only_a_status and self.last_words:  # as after argparse's complaint
            advice.append(f"Its last words are {wording.last_words(self.last_words)}.")
        if failure.kind == "memory":
            advice.append(f"If it really needs more, raise the budget or set {memory.VARIABLE}.")
        if self.first:
            if failure.kind == "hung" and not failure.at_exit:
                advice.append("It may only be far slower: a larger budget would tell.")
        elif self.failed.good.is_always:
            advice.append("Both sides fail, so the script or a dependency may be at fault.")
            if failure.kind == "hung":
                advice.append("If it only needs longer, raise the budget.")
        else:
            advice.append("Chance could explain these rates: raise the budget for more runs.")
        return advice

    def record(self) -> Figures:
        counts = (self.failed.good, self.failed.bad)
        sides = []
        for side, examples, count in zip(self.sides, self.examples, counts, strict=True):
            errors = [
                {"summary": failure.summary, "details": failure.details}
                for _, failure in examples[:MAX_RECORDED]
            ]
            sides.append(side.record() | {"errors": errors, "failed": count.events})
        return {"repeats": self.failed.runs, "sides": sides}


def judge(runs: Runs, question: Question) -> Errors:
    good, bad = runs.independent
    sure_runs, followed = question.effort.sure_runs, question.fault
    examples = runs.independent.map(_failures_in)
    suspects, match = _distinct(examples.bad), Match.SAME
    if followed and suspects:
        match = max(followed.match(one.failure) for one in examples.bad)
        suspects = _distinct([one for one in examples.bad if followed.match(one.failure) is match])
    failed = Rate.of((bool(run.failures) for run in good), (bool(run.failures) for run in bad))
    first, rate = _more_often(suspects, runs.independent, failed, sure_runs)
    lacks_package = bool(suspects) and _lacks_package(first or suspects[0], runs)

    is_worse: bool | None
    if not suspects:  # whatever stopped the good side hides nothing of the bad one
        hidden = [runs.undone] if followed else [runs.undone, runs.cut_loop]
        is_worse, unseen = False, [one for one in hidden if one]
    elif followed and match is not Match.SAME:
        is_worse, unseen = False, _other_failures(examples.bad, followed, runs)
    else:
        is_worse, unseen = (True if first and not lacks_package else None), runs.unseen

    return Errors(
        sides=runs.sides,
        is_worse=is_worse,
        unseen=unseen,
        more_runs=MoreRuns() if not first and _is_open(failed, sure_runs) else None,
        fault=_fault(first, examples) if first else None,
        match=match,
        rate=rate,
        place=first.place if first else None,
        frames=first.failure.frames if first else (),
        first=first,
        examples=examples,
        failed=failed,
        lacks_package=lacks_package,
        last_words=next((run.last_words for run in bad if run.failures), ""),
    )


def _failures_in(runs: list[Run]) -> list[Failed]:
    return [Failed(place, failure) for run in runs for place, failure in run.failures.items()]


def _distinct(failures: list[Failed]) -> list[Failed]:
    firsts: dict[object, Failed] = {}
    for failed in failures:
        firsts.setdefault(failed.origin, failed)
    return list(firsts.values())


def _fault(first: Failed, examples: Sides[list[Failed]]) -> Fault:
    each_run = [Symptom.of(one.failure) for one in examples.bad if one.origin == first.origin]
    shared_places = frozenset(place for place, _ in examples.good)
    cause = Symptom.of(first.failure.cause) if first.failure.cause else None
    return replace(Fault.of(each_run), cause=cause, shared_places=shared_places)


def _more_often(
    suspects: list[Failed], runs: Sides[list[Run]], failed: Rate, sure_runs: int
) -> tuple[Failed | None, Rate]:
    """The first failure that comes more often on the bad side, and its rate."""
    tests = len(suspects) + 1
    for suspect in suspects:
        rate = Rate.of(
            (_fares_as_badly(run, suspect) for run in runs.good),
            (_fails_with(run, suspect) for run in runs.bad),
        )
        if rate.is_worse(tests, sure_runs):
            return suspect, rate
    if suspects and failed.is_worse(tests, sure_runs):  # a crash may move from run to run
        return suspects[0], failed
    return None, failed


def _fails_with(run: Run, failed: Failed) -> bool:
    place = failed.place
    return place in run.failures and Failed(place, run.failures[place]).origin == failed.origin


def _fares_as_badly(run: Run, failed: Failed) -> bool:
    """Whether a run fails there too, or never gets there. A crash is worse than an exception."""
    if failed.place in run.failures:
        return failed.failure.kind == "raised" or run.failures[failed.place].kind != "raised"
    return bool(run.failures) and failed.place not in run.steps


def _is_open(failed: Rate, sure_runs: int) -> bool:
    if not failed.bad.events:
        return False
    if failed.good.is_always and failed.bad.is_always:  # the bad side may yet fail in more places
        return failed.runs < sure_runs
    return failed.may_prove_worse


def _lacks_package(failed: Failed, runs: Runs) -> bool:
    """Only if the script itself imports a whole package. A release may have dropped any other."""
    module = failed.failure.missing_module
    is_direct = module.isidentifier() and len(failed.failure.frames) <= 1
    return is_direct and module in runs.unprovided_modules


def _other_failures(failures: list[Failed], followed: Fault, runs: Runs) -> list[Unseen]:
    """A new failure of another kind may hide the one that is followed."""
    return [
        Unseen("other_failure", label=runs.sides.bad.label, failure=failure)
        for place, failure in _distinct(failures)
        if place not in followed.shared_places
    ]
