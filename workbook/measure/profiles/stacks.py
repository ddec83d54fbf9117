"""Call stacks, as any profiler gives them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from workbook.errors import Site

UNNAMED = "unnamed code"  # in place of a function, where a library has no symbols


class Frame(NamedTuple):
    function: str
    file: str

    def __str__(self) -> str:
        return f"{self.function} ({self.file})" if self.file else self.function


Stack = tuple[Frame, ...]  # the outermost frame first
Stacks = dict[Stack, float]  # each with its weight


def frames_of(chain: Sequence[Site]) -> list[Frame]:
    # cProfile gives "~" as the file of a built-in function.
    return [Frame(function, Path(file).name.strip("~")) for file, _, function in chain]
