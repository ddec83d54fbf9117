"""Advice: the steps from the bad side to a subject that was run and found good."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from workbook.credentials import hidden_in_text
from workbook.environments.spec import minor_version, package_of
from workbook.measure.result import Figures, Result, Words
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.text import listed


@dataclass(frozen=True, repr=False, kw_only=True)
class Remedy(Result):
    kind = "remedy"

    cured: Subject
    python: str | None  # if it has to be another
    to_install: Mapping[str, str]  # each package's pin
    to_uninstall: Sequence[str]
    variables: Mapping[str, str | None]  # None for one to unset
    good_label: str
    own_index: Sequence[str]  # the pins that the user's files take from an index of their own
    device: str | None = None  # if it has to be another
    files: str | None = None  # and the commit of a folder of scripts
    releases: Mapping[str, str] = field(default_factory=dict)  # of the culprits, as searches chose
    fixed: Sequence[str] = ()  # those of them that mend the fault. The others precede it.
    not_enough: Mapping[str, str] = field(default_factory=dict)  # on which other tests suffer
    notes: Sequence[str] = ()  # on what was passed over, and what still differs

    @classmethod
    def between(cls, sides: Sides[Subject], cured: Subject) -> "Remedy":
        bad = sides.bad
        before, after = (subject.environment.python_version for subject in (bad, cured))
        is_same_minor = minor_version(before) == minor_version(after)
        python = after if is_same_minor else minor_version(after)
        names = sorted(bad.env | cured.env)
        changed = {name: pin for name, pin in cured.pins.items() if bad.pins.get(name) != pin}
        if cured.spec == bad.spec:  # whatever differs came with the device
            changed = {}
        # pip adds by itself what these require and the bad side lacks.
        needs = cured.environment.needs()
        required = {package_of(need.name) for name in changed for need in needs.get(name, [])}
        to_install = sorted(changed.keys() - (required - bad.pins.keys()))
        gone = bad.pins.keys() - cured.pins.keys()
        return cls(
            cured=cured,
            good_label=sides.good.label,
            device=cured.device if cured.device != bad.device else None,
            files=str(cured.files) if cured.files and cured.files != bad.files else None,
            python=None if before == after else python,
            to_install={name: changed[name] for name in to_install},
            own_index=[changed[name] for name in to_install if cured.has_own_index(name)],
            to_uninstall=sorted(gone) if is_same_minor and cured.spec != bad.spec else [],
            variables={
                name: cured.shared_env.get(name)
                for name in names
                if bad.env.get(name) != cured.env.get(name)
            },
        )

    @property
    def choice(self) -> str:
        return _listed(self.releases) if self.releases else self.cured.label

    @property
    def pins(self) -> list[str]:
        """A wheel that was built here is on no other machine, so it is left out."""
        return [hidden_in_text(pin) for pin in self.to_install.values() if "file://" not in pin]

    @property
    def command(self) -> str | None:
        """Without the pins for which it could fetch someone else's package of that name."""
        usual = [pin for pin in self.pins if pin not in self.own_index]
        return f"pip install {shlex.join(usual)}" if usual else None

    def record(self) -> Figures:
        return {"pins": self.pins, "command": self.command}

    @property
    def how(self) -> str:
        return listed(self._steps() or [f"use {self.good_label}"])

    def describe(self) -> Words:
        return Words([*self._reasons(), f"To get working again, {self.how}."])

    def _reasons(self) -> list[str]:
        reasons = [f"It is fixed in {name} {self.releases[name]}." for name in self.fixed]
        reasons += self.notes
        last_good = {name: one for name, one in self.releases.items() if name not in self.fixed}
        if len(last_good) > 1:
            reasons.append(f"The last good releases are {_listed(last_good)}.")
        elif last_good:
            ((name, version),) = last_good.items()
            reasons.append(f"The last good release of {name} is {version}.")
        if self.not_enough:
            releases = _listed(self.not_enough)
            reasons.append(f"Going back only as far as {releases} does not mend the whole suite.")
        return reasons

    def _steps(self) -> list[str]:
        steps = [f"use Python {self.python}"] if self.python else []
        if self.device:
            steps.append(f"run it on {self.device}")
        if self.files:
            steps.append(f"go back to the files of {self.files}")
        if self.command:
            steps.append(f"run `{self.command}`")
        if self.own_index:
            steps.append(f"install {listed(self.own_index)} from the index that your files name")
        if local := [name for name, pin in self.to_install.items() if "file://" in pin]:
            is_that_package = self.good_label.startswith(f"{listed(local)}@")
            whose = "" if is_that_package else f"the {listed(local)} of "
            steps.append(f"go back to {whose}{self.good_label}")
        if self.to_uninstall:
            steps.append(f"run `pip uninstall {shlex.join(self.to_uninstall)}`")
        for name, value in self.variables.items():
            if value is None:
                steps.append(f"unset `{name}`")
            else:
                steps.append(f"set `{name}={shlex.quote(value)}`")
        return steps


def _listed(releases: Mapping[str, str]) -> str:
    return listed([f"{name} {version}" for name, version in releases.items()])
