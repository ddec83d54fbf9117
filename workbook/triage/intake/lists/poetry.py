"""Poetry's tables of dependencies, as standard requirements."""

import re
from collections.abc import Collection, Iterator

from packaging.utils import canonicalize_name
from packaging.version import Version

from workbook.errors import InputError
from workbook.triage.intake.lists.freeze import Table

CLAUSE = re.compile(r"(\^|~=|~|[<>=!]=|[<>=])?\s*(\d[\w.*+!-]*)")


def all_entries(settings: Table) -> Iterator[tuple[str, Table]]:
    """Of the main table and of every group."""
    tables = [settings.get("dependencies", {}), settings.get("dev-dependencies", {})]
    tables += [group.get("dependencies", {}) for group in settings.get("group", {}).values()]
    for table in tables:
        yield from _entries(table)


def dependencies(settings: Table, extra: str = "") -> list[str]:
    """Those that it always has, and the optional ones of an extra."""
    return _requirements(
        settings.get("dependencies", {}), settings.get("extras", {}).get(extra, [])
    )


def group(settings: Table, name: str) -> list[str]:
    stated = settings.get("group", {}).get(name, {})
    needs = _requirements(stated.get("dependencies", {}))
    if name == "dev":
        needs += _requirements(settings.get("dev-dependencies", {}))
    for other in stated.get("include-groups", []):
        needs += group(settings, other)
    return needs


def _entries(table: Table) -> Iterator[tuple[str, Table]]:
    for name, stated in table.items():
        for entry in stated if isinstance(stated, list) else [stated]:
            if name != "python":
                yield name, entry if isinstance(entry, dict) else {"version": entry}


def _requirements(table: Table, optional: Collection[str] = ()) -> list[str]:
    needs, chosen = [], set(map(canonicalize_name, optional))
    for name, entry in _entries(table):
        if entry.get("optional") and canonicalize_name(name) not in chosen:
            continue
        extras = ",".join(entry.get("extras", []))
        text = f"{name}[{extras}]{specifier_of(name, entry.get('version', '*'))}"
        marker = marker_of(name, entry)
        needs.append(f"{text} ; {marker}" if marker else text)
    return needs


def marker_of(name: str, entry: Table) -> str:
    conditions = [entry["markers"]] if "markers" in entry else []
    if "platform" in entry:
        conditions.append(f"sys_platform == '{entry['platform']}'")
    pythons = [_python_marker(choice) for choice in choices(entry.get("python", "*"))]
    if all(pythons):
        conditions.append(" or ".join(pythons))
    return " and ".join(f"({condition})" for condition in conditions)


def _python_marker(choice: str) -> str:
    conditions = []
    for operator, version in _clauses(choice):
        has_patch = version.removesuffix(".*").count(".") > 1
        variable = "python_full_version" if has_patch else "python_version"
        conditions.append(f"{variable} {operator} '{version}'")
    return " and ".join(conditions)


def choices(constraint: str) -> list[str]:
    return re.split(r"\|+", constraint)


def specifier_of(name: str, constraint: str) -> str:
    """The standard has no "or", so choices must be ranges that join, as in ^1.5 || ^2.0."""
    clauses, *others = map(_clauses, choices(constraint))
    for later in others:
        if not clauses or not later or not _join(clauses[-1], later[0]):
            raise InputError(
                f"Poetry's constraint '{constraint}' on {name} has no standard form. Write it as"
                " one range, or give poetry.lock as the side."
            )
        clauses = [*clauses[:-1], *later[1:]]
    return ",".join(operator + version for operator, version in clauses)


def _join(end: tuple[str, str], start: tuple[str, str]) -> bool:
    return (end[0], start[0]) == ("<", ">=") and Version(start[1]) <= Version(end[1])


def _clauses(choice: str) -> list[tuple[str, str]]:
    """Its ^1.2 allows any later 1.x, its ^0.2 any 0.2.x, and its ~1.2 any 1.2.x."""
    clauses = []
    for operator, version in CLAUSE.findall(choice):
        if operator not in ("^", "~"):
            clauses.append(("==" if operator in ("", "=") else operator, version))
            continue
        parts = Version(version.removesuffix(".*")).release
        fixed = min(1, len(parts) - 1)
        if operator == "^":
            fixed = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
        end = ".".join(map(str, [*parts[:fixed], parts[fixed] + 1]))
        clauses += [(">=", version.removesuffix(".*")), ("<", end)]
    return clauses
