"""What "nothing was found" needs. None of it trusts a judge, so it also catches their faults."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from workbook.errors import Failure
from workbook.measure.comparison import suite_wording
from workbook.measure.comparison.result import Comparison, Gap
from workbook.measure.fault import Symptom
from workbook.measure.runs import by_side
from workbook.measure.sides import are_scripts
from workbook.measure.wording import labels, where
from workbook.subjects.run import Run
from workbook.text import plural
from workbook.triage.check import by_hand, loaded
from workbook.triage.check.by_hand import BareRuns

ASK_FOR_THE_SIDES = (
    "Ask for the output of `pip list --format=freeze`, or give the two environments' interpreters"
    " as the sides."
)
LOOK_AT_THE_TESTS = "Find out why with `pytest -ra`, or deselect those tests."


def checked(found: Comparison, needs_loading: bool = True) -> Comparison:
    """With whatever keeps it from being a "no". The first gap spares the runs for the others."""
    if found.verdict != "not_reproduced":
        return found
    bare = BareRuns(found)
    gaps = [*_left_out(found), *unequal_work(found), *_borrowed(found)]
    if needs_loading:
        gaps = gaps or list(loaded.gaps(found, bare))
    gaps = gaps or list(by_hand.gaps(found, bare))
    return replace(found, gaps=gaps)


def is_of_a_release(failure: Failure) -> bool:
    """Whether "it has always failed so" can be said. A missing data file fails everywhere."""
    if failure.kind != "raised" or failure.exception == "AssertionError":
        return True
    return failure.exception != "FileNotFoundError" and bool(Symptom.of(failure).function)


def _left_out(found: Comparison) -> Iterator[Gap]:
    for case in found.cases:
        for sentence in case.subject.untested:
            yield Gap(sentence, ASK_FOR_THE_SIDES)
    for sentence in found.cases.bad.workload.dropped:
        yield Gap(sentence, "Or delete those lines, if they do not matter.")


def unequal_work(found: Comparison) -> Iterator[Gap]:
    """Whatever ran on the good side must have run on the bad one."""
    if found.survey and found.survey.lost:
        yield Gap(suite_wording.lost(found.survey, labels(found.sides)), LOOK_AT_THE_TESTS)
    elif found.survey:
        yield from _unequal_tallies(found, *found.survey.runs, excused=len(found.survey.flaky))
    elif found.collected and found.collected.pairs and are_scripts(found.sides):
        good, bad = by_side(found.collected.pairs)
        yield from _unequal_tallies(found, min(good, key=_passed), max(bad, key=_passed))
        if found.cases.good.kind.marks_statements:
            yield from _skipped_statements(found, good, bad)


def _passed(run: Run) -> int:
    return run.tally.get("passed", 0)


def _failed(run: Run) -> int:
    return sum(count for name, count in run.tally.items() if name.endswith(("failed", "error")))


def _unequal_tallies(found: Comparison, good: Run, bad: Run, excused: int = 0) -> Iterator[Gap]:
    """By pytest's own count, which needs no test to be matched with its twin."""
    if _passed(bad) + excused < _passed(good) or _failed(bad) > _failed(good) + excused:
        counts = [
            f"{plural(_passed(run), 'test')} passed and {_failed(run)} failed with {label}"
            for label, run in zip(labels(found.sides), (good, bad), strict=True)
        ]
        yield Gap(f"By pytest's own count, {counts[0]}, but {counts[1]}.", LOOK_AT_THE_TESTS)


def _skipped_statements(found: Comparison, good: list[Run], bad: list[Run]) -> Iterator[Gap]:
    if found.cases.good.workload.source != found.cases.bad.workload.source:
        return
    on_good, on_bad = ({place for run in side for place in run.steps} for side in (good, bad))
    if on_bad - on_good:  # it took another branch, as a script for two releases often does
        return
    tree = found.sides.good.script.tree
    handlers = [node for node in ast.walk(tree) if isinstance(node, ast.ExceptHandler)]
    handled = {line for node in handlers for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    for place, cost in good[0].steps.items():
        is_work = cost.kind in ("loop", "other") and place.line not in handled
        if is_work and place not in on_bad and all(place in run.steps for run in good):
            skipped = f"{found.sides.bad.label} never gets to {where(found.sides, place)}."
            yield Gap(skipped, "Have both sides take the same way through the script.")
            return


def _borrowed(found: Comparison) -> Iterator[Gap]:
    for side in found.sides:
        if side.case.traces and side.case.traces.borrowed:
            file = min(side.case.traces.borrowed)
            yield Gap(f"{side.label} read `{file}`, which the other side wrote.", "Delete it.")
