"""From a params file to a plan."""

import glob
import json
import math
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple, get_args

from workbook.batch import catalog, coercion, yaml_tree
from workbook.batch.plan import DEFAULT_TIMEOUT, Plan, Point, kernel_subject
from workbook.batch.yaml_tree import Node
from workbook.errors import InputError, suggest
from workbook.files import digest, read_text
from workbook.measure.result import Verdict
from workbook.records import ipynb
from workbook.records.model import KernelEntry, Parameters
from workbook.subjects import writable
from workbook.text import as_text

MAX_POINTS = 10_000
MAX_LISTED_VALUES = 20
POINTS = ("parameters", "matrix", "include", "exclude", "kernel", "reported", "controls")
OVERRIDES = (*POINTS, "expect", "timeout", "memory")
KEYS = ("notebook", *OVERRIDES, "files", "full", "labels", "issue", "allow_write")
KERNEL_KEYS = ("python", "pip", "conda", "env")
PLACEHOLDER = re.compile(r"\{(?!prefix\})([A-Za-z_]\w*)\}")  # a subject fills in {prefix} itself

Choices = dict[str, list[object]]  # some values for each of some parameters


class _Expectation(NamedTuple):
    where: Choices
    claim: str
    verdict: str
    node: Node


def load(
    path: Path,
    full: bool = False,
    given: Sequence[tuple[str, str]] = (),
    allow_write: Sequence[str] = (),
) -> Plan:
    """`given` holds the parameters from the command line, which win over the file's."""
    root = yaml_tree.parse(read_text(path), path)
    top = root.mapping("A params file", KEYS)
    if "notebook" not in top:
        root.fail("`notebook:` is missing. Give the notebook's path, relative to this file.")
    notebook_path = path.parent / Path(top["notebook"].text("notebook")).expanduser()
    if not notebook_path.is_file():
        top["notebook"].fail(f"there is no {notebook_path}. Give its path relative to this file.")
    notebook = ipynb.read(notebook_path)
    folder = notebook_path.parent.resolve()
    overrides = top["full"].mapping("full", OVERRIDES) if "full" in top else {}
    defaults = ipynb.parameter_defaults(notebook)
    with_full = _Sections(_overridden(top, overrides), defaults, root)
    usual = _Sections(top, defaults, root)
    sections = with_full if full else usual
    idle_rules = tuple(with_full.check_rules(usual))
    sections.override(given)
    options = ["--full"] if full else []
    for name, text in given:
        options += ["-p", name, text]
    allowed = writable.checked(allow_write)
    if "allow_write" in top:
        allowed += _writable(top["allow_write"], folder)
    return Plan(
        name=path.stem,
        notebook=notebook,
        folder=folder,
        params_file=path.absolute(),
        points=sections.points(),
        rerun=shlex.join(["workbook", "run", catalog.short_name(path), *options]),
        timeout=sections.timeout,
        idle_rules=idle_rules,
        issue=_address(top["issue"]) if "issue" in top else None,
        reported=sections.reported_in_words,
        memory=sections.memory,
        files=tuple(_files(top["files"], folder)) if "files" in top else (),
        allow_write=tuple(allowed),
    )


def select(plans: Sequence[Plan], only: Sequence[tuple[str, str]]) -> list[Plan]:
    """Keep the points that match `--only`. Values given for one key are alternatives."""
    wanted: dict[str, list[str]] = {}
    for key, text in only:
        wanted.setdefault(key, []).append(text)
        _check_some_point_has(plans, key, text)

    def matches(point: Point) -> bool:
        return all(
            key in point.parameters
            and any(_reads_as(text, point.parameters[key]) for text in texts)
            for key, texts in wanted.items()
        )

    narrowed = []
    for plan in plans:
        others = frozenset(point.id for point in plan.points if not matches(point))
        if len(others) < len(plan.points):
            narrowed.append(replace(plan, passed_over=others))
    if not narrowed:
        raise InputError("--only: no one point has all of these values. Leave one out.")
    return narrowed


def _check_some_point_has(plans: Sequence[Plan], key: str, text: str) -> None:
    points = [point.parameters for plan in plans for point in plan.points]
    values = [point[key] for point in points if key in point]
    if not values:
        known = (name for point in points for name in point)
        raise InputError(f"--only: no point has the parameter '{key}'. {suggest(key, known)}")
    if not any(_reads_as(text, value) for value in values):
        listed = ", ".join(list(dict.fromkeys(map(as_text, values)))[:MAX_LISTED_VALUES])
        raise InputError(
            f"--only: no point has {key}={text}. Choose from {listed}; or try --full, or add "
            "it to the params file (`workbook copy` gives you a shipped one to edit)."
        )


def _reads_as(text: str, value: object) -> bool:
    try:
        return text == as_text(value) or coercion.typed(Node(text, Path(), 0), value, "") == value
    except InputError:
        return False


