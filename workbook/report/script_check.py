"""What can be seen of a standalone script without running it, which would double a comparison."""

import ast
import os
import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

from workbook.environments import uv
from workbook.host import reaper
from workbook.records.model import SubjectEntry

ONE_BUILD = "it could not build what differs between the sides, and would run the same on both"


def objection(script: str, measured: Sequence[SubjectEntry]) -> str | None:
    """Why these very bytes must not be handed over, in words that can follow "since"."""
    try:
        tree = ast.parse(script.encode())
    except (SyntaxError, ValueError):
        return "Python cannot read it"
    if not _uv_accepts(script):
        return "`uv run` would refuse it"
    files = _constant(tree, "FILES")
    sides = zip(_constant(tree, "SIDES"), measured, strict=True)
    for (one, its_subject), (other, others_subject) in combinations(sides, 2):
        are_alike = _built(one, files) == _built(other, files)
        if are_alike and _software(its_subject) != _software(others_subject):
            return ONE_BUILD
        # The script has a pin for each that was measured, in the same order.
        ours = dict(zip(one["pins"], its_subject["pip"], strict=False))
        theirs = dict(zip(other["pins"], others_subject["pip"], strict=False))
        if any(ours[pin] != theirs[pin] for pin in ours.keys() & theirs.keys()):
            return ONE_BUILD
    return None


@lru_cache(maxsize=4)
def _uv_accepts(script: str) -> bool:
    """uv reads the script's own metadata, as it does first of all under `uv run`."""
    with reaper.scratch() as folder:
        path = folder / "repro.py"
        path.write_bytes(script.encode())
        arguments = ["python", "find", "--offline", "--no-config", "--script", str(path)]
        return not uv.call(
            arguments, variables={"PATH": os.path.dirname(sys.executable)}
        ).returncode


def _constant(tree: ast.Module, name: str) -> Any:
    assignments = (node for node in tree.body if isinstance(node, ast.Assign))
    return ast.literal_eval(next(x.value for x in assignments if ast.unparse(x.targets[0]) == name))


def _built(side: dict[str, Any], files: dict[str, str | bytes]) -> dict[str, Any]:
    """A wheel counts by its content."""
    return side | {"label": None, "pins": [files.get(pin, pin) for pin in side["pins"]]}


def _software(subject: SubjectEntry) -> object:
    return subject["python"], subject["pip"], subject["conda"], subject["packages"]
