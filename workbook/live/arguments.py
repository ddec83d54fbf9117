"""What follows `%sides` and `%%sides` on their line."""

import re
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

from IPython.utils.text import DollarFormatter

import workbook
from workbook.environments.spec import minor_version
from workbook.errors import BuildError, InputError, Skipped
from workbook.subjects import devices
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage.intake.scripts import trial

SETTING = re.compile(r"([A-Za-z_]\w*)=(?!=)(.*)", re.S)
EXAMPLE = "%sides pandas==1.5.3 pandas==2.2.3"
FOR_BOTH = {"threshold": float, "budget": float}
FOR_WHY = {"measure": str, "rtol": float, "atol": float, "repo": str}


class Asked(NamedTuple):
    """One side, with its device and variables apart from the words for its packages."""

    words: list[str]
    env: dict[str, str]
    device: str | None


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{self.prog}: {message}. Run `%sides?` to see what it takes.")


def of_cell(line: str, variables: Mapping[str, object]) -> Namespace:
    """Its `options` are the keywords for the measurement."""
    parser = Parser("%%sides", add_help=False)
    modes = parser.add_mutually_exclusive_group()
    for mode in ("--time", "--why"):
        modes.add_argument(mode, nargs="?", const="")
    for name, kind in (FOR_BOTH | FOR_WHY).items():
        parser.add_argument(f"--{name}", type=kind)
    given = parser.parse_args([_filled(word, variables) for word in _split(line)])
    options = {name: getattr(given, name) for name in FOR_BOTH | FOR_WHY}
    given.options = {name: value for name, value in options.items() if value is not None}
    for name in given.options:
        if given.why is None and (name in FOR_WHY or given.time is None):
            parser.error(f"--{name} needs --why{'' if name in FOR_WHY else ' or --time'}")
    given.name = given.time or given.why
    if given.name and not given.name.isidentifier():
        parser.error(f"'{given.name}' cannot name a variable, and the code goes on the next line")
    return given


def subjects(line: str, variables: Mapping[str, object], workload: Workload) -> list[Subject]:
    parser = Parser("%sides", add_help=False)
    parser.add_argument("sides", nargs="*")
    parser.add_argument("--with", dest="shared", action="append", default=[])
    parser.add_argument("--env", action="append", default=[])
    parser.add_argument("--python")
    given = parser.parse_intermixed_args(_split(line))
    sides = [_side(word, variables) for word in given.sides]
    if len(sides) < 2:
        raise InputError(f"Give two sides or more, as in `{EXAMPLE}`.")
    shared = _asked([_filled(word, variables) for word in [*given.shared, *given.env]])
    python = given.python and _filled(given.python, variables)

    made = [side for side in sides if isinstance(side, Subject)]
    asked = [side for side in sides if isinstance(side, Asked)]
    if made and (asked or shared.words or python):
        raise InputError(
            "A subject is used as it is, so it goes with neither text, --with nor --python. Give"
            " every side as a subject, or every side as text such as numpy==2.0.0."
        )
    if made:
        return [subject.replace(env=shared.env, device=shared.device) for subject in made]
    # No cell has been typed yet, so a trial run would have nothing to show.
    return trial.only_if_needed(workload, lambda: _matched(asked, shared, python, workload))


def _matched(
    sides: Sequence[Asked], shared: Asked, python: str | None, workload: Workload
) -> list[Subject]:
    """The first and the last are matched with each other, and any between them with the first."""
    for side in [*sides, shared]:
        if reason := Subject(device=side.device).unavailable:  # before anything is downloaded
            raise Skipped(reason)
    pair = partial(
        workbook.matched_subjects, sides[0].words, requirements=shared.words, workload=workload
    )
    first, last = pair(sides[-1].words, python=python)
    matched, version = [first], minor_version(first.environment.python_version)
    for side in sides[1:-1]:
        _, subject = pair(side.words, python=python)
        if minor_version(subject.environment.python_version) != version:
            with suppress(BuildError):  # it then keeps its own Python, and `%sides` says so
                _, subject = pair(side.words, python=version)
        matched.append(subject)
    matched.append(last)
    return [
        subject.replace(env=shared.env | side.env, device=side.device or shared.device)
        for subject, side in zip(matched, sides, strict=True)
    ]


def _side(word: str, variables: Mapping[str, object]) -> Subject | Asked:
    """A variable may hold a subject, a path or a list of words, as well as text."""
    value = variables.get(word[1:]) if word.startswith("$") else None
    if isinstance(value, Subject):
        return value
    if isinstance(value, list | tuple):
        if not all(isinstance(item, str | Path) for item in value):
            raise InputError(f"{word} is one side, so it must list only text and paths.")
        return _asked(list(map(str, value)))
    text = _filled(word, variables)
    return _asked([text] if Path(text).exists() or " @ " in text else text.split())


def _asked(words: Sequence[str]) -> Asked:
    rest, env, device = [], {}, None
    for word in words:
        if setting := SETTING.fullmatch(word):
            if setting[1].islower() and re.fullmatch(r"\d+(\.\w+)+", setting[2]):
                raise InputError(f"Write '{word}' with two equals signs, if it is a release.")
            env[setting[1]] = setting[2]
        elif word.partition(":")[0] in devices.KINDS:
            device = word
        else:
            rest.append(word)
    return Asked(rest, env, device)


def _split(line: str) -> list[str]:
    try:
        return shlex.split(re.sub(r"(^|\s)# .*", "", line))
    except ValueError as error:
        raise InputError(f"This line cannot be read: {error}. Check its quotes.") from None


def _filled(word: str, variables: Mapping[str, object]) -> str:
    """IPython's own magics keep a name that they do not know, and that would pass for a package."""
    try:
        return str(DollarFormatter().vformat(word, [], dict(variables)))
    except (NameError, AttributeError, LookupError, SyntaxError, ValueError) as error:
        raise InputError(f"{word} cannot be filled in: {error}. Set it in a cell above.") from None
