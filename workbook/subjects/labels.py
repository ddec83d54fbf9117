"""Labels for the sides of a comparison, which say how the sides differ and no more."""

from collections.abc import Sequence
from pathlib import Path

from workbook.credentials import hidden_in_text
from workbook.subjects.workload import Case
from workbook.text import around_difference

LABEL_ROOM = 40  # characters for a variable's or an argument's value
Aspect = tuple[str, str]  # a kind, such as "variable", and a name
SUBJECT: Aspect = ("subject", "")


def labels(cases: Sequence[Case], room: int = LABEL_ROOM) -> list[str]:
    """Advice needs whole values, and so gives more `room`."""
    variables = _shortened([case.subject.shared_env for case in cases], room)
    arguments = _shortened(list(map(_simple_arguments, cases)), room)
    variable_names = sorted({name for side in variables for name in side})
    described = [
        _described(case, variable_names, its_variables, its_arguments)
        for case, its_variables, its_arguments in zip(cases, variables, arguments, strict=True)
    ]
    differing = _differing_aspects(described)
    names = []
    for case, texts in zip(cases, described, strict=True):
        own_part = ", ".join(texts[aspect] for aspect in differing if texts.get(aspect))
        names.append(case.label or own_part or case.subject.label)
    return _numbered_if_alike(names)


def _differing_aspects(described: list[dict[Aspect, str]]) -> list[Aspect]:
    aspects = dict.fromkeys(aspect for side in described for aspect in side)
    differing = [aspect for aspect in aspects if len({side.get(aspect) for side in described}) > 1]
    if SUBJECT in differing:  # its label says enough about its variables
        return [(kind, name) for kind, name in differing if kind != "variable"]
    return differing


def _described(
    case: Case, variable_names: list[str], variables: dict[str, str], arguments: dict[str, str]
) -> dict[Aspect, str]:
    texts = {SUBJECT: case.subject.label, ("device", ""): case.subject.device or ""}
    for name in variable_names:
        is_set = name in variables
        texts["variable", name] = f"{name}={variables[name]}" if is_set else f"{name} unset"
    texts["workload", ""] = case.workload.stem
    texts["function", ""] = case.function
    for name, value in arguments.items():
        texts["argument", name] = f"{name}={value}"
    return texts


def _numbered_if_alike(names: list[str]) -> list[str]:
    numbered = []
    for index, name in enumerate(names):
        number = names[: index + 1].count(name)
        numbered.append(f"{name} ({number})" if names.count(name) > 1 else name)
    return numbered


def _simple_arguments(case: Case) -> dict[str, str]:
    return {
        name: hidden_in_text(str(value))
        for name, value in case.arguments.items()
        if isinstance(value, str | int | float | None)
    }


def _shortened(sides: list[dict[str, str]], room: int) -> list[dict[str, str]]:
    """Each long value, cut down to the part in which the sides differ."""
    shortened = [dict(side) for side in sides]
    for name in {name for side in sides for name in side}:
        holders = [side for side in shortened if name in side]
        values = [side[name] for side in holders]
        if max(map(len, values)) > room:  # once it is cut, scrubbing would not know the path
            values = [value.replace(f"{Path.home()}/", "~/") for value in values]
        for side, value in zip(holders, around_difference(values, room), strict=True):
            side[name] = value
    return shortened
