"""A patch kept as its own lines and their place. The diff is made from the upstream text."""

import difflib
import io
import re
from dataclasses import dataclass, replace

from workbook.errors import InputError

NO_NEWLINE = "\n\\ No newline at end of file\n"


@dataclass(frozen=True)
class Patch:
    """Edits to one upstream file, which lies at `path` in its project and holds `original`."""

    path: str
    original: str
    edited: str | None = None

    @property
    def text(self) -> str:
        return self.original if self.edited is None else self.edited

    def replace(self, place: str, lines: str) -> "Patch":
        """A copy with `lines` in place of the one match of a regular expression.

        In it, `.` matches newlines too, and `^` and `$` match at every line.
        """
        # A file with Windows line ends is matched without them, and keeps them.
        end = "\r\n" if self.text.count("\r\n") == self.text.count("\n") > 0 else "\n"
        text = self.text.replace(end, "\n")
        found = list(re.finditer(place, text, re.M | re.S))
        if len(found) != 1:
            raise InputError(
                f"{place!r} matches {len(found)} places in {self.path}, and must match one. "
                "Check that this is the version that the patch was written for."
            )
        edited = text[: found[0].start()] + lines + text[found[0].end() :]
        return replace(self, edited=edited.replace("\n", end))

    @property
    def diff(self) -> str:
        """As `git apply` and `patch -p1` take it."""
        old, new = (io.StringIO(text).readlines() for text in (self.original, self.text))
        lines = difflib.unified_diff(old, new, f"a/{self.path}", f"b/{self.path}", n=1)
        return "".join(line if line.endswith("\n") else line + NO_NEWLINE for line in lines)
