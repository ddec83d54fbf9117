"""The numbers that a run shows, by name, and which of them a name means."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from workbook.credentials import hidden_in_text
from workbook.errors import WrongName
from workbook.measure.fault import Number, variable_of
from workbook.measure.runs import Runs
from workbook.measure.values.outputs import is_shown
from workbook.measure.values.walk import bare
from workbook.subjects.run import Output, Run
from workbook.text import abridged, shortened

# Not the digits in a name such as f1, top-5 or recall@10, nor those of a version or a time.
NUMBER = re.compile(
    r"(?<![\w.@^/])(?<!\w-)(?<!\d:)[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)(?![.:]?\w)",
    re.IGNORECASE,
)
WRAPPER = re.compile(r"\b(tensor|array|np\.\w+)\(|\x1b\[[0-9;]*m", re.IGNORECASE)  # or a colour
LABEL_START = re.compile(r"[,;|\[]| - ")
WORD = re.compile(r"[\w@^²]+(?:[-./]\w+)*")
MAX_LINES = 2000  # at the end of each text
MAX_LISTED, NAME_ROOM = 20, 60

Numbers = dict[Number, float]


def shown_by(run: Run, runs: Runs, with_tables: bool = True) -> Numbers:
    """All but its variables. Of a name that comes several times, the last counts."""
    key = ("numbers", id(run), with_tables)
    if key not in runs.memo:  # it holds the run too, so that no other gets its id
        runs.memo[key] = run, dict(_shown(run, runs, with_tables))
    numbers: Numbers = runs.memo[key][1]
    return numbers


def value_of(number: Number, run: Run, runs: Runs) -> float | None:
    if number.source == "variable":
        return _variables(run, runs, number.name).get(number)
    return shown_by(run, runs).get(number)


def named(name: str, run: Run, runs: Runs) -> Number:
    """The very name comes before one that merely holds it, and what is shown before a variable."""
    numbers = shown_by(run, runs) | _variables(run, runs, name)
    wanted = _words(name)
    exact = [one for one in numbers if wanted in (_words(one.name), _words(str(one)))]
    sources = ("printed", "file", "result", "variable", "logged")
    choices = [[one for one in exact if one.source == source] for source in sources]
    choices.append([one for one in numbers if f" {wanted} " in f" {_words(one.name)} "])
    choices.append([one for one in numbers if one == Number("result", "")])
    matches = next(filter(None, choices), []) if wanted else []
    if len({numbers[one] for one in matches}) == 1:
        return matches[0]
    if matches:
        problem = f"'{name}' could be {_listed(matches).replace('` and `', '` or `')}"
    elif any(output.kind == "variable" and output.name == name for output in run.values):
        problem = f"The variable `{name}` is not one number"
    else:
        problem = f"There is no number named '{name}'"
    known = [*shown_by(run, runs), *_variables(run, runs, None)]
    if not known:
        raise WrongName(f"{problem}, and the job shows none. Print it, as in `accuracy 0.81`.")
    raise WrongName(f"{problem}. Name one of the numbers that the job shows: {_listed(known)}.")


def _listed(numbers: list[Number]) -> str:
    names = [f"`{shortened(hidden_in_text(str(one)), NAME_ROOM)}`" for one in numbers]
    return abridged(list(dict.fromkeys(names)), MAX_LISTED)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def _shown(run: Run, runs: Runs, with_tables: bool) -> Iterator[tuple[Number, float]]:
    for output, text in run.texts.items():
        if output.kind == "stderr":
            yield from _labelled(text, Number("logged", ""))
        elif output.kind in ("file", "expression"):  # whose values are read below
            continue
        elif with_tables or not _is_a_table(output, run, runs):
            yield from _labelled(text, Number("printed", _place_name(output, runs)))
    for output, digests in run.values.items():
        if output.kind == "file" and output.name.endswith(".json"):
            yield from _fields(runs.load(digests[-1]), Number("file", "", output.name))
        elif output.kind == "result":
            yield from _fields(runs.load(digests[-1]), Number("result", ""))
        elif output.kind == "expression" and is_shown(output, runs.sides.good):
            yield from _fields(runs.load(digests[-1]), Number("printed", _place_name(output, runs)))


def _place_name(output: Output, runs: Runs) -> str:
    kind = runs.sides.good.case.kind
    return kind.line_words(output.place.line) if kind.has_own_lines else "output"


def _is_a_table(output: Output, run: Run, runs: Runs) -> bool:
    """Whether what was given to print is data, such as a data frame."""
    arguments = [one for digest in run.values.get(output, ()) for one in runs.load(digest)]
    return not all(
        isinstance(one, str | dict | None) or _as_float(one) is not None for one in arguments
    )


def _labelled(text: str, place: Number) -> Iterator[tuple[Number, float]]:
    """A number's label is the words before it. One that has none goes by its place."""
    for line in WRAPPER.sub("", text).splitlines()[-MAX_LINES:]:
        end = 0
        for count, match in enumerate(NUMBER.finditer(line), 1):
            label = " ".join(WORD.findall(LABEL_START.split(line[end : match.start()])[-1]))
            end = match.end()
            if any(map(str.isalpha, label)):
                yield place._replace(name=label), float(match[0])
            elif place.name and "[" not in line:  # as an array has
                name = place.name if count == 1 else f"{place.name}, number {count}"
                yield place._replace(name=name), float(match[0])


def _variables(run: Run, runs: Runs, name: str | None) -> Numbers:
    """Only the one that holds `name` is read, since the others may be large."""
    numbers: Numbers = {}
    for output, digests in run.values.items():
        if output.kind == "variable" and (name is None or output.name == variable_of(name)):
            numbers.update(_fields(runs.load(digests[-1]), Number("variable", output.name)))
    return numbers


def _fields(value: Any, whole: Number) -> Iterator[tuple[Number, float]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _fields(item, whole._replace(name=f"{whole.name}.{key}".removeprefix(".")))
    elif isinstance(value, list) and all(isinstance(item, Mapping) for item in value):
        for record in value:  # one for each epoch
            yield from _fields(record, whole)
    elif (number := _as_float(value)) is not None:
        yield whole, number


def _as_float(value: Any) -> float | None:
    value = bare(value)
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else None
