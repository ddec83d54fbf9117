"""Cuts a script down for as long as something holds. It knows nothing of what that is."""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from workbook.subjects.script_source import ScriptSource
from workbook.triage import search
from workbook.triage.shrink import edits, passes
from workbook.triage.shrink.passes import Pass


def smaller_scripts(
    source: str,
    line: int,
    ask: search.Ask[str],
    ways: Sequence[Pass],
    before_each: Callable[[], None] = lambda: None,
) -> Iterator[str]:
    """Each is smaller than the last. Every way is used up in turn, until none finds a cut.

    `before_each` is called for each cut, even one that is not worth asking about, and may raise.
    """
    tried: set[str] = set()
    lacking = set(ScriptSource(source, Path()).undefined)

    def new_cuts(way: Pass, whole: str) -> Iterator[str]:
        for cut in way(whole, line):
            before_each()
            if not _parses(cut) or not lacking.issuperset(ScriptSource(cut, Path()).undefined):
                continue
            candidate = passes.without_unused(cut, line)
            if candidate not in tried and edits.size_of(candidate) < edits.size_of(whole):
                tried.add(candidate)
                yield candidate

    before = None
    while source != before:
        before = source
        for way in ways:
            for smaller in search.smallest(source, partial(new_cuts, way), ask):
                source = smaller
                yield source


def _parses(source: str) -> bool:
    try:
        compile(source, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:
        return False
    return True
