"""YAML as a tree of text with line numbers, within limits.

Scalars stay text, because only the notebook knows whether 1.10 is a version or a number.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml
from yaml.composer import Composer

from workbook.errors import InputError, suggest

MAX_DEPTH = 20
MAX_VALUES, MAX_CHARACTERS = 200_000, 10_000_000  # with aliases expanded
TOO_DEEP = f"nesting is deeper than the limit of {MAX_DEPTH}. Flatten it."
NULLS = ("", "~", "null", "Null", "NULL")


@dataclass
class Node:
    value: Any  # text, a list of nodes, or a dict of text to node
    path: Path
    line: int
    quoted: bool = False

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}" if self.line else str(self.path)

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.place}: {problem}")

    @property
    def is_null(self) -> bool:
        return isinstance(self.value, str) and not self.quoted and self.value in NULLS

    def text(self, what: str) -> str:
        if not isinstance(self.value, str) or (not self.value and not self.quoted):
            problem = f"{what} needs a single value."
            if isinstance(self.value, dict):
                problem += " If it starts with {, put it in quotes."
            self.fail(problem)
        return self.value

    def items(self) -> list["Node"]:
        """A list's items. One value stands for a list of one."""
        if self.is_null:
            return []
        return self.value if isinstance(self.value, list) else [self]

    def mapping(self, what: str, keys: tuple[str, ...] = ()) -> dict[str, "Node"]:
        if self.is_null:
            return {}
        if not isinstance(self.value, dict):
            self.fail(f"{what} needs `key: value` entries, with a space after each colon.")
        for key, node in self.value.items():
            if keys and key not in keys:
                node.fail(f"{what} has no key '{key}'. {suggest(key, keys)}")
        return self.value


class _Loader(Composer, yaml.CBaseLoader):
    """libyaml's parser under PyYAML's composer, which deep nesting cannot crash."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        Composer.__init__(self)

    def resolve(self, *_: object) -> str:
        return ""  # so that only a tag that was written shows

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.anchor:
            self.anchors.pop(event.anchor, None)  # YAML lets an anchor be used again
        return super().compose_node(parent, index)


def parse(text: str, path: Path) -> Node:
    if indented := re.search(r"(?m)^ *\u00a0", text):
        line = text.count("\n", 0, indented.end()) + 1
        Node("", path, line).fail("this is indented with non-breaking spaces. Use ordinary spaces.")
    try:
        reader = _Reader(path)
        documents = [reader.node(root, 0) for root in yaml.compose_all(text, _Loader)]
    except RecursionError:
        raise InputError(f"{path}: {TOO_DEEP}") from None
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        line = mark.line + 1 if mark else 1
        problem = ", ".join(filter(None, [error.context, error.problem]))
        if "nesting depth" in problem:  # newer libyamls have a limit of their own
            Node("", path, line).fail(TOO_DEEP)
        Node("", path, line).fail(
            f"{problem}. Check the indentation (ordinary spaces, and no tabs), the quotes and "
            "brackets, and that no Markdown fence came along."
        )
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        Node("", path, line).fail("this holds a control character. Remove it.")
    if not documents:
        return Node("", path, 1)
    first, *others = documents
    for document in others:
        if not document.is_null:
            document.fail("a second document starts here. Keep one in each params file.")
    return first


@dataclass
class _Reader:
    path: Path
    values: int = 0
    characters: int = 0

    def node(self, source: yaml.Node, depth: int) -> Node:
        node = Node("", self.path, source.start_mark.line + 1)
        self.values += 1
        if source.tag not in ("", "tag:yaml.org,2002:str"):
            node.fail("YAML tags are not supported. Remove it, or put the text in quotes.")
        if depth > MAX_DEPTH:
            node.fail(TOO_DEEP)
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            node.fail(
                f"with aliases expanded, the file is over the limit of {MAX_VALUES:,} values or "
                f"{MAX_CHARACTERS:,} characters. Split it."
            )
        if isinstance(source, yaml.ScalarNode):
            node.value, node.quoted = source.value, bool(source.style or source.tag)
            self.characters += len(source.value)
        elif isinstance(source, yaml.SequenceNode):
            node.value = [self.node(item, depth + 1) for item in source.value]
        else:
            pairs = [
                (self.node(key, depth + 1), self.node(value, depth + 1))
                for key, value in source.value
            ]
            node.value = _mapping(pairs)
        return node


def _mapping(pairs: list[tuple[Node, Node]]) -> dict[str, Node]:
    """Keys that are written out win over those that `<<` merges in."""
    merged: dict[str, Node] = {}
    written: dict[str, Node] = {}
    for key, value in pairs:
        name = key.text("A key")
        if name == "<<" and not key.quoted:
            for source in reversed(value.items()):
                merged |= source.mapping("<<")
        elif name in written:
            key.fail(f"duplicate key '{name}', first given on line {written[name].line}. Keep one.")
        else:
            # A block under a key starts on the next line, but people look for the key's.
            written[name] = Node(value.value, value.path, key.line, value.quoted)
    return merged | written
