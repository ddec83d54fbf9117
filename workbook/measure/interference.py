"""Whether a finding may be workbook's own doing: by a write that it refused, or a shared file."""

from workbook.host import landlock, sandbox
from workbook.measure.sides import Side, Sides
from workbook.subjects import writable
from workbook.subjects.traces import Traces


def doubts(sides: Sides[Side], is_worse: bool | None) -> list[str]:
    """Sentences on why the runs cannot settle it. Empty if they can."""
    good, bad = sides.map(_traces)
    if is_worse and good.hindrance == bad.hindrance:
        refusals = []
    elif is_worse:  # the refusal itself may be all the difference
        unshared = good.refusals ^ bad.refusals
        refusals = sorted(unshared or bad.refusals, key=lambda one: (one.is_housekeeping, one))
    else:
        refusals = [*bad.grave_refusals, *good.grave_refusals]
    if refusals:
        return [writable.advice(refusals[0])]
    return sharing(sides)


def sharing(sides: Sides[Side]) -> list[str]:
    """A file of one side's can hide the other's fault, and can also cause one."""
    for side in sides:
        if borrowed := _traces(side).borrowed:
            return [
                f"{side.label} read `{min(borrowed)}`, which a run of another side had"
                " written, so the two were not compared apart.",
                "Delete that file, and have the script keep it under `tempfile.mkdtemp()`, or turn"
                " that cache off. If either side would write the same, as with a download, `touch`"
                " it, and it counts as yours.",
            ]
    return []


def remarks(sides: Sides[Side]) -> list[str]:
    if not landlock.version():
        return [f"Runs could write wherever you can, since {sandbox.NO_LANDLOCK}."]
    refusals = [refusal for side in sides for refusal in _traces(side).grave_refusals]
    return [writable.advice(refusal) for refusal in refusals[:1]]


def _traces(side: Side) -> Traces:
    return side.case.traces or Traces()
