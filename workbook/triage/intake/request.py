"""What `compare`, `bisect` or `why` was asked, checked before anything runs."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from workbook.batch.plan import Plan, Point
from workbook.environments import listings, store
from workbook.environments.spec import checked_spec, package_of
from workbook.errors import InputError, WorkbookError, at_least
from workbook.files import digest
from workbook.measure.comparison import measures
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.notebook import carried_files
from workbook.records import ipynb
from workbook.records.model import Parameters
from workbook.subjects import folder, writable
from workbook.subjects.subject import Subject, checked_variables
from workbook.subjects.workload import Workload
from workbook.text import listed
from workbook.triage.intake.reports import ends as report_ends
from workbook.triage.intake.reports import reading as report_text
from workbook.triage.intake.scripts import commands, notebooks, reading
from workbook.triage.intake.sides import wanted
from workbook.triage.intake.sides.matching import as_subjects
from workbook.triage.intake.sides.pairing import Shared

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
SLUG_ROOM = 80
REPORTS = (".md", ".markdown", ".txt", ".rst")


@dataclass(frozen=True)
class Request:
    """The options that the commands share."""

    script: Path | None
    words: list[str]  # of a command, in place of a script
    question: Question
    python: str | None
    requirements: list[str]
    env: dict[str, str]
    device: str | None
    profile: bool
    attach: list[str]
    allow_write: list[str]
    typed: str  # the whole command, for the report
    out: Path
    as_json: bool
    force: bool = False  # whether to do without stored runs
    source: str | None = None  # in place of the script's own text
    not_code: Sequence[str] = ()  # the blocks of a report that were taken for output

    def workload(self) -> Workload:
        if not self.script:
            return commands.read_command(self.words)
        return reading.read_script(self.script.absolute(), self._source)

    @cached_property
    def _source(self) -> str:
        return self.source or (reading.text_of(self.script) if self.script else "")

    @property
    def shared(self) -> Shared:
        return Shared(self.python, self.requirements, self.env, device=_present(self.device))

    def plan(self, command: str, own: Parameters, notebook: str = "") -> Plan:
        """The bundled notebook that would do the same, with its parameters."""
        question, workload = self.question, self.workload()
        if question.measure not in (None, measures.ALL):
            measures.named(str(question.measure))
        at_least(0.001, budget=question.budget)
        store.require_writable()
        spec = checked_spec(self.requirements, (), self.python, None)
        carried_files.checked_attachments(self.attach)
        folder.check(workload.on(Subject()).view())
        parameters = own | {
            "script": os.path.abspath(self.script) if self.script else "",  # which scrubbing knows
            "source": self._source,
            "command": self.words,
            "python": spec.python,
            "requirements": list(spec.pip),
            "env": checked_variables(self.env),
            **question.options(),
            "profile": self.profile,
            "attach": self.attach,
            "allow_write": writable.checked(self.allow_write),
        }
        return self._plan(command, parameters, notebook)

    def refused_plan(self, command: str, own: Parameters) -> Plan:
        """Enough to record a refusal, and to know which of its words are secrets."""
        parameters = own | {"command": self.words, "env": self.env, "source": ""}
        parameters["script"] = os.path.abspath(self.script) if self.script else ""
        with suppress(WorkbookError):
            parameters["source"] = self._source
        return self._plan(command, parameters)

    def _plan(self, command: str, parameters: Parameters, notebook: str = "") -> Plan:
        bundled = ipynb.read(NOTEBOOKS / f"{notebook or command}.ipynb")
        defaults = ipynb.parameter_defaults(bundled)
        return Plan(
            name=f"{command}-{_slug(self.script.stem if self.script else self.workload().stem)}",
            notebook=bundled,
            folder=Path.cwd(),
            points=[Point({name: parameters.get(name, defaults[name]) for name in defaults})],
            rerun=self.typed,
        )


@dataclass(frozen=True)
class GivenSides:
    good: Sequence[str]
    bad: Sequence[str]
    good_env: dict[str, str]
    bad_env: dict[str, str]
    good_device: str | None = None
    bad_device: str | None = None

    @property
    def differ_in_settings(self) -> bool:
        return bool(self.good_env or self.bad_env or self.good_device != self.bad_device)

    def parameters(self) -> Parameters:
        good, bad = wanted.read(self.good), wanted.read(self.bad)
        if good.day and bad.day and good.day > bad.day:
            raise InputError(f"The good date, {good.day}, is after the bad one. Swap them.")
        devices = {
            "good_device": _present(self.good_device),
            "bad_device": _present(self.bad_device),
        }
        variables = {
            "good_env": checked_variables(self.good_env),
            "bad_env": checked_variables(self.bad_env),
        }
        return {"good": list(self.good), "bad": list(self.bad), **variables, **devices}

    def subjects(self, request: Request, workload: Workload) -> Sides[Subject]:
        return as_subjects(
            self.good,
            self.bad,
            python=request.python,
            requirements=request.requirements,
            env=request.env,
            workload=workload,
            good_env=self.good_env,
            bad_env=self.bad_env,
            good_device=self.good_device,
            bad_device=self.bad_device,
        )


def _present(device: str | None) -> str | None:
    if reason := Subject(device=device).unavailable:
        raise InputError(f"{reason}. Run this where there is one, or choose another device.")
    return device


def is_report(script: Path | None) -> bool:
    if not script or script.suffix.lower() not in REPORTS:
        return False
    return not notebooks.is_notebook(script)  # which people attach as .txt


def from_report(
    request: Request, sides: GivenSides, needs_good: bool
) -> tuple[Request, GivenSides]:
    """The code of a report's text, and its versions for any side that was not given."""
    assert request.script
    found = report_text.read(reading.text_of(request.script))
    if found.faults:
        raise InputError(found.faults[0].replace("The report", str(request.script), 1))
    if not found.code:
        raise InputError(f"{request.script} holds no Python code. Put the code in a fenced block.")
    request = replace(request, source=found.code, not_code=found.output)
    if (sides.bad and (sides.good or not needs_good)) or sides.differ_in_settings:
        return request, sides
    understood = report_ends.of(found)
    package = understood.package
    good = sides.good or ([f"{package}=={understood.good}"] if understood.good else [])
    bad = sides.bad or ([f"{package}=={understood.bad}"] if understood.bad else [])
    if not bad or (needs_good and not good):
        seen = listed(understood.mentioned) if understood.mentioned else "no release"
        named = {"good": good, "bad": bad}
        flags = " ".join(f"--{side} {package}==1.2.3" for side in named if not named[side])
        raise InputError(
            f"{request.script} does not make clear both a good and a bad release: of {package} it"
            f" names {seen}. Give what it lacks, as in {flags}."
        )
    if not (sides.good or sides.bad):
        given = set(map(package_of, checked_spec(request.requirements, (), None, None).pip))
        pins = [
            pin for pin in report_ends.companions(found, understood) if package_of(pin) not in given
        ]
        request = replace(request, requirements=[*request.requirements, *pins])
    return request, replace(sides, good=good, bad=bad)


def history_named(word: str, end: str) -> tuple[str, str]:
    """What `bisect` is to search, as a path or a name, and its bad end as `why` would be given it.

    A folder that is named like its package does not hide the package's releases.
    """
    version = end.removeprefix(f"{word}==")
    if "/" in word or word.startswith("."):
        return word, f"{word}@{end}"
    if os.path.isdir(word) and not _has_release(word, version):
        return f"./{word}", f"./{word}@{end}"
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?(\[[\w,-]+\])?", word):
        raise InputError(
            f"'{word}' is neither a folder nor a package's name. Give the name alone, such as"
            " pandas."
        )
    return word, f"{word}=={version}"


def _has_release(package: str, version: str) -> bool:
    with suppress(WorkbookError, ValueError):
        return Version(version) in listings.releases(package_of(package))
    return False


def _slug(stem: str) -> str:
    slug = re.sub(r"[^A-Za-z0-9_.-]+", "-", stem)[:SLUG_ROOM]
    if len(stem) > SLUG_ROOM or not stem.isascii():  # or two scripts could share one report
        slug += digest(stem)[:8]
    return slug
