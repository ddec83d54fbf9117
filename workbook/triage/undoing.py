"""Which changed function is to blame: the one whose old version cures the bad side."""

from collections.abc import Sequence
from dataclasses import replace

from workbook import progress
from workbook.host import reaper
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case
from workbook.triage.oracle import Oracle
from workbook.triage.source_diffs import Edit

MAX_TRIED = 8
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


def guilty_among(edits: Sequence[Edit], cases: Sides[Case], oracle: Oracle) -> Edit | None:
    """None if no one of them does, or if there are too many to try."""
    undoable = [edit for edit in edits if edit.undone]
    if len(undoable) > MAX_TRIED or "PYTHONPATH" in cases.bad.subject.env:
        return None
    return next((edit for edit in undoable if _cures(edit, cases, oracle)), None)


def _cures(edit: Edit, cases: Sides[Case], oracle: Oracle) -> bool:
    with reaper.scratch() as folder, progress.step(f"Undoing the change of {edit.function}"):
        (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
        (folder / "undone").write_text(edit.undone, encoding="utf-8")
        subject = cases.bad.subject.replace(
            env={"PYTHONPATH": folder, "WORKBOOK_UNDONE": edit.file}
        )
        undone = Sides(cases.good, replace(cases.bad, subject=subject))
        return oracle.screen(edit, lambda: undone).judged == "good"
