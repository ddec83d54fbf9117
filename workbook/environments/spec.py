"""What to install for a subject, checked so that no requirement can become an installer option."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from workbook.credentials import hidden_in_text
from workbook.environments.indexes import USUAL, Indexes
from workbook.errors import InputError
from workbook.files import digest, file_digest

PYTHON_VERSION = re.compile(r"3\.([6-9]|[1-9]\d)(\.\d+)?")
# When each Python came out. From 3.8 on, that is every October.
PYTHONS = {"3.6": date(2016, 12, 23), "3.7": date(2018, 6, 27)} | {
    f"3.{minor}": date(2011 + minor, 10, 15) for minor in range(8, 16)
}
MAX_NAMED = 4  # packages in a specification's description


class Reserved(NamedTuple):
    """A package that the user's files take from another place than an index."""

    package: str
    refusal: str
    address: str = ""  # from which uv can take it instead


class Origin(NamedTuple):
    """The indexes of one package, whatever those of the others are."""

    need: str  # its name, or one release as name==1.0
    indexes: Indexes


@dataclass(frozen=True)
class Limits:
    """What the user's files say of packages, besides which to install."""

    indexes: Indexes = USUAL
    origins: tuple[Origin, ...] = ()
    reserved: tuple[Reserved, ...] = ()
    on_first_index: tuple[str, ...] = ()  # pins that no later index may supply
    hashed: tuple[str, ...] = ()  # pins with their hashes, as a requirements file has them
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()  # packages to leave out, whatever requires them
    settings: tuple[tuple[str, str], ...] = ()  # of uv's, each with its value in TOML

    def __or__(self, other: "Limits") -> "Limits":
        """Where the two disagree, this one counts."""
        joined = {}
        for name in (field.name for field in fields(self) if field.name != "indexes"):
            joined[name] = tuple(dict.fromkeys(getattr(self, name) + getattr(other, name)))
        return Limits(self.indexes | other.indexes, **joined)

    def indexes_for(self, requirement: str) -> Indexes:
        """Those of that very release, or else of its package, or else of all."""
        if not self.origins:
            return self.indexes
        name, release = package_of(requirement), exact_pins([requirement])
        same_release = [one for one in self.origins if one.need in release]
        same_package = [one for one in self.origins if one.need.partition("==")[0] == name]
        same_package.sort(key=lambda one: not one.indexes.only)
        return next((one.indexes for one in same_release + same_package), self.indexes)

    def hashes_for(self, pin: str) -> list[str]:
        release = exact_pins([pin])
        return [line for line in self.hashed if line.partition(" ")[0] in release][:1]

    def of_places(self) -> "Limits":
        """Only where packages come from, and not which releases."""
        return Limits(self.indexes, self.origins, self.reserved)

    def but_for(self, packages: Collection[str]) -> "Limits":
        """For when it is settled where these come from."""
        return replace(
            self,
            reserved=tuple(one for one in self.reserved if one.package not in packages),
            excluded=tuple(name for name in self.excluded if name not in packages),
        )

    def but_for_settled(self, requirements: Sequence[str]) -> "Limits":
        """These name their own file or address, or a lock names the index of that release."""
        locked = {origin.need for origin in self.origins}.intersection(exact_pins(requirements))
        direct = [text for text in requirements if is_direct(text)]
        return self.but_for(set(map(package_of, [*locked, *direct])))

    def but_for_typed(self, requirements: Sequence[str]) -> "Limits":
        """A pin that the user typed may be on a later index, even if a file has it too."""
        typed = exact_pins(requirements)
        kept = tuple(pin for pin in self.on_first_index if pin not in typed)
        return replace(self, on_first_index=kept)


NO_LIMITS = Limits()


@dataclass(frozen=True)
class Spec:
    pip: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    python: str | None = None  # a version, or the path of an interpreter
    as_of: str | None = None
    exact: bool = False  # install these pins and no others, whether or not they suit each other
    is_resolved: bool = False  # uv gave these very pins, so there is nothing left to resolve
    tools: tuple[str, ...] = ()  # pins that a device needs beside them, which set no date
    # The packages to try importing, where a failure is to be noted and is no error.
    checked: tuple[str, ...] | None = None
    limits: Limits = NO_LIMITS

    @property
    def is_closed(self) -> bool:
        """Whether its pins are all that is installed."""
        return self.exact or self.is_resolved

    @property
    def key(self) -> str:
        """Two that are closed and install the same are one subject, however they were asked for."""
        pip, limits = sorted(self.pip), self.limits
        parts = asdict(self) | {"pip": pip, "conda": sorted(self.conda)}
        if self.is_closed:
            parts = {name: parts[name] for name in ("pip", "conda", "python", "tools")}
            parts["from"] = [
                (asdict(limits.indexes_for(pin)), limits.hashes_for(pin)) for pin in pip
            ]
            parts["settings"] = dict(reversed(limits.settings))
        return digest([parts, changeable(self.pip)])

    @property
    def interpreter(self) -> Path | None:
        return Path(self.python) if self.python and "/" in self.python else None

    def __str__(self) -> str:
        named = [*map(hidden_in_text, self.pip), *self.conda]
        if len(named) > MAX_NAMED:
            named = [*named[:MAX_NAMED], "…"]
        return ", ".join(named) or f"Python {self.python}"


