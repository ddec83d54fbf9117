"""What one run of a workload yielded. This is all that a judge knows of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from workbook.errors import Failure, Site


class Place(NamedTuple):
    """A statement by its line; a test, the set-up or the exit by its name."""

    line: int
    name: str = ""


START, EXIT = Place(0, "start"), Place(0, "exit")
ELSEWHERE = Place(0, "a thread, task or child")
NOWHERE = Place(0)  # for what belongs to the whole run, such as a file or a variable's last value

OutputKind = Literal[
    "result",  # what a function returned
    "shown",  # the arguments of a statement's calls of print
    "text",  # whatever else a statement printed
    "expression",  # the value of a bare expression
    "figure",  # those that a notebook shows at one statement
    "variable",  # a variable at the end
    "file",
    "text_of_shown",  # a judge compares the text of a print or a file apart from its values
    "text_of_file",
    "text_of_expression",  # only a cell's last one has any
    "stderr",
    "traced",  # a variable after one statement
    "layer",  # the output of a torch module
]


class Output(NamedTuple):
    kind: OutputKind
    place: Place
    name: str = ""  # of a variable or a file


class Digested(str):
    """Stands for a file's bytes that were not kept."""

    versions: frozenset[str] = frozenset()  # whatever looks like one, near their start


class Deleted(str):
    """Stands for a file that is gone."""


class Warned(NamedTuple):
    place: Place
    category: str
    message: str
    file: str
    frames: Sequence[Site]  # the outermost first
    is_hidden: bool = False  # whether Python would not have shown it
    line: int = 0  # of that file, where no frames are known


class Activity(NamedTuple):
    """What torch's profiler saw."""

    kind: str  # "operator", "kernel", "copy" or "wait"
    name: str
    operator: str  # that it belongs to; empty for none
    times: float
    seconds: float


class StepCost(NamedTuple):
    kind: Literal["import", "loop", "other", "exit"]
    wall: float = 0  # seconds
    waited: float = 0  # the part of them in which it waited for a core
    mib_before: float = 0
    mib_after: float = 0
    mib_peak: float = 0


@dataclass(frozen=True)
class Run:
    steps: Mapping[Place, StepCost] = field(default_factory=dict)  # in the order that they began
    # Python values, as digests for `Runs.load`. Only a plain script's variables are read.
    values: Mapping[Output, tuple[str, ...]] = field(default_factory=dict)
    # What it printed, the end of its standard error, and each file that it wrote or deleted.
    texts: Mapping[Output, str] = field(default_factory=dict)
    warnings: Sequence[Warned] = ()
    failures: Mapping[Place, Failure] = field(default_factory=dict)

    unread: Mapping[Output, str] = field(default_factory=dict)  # with the reason
    opaque: Mapping[Output, str] = field(default_factory=dict)  # with the type that hides a part
    rewritten: frozenset[Output] = frozenset()  # files that were written just as they were before
    slow_to_read: frozenset[str] = frozenset()  # variables

    seconds: float = 0
    children_mib: float = 0  # at their peak
    last_place: Place = START
    finished: bool = False  # whether it got to its end, with or without failures
    was_endless: bool = False  # whether we ended it in a loop that is meant never to end
    wants_input: bool = False  # whether it read standard input, which is empty
    left_early: bool = False  # whether it exited without error, with work still to do
    last_words: str = ""  # the last line that it printed
    versions: Mapping[str, str] = field(default_factory=dict)  # that its modules state
    draws: Mapping[str, float] = field(default_factory=dict)  # where its random generators ended
    has_drawn: bool = False  # whether its seed can have mattered
    only_script_draws: bool = False  # and no library, as seen by a run that watched for that
    pid: int = 0
    clock_waits: bool = True  # whether its times include waiting for its device
    modules: Mapping[str, str] = field(default_factory=dict)  # the top-level ones, with their files
    tally: Mapping[str, int] = field(default_factory=dict)  # pytest's own, such as of "passed"
    stacks: Sequence[tuple[Sequence[Site], float]] = ()  # and their seconds, if it was profiled
    activities: Sequence[Activity] = ()  # if torch's operators were
    cells: Sequence[list[dict[str, Any]]] = ()  # each one's outputs, if they were asked for
    gpu_peak_mib: float = 0
    cuda_start: Place | None = None  # the step that first used a GPU

    @property
    def failed_places(self) -> frozenset[Place]:
        """Where its work failed. A failure at exit spoils no value and no time."""
        return frozenset(self.failures) - {EXIT}

    @property
    def was_stopped(self) -> bool:
        return any(failure.was_stopped for failure in self.failures.values())
