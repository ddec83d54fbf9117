"""The words for what a whole suite showed."""

import re
from collections.abc import Sequence

from workbook.credentials import without_known
from workbook.measure.comparison.survey import Survey
from workbook.measure.result import Listing
from workbook.measure.sides import Side, Sides
from workbook.subjects.run import Place, Warned
from workbook.text import abridged, plural, shortened

MAX_NAMED, MAX_FAULTS, FAILURE_ROOM = 10, 20, 160
PYTEST_FRAME = re.compile(r'(?m)^  File ".*/(_pytest|pluggy)/.*\n(    .*\n)*')


def sentences(survey: Survey, labels: Sides[str]) -> list[str]:
    good, bad = labels
    passing = plural(len(survey.passed.good), "test")
    if faults := survey.confirmed:
        count = len({test for fault in faults for test in survey.tests_of(fault)})
        ways = f", in {len(faults)} different ways" if len(faults) > 1 else ""
        verb = "fails" if count == 1 else "fail"
        return [f"Of the {passing} that pass with {good}, {count:,} {verb} with {bad}{ways}."]
    if not survey.passing_on_both:
        return ["No test passes on both sides, so the suite has shown nothing."]
    if not all(run.finished for run in survey.runs):
        return ["pytest did not get to the end of the suite, so some tests never ran."]
    return [f"Of the {passing} that pass with {good}, none fails steadily with {bad}."]


def remarks(survey: Survey, labels: Sides[str]) -> list[str]:
    unconfirmed = [
        place for fault in survey.faults if fault not in survey.confirmed for place in fault.places
    ]
    lists = {
        "Set aside as flaky": survey.flaky,
        "Set aside, since they fail on both sides": survey.always_failing,
        f"Failed once with {labels.bad}, and not confirmed": unconfirmed,
    }
    said = [f"{heading}: {_names(places)}." for heading, places in lists.items() if places]
    if survey.lost:
        said.append(lost(survey, labels))
    said += [one.refused for one in survey.runs.good.failures.values() if one.refused][:1]
    return said


def new_warnings(warnings: Sequence[Warned], side: Side, room: int = MAX_NAMED) -> list[str]:
    """Each is whole, since it may be the only sign that a result has changed."""
    said = []
    for warned in warnings[:room]:
        where = side.case.where(warned.place)
        if warned.line:
            where = f"`{_short_name(warned.file, side)}` line {warned.line}, under {where}"
        message = " ".join(without_known(warned.message).split()).rstrip(".")
        said.append(f"{side.label} gives a new {warned.category} at {where}: “{message}”.")
    if len(warnings) > room:
        said.append(f"It gives {plural(len(warnings) - room, 'more new warning')}.")
    return said


def _short_name(file: str, side: Side) -> str:
    """From the working folder, or from where its package is installed."""
    _, is_installed, name = file.rpartition("-packages/")
    return name if is_installed else file.rpartition(f"{side.case.workload.folder.resolve()}/")[2]


def lost(survey: Survey, labels: Sides[str]) -> str:
    good, bad = labels
    return f"Passed with {good}, and skipped or not run with {bad}: {_names(survey.lost)}."


def listing(survey: Survey) -> Listing | None:
    rows = [
        (
            len(survey.tests_of(fault)),
            _names(survey.tests_of(fault)),
            shortened(fault.failure.summary, FAILURE_ROOM),
        )
        for fault in survey.confirmed[:MAX_FAULTS]
    ]
    return Listing(["Tests", "Which", "How it fails"], rows) if rows else None


def _names(places: Sequence[Place]) -> str:
    return named([place.name for place in places])


def named(tests: Sequence[str]) -> str:
    return abridged([f"`{test}`" for test in tests], MAX_NAMED)


def without_pytest(traceback: str) -> str:
    return PYTEST_FRAME.sub("", traceback)