def checked_spec(
    pip: Sequence[str], conda: Sequence[str], python: str | Path | None, as_of: str | None
) -> Spec:
    for text in conda:
        if not re.fullmatch(r"\w[\w.\-]*([ =<>!~][\w.*=<>!~,|+ ]*)?", text):
            raise InputError(f"'{text}' is not a conda-forge package. Write it as name=1.2.3.")
    try:
        if as_of:
            as_of = date.fromisoformat(as_of).isoformat()
    except ValueError:
        raise InputError(f"as_of is '{as_of}'. Write it as a date, such as 2021-07-02.") from None
    spec = Spec(tuple(map(checked_requirement, pip)), tuple(conda), _checked_python(python), as_of)
    if spec.interpreter and conda:
        raise InputError("conda packages bring their own Python. Give a version and not a path.")
    return spec


def checked_requirement(text: str) -> str:
    """One PEP 508 requirement, or the path of a wheel, in its normal form."""
    if not isinstance(text, str):
        raise InputError(f"A requirement is text such as 'numpy==1.26.4', not {text!r}.")
    if text.endswith(".whl") and Path(text).is_file():
        text = f"{Path(text).name.split('-')[0]} @ {Path(text).absolute().as_uri()}"
    elif text.endswith(".whl") and "://" not in text:
        raise InputError(
            f"There is no wheel at {Path(text).absolute()}. Give its path from there: a notebook"
            " runs in its own folder."
        )
    try:
        # In a requirements file a newline starts a new entry, and " -" an option.
        if not re.search(r"[\r\n]|\s-", text.strip()):
            return str(Requirement(text.strip()))
    except InvalidRequirement:
        pass
    raise InputError(
        f"{text!r} is not a requirement. Write one package, such as numpy==1.26.4, or the path of "
        "a wheel. Installer options are not accepted."
    )


def exact_version(requirement: str) -> Version | None:
    for clause in Requirement(requirement).specifier:
        if clause.operator == "==" and not clause.version.endswith("*"):
            return Version(clause.version)
    return None


def exact_pins(requirements: Sequence[str]) -> tuple[str, ...]:
    """Those that name one release, without their extras and markers."""
    versions = ((package_of(text), exact_version(text)) for text in requirements)
    return tuple(f"{name}=={version}" for name, version in versions if version)


def applies(requirement: str, python: str) -> bool:
    """Whether its marker holds on this platform and that Python."""
    marker = Requirement(requirement).marker
    return not marker or marker.evaluate(
        {"python_version": python, "python_full_version": latest_patch(python), "extra": ""}
    )


def may_apply(requirement: str) -> bool:
    return any(applies(requirement, python) for python in PYTHONS)


def minor_version(python: str) -> str:
    """3.11 for 3.11.7."""
    return ".".join(python.split(".")[:2])


def latest_patch(python: str) -> str:
    """A version that stands for the last release of a Python such as 3.11."""
    return f"{python}.99"


def specifier_or_none(text: str) -> str:
    """One that does not parse is taken as not stated."""
    try:
        return str(SpecifierSet(text))
    except InvalidSpecifier:
        return ""


def pythons_within(specifier: str) -> list[str]:
    """The Pythons of which some release meets a specifier such as >=3.8.1 or ==3.11.7."""
    allowed = SpecifierSet(specifier)
    named = [clause.version.removesuffix(".*") for clause in allowed]
    within = []
    for python in PYTHONS:
        patches = [f"{python}.0", latest_patch(python)]
        patches += [version for version in named if minor_version(version) == python]
        if any(patch in allowed for patch in patches):
            within.append(python)
    return within


def changeable(requirements: Sequence[str]) -> list[object]:
    """What can change under the same requirements: the index, a rebuilt wheel, a nightly build."""
    is_nightly = any(re.search(r"[<>=]=?[\d.]+\.?dev", text) for text in requirements)
    day = date.today().isoformat() if is_nightly else ""
    urls = sorted(Requirement(text).url or "" for text in requirements if "file://" in text)
    paths = [Path(unquote(url.removeprefix("file://"))) for url in urls]
    if folder := next(filter(Path.is_dir, paths), None):
        raise InputError(
            f"{folder} is a folder, whose changes a cached subject would miss. Build a wheel, or "
            "install it yourself and give that interpreter as the Python."
        )
    return [USUAL.identity(), day, *map(file_digest, paths)]


def _checked_python(python: str | Path | None) -> str | None:
    if python is None or (isinstance(python, str) and PYTHON_VERSION.fullmatch(python)):
        return python
    if isinstance(python, str | Path) and Path(python).expanduser().is_file():
        return str(Path(python).expanduser().absolute())
    raise InputError(
        f"The Python {python!r} is neither a version from 3.6 on nor an interpreter's path. "
        "Write it as text, such as '3.10'."
    )


def package_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def is_direct(requirement: str) -> bool:
    """Whether it names a file or an address, and not a release on an index."""
    return "@" in requirement  # releases of `packaging` differ in the spaces around it
