"""Requirements files, and the tables that pip, uv and poetry print."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from workbook.environments import resolve
from workbook.environments.indexes import Indexes
from workbook.environments.spec import Limits, is_direct, may_apply
from workbook.errors import InputError
from workbook.triage.intake.lists.freeze import Freeze, index_at

MAX_INCLUDES = 10
MAX_QUOTE_LENGTH = 80
NAME, VERSION = r"[A-Za-z0-9][\w.-]*", r"\d[\w.+!~-]*"
# A row of a table, or a pin as people type one. Poetry marks what is not installed with (!).
ROW = re.compile(rf"({NAME})(?:\s+\(!\))?(?:\s*[:=]\s*|\s+|\s*===\s*)({VERSION})(?:\s+([^;].*))?")
# What a terminal or a page shows around a list.
DECORATION = re.compile(
    r"(?i)(Package|Name)\s+Version\b[a-z\s]*|[-─=\s]+|\[notice\].*|(WARNING|DEPRECATION):.*"
    r"|Using Python .*|`{3}.*|(\(\S+\) )?\S*[$>%!] ?(\S+ ){0,3}(freeze|list|show)\b.*"
)
PATH = re.compile(r"(?:^|\s)(?:[/~]|\.\.?/|[A-Z]:\\)")
# `pip freeze` names an editable package only in a comment above its folder.
EDITABLE = re.compile(rf"(?m)^# Editable .*\(({NAME})==.*\)\s*\n(?:#.*\n)*(-e [^#\n]*?)\s*$")
EGG, WHEEL = re.compile(r"[#&]egg=([\w.-]+)"), re.compile(r"(\w+)-\d[^/]*\.whl")
HASHED = re.compile(rf"(?m)^\s*({NAME})(?:\[.*\])?(=={VERSION})((?:.*\\\n)*.*--hash.*)")
# Where conda-forge and Anaconda build their public packages. `pip freeze` shows that as the origin.
CONDA_BUILD = re.compile(
    r"file:///.*(feedstock_root|/croot/|/80754af9/|/concourse/|/runner/m\w+forge|[CD]:/(b|bld|ci\w*)/)"
)


def add_lines(text: str, path: Path, freeze: Freeze, depth: int = 0) -> None:
    # `pip list -v` gives each package's place, and an editable one's folder besides.
    usual_paths = 1 if re.search(r"Location\s+Installer", text) else 0
    text = EDITABLE.sub(r"\n\2#egg=\1", text)
    for name, version, rest in HASHED.findall(text):
        freeze.expect(name + version, re.findall(r"--hash[= ](\w+:\w+)", rest))
    for number, line in lines_of(_with_a_row_to_a_line(text)):
        if option := re.fullmatch(r"(-[a-z]|--[a-z-]+)[=\s]*(.*)", line):
            _add_option(option[1], option[2].strip("\"'"), path, freeze, depth)
        elif row := ROW.fullmatch(line):
            name, version, rest = row.groups("")
            if len(PATH.findall(rest)) > usual_paths:
                freeze.lose(name, f"{name} {version}", "it was installed from a folder", path)
            else:
                freeze.pin(name, version)
        elif re.match(r"[./~]|[\w+]+://|file:|[\w.-]+/|[^\s@]+\.(whl|zip|tar\.gz)$", line):
            _add_place(line, line, path, freeze)
        else:
            _add_requirement(line, number, path, freeze)


def add_places(path: Path, freeze: Freeze) -> None:
    """Only where a requirements file takes packages from, if there is such a file."""
    lines = (freeze.home.read(path) or "").split("\n")
    placing = [line if re.match(r"\s*([-.]|[^#]*[/@])", line) else "" for line in lines]
    _add_constraints("\n".join(placing), path, freeze, depth=0, keep_pins=False)


def reserve_direct(requirements: Sequence[str], file: Path, freeze: Freeze) -> None:
    for need in map(Requirement, filter(may_apply, requirements)):
        if need.url:
            freeze.reserve(need.name, freeze.place_at(need.url, file.parent), file)


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    """Those that say something, with their numbers."""
    for number, raw_line in enumerate(text.split("\n"), 1):
        # Without a comment, a hash or the backslash that continues the line.
        line = re.sub(r"(^|\s)(#|--hash[= ]).*|\\\s*$", "", raw_line).strip()
        line = re.sub(r"^[-*•>]\s+(?=\w)", "", line)  # a bullet
        if line and not DECORATION.fullmatch(line):
            yield number, line


def not_a_package(path: Path, number: int, line: str) -> InputError:
    return InputError(
        f"{path}, line {number}: '{line[:MAX_QUOTE_LENGTH]}' is not a package and a version. "
        "Write it as name==1.2.3, or remove it."
    )


def _with_a_row_to_a_line(text: str) -> str:
    """A list that was pasted into a form may have lost its line breaks."""
    pin = rf"{NAME}(?:==| +){VERSION}"
    joined = re.fullmatch(rf"\s*(?:Package +Version[- ]+)?((?:{pin}[, ]+)+{pin})\s*", text)
    return "\n".join(re.findall(pin, joined[1])) if joined else text


def _add_option(option: str, value: str, path: Path, freeze: Freeze, depth: int) -> None:
    line = f"{option} {value}".strip()
    if option in ("-r", "--requirement", "-c", "--constraint"):
        if depth > MAX_INCLUDES:
            raise InputError(f"{path} includes files over {MAX_INCLUDES} deep. Merge them.")
        file = path.parent / value
        text = freeze.home.read(file)
        if text is None:
            raise InputError(f"{path} includes {file}, which is not there. Check the path.")
        if option in ("-r", "--requirement"):
            add_lines(text, file, freeze, depth + 1)
        else:
            _add_constraints(text, file, freeze, depth + 1)
    elif option in ("-e", "--editable"):
        _add_place(value, line, path, freeze)
    elif option in ("-i", "--index-url"):
        freeze.look_in(index_at(value, path), is_default=True)
    elif option == "--extra-index-url":
        freeze.look_in(index_at(value, path))
    elif option in ("-f", "--find-links"):
        freeze.look_in(index_at(value, path, is_flat=True))
    elif option == "--no-index":
        freeze.limits |= Limits(Indexes(are_off=True))
    elif option == "--pre":
        freeze.limits |= Limits(settings=(("prerelease", '"allow"'),))
    else:
        freeze.leave_out("", line, "an option of pip's")


def _add_constraints(
    text: str, file: Path, freeze: Freeze, depth: int, keep_pins: bool = True
) -> None:
    included = Freeze(home=freeze.home)
    add_lines(text, file, included, depth)
    reserve_direct(included.frozen, file, included)
    pins = tuple(one for one in included.frozen if keep_pins and not is_direct(one))
    freeze.limits |= replace(included.limits, on_first_index=()) | Limits(constraints=pins)
    freeze.places = included.places | freeze.places
    freeze.projects += included.projects  # only a build tells whose name each has


def _add_place(text: str, line: str, path: Path, freeze: Freeze) -> None:
    """A folder, a file or an address, with or without its package's name."""
    location, _, marker = text.partition(" ;")
    name, extras = "", ""
    if named := re.fullmatch(rf"({NAME})(\[.*\])?\s*@\s*(\S+:\S+)", location.strip()):
        name, extras, location = named.groups("")
    elif named := EGG.search(location) or WHEEL.search(location):
        name = named[1]
    if CONDA_BUILD.match(location) and name:
        freeze.leave_out(name, line, "conda built it, and the line gives no version")
        return
    location = re.sub(r"\[[\w, .-]*\]$", "", location.strip())
    place = freeze.place_at(location, path.parent) or freeze.place_at(location, freeze.home.folder)
    # A freeze gives the remote of an editable checkout, which may be out of our reach.
    if isinstance(place, str) and (not name or line.startswith("-")):
        if requirement := resolve.found_at(place, freeze.limits):
            freeze.require(requirement, marker)
        else:
            freeze.lose(name, line, "it cannot be fetched from there", path)
    elif isinstance(place, str):
        freeze.take(name + extras, place, marker, line, path)
    else:
        freeze.take(name, place, marker, line, path)


def _add_requirement(line: str, number: int, path: Path, freeze: Freeze) -> None:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        odd = re.fullmatch(rf"({NAME})==({VERSION})", line)
        if not odd:
            raise not_a_package(path, number, line) from None
        freeze.pin(*odd.groups())
        return
    if requirement.url and requirement.url.startswith("file:"):
        _add_place(line, line, path, freeze)
    elif requirement.name.lower() == "python":
        freeze.pythons = str(requirement.specifier)
    else:
        freeze.require(str(requirement))
