"""The errors that users see. Each message names the cause and the fix."""

import difflib
import math
import re
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Site = tuple[str, int, str]  # a file, a line and a function
CHECK_NETWORK = (
    "Check the network and UV_DEFAULT_INDEX; subjects that are already built work offline."
)
INSTALLED_AT = re.compile(r"/[^\s()'\"]*-packages/")
ARGUMENTS = {"--with": "requirements"}  # those that are not named like their flags

_advises_arguments = False


class WorkbookError(Exception):
    """Any failure that workbook can explain without a traceback of its own."""

    @property
    def headline(self) -> str:
        return str(self).partition("\n")[0]

    def _render_traceback_(self) -> list[str]:
        return f"{type(self).__name__}: {self}".splitlines()


class InputError(WorkbookError, ValueError):
    """An argument or file is wrong, and nothing has run."""


class WrongName(InputError):
    """The job shows no one number of that name, which only a first run can tell."""


class DamagedFile(InputError):
    """One stored file cannot be read. The others still can."""


class BuildError(WorkbookError):
    """A subject could not be installed."""


class Unsolvable(BuildError):
    """No set of packages fits these requirements on this Python and date. Another may."""


class IndexDown(WorkbookError):
    """A package index does not answer. That is no fault of any release, so none is skipped."""


@dataclass(frozen=True)
class Failure:
    """How a subject's process went wrong. Programs read the fields, and people the summary."""

    kind: Literal["raised", "ended", "hung", "memory", "flood", "disk", "unreadable"]
    at_exit: bool = False
    exception: str = ""
    message: str = ""
    missing_module: str = ""
    frames: tuple[Site, ...] = ()  # the outermost first
    status: int = 0  # the exit status, or minus the signal
    seconds: float = 0  # waited for an answer
    size: int = 0  # the bytes that it held or had printed, when it was stopped for that
    details: str = ""  # the traceback and last output
    refused: str = ""  # a sentence on the refused write, or uncopied file, that it may come from
    cause: "Failure | None" = None  # the exception that it was raised from

    @property
    def was_stopped(self) -> bool:
        return self.kind in ("hung", "memory", "flood", "disk")

    @property
    def summary(self) -> str:
        if self.kind == "raised":
            message = INSTALLED_AT.sub("", " ".join(self.message.split()))
            return f"raised {self.exception}: {message[:400]}".rstrip(": ")
        if self.kind == "hung" and self.at_exit:
            return (
                f"hung at exit: it reached its end, and was still alive {self.seconds:.3g} s later"
            )
        if self.kind == "hung":
            return f"hung: it gave no answer in {self.seconds:.4g} s"
        if self.kind == "memory":
            return (
                f"kept taking memory: it was stopped at {self.size / 1e6:,.0f} MB, after"
                f" {self.seconds:.3g} s"
            )
        if self.kind == "flood":
            return (
                f"flooded its output: it was stopped after printing {self.size / 1e6:,.0f} MB in"
                f" {self.seconds:.3g} s"
            )
        if self.kind == "disk":
            return f"was stopped after {self.seconds:.3g} s, since it was filling the disk"
        if self.kind == "ended":
            return describe_exit(self.status)
        return f"returned a value that cannot be rebuilt here ({self.message}). Return plain arrays"


class SubjectError(WorkbookError):
    """A workload raised, crashed or hung."""

    def __init__(self, label: str, failure: Failure) -> None:
        advice = f". {add_package(failure.missing_module)}" if failure.missing_module else ""
        headline = failure.refused or f"The workload on {label} {failure.summary}{advice}"
        super().__init__(f"{headline}\n\n{failure.details}".strip())
        self.failure = failure


class Skipped(WorkbookError):
    """The work cannot run on this machine. It ends a point as skipped."""


def advise_arguments() -> None:
    """A notebook has no command line."""
    global _advises_arguments
    _advises_arguments = True


def command(name: str) -> str:
    return f"wb.{name}()" if _advises_arguments else f"workbook {name}"


def option(flag: str, value: object = None) -> str:
    """As its reader gives it: `--measure time` to a command, and `measure='time'` in a cell."""
    if not _advises_arguments:
        return flag if value is None or value is True else f"{flag} {value}"
    name = ARGUMENTS.get(flag, flag.removeprefix("--").replace("-", "_"))
    return f"{name}=" if value is None else f"{name}={value!r}"


def add_package(module: str) -> str:
    """What to do about a missing module."""
    if module == "workbook":  # the package of that name is someone else's
        return "Put the code to compare, without workbook, in a script or a %%workload cell."
    return f"Add the package that provides it, with {option('--with')}."


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such thing"."""
    choices = list(dict.fromkeys(known))
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean '{close[0]}'?"
    more = ", …" if len(choices) > 20 else ""
    return f"Choose from: {', '.join(choices[:20])}{more}." if choices else "There are none."


def at_least(minimum: float, **options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not minimum <= value < math.inf:
            raise InputError(f"{name} is {value}. Make it a number of at least {minimum:g}.")


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
