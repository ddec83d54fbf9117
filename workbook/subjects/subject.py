"""A subject: the software under investigation."""

import contextlib
import copy
import functools
import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement

from workbook import progress
from workbook.credentials import ARCHIVE, hidden_in_variable
from workbook.environments import indexes, installed, modules, repacking, store
from workbook.environments.spec import (
    Spec,
    checked_requirement,
    checked_spec,
    is_direct,
    package_of,
)
from workbook.environments.wheels import Source
from workbook.errors import InputError, Skipped
from workbook.files import digest
from workbook.host import parallel
from workbook.subjects import devices
from workbook.text import listed

T = TypeVar("T")
ABSENT = "absent"  # in place of the version of a package that one side lacks
# These would leak our own Python, kernel or terminal into the subject.
NOT_INHERITED = re.compile(
    r"PYTHON(PATH|HOME|DONTWRITEBYTECODE|STARTUP)|VIRTUAL_ENV|MPLBACKEND|JPY_\w+|FORCE_COLOR"
    r"|CLICOLOR\w*|WORKBOOK_(STATUS|DEVICE)"
)


class cached_property(functools.cached_property[T]):
    """Before Python 3.12 all instances share one lock, so subjects would be built one at a time."""

    lock = contextlib.nullcontext()

    def __init__(self, function: Callable[[Any], T]) -> None:
        super().__init__(function)
        vars(self).pop("lock", None)


class Subject:
    """A Python, its packages, environment variables and a device.

    With no packages it is the current environment, or the interpreter whose path is `python`.
    Otherwise it is built on first use and cached. Unpinned dependencies resolve as of the newest
    pin's release, or `as_of`. In `env`, "{prefix}" stands for the subject's own folder.
    """

    def __init__(
        self,
        *pip: str,
        python: str | Path | None = None,
        conda: Sequence[str] = (),
        env: Mapping[str, object] | None = None,
        device: str | None = None,
        label: str | None = None,
        as_of: str | None = None,
    ) -> None:
        if isinstance(conda, str):
            conda = [conda]
        self.spec = checked_spec(pip, conda, python, as_of)
        self.env = checked_variables(env or {})
        self.device = devices.named(device).name
        self.label = label or _default_label(self.spec)
        self.sources: list[Source] = []  # the folders and commits that its wheels came from
        self.files: Source | None = None  # the commit that its runs see in a folder of scripts
        self.has_own_lock = False  # its commit then decides its dependencies too
        self.remarks: list[str] = []  # what was added to it, or left out
        # How it is not what was asked for, where that could hide a fault.
        self.untested: list[str] = []

    def replace(
        self,
        *,
        env: Mapping[str, object] | None = None,
        device: str | None = None,
        label: str | None = None,
    ) -> "Subject":
        """A copy with more variables, another device or another label."""
        changed = copy.copy(self)
        for cached in ("environment", "pins", "own_modules", "_device_variables"):
            vars(changed).pop(cached, None)
        changed.env = self.env | checked_variables(env or {})
        changed.device = devices.named(device).name or self.device
        changed.label = label or self.label
        return changed

    def with_pins(self, pins: Iterable[str], python: str, label: str) -> "Subject":
        """A copy that holds exactly these packages, whether or not they suit each other."""
        changed = self.replace(label=label)
        held = tuple(pins)
        limits = self.spec.limits.but_for(list(map(package_of, held)))
        changed.spec = Spec(held, python=python, exact=True, limits=limits)
        changed.remarks, changed.untested = [], []
        return changed

    @property
    def shared_env(self) -> dict[str, str]:
        """Its variables as labels, sentences and records may show them."""
        return {name: hidden_in_variable(name, value) for name, value in self.env.items()}

    @property
    def settings(self) -> Hashable:
        """All that it is, besides its environment."""
        return tuple(sorted(self.env.items())), self.device, self.files

    @cached_property
    def pins(self) -> dict[str, str]:
        """For each Python package, the requirement that installs it elsewhere."""
        pins = {name: f"{name}=={version}" for name, version in self.environment.portable().items()}
        pins |= {package_of(text): text for text in self.spec.pip if is_direct(text)}
        for name, dist_info in self.environment.distributions().items():
            if name not in pins and all((dist_info / one).exists() for one in ("RECORD", "WHEEL")):
                pins[name] = checked_requirement(str(repacking.wheel_of(dist_info)))
        return pins

    def has_own_index(self, name: str) -> bool:
        """Whether a package comes from an index that the user's files name."""
        return self.spec.limits.indexes_for(self.pins[name]) != indexes.USUAL

    @property
    def local_wheels(self) -> dict[str, Path]:
        """For each requirement that names a file which the user gave or built, that file."""
        wheels = {}
        for text in self.spec.pip:
            url = urlsplit(Requirement(text).url or "")
            path = Path(unquote(url.path))
            if url.scheme == "file" and not repacking.is_repacked(path):
                wheels[text] = path
        return wheels

    @property
    def unavailable(self) -> str | None:
        """Why this subject cannot run here, or None. Downloads nothing."""
        try:
            devices.named(self.device).adapt(self.spec)
        except Skipped as reason:
            return str(reason)
        return None

    @property
    def prefix(self) -> Path:
        return self.environment.prefix

    @property
    def packages(self) -> dict[str, str]:
        return self.environment.packages()

    @cached_property
    def environment(self) -> installed.Environment:
        spec = devices.named(self.device).adapt(self.spec)
        if spec.pip or spec.conda or (spec.python and not spec.interpreter):
            return store.ensure(spec)
        return installed.existing(spec.interpreter) if spec.interpreter else installed.existing()

    @cached_property
    def own_modules(self) -> set[str]:
        """The modules that it was built to hold. A checkout beside a script must not hide them."""
        if not self.environment.key:  # it was not built by us
            return set()
        checked = self.spec.checked or ()
        return {
            name
            for name, package in self.environment.modules().items()
            if package in checked or package in (name.replace("_", "-"), modules.provider(name))
        }

    @cached_property
    def _device_variables(self) -> dict[str, str]:
        return devices.named(self.device).variables(self.prefix)

    def variables(self, inherited: Mapping[str, str] = os.environ) -> dict[str, str]:
        """The environment of this subject's processes. Builds whatever is missing."""
        kept = {name: text for name, text in inherited.items() if not NOT_INHERITED.fullmatch(name)}
        kept["PATH"] = f"{self.environment.python.parent}:{inherited.get('PATH', os.defpath)}"
        if self.environment.key:
            kept["PYTHONNOUSERSITE"] = "1"
        own = {name: text.replace("{prefix}", str(self.prefix)) for name, text in self.env.items()}
        return kept | self._device_variables | own

    @property
    def identity(self) -> str:
        commit = [self.files.commit] if self.files else []
        return digest([asdict(self.spec), self.env, self.device, self.label, *commit])

    def __repr__(self) -> str:
        on_device = f" on {self.device}" if self.device else ""
        return f"Subject({self.label}{on_device})"


