"""What a measure consists of. `comparison/measures.py` has the table of them."""

from collections.abc import Callable
from dataclasses import dataclass

from workbook.measure.finding import Finding
from workbook.measure.question import Question
from workbook.measure.runs import Runs
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case


@dataclass(frozen=True)
class Measure:
    """One way in which two cases can differ."""

    name: str  # for --measure, and as the id of its claim
    noun: str  # to complete "It is no worse in …"
    statement: str  # with {good} and {bad} in it
    judge: Callable[[Runs, Question], Finding]
    # If a function is better measured over many calls in live processes: what does that.
    of_calls: Callable[[Sides[Case], Question], Finding] | None = None
    is_noisy: bool = False  # whether another try may settle what one did not
    axis_label: str = "More than the good end"  # in the plot of a search
    # The end of a function's standalone script. It has _call(times), and _calls or None.
    script: str = "print(repr(_call(1)))"
