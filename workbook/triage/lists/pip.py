"""Requirements files, and the tables that pip, uv and poetry print."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement

from workbook.environments.spec import EVERY_PACKAGE, checked_requirement, is_direct
from workbook.errors import InputError
from workbook.files import read_text
from workbook.triage.lists import origins
from workbook.triage.lists.freeze import Freeze, Kind, Origin, is_project

MAX_BYTES = 20_000_000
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
KIND_OF_OPTION: dict[str, Kind] = {
    "-i": "default index",
    "--index-url": "default index",
    "--extra-index-url": "index",
    "-f": "links",
    "--find-links": "links",
    "--no-index": "no index",
}
# `pip freeze` names an editable package only in a comment above its folder.
EDITABLE = re.compile(rf"(?m)^# Editable .*\(({NAME})==.*\)\s*\n(?:#.*\n)*(-e [^#\n]*?)\s*$")
NOT_HERE = "it is a path on another machine"


def add_lines(text: str, path: Path, freeze: Freeze, depth: int = 0) -> None:
    # `pip list -v` gives each package's place, and an editable one's folder besides.
    usual_paths = 1 if re.search(r"Location\s+Installer", text) else 0
    text = EDITABLE.sub(r"\n\2#egg=\1", text)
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
        file, is_constraint = path.parent / value, option in ("-c", "--constraint")
        included = Freeze(root=freeze.root) if is_constraint else freeze
        add_lines(read_text(file, MAX_BYTES), file, included, depth + 1)
        if is_constraint:
            _add_constraints(included, file, freeze)
    elif option in ("-e", "--editable"):
        _add_place(value, line, path, freeze)
    elif option in KIND_OF_OPTION:
        origin = origins.of_index(EVERY_PACKAGE, path, value, KIND_OF_OPTION[option])
        freeze.origins.append(origin)
        if not origins.is_in_use(origin):
            freeze.leave_out("", line, origins.FIXES[origin.kind])
    else:
        freeze.leave_out("", line, "an option of pip's")


def _add_constraints(included: Freeze, file: Path, freeze: Freeze) -> None:
    stated = list(map(checked_requirement, included.requirements))
    freeze.constraints += [text for text in stated if not is_direct(text)] + included.constraints
    freeze.origins += included.origins + origins.of_direct(stated, file)
    freeze.folders += included.folders  # only a build tells whose name each has


def _add_place(place: str, line: str, path: Path, freeze: Freeze, package: str = "") -> None:
    """A wheel or a project's folder counts if it is on this machine too."""
    place = re.sub(r"\s+;.*", "", place)
    if named := re.fullmatch(rf"({NAME})(?:\[.*\])?\s*@\s*(\S+:\S+)", place):
        package, place = named.groups()
    bare = unquote(re.sub(r"^file:(//)?|[#\[].*", "", place))
    if named := re.search(r"[#&]egg=([\w.-]+)", place) or re.search(r"(\w+)-\d[^/]*\.whl$", bare):
        package = package or named[1]
    local = path.parent / os.path.expanduser(bare)
    if not (local.is_file() or is_project(local)):
        local = freeze.root / bare
    if local.suffix == ".whl" and local.is_file():
        freeze.requirements.append(str(local))
    elif is_project(local):
        freeze.folders.append(local.resolve())
    elif "://" not in place or place.startswith("file:"):
        freeze.lose(package, line, NOT_HERE, path)
    elif package and not line.startswith("-"):
        freeze.requirements.append(f"{package} @ {place}")
    else:  # a freeze gives the remote of an editable checkout, which may lack its state
        freeze.leave_out(package, line, "to install it, write it as NAME @ ADDRESS")
        freeze.origins.append(Origin(package, path, place, "address" if package else "lost"))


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
        _add_place(requirement.url, line, path, freeze, requirement.name)
    elif requirement.name.lower() == "python":
        freeze.pythons = str(requirement.specifier)
    else:
        freeze.requirements.append(str(requirement))
