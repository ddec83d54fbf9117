"""The one gate between a package's name and an index, where it may be someone else's project."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from workbook.environments import listings, uv
from workbook.environments.indexes import Address
from workbook.environments.spec import (
    EVERY_PACKAGE,
    Limits,
    exact_version,
    is_direct,
    may_apply,
    package_of,
)
from workbook.errors import InputError
from workbook.host import reaper

NO_WHEEL = "0-0reserved-py3-none-any.whl"  # the end of the name of a file that is not there


def require_none(requirements: Sequence[str], limits: Limits) -> None:
    """Refuse to ask an index for a package that the user's files take from elsewhere."""
    limits = limits.but_for_direct(requirements)
    names = {package_of(text) for text in requirements if limits.reserved and may_apply(text)}
    for reserved in limits.reserved:
        if reserved.package in names or reserved.package == EVERY_PACKAGE:
            raise InputError(reserved.refusal)
    _from_later_indexes(requirements, limits)


def run_uv(
    arguments: Sequence[str],
    requirements: Sequence[str],
    limits: Limits,
    goal: str,
    locks: tuple[int, ...] = (),
) -> None:
    """`uv pip compile` or `uv pip install`, with these requirements."""
    require_none(requirements, limits)
    limits = limits.but_for_direct(requirements)
    with reaper.scratch() as folder:
        files = {
            "in.txt": "\n".join(requirements),
            "constraints.txt": "\n".join(_constraints(requirements, limits, folder)),
            "excluded.txt": "\n".join(limits.excluded),
            "pyproject.toml": _project(_from_later_indexes(requirements, limits)),
        }
        source = ["--requirements"] if "install" in arguments else []
        flags = {"constraints.txt": ["--constraints"], "excluded.txt": ["--excludes"]}
        options = []
        for name, text in files.items():
            if text:
                (folder / name).write_text(text)
                options += [*flags.get(name, source), str(folder / name)]
        result = uv.call(["--quiet", *arguments, *options], locks)
    for reserved in limits.reserved:
        if f"/{_missing_wheel(reserved.package)}" in re.sub(r"[\s│]", "", result.stderr):
            raise InputError(reserved.refusal)
    uv.require_success(result, goal)


def _constraints(requirements: Sequence[str], limits: Limits, folder: Path) -> list[str]:
    """If anything needs a reserved package, uv goes to its address, or fails for want of a file."""
    settled = {package_of(text) for text in requirements if exact_version(text) or is_direct(text)}
    lines = [text for text in limits.constraints if package_of(text) not in settled]
    for package, reserved in {one.package: one for one in limits.reserved}.items():
        lines.append(
            f"{package} @ {reserved.address or f'file://{folder}/{_missing_wheel(package)}'}"
        )
    return lines


def _missing_wheel(package: str) -> str:
    return f"{package.replace('-', '_')}-{NO_WHEEL}"


def _from_later_indexes(requirements: Sequence[str], limits: Limits) -> dict[str, Address]:
    """The pins that were typed and that their project's first index lacks, as nightlies do."""
    later = {}
    for text in requirements:
        name, version = package_of(text), exact_version(text)
        if version and (index := listings.later_index_with(name, version)):
            if name in limits.on_first_index or f"{name}=={version}" in limits.on_first_index:
                raise InputError(
                    f"The first index that has {name} lacks {version}, and a later one's {name} may"
                    " be someone else's project. Use a release of the first index, or put the"
                    " other index first."
                )
            later[text] = index
    return later


def _project(pins: dict[str, Address]) -> str:
    """Only a project can send uv to an index for one package and no other."""
    if not pins:
        return ""
    lines = ['[project]\nname = "workbook-pins"\nversion = "0"']
    lines.append(f"dependencies = {json.dumps(list(pins))}")
    for name, index in {package_of(pin): index for pin, index in pins.items()}.items():
        lines.append(f'[tool.uv.sources.{name}]\nindex = "for-{name}"')
        lines.append(f'[[tool.uv.index]]\nname = "for-{name}"\nexplicit = true')
        lines.append(f"url = {json.dumps(index.location)}")
    return "\n".join(lines)
