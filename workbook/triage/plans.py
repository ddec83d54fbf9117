"""`compare`, `bisect` and `why` as plans for their bundled notebooks."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from workbook.batch.plan import Plan, Point
from workbook.environments.repository import Repository
from workbook.environments.spec import checked_spec, package_of
from workbook.errors import InputError, WorkbookError, at_least
from workbook.files import digest
from workbook.measure.comparison import measures
from workbook.measure.question import Question
from workbook.notebook import carried_files
from workbook.records import ipynb
from workbook.records.model import Parameters
from workbook.subjects import folder, writable
from workbook.subjects.subject import Subject, checked_variables
from workbook.subjects.workload import Workload
from workbook.text import listed
from workbook.triage.candidates import commits
from workbook.triage.candidates.releases import releases_from
from workbook.triage.reports import ends as report_ends
from workbook.triage.reports import reading as report_text
from workbook.triage.scripts import commands, reading
from workbook.triage.sides import wanted
from workbook.triage.sides.pairing import Shared

NOTEBOOKS = Path(__file__).with_name("notebooks")
SLUG_ROOM = 80
OF_FIND_GOOD = (
    "bad",
    "script",
    "source",
    "command",
    "python",
    "requirements",
    "env",
    "device",
    "budget",
    "allow_write",
)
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
    command: str  # as it was typed, for the report
    source: str | None = None  # in place of the script's own text
    not_code: Sequence[str] = ()  # the blocks of a report that were taken for output

    def workload(self) -> Workload:
        if not self.script:
            return commands.read_command(self.words)
        return reading.read_script(self.script, self.source or reading.text_of(self.script))


@dataclass(frozen=True)
class Ends:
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


def _present(device: str | None) -> str | None:
    if reason := Subject(device=device).unavailable:
        raise InputError(f"{reason}. Run this where there is one, or choose another device.")
    return device


def for_compare(request: Request, ends: Ends) -> Plan:
    return _plan("compare", request, ends.parameters())


def for_why(request: Request, ends: Ends, repo: Path | None, shrink: bool) -> Plan:
    if not (ends.good or ends.bad or ends.differ_in_settings):
        raise InputError(
            "Say what differs: give --good and --bad, --good-env and --bad-env, or --good-device"
            " and --bad-device."
        )
    if repo:
        Repository(repo).commit("HEAD")
    return _plan("why", request, ends.parameters() | {"repo": repo and str(repo), "shrink": shrink})


def for_find_good(command: str, request: Request, bad: Sequence[str]) -> Plan:
    """It has the name of the command that it comes before, whose report then takes its place."""
    wanted.read(bad)
    plan = _plan(command, request, {"bad": list(bad), "device": _present(request.device)})
    notebook = ipynb.read(NOTEBOOKS / "find_good.ipynb")
    parameters = {name: plan.points[0].parameters[name] for name in OF_FIND_GOOD}
    return replace(plan, notebook=notebook, points=[Point(parameters)])


def from_report(request: Request, ends: Ends, needs_good: bool) -> tuple[Request, Ends]:
    """The code of a report's text, and its versions for any side that was not given."""
    assert request.script
    found = report_text.read(reading.text_of(request.script))
    if found.faults:
        raise InputError(found.faults[0].replace("The report", str(request.script), 1))
    if not found.code:
        raise InputError(f"{request.script} holds no Python code. Put the code in a fenced block.")
    request = replace(request, source=found.code, not_code=found.output)
    if (ends.bad and (ends.good or not needs_good)) or ends.differ_in_settings:
        return request, ends
    understood = report_ends.of(found)
    package = understood.package
    good = ends.good or ([f"{package}=={understood.good}"] if understood.good else [])
    bad = ends.bad or ([f"{package}=={understood.bad}"] if understood.bad else [])
    if not bad or (needs_good and not good):
        seen = listed(understood.mentioned) if understood.mentioned else "no release"
        sides = {"good": good, "bad": bad}
        flags = " ".join(f"--{side} {package}==1.2.3" for side in sides if not sides[side])
        raise InputError(
            f"{request.script} does not make clear both a good and a bad release: of {package} it"
            f" names {seen}. Give what it lacks, as in {flags}."
        )
    if not (ends.good or ends.bad):
        given = set(map(package_of, checked_spec(request.requirements, (), None, None).pip))
        pins = [
            pin for pin in report_ends.companions(found, understood) if package_of(pin) not in given
        ]
        request = replace(request, requirements=[*request.requirements, *pins])
    return request, replace(ends, good=good, bad=bad)


def for_bisect(request: Request, package: str, good: str, bad: str, find_fix: bool) -> Plan:
    workload = request.workload()
    if _is_checkout(package, good, bad):
        package = _as_path(package)
        commits.between(workload, Path(package).expanduser(), good, bad, Shared())
    else:
        if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?(\[[\w,-]+\])?", package):
            raise InputError(
                f"'{package}' is neither a folder nor a package's name. Give the name alone, such"
                " as pandas."
            )
        good, bad = (version.removeprefix(f"{package}==") for version in (good, bad))
        releases_from(package, good, bad)
    own: Parameters = {"package": package, "good": good, "bad": bad, "find_fix": find_fix}
    return _plan("bisect", request, own | {"device": _present(request.device)})


def as_side(package: str, end: str) -> str:
    """One end of a bisection, as `why` would be given it."""
    version = end.removeprefix(f"{package}==")
    is_checkout = "/" in package or package.startswith(".")
    if is_checkout or (os.path.isdir(package) and not re.fullmatch(r"[\d.]+\w*", version)):
        return f"{_as_path(package)}@{end}"
    return f"{package}=={version}"


def _as_path(folder: str) -> str:
    return folder if "/" in folder or folder.startswith(".") else f"./{folder}"


def _is_checkout(word: str, good: str, bad: str) -> bool:
    """A folder that is named like its package does not hide the package's releases."""
    if "/" in word or word.startswith("."):
        return True
    if not os.path.isdir(word):
        return False
    with suppress(WorkbookError):
        releases_from(word, good, bad)
        return False
    return True


def _plan(command: str, request: Request, own: Parameters) -> Plan:
    question = request.question
    if question.measure is not None and question.measure != measures.ALL:
        measures.named(question.measure)
    at_least(0.001, budget=question.budget)
    spec = checked_spec(request.requirements, (), request.python, None)
    script, workload = request.script, request.workload()
    carried_files.checked_attachments(request.attach)
    folder.check(workload.on(Subject()).view())
    parameters = own | {
        "script": os.path.abspath(script) if script else "",  # so that scrubbing recognises it
        "source": (request.source or reading.text_of(script)) if script else "",
        "command": request.words,
        "python": spec.python,
        "requirements": list(spec.pip),
        "env": checked_variables(request.env),
        **question.options(),
        "profile": request.profile,
        "attach": request.attach,
        "allow_write": writable.checked(request.allow_write),
    }
    return Plan(
        name=f"{command}-{_slug(script.stem if script else workload.stem)}",
        notebook=ipynb.read(NOTEBOOKS / f"{command}.ipynb"),
        folder=Path.cwd(),
        points=[Point(parameters)],
        rerun=request.command,
        timeout=math.inf,  # each run has a limit of its own, from the good side's time
    )


def _slug(stem: str) -> str:
    slug = re.sub(r"[^A-Za-z0-9_.-]+", "-", stem)[:SLUG_ROOM]
    if len(stem) > SLUG_ROOM or not stem.isascii():  # or two scripts could share one report
        slug += digest(stem)[:8]
    return slug
