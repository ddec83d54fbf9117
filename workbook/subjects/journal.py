"""What one run did, read from the agent's journal and the run's own output."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from workbook.errors import Failure, Site
from workbook.subjects.process import AGENT, raised

MAX_TEXT = 5_000_000  # bytes of one statement's prints
TRACEBACK = re.compile(
    r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+([\w.]+):? ?(.*)", re.M
)


class Place(NamedTuple):
    """A statement by its line; a test, the set-up or the exit by its name."""

    line: int
    name: str = ""


START, EXIT = Place(0, "start"), Place(0, "exit")


class Output(NamedTuple):
    kind: Literal[
        "result", "shown", "text", "expression", "variable", "file", "stderr", "traced", "layer"
    ]
    place: Place
    name: str = ""  # of a variable or a file


class Warned(NamedTuple):
    place: Place
    category: str
    message: str
    file: str
    frames: list[Site]


@dataclass
class Spent:
    kind: Literal["import", "loop", "other", "exit"]
    wall: float = 0
    waited: float = 0  # for a core
    before: float = 0  # these three are resident MiB
    after: float = 0
    peak: float = 0


@dataclass
class Run:
    seconds: float = 0
    place: Place = START  # where it was last
    steps: dict[Place, Spent] = field(default_factory=dict)
    values: dict[Output, tuple[str, ...]] = field(default_factory=dict)  # their files' names
    texts: dict[Output, str] = field(default_factory=dict)
    rewritten: set[Output] = field(default_factory=set)  # files written just as they were
    unread: dict[Output, str] = field(default_factory=dict)  # why not
    opaque: dict[Output, str] = field(default_factory=dict)  # the types that could not be seen into
    costly: set[str] = field(default_factory=set)  # variables that were slow to read
    warnings: list[Warned] = field(default_factory=list)
    failures: dict[Place, Failure] = field(default_factory=dict)
    stacks: list[tuple[list[Site], float]] = field(default_factory=list)
    children_mib: float = 0
    teardown: int | None = None  # the bytes of standard error before Python took itself apart
    finished: bool = False
    stopped: bool = False  # in a loop that is meant never to end
    can_wait: bool = True
    modules: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)  # the local modules that it loaded
    libraries: list[str] = field(default_factory=list)


def read(journal: Path, printed: bytes) -> Run:
    run, resident = Run(), 0.0
    starts: list[tuple[int, Output]] = []
    for line in journal.read_bytes().split(b"\n")[:-1]:
        match json.loads(line):
            case ["start", resident]:
                pass
            case ["step", number, name, kind, offset]:
                run.place = Place(number, name)
                run.steps.setdefault(run.place, Spent(kind, before=resident))
                starts.append((offset, Output("text", run.place)))
            case ["cost", wall, waited, resident, peak]:
                spent = run.steps[run.place]
                spent.wall, spent.waited = spent.wall + wall, spent.waited + waited
                spent.after, spent.peak = resident, max(spent.peak, peak)
            case ["span", start, end]:
                starts += [(start, Output("shown", run.place)), (end, Output("text", run.place))]
            case ["output", kind, name, digest, opaque, seconds]:
                output = Output(kind, Place(0) if kind == "variable" else run.place, name)
                run.values[output] = (*(() if name else run.values.get(output, ())), digest)
                if opaque:
                    run.opaque[output] = opaque[0]
                if name and seconds > 0.1:
                    run.costly.add(name)
            case ["unread", kind, name, reason]:
                run.unread[Output(kind, Place(0) if kind == "variable" else run.place, name)] = (
                    reason
                )
            case ["warning", *parts]:
                run.warnings.append(Warned(run.place, *parts))
            case ["failure", reply]:
                run.failures.setdefault(run.place, raised(reply))
            case ["stacks", stacks]:
                run.stacks = stacks
            case ["children", mib]:
                run.children_mib = mib
            case ["teardown", offset]:
                run.teardown = offset
            case ["done", described, can_wait, libraries, modules]:
                run.modules = modules
                run.finished, run.can_wait, run.libraries = True, can_wait, libraries
                run.facts, run.files = described["facts"], described["files"]
    ends = [offset for offset, _ in starts[1:]] + [len(printed)]
    for (start, output), end in zip(starts, ends, strict=False):
        if end - start > MAX_TEXT:
            run.unread[output] = f"over {MAX_TEXT // 10**6} MB of text"
        elif end > start:
            run.texts[output] = run.texts.get(output, "") + printed[start:end].decode(
                errors="replace"
            )
    return run


def failure_elsewhere(errors: str) -> Failure | None:
    """An exception that ended a thread, a task or a child, of which Python only prints word."""
    if not (found := TRACEBACK.search(errors)):
        return None
    failure = Failure(
        "raised", exception=found[1].split(".")[-1], message=found[2], details=found[0]
    )
    return replace(failure, frames=frames_in(found[0]))


def frames_in(text: str) -> tuple[Site, ...]:
    """The frames of a traceback, or of faulthandler's dump of the current thread."""
    if dump := re.search(r"(?s)Current thread .*?first\):\n(.*?)(\n\n|\Z)", text):
        text = "\n".join(reversed(dump[1].splitlines()))
    found = re.findall(r'File "(.*)", line (\d+),? in (\S+)', text)
    return tuple(
        (file, int(line), function) for file, line, function in found if Path(file).parent != AGENT
    )
