"""YAML as a tree of text with line numbers, within limits.

Scalars stay text, because only the notebook knows whether 1.10 is a version or a number.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml

from workbook.errors import InputError, suggest
from workbook.files import read_text

MAX_DEPTH = 20
MAX_VALUES, MAX_CHARACTERS = 200_000, 10_000_000  # with aliases expanded
TOO_DEEP = f"nesting is deeper than the limit of {MAX_DEPTH}. Flatten it."
USUAL_MISTAKES = {
    r"^ *\t": "a tab is used as indentation. Indent with spaces.",
    r"^\s*(`{3}|~{3})": "this is a Markdown fence. Remove it.",
    r"(^ *|:)\u00a0": "this holds a no-break space. Type an ordinary one in its place.",
}
NULLS = ("", "~", "null", "Null", "NULL")


@dataclass
class Node:
    value: Any  # text, a list of nodes, or a dict of text to node
    path: Path
    line: int
    quoted: bool = False

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.path}, line {self.line}: {problem}")

    @property
    def is_null(self) -> bool:
        return isinstance(self.value, str) and not self.quoted and self.value in NULLS

    def text(self, what: str) -> str:
        if not isinstance(self.value, str) or (not self.value and not self.quoted):
            braces = (
                " If it starts with {, put it in quotes." if isinstance(self.value, dict) else ""
            )
            self.fail(f"{what} needs a single value.{braces}")
        return self.value

    def items(self) -> list["Node"]:
        """A list's items. One value stands for a list of one."""
        if self.value == "" and not self.quoted:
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


def load(path: Path) -> Node:
    text = read_text(path)
    try:
        return _Reader(path, text).document()
    except yaml.MarkedYAMLError as error:
        lines = text.split("\n")
        marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
        for line in (line for line in marks if line < len(lines)):
            for sign, problem in USUAL_MISTAKES.items():
                if any(re.search(sign, text) for text in lines[max(0, line - 1) : line + 1]):
                    at = line + 1 if re.search(sign, lines[line]) else line
                    Node("", path, at).fail(problem)
        if "nesting depth" in (error.problem or ""):
            Node("", path, marks[-1] + 1).fail(TOO_DEEP)
        problem = ", ".join(filter(None, [error.context, error.problem]))
        Node("", path, marks[-1] + 1).fail(
            f"{problem}. Check the indentation, quotes and brackets."
        )
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        Node("", path, line).fail("this holds a control character. Remove it.")


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, tuple[Node, int, int, int]] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> Node:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                node = self._node(event, 0)
                if found and not node.is_null:
                    node.fail("a second document starts here. Keep one in each params file.")
                found = found or node
        return found or Node("", self._path, 1)

    def _node(self, event: Any, depth: int) -> Node:
        node = Node("", self._path, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                node.fail(f"*{event.anchor} refers to no finished anchor. Put the text in quotes.")
            target, values, characters, height = self._anchors[event.anchor]
            self._count(node, values, characters, depth + height)
            return target
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            node.fail("YAML tags are not supported. Remove it, or put the text in quotes.")
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        self._count(node, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            node.value, node.quoted = event.value, bool(event.style or event.tag)
        else:
            children = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                children.append(self._node(child, depth + 1))
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node.value = children if is_list else _mapping(children)
        if event.anchor:
            sizes = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = (node, *sizes)
        self._deepest = max(self._deepest, deepest)
        return node

    def _count(self, node: Node, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            node.fail(TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            node.fail(
                f"with aliases expanded, the file is over the limit of {MAX_VALUES:,} values or "
                f"{MAX_CHARACTERS:,} characters. Split it."
            )


def _mapping(children: list[Node]) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    own: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        name = key.text("A key")
        if name == "<<" and not key.quoted:
            for source in reversed(value.items()):
                merged |= source.mapping("<<")
        elif name in own:
            key.fail(f"duplicate key '{name}', first given on line {own[name].line}. Keep one.")
        else:
            # A block under a key starts on the next line, but people look for the key's.
            own[name] = Node(value.value, value.path, key.line, value.quoted)
    return merged | own
