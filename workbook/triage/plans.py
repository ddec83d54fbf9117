"""`compare`, `bisect` and `why` as plans for their bundled notebooks."""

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
from workbook.subjects import folder
from workbook.subjects.subject import Subject, checked_variables
from workbook.text import listed
from workbook.triage.candidates import commits
from workbook.triage.candidates.releases import releases_from
from workbook.triage.reports import ends as report_ends
from workbook.triage.reports import reading as report_text
from workbook.triage.scripts import reading
from workbook.triage.sides import wanted
from workbook.triage.sides.pairing import Shared

NOTEBOOKS = Path(__file__).with_name("notebooks")
# A point's timeout allows each comparison so many budgets, and a search so many comparisons.
BUDGETS_A_TIMEOUT, SEARCH_STEPS = 20, 30
LEAST_TIMEOUT = 1800  # seconds
SLUG_ROOM = 80
REPORTS = (".md", ".markdown", ".txt", ".rst")


@dataclass(frozen=True)
class Request:
    """The options that the commands share."""

    script: Path
    question: Question
    python: str | None
    requirements: list[str]
    env: dict[str, str]
    profile: bool
    attach: list[str]
    command: str  # as it was typed, for the report
    source: str | None = None  # in place of the script's own text
    not_code: Sequence[str] = ()  # the blocks of a report that were taken for output


@dataclass(frozen=True)
class Ends:
    good: Sequence[str]
    bad: Sequence[str]
    good_env: dict[str, str]
    bad_env: dict[str, str]

    def parameters(self) -> Parameters:
        for words in (self.good, self.bad):
            wanted.read(words)
        variables = {
            "good_env": checked_variables(self.good_env),
            "bad_env": checked_variables(self.bad_env),
        }
        return {"good": list(self.good), "bad": list(self.bad), **variables}


def for_compare(request: Request, ends: Ends) -> Plan:
    return _plan("compare", request, ends.parameters(), comparisons=1)


def for_why(request: Request, ends: Ends, repo: Path | None) -> Plan:
    if not any((ends.good, ends.bad, ends.good_env, ends.bad_env)):
        raise InputError("Say what differs: give --good and --bad, or --good-env and --bad-env.")
    if repo:
        Repository(repo).commit("HEAD")
    return _plan("why", request, ends.parameters() | {"repo": repo and str(repo)}, SEARCH_STEPS)


def from_report(request: Request, ends: Ends) -> tuple[Request, Ends]:
    """The code of a report's text, and its versions for any side that was not given."""
    found = report_text.read(reading.text_of(request.script))
    if found.faults:
        raise InputError(found.faults[0].replace("The report", str(request.script), 1))
    if not found.code:
        raise InputError(f"{request.script} holds no Python code. Put the code in a fenced block.")
    request = replace(request, source=found.code, not_code=found.output)
    if (ends.good and ends.bad) or ends.good_env or ends.bad_env:
        return request, ends
    understood = report_ends.of(found)
    package = understood.package
    good = ends.good or ([f"{package}=={understood.good}"] if understood.good else [])
    bad = ends.bad or ([f"{package}=={understood.bad}"] if understood.bad else [])
    if not (good and bad):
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
    if _is_checkout(package, good, bad):
        package = package if "/" in package or package.startswith(".") else f"./{package}"
        workload = reading.read_script(request.script)
        commits.between(workload, Path(package).expanduser(), good, bad, Shared())
    else:
        if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?(\[[\w,-]+\])?", package):
            raise InputError(
                f"'{package}' is neither a folder nor a package's name. Give the name alone, such"
                " as pandas."
            )
        good, bad = (version.removeprefix(f"{package}==") for version in (good, bad))
        reading.read_script(request.script)
        releases_from(package, good, bad)
    own: Parameters = {"package": package, "good": good, "bad": bad, "find_fix": find_fix}
    return _plan("bisect", request, own, SEARCH_STEPS)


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


def _plan(command: str, request: Request, own: Parameters, comparisons: int) -> Plan:
    question = request.question
    if question.measure is not None and question.measure != measures.ALL:
        measures.named(question.measure)
    at_least(0.001, budget=question.budget)
    spec = checked_spec(request.requirements, (), request.python, None)
    source = request.source or reading.text_of(request.script)
    workload = reading.read_script(request.script, source)
    carried_files.checked_attachments(request.attach)
    folder.check(workload.on(Subject()).view())
    parameters = own | {
        "script": os.path.abspath(request.script),  # so that scrubbing recognises it
        "source": source,
        "python": spec.python,
        "requirements": list(spec.pip),
        "env": checked_variables(request.env),
        **question.options(),
        "profile": request.profile,
        "attach": request.attach,
    }
    return Plan(
        name=f"{command}-{_slug(request.script.stem)}",
        notebook=ipynb.read(NOTEBOOKS / f"{command}.ipynb"),
        folder=Path.cwd(),
        points=[Point(parameters)],
        rerun=request.command,
        timeout=comparisons * max(LEAST_TIMEOUT, BUDGETS_A_TIMEOUT * question.budget),
    )


def _slug(stem: str) -> str:
    slug = re.sub(r"[^A-Za-z0-9_.-]+", "-", stem)[:SLUG_ROOM]
    if len(stem) > SLUG_ROOM or not stem.isascii():  # or two scripts could share one report
        slug += digest(stem)[:8]
    return slug