def build_all(subjects: Iterable[Subject]) -> None:
    """Side by side, as many at a time as there are cores."""
    rest = (subject for subject in subjects if "environment" not in vars(subject))
    while batch := list(islice(rest, parallel.jobs())):
        with progress.step(f"Preparing {listed([one.label for one in batch])}", off_clock=True):
            parallel.each(lambda subject: subject.environment, batch)


def differences(good: Subject, bad: Subject) -> dict[str, tuple[str, str]]:
    """Python and each package whose version is not the same, with its good and its bad version."""
    before = {"Python": good.environment.python_version, **good.packages}
    after = {"Python": bad.environment.python_version, **bad.packages}
    return {
        name: (before.get(name, ABSENT), after.get(name, ABSENT))
        for name in before | after
        if before.get(name) != after.get(name)
    }


def checked_variables(variables: Mapping[str, object]) -> dict[str, str]:
    for name, value in variables.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name)) or "\0" in str(value):
            raise InputError(f"{name!r} cannot be an environment variable. Write it as NAME=value.")
    return {name: str(value) for name, value in variables.items()}


def _label_of_address(requirement: Requirement) -> str:
    """From a file's or a repository's name alone: any other part may be a credential."""
    address = urlsplit(requirement.url or "")
    name = unquote(address.path.rpartition("/")[2])
    if wheel := re.fullmatch(r"(\w+)-([^-]+)-.*\.whl", name):
        return f"{wheel[1]} {wheel[2]}"
    if ARCHIVE.search(address.path) or "+" in address.scheme:  # as in git+https
        return f"{requirement.name} {name}"
    return requirement.name


def _default_label(spec: Spec) -> str:
    if named := [*spec.pip, *spec.conda]:
        if is_direct(named[0]):
            return _label_of_address(Requirement(named[0]))
        return re.sub(r"(?<![<>!~=])==?", " ", named[0])  # numpy 1.26.4, but numpy>=1.26
    if spec.interpreter:
        return f"the Python in {spec.interpreter.parent.parent.name}"
    return f"Python {spec.python}" if spec.python else "current environment"
