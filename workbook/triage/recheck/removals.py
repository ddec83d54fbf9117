"""To delete, skip or empty what had the fault does not mend it."""

import ast

from workbook.subjects.run import NOWHERE, Output, Place, Run
from workbook.subjects.script_source import ScriptSource
from workbook.subjects.workload import Case
from workbook.text import abridged
from workbook.triage.recheck.baseline import Baseline
from workbook.triage.recheck.edits import Edits, count_checks
from workbook.triage.recheck.result import Seen

MAX_NAMED = 5


def check(baseline: Baseline, edits: Edits, case: Case, run: Run, seen: Seen) -> None:
    good, bad = baseline.pairs[0].runs
    steps = {**good.steps, **bad.steps}
    faulty = [one for one in baseline.faulty if one in steps and steps[one].kind != "import"]
    passing = [one for one in faulty if edits.place(one) not in run.failures]
    gone = [one for one in passing if not _ran(edits.place(one), case, run)]
    left = [one for one in passing if one not in gone]
    weakened = [one for one in left if edits.has_fewer_checks(one)]

    def names(places: list[Place]) -> str:
        return abridged(list(map(baseline.cases.bad.where, places)), MAX_NAMED)

    if case.kind.runs_tests:
        seen.tests |= {place.name: "inconclusive" for place in gone + weakened}
        if edited := [one for one in left if edits.was_edited(one) and one not in weakened]:
            seen.remarks.append(f"These pass, but were edited themselves: {names(edited)}.")
        others = [one for one in steps if steps[one].kind == "other" and one not in faulty]
        ran = [one for one in others if one in bad.steps and _ran(one, case, bad)]
        if lost := [one for one in ran if not _ran(edits.place(one), case, run)]:
            seen.remarks.append(f"These had no fault, and no longer run: {names(lost)}.")
    else:
        gone = [one for one in gone if not _has_its_result(edits.then[one], case, good, run)]

    if gone:
        seen.doubts.append(
            f"The fault was at {names(gone)}, which no longer runs. Put that back, or if it is"
            " meant to go, run `workbook compare`."
        )
    elif weakened:
        seen.doubts.append(f"Less is asserted now at {names(weakened)}. Put the check back.")
    elif bad.failures and _checks_in(case) < _checks_in(baseline.cases.bad):
        seen.doubts.append("It has fewer assertions than when it failed. Put them back.")
    elif run.left_early or run.wants_input:
        seen.doubts.append("It stops before its end, or waits for input. Let it do its work.")


def _ran(place: Place, case: Case, run: Run) -> bool:
    is_skipped = case.kind.runs_tests and Output("shown", place) in run.unread
    return place in run.steps and not is_skipped


def _has_its_result(statement: str, case: Case, good: Run, run: Run) -> bool:
    """Whether other code now gives a variable what that statement gave it."""
    names = ScriptSource(statement, case.workload.folder).variables
    outputs = [Output("variable", NOWHERE, name) for name in names]
    return any(one in good.values and run.values.get(one) == good.values[one] for one in outputs)


def _checks_in(case: Case) -> int:
    return count_checks(ast.unparse(case.workload.script.tree))
