"""The errors that users see. Each message names the cause and the fix."""

import difflib
from collections.abc import Iterable


class WorkbookError(Exception):
    """Any failure that workbook can explain without a traceback of its own."""

    def _render_traceback_(self) -> list[str]:
        return f"{type(self).__name__}: {self}".splitlines()


class InputError(WorkbookError, ValueError):
    """An argument or file is wrong, and nothing has run."""


class BuildError(WorkbookError):
    """A subject could not be installed."""


class SubjectError(WorkbookError):
    """A workload raised, crashed or hung. `summary` is one line; the message adds the details."""

    def __init__(self, label: str, summary: str, details: str = "") -> None:
        super().__init__(f"The workload on {label} {summary}\n\n{details}".strip())
        self.summary = summary
        self.details = details
        self.hung = summary.startswith("hung")


class Skipped(WorkbookError):
    """The work cannot run on this machine. It ends a point as skipped."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such thing"."""
    choices = list(dict.fromkeys(known))
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean '{close[0]}'?"
    more = ", …" if len(choices) > 20 else ""
    return f"Choose from: {', '.join(choices[:20])}{more}." if choices else "There are none."
