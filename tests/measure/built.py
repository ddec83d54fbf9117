"""Runs that are written down and not run, for testing judges."""

from dataclasses import replace

import workbook as wb
from workbook.errors import Failure
from workbook.measure.comparison.measures import MEASURES
from workbook.measure.question import Question
from workbook.measure.runs import Pair, Runs
from workbook.measure.sides import Side, Sides
from workbook.subjects.run import NOWHERE, Output, Place, Run, StepCost, Warned

SCRIPT = "import lib\nx = lib.f()\nprint(x)"
IMPORT, CALL, PRINT = Place(1), Place(2), Place(3)
X = Output("variable", NOWHERE, "x")
RAISED = Failure("raised", exception="ValueError", message="no")
VALUES = {}


def sides(script=SCRIPT):
    workload = wb.Workload(source=script)
    return Sides("good", "bad").map(lambda label: Side(label, workload.on(wb.Subject())))


def run(x=1, seconds=0.01, mib=0, import_seconds=0.01, fails=None, warns=None, **fields):
    """A run of SCRIPT. All that is given happens in its call."""
    VALUES[repr(x)] = x
    steps = {
        IMPORT: StepCost("import", import_seconds, 0, 10, 10, 10),
        CALL: StepCost("other", seconds, 0, 10, 10, 10 + mib),
    }
    if fails:
        return Run(steps=steps, failures={CALL: fails}, finished=True, **fields)
    steps[PRINT] = StepCost("other", 0.001, 0, 10, 10, 10)
    warnings = [Warned(CALL, "FutureWarning", warns, "lib.py", [])] if warns else []
    return Run(steps=steps, values={X: (repr(x),)}, warnings=warnings, finished=True, **fields)


def runs(good, bad, count=6, **fields):
    """Each side is one run that comes every time, or a list of them."""
    if isinstance(good, list) or isinstance(bad, list):
        count = len(good if isinstance(good, list) else bad)
    good, bad = (side if isinstance(side, list) else [side] * count for side in (good, bad))
    pairs = [Pair(*both) for both in zip(good, bad, strict=True)]
    return Runs(sides(), pairs, VALUES.__getitem__, **fields)


def sometimes(count, faulty, of=30):
    """So many faulty runs, evenly among healthy ones. The first is healthy."""
    return [faulty if (i + 1) * count // of > i * count // of else run() for i in range(of)]


def judged(measure, collected, **question):
    return MEASURES[measure].judge(replace(collected, memo={}), Question(**question))
