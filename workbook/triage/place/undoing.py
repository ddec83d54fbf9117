"""Which changed function is to blame: the one whose old version cures the bad side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from workbook.files import cache_folder, digest, write_whole
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case, effects_of
from workbook.triage import search
from workbook.triage.oracle import Lead, Oracle
from workbook.triage.place.source_diffs import MAX_TRIED, Edit

# Python runs this as it starts. It has one installed file read from another place.
SITECUSTOMIZE = """\
import os
from importlib.machinery import SourceFileLoader

def get_code(loader, name, usual=SourceFileLoader.get_code):
    if not loader.path.endswith("-packages/" + os.environ["WORKBOOK_UNDONE"]):
        return usual(loader, name)
    with open(os.path.join(os.path.dirname(__file__), "undone"), encoding="utf-8") as file:
        return compile(file.read(), loader.path, "exec", dont_inherit=True)

SourceFileLoader.get_code = get_code
"""


def guilty_among(edits: Sequence[Edit], lead: Lead) -> Edit | None:
    """None if no one of them does, or if there are too many to try."""
    undoable, cases = [edit for edit in edits if edit.undone], lead.finding.cases
    if len(undoable) > MAX_TRIED or "PYTHONPATH" in cases.bad.subject.env:
        return None
    oracle = Oracle(lead, partial(_undone, cases), lambda edit: f"the old {edit.function}")
    return search.first(undoable, oracle.are_good)


def _undone(cases: Sides[Case], edit: Edit) -> Sides[Case]:
    # In the cache, and named like installed code, so that no record takes them for the user's.
    folder = (
        cache_folder()
        / "wheels"
        / f"undone-{digest([SITECUSTOMIZE, edit.undone])}"
        / "site-packages"
    )
    if not (folder / "undone").exists():  # a stored run rests on these very files
        write_whole(folder / "sitecustomize.py", SITECUSTOMIZE)
        write_whole(folder / "undone", edit.undone)
    subject = cases.bad.subject.replace(
        env={"PYTHONPATH": folder, "WORKBOOK_UNDONE": edit.file},
        label=f"{cases.bad.subject.label} with the old {edit.function}",
    )
    # Nobody has ever run this mix of old and new.
    workload = cases.bad.workload.derived(cases.bad.workload.source, effects=effects_of(cases))
    return Sides(cases.good, replace(cases.bad, workload=workload, subject=subject))
