"""Reading what the agent wrote down during a run, and what Python printed when it failed."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbook.errors import Failure, Site
from workbook.subjects.child import AGENT, raised
from workbook.subjects.run import (
    ELSEWHERE,
    NOWHERE,
    START,
    Activity,
    Output,
    OutputKind,
    Place,
    Run,
    StepCost,
    Warned,
)

MAX_TEXT = 5_000_000  # bytes of one statement's prints
SLOW_READ_SECONDS = 0.1
# Python puts one of these headings before an exception that nothing has handled.
UNHANDLED = (
    r"Exception (?:in thread|ignored|in callback).*|Process .*:"
    r"|.*(?:Task|Future) exception was never retrieved\n.*"
)
# An exception group has its own first line, and a margin.
TRACEBACK = re.compile(
    rf"^(?:{UNHANDLED})\n(?:handle: .*\n)?(?:  \+ Exception Group )?"
    r"Traceback \(most recent call last\):\n(?:(?:  \| )?+[ \t].*\n)+(?:  \| )?([\w.]+):? ?(.*)",
    re.M,
)
LAST_TRACEBACK = re.compile(
    r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+([\w.]+):? ?(.*)", re.M
)
PRINTED_WARNING = re.compile(r"^(\S.*?):\d+: (\w*Warning): (.*)(?:\n  \S.*)?\n?", re.M)
THREAD_DUMP = re.compile(r"(?s)Current thread .*?first\):\n(.*?)(\n\n|\Z)")


@dataclass
class Journal:
    """The events of one run, added up as far as they go."""

    place: Place = START
    last_line: int = 0  # of the last statement that began
    resident_mib: float = 0
    steps: dict[Place, StepCost] = field(default_factory=dict)
    values: dict[Output, tuple[str, ...]] = field(default_factory=dict)
    texts: dict[Output, str] = field(default_factory=dict)  # that are shown, and not printed
    unread: dict[Output, str] = field(default_factory=dict)
    opaque: dict[Output, str] = field(default_factory=dict)
    slow_to_read: set[str] = field(default_factory=set)
    warnings: list[Warned] = field(default_factory=list)
    failures: dict[Place, Failure] = field(default_factory=dict)
    # Where in standard output each statement's text begins.
    text_starts: list[tuple[int, Output]] = field(default_factory=list)
    told: dict[str, Any] = field(default_factory=dict)  # the other fields of its Run, by name
    teardown: int | None = None  # the bytes of standard error before Python took itself apart
    tests: int = 0  # that a suite is to run
    tests_begun: int = 0
    bytes_read: int = 0
    # The rest is known once the work is done.
    finished: bool = False
    libraries: Sequence[str] = ()
    facts: dict[str, str] = field(default_factory=dict)
    local_modules: Sequence[str] = ()

    def read_on(self, path: Path) -> None:
        with path.open("rb") as file:
            file.seek(self.bytes_read)
            lines = file.read().split(b"\n")[:-1]  # the last may be only half written
        for line in lines:
            self.bytes_read += len(line) + 1
            self.add(json.loads(line))

    def add(self, event: list[Any]) -> None:
        match event:
            case ["start", resident_mib]:
                self.resident_mib = resident_mib
            case ["step", line, name, kind, offset]:
                self.place, self.last_line = Place(line, name), line or self.last_line
                self.steps.setdefault(self.place, StepCost(kind, mib_before=self.resident_mib))
                self.text_starts.append((offset, Output("text", self.place)))
                self.tests_begun += kind == "other"
            case ["tests", count]:
                self.tests = count
            case ["status", status]:
                self.failures[self.place] = Failure("ended", status=status)
            case ["cost", wall, waited, resident_mib, peak_mib]:
                self._add_cost(wall, waited, resident_mib, peak_mib)
            case ["span", start, end]:
                self.text_starts.append((start, Output("shown", self.place)))
                self.text_starts.append((end, Output("text", self.place)))
            case ["output", kind, name, digest, opaque_types, seconds]:
                self._add_value(self._output(kind, name), digest, opaque_types, seconds)
            case ["text", kind, text]:
                self.texts[Output(kind, self.place)] = text
            case ["cell", outputs]:
                self.told.setdefault("cells", []).append(outputs)
            case ["unread", kind, name, reason]:
                output = self._output(kind, name)
                # A variable is read again at exit if threads were running. The first reading holds.
                if kind != "variable" or output not in self.values:
                    self.unread[output] = reason
            case ["warning", *parts]:
                self.warnings.append(Warned(self.place, *parts))
            case ["failure", reply]:
                self.failures.setdefault(self.place, raised(reply))
            case ["told", fields]:
                self.told |= fields
            case ["activities", rows]:
                self.told["activities"] = [Activity(*row) for row in rows]
            case ["cuda"]:
                self.told["cuda_start"] = self.place
            case ["children", mib]:
                # The system counts a child from its parent's size on, even across an exec.
                own_peak = max(cost.mib_peak for cost in self.steps.values())
                self.told["children_mib"] = max(0, mib - own_peak)
            case ["teardown", offset]:
                self.teardown = offset
            case ["done", described, libraries]:
                self.finished, self.libraries = True, libraries
                self.facts, self.local_modules = described["facts"], described["files"]

    def _add_cost(self, wall: float, waited: float, resident_mib: float, peak_mib: float) -> None:
        """A step's cost comes in parts, since its clock stops whenever a value is read."""
        cost = self.steps[self.place]
        self.resident_mib = resident_mib
        self.steps[self.place] = cost._replace(
            wall=cost.wall + wall,
            waited=cost.waited + waited,
            mib_after=resident_mib,
            mib_peak=max(cost.mib_peak, peak_mib),
        )

    def _output(self, kind: OutputKind, name: str) -> Output:
        return Output(kind, NOWHERE if kind == "variable" else self.place, name)

    def _add_value(self, output: Output, digest: str, opaque: list[str], seconds: float) -> None:
        if output.name:  # of a variable, only the last value counts
            self.values[output] = (digest,)
        else:
            self.values[output] = (*self.values.get(output, ()), digest)
        if opaque:
            self.opaque[output] = opaque[0]
        if output.name and seconds > SLOW_READ_SECONDS:
            self.slow_to_read.add(output.name)

    def as_run(self, printed: bytes) -> Run:
        """With the run's standard output shared out among its statements."""
        texts, unread = dict(self.texts), dict(self.unread)
        ends = [offset for offset, _ in self.text_starts[1:]] + [len(printed)]
        for (start, output), end in zip(self.text_starts, ends, strict=False):
            if end - start > MAX_TEXT:
                unread[output] = f"over {MAX_TEXT // 10**6} MB of text"
            elif end > start:
                texts[output] = texts.get(output, "") + printed[start:end].decode(errors="replace")
        return Run(
            steps=self.steps,
            values=self.values,
            texts=texts,
            warnings=self.warnings,
            failures=self.failures,
            unread=unread,
            opaque=self.opaque,
            slow_to_read=frozenset(self.slow_to_read),
            last_place=self.place,
            finished=self.finished,
            **self.told,
        )