def _overridden(top: dict[str, Node], overrides: dict[str, Node]) -> dict[str, Node]:
    """Mappings are overridden key by key; `expect` is added to; the rest is replaced."""
    merged = top | overrides
    for key in overrides.keys() & top.keys():
        if key in ("parameters", "matrix", "kernel"):
            entries = top[key].mapping(key) | overrides[key].mapping(key)
            merged[key] = replace(merged[key], value=entries)
        elif key == "expect":
            merged[key] = replace(merged[key], value=top[key].items() + overrides[key].items())
    return merged


def _address(node: Node) -> str:
    address = node.text("issue")
    if not re.fullmatch(r"https?://[^\s<>\"]+", address):
        node.fail("issue needs the report's web address, which starts with https://.")
    return address


def _files(node: Node, folder: Path) -> list[Path]:
    files: list[Path] = []
    for item in node.items():
        pattern = item.text("files")
        names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))
        if not names:
            item.fail(f"'{pattern}' matches no file. Give it relative to the notebook's folder.")
        for name in names:
            match = folder / name
            files += [path for path in (match, *match.rglob("*")) if path.is_file()]
    return files


def _writable(node: Node, folder: Path) -> list[str]:
    paths = [item.text("allow_write") for item in node.items()]
    try:
        return writable.checked(paths, folder)
    except InputError as error:
        node.fail(str(error))


def _kernel_text(node: Node) -> str:
    # YAML reads an unquoted {python} as a mapping, of one key with no value.
    if isinstance(node.value, dict) and [item.value for item in node.value.values()] == [""]:
        (name,) = node.value
        return f"{{{name}}}"
    return node.text("An entry of kernel")


