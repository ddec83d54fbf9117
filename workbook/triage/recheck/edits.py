"""Finding the statements and tests of an earlier run again, after the user has edited them."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from difflib import SequenceMatcher

from workbook.measure.comparison.survey import files_of_tests
from workbook.subjects.run import Output, Place, Run
from workbook.subjects.script_source import FUNCTIONS, ScriptSource
from workbook.subjects.workload import Case

ALIKE = 0.5  # the share of a statement's text that an edit leaves
COMPARED_LENGTH = 300  # characters
CHECK = re.compile(r"\bassert|\braises\(")

Code = Mapping[Place, str]


def code_at(places: Iterable[Place], case: Case, files: Mapping[str, str]) -> dict[Place, str]:
    """Each statement, or each test's body, without comments and layout. Empty if it has none."""
    script = case.workload.script
    if not case.kind.runs_tests:
        nodes = [node for node in ast.walk(script.tree) if isinstance(node, ast.stmt)]
        outermost = {node.lineno: node for node in reversed(nodes)}
        return {
            place: ast.unparse(outermost[place.line]) if place.line in outermost else ""
            for place in places
        }

    trees = {name: ScriptSource(text, case.workload.folder).tree for name, text in files.items()}
    code = {}
    for place in places:
        names = place.name.partition("[")[0].split("::")
        tree = script.tree if case.kind.has_own_lines else trees.get(names.pop(0))
        code[place] = _body(tree, names)
    return code


def _body(node: ast.AST | None, names: list[str]) -> str:
    for name in names:
        members = reversed(getattr(node, "body", []))
        node = next((one for one in members if getattr(one, "name", "") == name), None)
    return "\n".join(map(ast.unparse, node.body)) if isinstance(node, FUNCTIONS) else ""


def count_checks(code: str) -> int:
    return len(CHECK.findall(code))


class Edits:
    """Which place of a run now each earlier place has become."""

    def __init__(self, then: Code, good: Run, case: Case, run: Run) -> None:
        self.then, self.now = then, code_at(run.steps, case, files_of_tests([run], case))
        self._good, self._run = good, run
        self.places: dict[Place, Place] = {}
        if case.kind.runs_tests:
            by_name = {place.name: place for place in self.now}
            self.places = {old: by_name[old.name] for old in then if old.name in by_name}
            self._match_the_rest(self._likeness_of_tests)
        else:
            self.places = {place: place for place in then if not place.line}
            self._match_unchanged()
            self._match_the_rest(self._likeness_of_statements)

    def _match_unchanged(self) -> None:
        old, new = ([place for place in code if place.line] for code in (self.then, self.now))
        texts = [self.then[place] for place in old], [self.now[place] for place in new]
        for start, new_start, size in SequenceMatcher(None, *texts, False).get_matching_blocks():
            self.places |= {old[start + step]: new[new_start + step] for step in range(size)}

    def _match_the_rest(self, likeness: Callable[[Place, Place], float]) -> None:
        """The likest first."""
        free = self.now.keys() - self.places.values()
        lost = [place for place in self.then if place not in self.places]
        scored = [(-likeness(old, new), old, new) for old in lost for new in free]
        for score, old, new in sorted(scored):
            if -score >= ALIKE and old not in self.places and new in free:
                self.places[old] = new
                free.remove(new)

    def _likeness_of_tests(self, old: Place, new: Place) -> float:
        """Only a new name is followed. A test with another body too may be another test."""
        has_same_parameters = old.name.partition("[")[2] == new.name.partition("[")[2]
        return bool(self.then[old]) and self.then[old] == self.now[new] and has_same_parameters

    def _likeness_of_statements(self, old: Place, new: Place) -> float:
        before, after = self.then[old][:COMPARED_LENGTH], self.now[new][:COMPARED_LENGTH]
        printed, prints = _printed(self._good, old), _printed(self._run, new)
        if bool(printed) != bool(prints):
            return before == after
        has_same_effect = printed == prints if printed else _target(before) == _target(after) != ""
        return SequenceMatcher(None, before, after, False).ratio() + has_same_effect

    def was_edited(self, old: Place) -> bool:
        return old in self.places and self.then[old] != self.now.get(self.places[old], "")

    def has_fewer_checks(self, old: Place) -> bool:
        return count_checks(self.now[self.place(old)]) < count_checks(self.then[old])

    def place(self, old: Place) -> Place:
        """A line that is gone gets a negative number, so that it is taken for no other."""
        return self.places.get(old, old._replace(line=-old.line))

    def output(self, old: Output) -> Output:
        return old._replace(place=self.place(old.place))

    def applied_to(self, run: Run) -> Run:
        """An earlier run, with its places as they are now."""
        return replace(
            run,
            steps={self.place(place): cost for place, cost in run.steps.items()},
            failures={self.place(place): failure for place, failure in run.failures.items()},
            warnings=[one._replace(place=self.place(one.place)) for one in run.warnings],
            values={self.output(output): value for output, value in run.values.items()},
            texts={self.output(output): text for output, text in run.texts.items()},
            unread={self.output(output): reason for output, reason in run.unread.items()},
            opaque={self.output(output): name for output, name in run.opaque.items()},
            last_place=self.place(run.last_place),
        )


def _printed(run: Run, place: Place) -> str:
    return run.texts.get(Output("shown", place), "") + run.texts.get(Output("text", place), "")


def _target(statement: str) -> str:
    """What it assigns to."""
    return statement.partition(" = ")[0] if " = " in statement else ""