def failure_elsewhere(errors: str) -> Failure | None:
    """An exception that ended a thread, a task or a child, of which Python only prints word."""
    match = TRACEBACK.search(errors)
    return _printed_failure(match) if match else None


def failure_of_command(errors: str) -> Failure | None:
    """The last exception that a command printed, which says more than its exit status."""
    matches = list(LAST_TRACEBACK.finditer(errors))
    return _printed_failure(matches[-1]) if matches else None


def _printed_failure(match: re.Match[str]) -> Failure:
    traceback, exception, message = match.group(0, 1, 2)
    missing = re.fullmatch(r"No module named '([\w.]+)'", message)
    return Failure(
        "raised",
        exception=exception.split(".")[-1],
        message=message,
        missing_module=missing[1] if missing else "",
        details=traceback,
        frames=frames_in(traceback),
    )


def warnings_elsewhere(errors: str) -> list[Warned]:
    """Those of child processes, which print them since the agent does not watch them."""
    printed = dict.fromkeys(PRINTED_WARNING.findall(errors))
    return [Warned(ELSEWHERE, category, message, file, ()) for file, category, message in printed]


def without_warnings(errors: str) -> str:
    return PRINTED_WARNING.sub("", errors).strip()


def frames_in(text: str) -> tuple[Site, ...]:
    """The frames of a traceback, or of faulthandler's dump, which has the innermost first."""
    if dump := THREAD_DUMP.search(text):
        text = "\n".join(reversed(dump[1].splitlines()))
    frames = re.findall(r'File "(.*)", line (\d+),? in (\S+)', text)
    return tuple(
        (file, int(line), function) for file, line, function in frames if Path(file).parent != AGENT
    )
