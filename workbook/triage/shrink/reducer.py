"""Cuts a script down for as long as a predicate holds. It knows nothing of what that tests."""

import ast
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from workbook.subjects.script_source import ScriptSource
from workbook.triage.shrink import edits, passes
from workbook.triage.shrink.passes import Pass


def smaller_scripts(
    source: str, line: int, holds: Callable[[str], bool], ways: Sequence[Pass]
) -> Iterator[str]:
    """Each is smaller than the last. The caller may stop at any one."""
    tried: set[str] = set()
    lacking = set(ScriptSource(source, Path()).undefined)

    def first_that_holds(candidates: Iterator[str]) -> str | None:
        for cut in filter(_parses, candidates):
            if not lacking.issuperset(ScriptSource(cut, Path()).undefined):
                continue
            candidate = passes.without_unused(cut, line)
            if candidate in tried or edits.size_of(candidate) >= edits.size_of(source):
                continue
            tried.add(candidate)
            if holds(candidate):
                return candidate
        return None

    while True:
        before = source
        for way in ways:
            while smaller := first_that_holds(way(source, line)):
                source = smaller
                yield source
        if source == before:
            return


def _parses(source: str) -> bool:
    try:
        compile(source, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:
        return False
    return True
