"""What a search follows, and the one rule for whether another run has it."""

import linecache
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Literal, NamedTuple

from workbook.errors import Failure, Site
from workbook.subjects.run import Output, Place, Warned

# These raise when a result is wrong, and say nothing of where it went wrong.
TEST_HELPERS = re.compile(r"(^|/)(_?testing|_pytest|unittest)\b")
NUMBER_OR_PATH = re.compile(r"\S*[\d/]\S*")  # the parts of a message that change from run to run
QUOTED_NAME = re.compile(r"(['\"`])([^\W\d][\w.]*)\1")  # which counts even with a digit in it
REWORDED = 0.8  # the share of the shorter message's words that an edit leaves


class Match(IntEnum):
    OTHER = 0
    PARTLY = 1  # one function gives both, with other messages, so either could hide the other
    AKIN = 2  # the same, had it been moved, reworded or wrapped in another error
    SAME = 3


@dataclass(frozen=True)
class Symptom:
    """An error or a warning, without the figures and paths that change from run to run."""

    name: str  # its class, or the way in which the process ended
    function: str = ""  # of a library, with its file and class
    words: frozenset[str] = frozenset()  # of its message
    line: int = 0  # of an assertion of the user's own, whose message only shows values

    @classmethod
    def of(cls, seen: Failure | Warned) -> "Symptom":
        if isinstance(seen, Warned):
            return cls(seen.category, _function(seen.frames), words_of(seen.message))
        if seen.kind != "raised":
            hangs_at_exit = seen.kind == "hung" and seen.at_exit
            return cls(f"{seen.kind} {seen.status} {hangs_at_exit}")
        function = _function(seen.frames)
        if seen.exception == "AssertionError" and not function:
            own_lines = [line for file, line, _ in seen.frames if not _is_in_library(file)]
            return cls(seen.exception, line=own_lines[-1] if own_lines else 0)
        first_line = seen.message.strip().partition("\n")[0]
        return cls(seen.exception, function, words_of(first_line))

    @property
    def source(self) -> tuple[str, str, int]:
        """All but its message."""
        return self.name, self.function, self.line


class Number(NamedTuple):
    """One that a run shows, by its label, its key or its variable."""

    source: Literal["printed", "logged", "file", "result", "variable"]
    name: str
    file: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.name}" if self.file else self.name or "the result"


def variable_of(name: str) -> str:
    """The one that would hold a number of this name, as `metrics` holds `metrics.accuracy`."""
    return name.partition(".")[0]


class Worsening(NamedTuple):
    """Of a score: either its mean is worse, or some seeds diverge."""

    number: Number
    sign: int  # 1 if higher is better, -1 if lower is, and 0 if any change counts
    size: float = 0  # of the loss in the mean
    seeds: int = 0  # of which none may diverge, for a side to be good


@dataclass(frozen=True)
class Fault:
    """One finding, as other sides can show it too. A judge that is given one seeks nothing else."""

    # Of an error or a warning:
    symptom: Symptom | None = None
    has_steady_message: bool = True  # if not, the symptom has only the words that every run had
    besides: frozenset[Symptom] = frozenset()  # which the bad end has too, so they are other faults
    cause: Symptom | None = None  # the error that it wraps, which an earlier release may raise bare
    shared_places: frozenset[Place] = frozenset()  # where the good end fails as well
    # Of a value:
    output: Output | None = None
    is_beyond_rounding: bool = False  # in which case a side that only rounds otherwise is good
    is_over_seeds: bool = False  # whether one seed shows nothing, since the streams differ too
    # Of time or memory:
    place: Place | None = None
    cost: str = ""  # the quantity of memory
    # Of a score:
    worsening: Worsening | None = None

    @property
    def needs_seeds(self) -> bool:
        return bool(self.worsening or self.is_over_seeds)

    @classmethod
    def of(cls, each_run: Sequence[Symptom]) -> "Fault":
        """From one error or warning, as it came in several runs."""
        words = frozenset.intersection(*(symptom.words for symptom in each_run))
        is_steady = all(symptom.words == words for symptom in each_run)
        return cls(replace(each_run[0], words=words), has_steady_message=is_steady)

    def moved_to(self, line: int) -> "Fault | None":
        """In a script that was rewritten to show it at that line. None for a cost."""
        if self.symptom:
            return replace(self, symptom=replace(self.symptom, line=0), shared_places=frozenset())
        if self.output and line:
            kind = self.output.kind if self.output.kind in ("text", "text_of_shown") else "shown"
            return replace(self, output=Output(kind, Place(line)))
        return self if self.output else None

    def match(self, seen: Failure | Warned) -> Match:
        direct = self._match(seen)
        if direct < Match.AKIN and self.cause and self.cause.function:
            unwrapped = replace(self, symptom=self.cause)
            if unwrapped._match(seen) >= Match.AKIN and Symptom.of(seen) not in self.besides:
                return Match.AKIN
        return direct

    def _match(self, seen: Failure | Warned) -> Match:
        """It is the same if the class, the file, the qualified function and the message agree."""
        ours, theirs = self.symptom, Symptom.of(seen)
        if not ours or ours.name != theirs.name or ours.line not in (0, theirs.line):
            return Match.OTHER
        is_same_function = ours.function == theirs.function
        is_same_message = ours.words == theirs.words
        if not self.has_steady_message:
            is_same_message = ours.words <= theirs.words
        if is_same_function and is_same_message:
            return Match.SAME
        if theirs in self.besides:
            return Match.OTHER
        if not is_same_function:
            return Match.AKIN if is_same_message and ours.words else Match.OTHER
        return Match.AKIN if _is_reworded(ours.words, theirs.words) else Match.PARTLY


def words_of(message: str) -> frozenset[str]:
    """In no order, since many messages list the members of a set."""
    names = [f"'{name}'" for _, name in QUOTED_NAME.findall(message)]
    return frozenset([*names, *re.findall(r"\w+", NUMBER_OR_PATH.sub("", message))])


def _is_reworded(one: frozenset[str], other: frozenset[str]) -> bool:
    """Most words stay, and every quoted name does."""
    shorter, longer = sorted((one, other), key=len)
    lost = shorter - longer
    if not shorter or any(word.startswith("'") for word in lost):
        return False
    return len(shorter & longer) >= REWORDED * len(shorter)


def _is_in_library(file: str) -> bool:
    return "/lib/python" in file or "-packages/" in file or file.endswith((".pyx", ".pxi"))


def _function(frames: Sequence[Site]) -> str:
    """The innermost. Empty if that is the user's own code, or only checks a result for it."""
    if not frames:
        return ""
    file, line, function = frames[-1]
    if not _is_in_library(file) or TEST_HELPERS.search(file.rpartition("/lib/python")[2]):
        return ""
    holder = "" if function == "<module>" else _holder(file, line)
    return f"{Path(file).name}: {holder} {function}"


def _holder(file: str, line: int) -> str:
    """The class or function at the top level. A traceback gives only bare names."""
    for text in reversed(linecache.getlines(file)[:line]):
        if definition := re.match(r"(class|def|async def) (\w+)", text):
            return definition[2]
    return ""
