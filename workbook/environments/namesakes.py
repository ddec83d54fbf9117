"""The one gate between a package's name and an index, where it may be someone else's project."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from workbook.environments import listings, uv
from workbook.environments.indexes import Address, Indexes
from workbook.environments.spec import Limits, exact_version, is_direct, may_apply, package_of
from workbook.errors import InputError
from workbook.host import reaper

NO_WHEEL = "0-0reserved-py3-none-any.whl"  # the end of the name of a file that is not there


def require_none(requirements: Sequence[str], limits: Limits) -> None:
    """Refuse to ask an index for a package that the user's files take from elsewhere."""
    limits = limits.but_for_settled(requirements)
    names = {package_of(text) for text in requirements if limits.reserved and may_apply(text)}
    for reserved in limits.reserved:
        if reserved.package in names:
            raise InputError(reserved.refusal)


def compile_pins(
    options: Sequence[str], requirements: Sequence[str], limits: Limits, goal: str
) -> None:
    """`uv pip compile`. It ties only what is asked for by name, so a tied dependency is added."""
    asked = set(map(package_of, requirements))
    apart = [origin.need for origin in limits.origins if origin.indexes != limits.indexes]
    tied = set(map(package_of, apart)) - asked
    needed = _run(["pip", "compile", *options], requirements, limits, goal, held_back=sorted(tied))
    if needed:
        compile_pins(options, [*requirements, needed], limits, goal)


def install(
    options: Sequence[str], pins: Sequence[str], limits: Limits, goal: str, locks: tuple[int, ...]
) -> None:
    """`uv pip install`, once for each list of indexes: a mix has the packages of two sides."""
    groups: dict[Indexes, list[str]] = {}
    for pin in pins:
        indexes = limits.indexes_for(pin)
        groups.setdefault(limits.indexes if indexes.only else indexes, []).append(pin)
    hashed = tuple(line for pin in pins for line in limits.hashes_for(pin))
    for indexes, group in groups.items():
        own = replace(limits, indexes=indexes, constraints=(), overrides=())
        _run(["pip", "install", "--no-deps", *options], group, own, goal, locks, hashed=hashed)


def _run(
    arguments: Sequence[str],
    requirements: Sequence[str],
    limits: Limits,
    goal: str,
    locks: tuple[int, ...] = (),
    held_back: Sequence[str] = (),
    hashed: Sequence[str] = (),
) -> str | None:
    """Returns a package of those `held_back` that uv turned out to need."""
    require_none(requirements, limits)
    limits = limits.but_for_settled(requirements)
    ties = _ties(requirements, limits)
    settled = {package_of(one): one for one in requirements if exact_version(one) or is_direct(one)}
    with reaper.scratch() as folder:
        # If anything needs one of these, uv goes to its address, or fails for want of a file.
        places = dict.fromkeys(held_back, "") | {
            one.package: one.address for one in reversed(limits.reserved)
        }
        placed = {
            name: f"{name} @ {address or f'file://{folder}/{_missing_wheel(name)}'}"
            for name, address in places.items()
        }
        constraints = [text for text in limits.constraints if package_of(text) not in settled]
        options = _files(
            folder,
            constraints=[*constraints, *placed.values(), *hashed],
            overrides=_overrides(limits, settled | placed, ties),
            excludes=[name for name in limits.excluded if name not in settled],
        )
        tied = [text for text in requirements if package_of(text) in ties]
        (folder / "pyproject.toml").write_text(_project(tied, ties, limits))
        (folder / "in.txt").write_text("\n".join(one for one in requirements if one not in tied))
        source = ["--requirements"] if "install" in arguments else []
        options += ["--project", str(folder), *source, str(folder / "in.txt")]
        options += [*source, str(folder / "pyproject.toml")] if tied else []
        options += ["--no-index"] if limits.indexes.are_off else []
        variables = limits.indexes.variables()
        for address in ties.values():
            variables |= address.login_variables()
        result = uv.call(["--quiet", *arguments, *options], locks, None, variables)
    said = re.sub(r"[\s│]", "", result.stderr)
    needed = next((name for name in places if f"/{_missing_wheel(name)}" in said), None)
    for reserved in limits.reserved:
        if reserved.package == needed:
            raise InputError(reserved.refusal)
    if not needed:
        uv.require_success(result, goal)
    return needed


def _files(folder: Path, **lines_of_option: Sequence[str]) -> list[str]:
    options = []
    for option, lines in lines_of_option.items():
        if lines:
            file = folder / f"{option}.txt"
            file.write_text("\n".join(lines))
            options += [f"--{option}", str(file)]
    return options


def _overrides(limits: Limits, settled: Mapping[str, str], ties: Collection[str]) -> list[str]:
    """An override would also replace a package's pin, its address and its tie to an index."""
    lines = []
    for text in limits.overrides:
        name = package_of(text)
        if name not in ties:
            lines.append(settled.get(name, text))
        elif name not in settled:
            raise InputError(
                f"The project overrides {name} and ties it to an index, and uv can do both only"
                f" in a lock file. Give uv.lock as the side, or pin {name} with --with."
            )
    return lines


def _missing_wheel(package: str) -> str:
    return f"{package.replace('-', '_')}-{NO_WHEEL}"


def _ties(requirements: Sequence[str], limits: Limits) -> dict[str, Address]:
    """Those that the files tie to an index, and typed pins that their first index lacks."""
    ties = {}
    for text in requirements:
        name, version, indexes = package_of(text), exact_version(text), limits.indexes_for(text)
        if is_direct(text) or not may_apply(text):
            continue
        if indexes.only:
            ties[name] = indexes.only.as_set_up()
        elif version and (later := listings.later_index_with(name, version, indexes)):
            first = listings.places_of(name, version, indexes)[0]
            if f"{name}=={version}" in limits.on_first_index or first in indexes.named():
                raise InputError(
                    f"The first index that has {name} lacks {version}, and a later one's {name} may"
                    " be someone else's project. Use a release of the first index. If you trust"
                    " every index with every name, set UV_INDEX_STRATEGY=unsafe-best-match."
                )
            ties[name] = later
        elif indexes != limits.indexes:  # it is of one side, and those of all are of two
            places = listings.places_of(name, version, indexes)
            if places and places[0] != listings.LINKS:
                ties[name] = places[0]
    return ties


def _project(requirements: Sequence[str], ties: Mapping[str, Address], limits: Limits) -> str:
    """Only a project can send uv to an index for one package and no other."""
    lines = ['[project]\nname = "workbook-pins"\nversion = "0"']
    lines += [f"dependencies = {json.dumps(list(requirements))}", "[tool.uv]"]
    lines += [f"{name} = {value}" for name, value in dict(reversed(limits.settings)).items()]
    lines += [f'sources.{name}.index = "{address.alias}"' for name, address in ties.items()]
    for alias, address in {address.alias: address for address in ties.values()}.items():
        lines.append(f'[[tool.uv.index]]\nname = "{alias}"\nexplicit = true')
        lines.append(f"url = {json.dumps(address.location)}")
        lines.append('format = "flat"' if address.is_flat else "")
    return "\n".join(lines)