class _Sections:
    """The parts of a params file that `full:` can override, checked and typed."""

    def __init__(self, nodes: dict[str, Node], defaults: Parameters, root: Node) -> None:
        self._root, self._nodes = root, nodes
        self._kernel = self._get("kernel").mapping("kernel", KERNEL_KEYS)
        self._defaults = defaults
        # An axis that only fills the kernel's placeholders need not be in the notebook.
        placeholders = PLACEHOLDER.findall(json.dumps(self._kernel_entry(_kernel_text)))
        self._types = dict.fromkeys(placeholders, "") | defaults
        self._fixed = self._values(self._get("parameters"), "parameters")
        self._matrix = self._choices(self._get("matrix"), "matrix")
        self._include = [self._values(node, "include") for node in self._get("include").items()]
        self._exclude = [self._choices(node, "exclude") for node in self._get("exclude").items()]
        self._expect = [self._expectation(node) for node in self._get("expect").items()]
        self._reported = self._values(self._get("reported"), "reported")
        self._controls = [self._choices(node, "controls") for node in self._get("controls").items()]
        self._labels = self._read_labels()
        self.timeout = coercion.seconds(nodes["timeout"]) if "timeout" in nodes else DEFAULT_TIMEOUT
        self.memory = coercion.size(nodes["memory"]) if "memory" in nodes else None

    def override(self, given: Sequence[tuple[str, str]]) -> None:
        """One value fixes a parameter, or replaces an axis. Several make an axis."""
        choices: Choices = {}
        for name, text in given:
            node = Node(text, Path("-p"), 0)
            if isinstance(self._types.get(name), list | dict):
                node = yaml_tree.parse(text, Path("-p"))
            choices.setdefault(name, []).append(self._typed(name, node))
        for name, values in choices.items():
            makes_axis = len(values) > 1
            if makes_axis or name in self._matrix:
                self._matrix[name] = values
            self._fixed[name] = values[0]
            include = []
            for entry in self._include:
                if makes_axis or name in entry:
                    include += [entry | {name: value} for value in values]
                else:
                    include.append(entry)
            self._include = include

    @property
    def reported_in_words(self) -> str | None:
        words = [
            self._labels.get((name, repr(value)), f"{name} {as_text(value)}")
            for name, value in self._reported.items()
        ]
        return ", ".join(words) or None

    def check_rules(self, other: "_Sections") -> Iterator[str]:
        """Fail if `reported` matches no point, here or in `other`. For `expect`, only warn."""
        if not (self._reported or self._expect):
            return
        points = [*self.points(), *other.points()]
        if self._reported and not any(point.reported for point in points):
            self._get("reported").fail("this matches no point, even with --full. Add that point.")
        for where, claim, _, node in self._expect:
            if not any(self._fits(point.parameters, where) for point in points):
                yield f"{node.place}: this expectation of {claim} matches no point."

    def points(self) -> list[Point]:
        count = math.prod(map(len, self._matrix.values())) + len(self._include)
        if count > MAX_POINTS:
            problem = f"{count:,} points is over the limit of {MAX_POINTS:,}. Split it."
            self._get("matrix").fail(problem)
        included_names = [name for entry in self._include for name in entry]
        axes = tuple(dict.fromkeys([*self._matrix, *included_names]))
        combinations = self._combinations(axes)
        if not combinations:
            self._get("exclude").fail("this excludes every point. Loosen it.")
        return [self._point(parameters, axes) for parameters in combinations]

    def _combinations(self, axes: tuple[str, ...]) -> list[Parameters]:
        """The matrix, less `exclude`, and then `include`, with no point twice."""
        base = {axis: self._defaults[axis] for axis in axes if self._defaults.get(axis) is not None}
        base |= self._fixed
        chosen = []
        # An empty matrix gives one point, the defaults, which is unwanted beside `include`.
        if self._matrix or not self._include:
            for values in product(*self._matrix.values()):
                parameters = base | dict(zip(self._matrix, values, strict=True))
                if not any(self._fits(parameters, rule) for rule in self._exclude):
                    chosen.append(parameters)
        chosen += [base | entry for entry in self._include]
        distinct = {digest([point.get(axis) for axis in axes]): point for point in chosen}
        return list(distinct.values())

    def _point(self, parameters: Parameters, axes: tuple[str, ...]) -> Point:
        reported = {name: [value] for name, value in self._reported.items()}
        expected = [rule for rule in self._expect if self._fits(parameters, rule.where)]
        labels = {name: self._labels.get((name, repr(value))) for name, value in parameters.items()}
        return Point(
            parameters,
            axes=tuple(axis for axis in axes if axis in parameters),
            kernel=self._kernel_for(parameters),
            expected={rule.claim: rule.verdict for rule in expected},
            labels={name: label for name, label in labels.items() if label is not None},
            reported=bool(reported) and self._fits(parameters, reported),
            control=any(self._fits(parameters, rule) for rule in self._controls),
        )

    def _fits(self, point: Parameters, rule: Choices) -> bool:
        """Values are compared by their repr, so that 1 is not True and NaN is NaN."""
        values = self._defaults | point
        return all(repr(values.get(name)) in map(repr, rule[name]) for name in rule)

    def _get(self, key: str) -> Node:
        return self._nodes.get(key) or replace(self._root, value="")

    def _typed(self, name: str, node: Node) -> object:
        if name not in self._types:
            if self._defaults:
                advice = suggest(name, self._types)
            else:
                advice = 'Tag a cell "parameters" and set it there.'
            node.fail(f"the notebook's parameters cell has no '{name}'. {advice}")
        return coercion.typed(node, self._types[name], name)

    def _values(self, node: Node, what: str) -> Parameters:
        return {name: self._typed(name, value) for name, value in node.mapping(what).items()}

    def _choices(self, node: Node, what: str) -> Choices:
        choices = {}
        for name, values in node.mapping(what).items():
            if not (values.value or values.quoted):
                values.fail(f"{name} has no values. List at least one, or remove it.")
            if not values.quoted and re.fullmatch(r"\d[\w.]*(, +\d[\w.]*)+", str(values.value)):
                values.fail(f"{name} is one text. For several values, write [{values.value}].")
            choices[name] = [self._typed(name, item) for item in values.items() or [values]]
        return choices

    def _read_labels(self) -> dict[tuple[str, str], str]:
        """Each label, by its parameter's name and the repr of its value."""
        labels = {}
        for name, node in self._get("labels").mapping("labels").items():
            for text, label in node.mapping(name).items():
                value = self._typed(name, replace(label, value=text))
                labels[name, repr(value)] = label.text("A label")
        return labels

    def _expectation(self, node: Node) -> _Expectation:
        entry = node.mapping("An entry of expect", ("where", "claim", "verdict"))
        if not {"claim", "verdict"} <= entry.keys():
            node.fail("an entry of expect needs both `claim:` and `verdict:`.")
        verdict = entry["verdict"].text("verdict")
        if verdict not in get_args(Verdict):
            node.fail(f"there is no verdict '{verdict}'. {suggest(verdict, get_args(Verdict))}")
        where = self._choices(entry["where"], "where") if "where" in entry else {}
        return _Expectation(where, entry["claim"].text("claim"), verdict, node)

    def _kernel_for(self, parameters: Parameters) -> KernelEntry | None:
        if not self._kernel:
            return None
        values = self._defaults | parameters

        def filled(node: Node) -> str:
            text = _kernel_text(node)
            for name in PLACEHOLDER.findall(text):
                if name not in values:
                    node.fail(f"{{{name}}} is no axis or parameter. {suggest(name, values)}")
            return PLACEHOLDER.sub(lambda match: as_text(values[match[1]]), text)

        entry = self._kernel_entry(filled)
        try:
            kernel_subject(entry)
        except InputError as error:
            self._get("kernel").fail(str(error))
        return entry

    def _kernel_entry(self, text_of: Callable[[Node], str]) -> KernelEntry:
        nodes = dict.fromkeys(KERNEL_KEYS, replace(self._root, value="")) | self._kernel
        python = None if nodes["python"].is_null else text_of(nodes["python"])
        if python and "/" in python:
            python = str(self._root.path.parent.absolute() / Path(python).expanduser())
        return {
            "python": python,
            "pip": list(map(text_of, nodes["pip"].items())),
            "conda": list(map(text_of, nodes["conda"].items())),
            "env": {name: text_of(item) for name, item in nodes["env"].mapping("env").items()},
        }
