"""From a changed result back to the statements that made its inputs differ.

The runs show which variables differ after each statement, and the source says which it reads.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from workbook.measure.finding import Weight
from workbook.measure.values.difference import ENTRY
from workbook.measure.values.outputs import content_of
from workbook.measure.values.result import Values
from workbook.measure.values.walk import is_a_repr
from workbook.subjects.run import Output, Place
from workbook.subjects.script_source import FUNCTIONS


class Read(NamedTuple):
    variable: str
    entries: frozenset[str]  # the columns or keys that it takes; none for all of it


class Origins:
    """`values` is a comparison that read the variables after each statement."""

    def __init__(self, values: Values) -> None:
        self._values, self._side = values, values.sides.bad
        self._order = {place: index for index, place in enumerate(values.pairs[0].bad.steps)}
        nodes = reversed(list(ast.walk(self._side.script.tree)))
        self._statements = {node.lineno: node for node in nodes if isinstance(node, ast.stmt)}
        traced = [one for one in values.compared if one.kind == "traced"]
        self._traced = [one for one in traced if one.place in self._order]

    def of(self, result: Output) -> list[Output]:
        """The outputs that differ on the way to it, and then itself, in the order of the run."""
        found, seen, places = [], {result}, self._places_of(result)
        while places:
            for source in self._sources(places.pop()):
                if source not in seen:
                    seen.add(source)
                    places.append(source.place)
                    found.append(source)
        changed = [one for one in found if self._entries_changed(one) is not None]
        return [*sorted(changed, key=lambda one: self._order[one.place]), result]

    def _places_of(self, result: Output) -> list[Place]:
        """A figure is drawn by all of its cell, and a file or a variable is left by all of them."""
        cell_and_line = self._side.case.kind.cell_and_line
        if result.kind == "figure":
            cell, _ = cell_and_line(result.place.line)
            return [place for place in self._order if cell_and_line(place.line)[0] == cell]
        return [result.place] if result.place.line else list(self._order)

    def _sources(self, place: Place) -> Iterator[Output]:
        """Where each variable that the statement reads got what may differ in it."""
        if place.line not in self._statements or place not in self._order:
            return
        for variable, entries in self._reads(self._statements[place.line]):
            names = self._names_of(variable)
            earlier = [
                one
                for one in self._traced
                if one.name in names and self._order[one.place] < self._order[place]
            ]
            if not earlier:
                continue
            changed = self._entries_changed(earlier[-1])
            if changed is None and not self._is_hidden(earlier[-1]):
                continue
            if not entries <= self._entries_of(earlier[-1]):  # such as `frame.T`
                entries = frozenset()
            if changed and entries and not changed & entries:
                continue
            wanted = (changed & entries or changed) if changed else {""}
            yield from (self._last_write(earlier, entry) for entry in wanted)

    def _names_of(self, variable: str) -> set[str]:
        """After `b = a`, a change through either name is one of both, if neither is set again."""
        nodes = list(ast.walk(self._side.script.tree))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        settings = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
        same = {variable}
        for node in self._side.script.tree.body:
            match node:
                case ast.Assign([ast.Name(new)], ast.Name(old)) if same & {new, old}:
                    if settings[new] == settings[old] == 1:
                        same |= {new, old}
        return same

    def _last_write(self, readings: list[Output], entry: str) -> Output:
        """Of a variable, or of one entry of it."""
        runs = self._values.pairs[0].runs
        for before, after in reversed(list(pairwise(readings))):
            if all(content_of(before, run) == content_of(after, run) for run in runs):
                continue
            written = _entries_assigned(self._statements[after.place.line], after.name)
            if not (entry and written) or entry in written:
                return after
        return readings[0]

    def _entries_changed(self, output: Output) -> frozenset[str] | None:
        """None if no value differs. Empty if what differs is not only in columns or keys."""
        outcome = self._values.outcomes.get(output)
        if not outcome or outcome.state != "differs":
            return None
        if self._values.weight_of(output) is Weight.LAYOUT:
            return None
        changed = [
            name
            for name, one in outcome.difference.entries().items()
            if not (one.identical or one.is_only_dtype)
        ]
        if all(is_a_repr(part.path) for part in outcome.difference.parts):
            return None
        if not all(map(ENTRY.fullmatch, changed)):
            return frozenset()
        return frozenset(map(_key_in, changed))

    def _entries_of(self, output: Output) -> set[str]:
        outcome = self._values.outcomes.get(output)
        return set(map(_key_in, outcome.difference.entries())) if outcome else set()

    def _is_hidden(self, output: Output) -> bool:
        """Whether it may carry a difference that cannot be read, as a fitted model does."""
        outcome = self._values.outcomes.get(output)
        is_opaque = output in self._values.pairs[0].bad.opaque
        return is_opaque or bool(outcome and outcome.difference.doubts)

    def _reads(self, statement: ast.stmt) -> set[Read]:
        """With those of the notebook's own functions and classes that it uses."""
        definitions = {
            node.name: node
            for node in self._statements.values()
            if isinstance(node, FUNCTIONS | ast.ClassDef)
        }
        reads: set[Read] = set()
        nodes = [statement]
        while nodes:
            for read in _reads_in(nodes.pop()):
                reads.add(read)
                if read.variable in definitions:
                    nodes.append(definitions.pop(read.variable))
        return reads


def _reads_in(statement: ast.stmt) -> Iterator[Read]:
    parents = {child: node for node in ast.walk(statement) for child in ast.iter_child_nodes(node)}
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            parent = parents[node]
            is_read = isinstance(node.ctx, ast.Load) or isinstance(parent, ast.AugAssign)
            if is_read:
                yield Read(node.id, _entries_taken(node, parents))


def _entries_taken(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> frozenset[str]:
    """As in `frame.groupby("a")["b"]`, where each step names the columns that it uses."""
    named: set[str] = set()
    while True:
        parent = parents[node]
        if isinstance(parent, ast.Subscript) and parent.value is node:
            keys = _keys(parent.slice)
            return frozenset(named | keys) if keys else frozenset()
        call = parents.get(parent)
        if not isinstance(parent, ast.Attribute):
            return frozenset()
        if not (isinstance(call, ast.Call) and call.func is parent):
            return frozenset(named | {parent.attr})
        if not call.args or not all(map(_keys, call.args)):
            return frozenset()
        named.update(*map(_keys, call.args))
        node = call


def _key_in(entry: str) -> str:
    """`a` for `['a']`."""
    return entry[2:-2]


def _keys(node: ast.AST) -> set[str]:
    """Of `"a"` or `["a", "b"]`. Empty for any other expression."""
    items = node.elts if isinstance(node, ast.List) else [node]
    texts = [item.value for item in items if isinstance(item, ast.Constant)]
    names = [text for text in texts if isinstance(text, str) and text.isidentifier()]
    return set(names) if len(names) == len(items) else set()


def _entries_assigned(statement: ast.stmt, variable: str) -> set[str]:
    """Empty unless it is of the form `variable["a"] = ...`."""
    match statement:
        case ast.Assign(targets=[ast.Subscript(ast.Name(name), key)]) if name == variable:
            return _keys(key)
    return set()
