"""`compare`, `bisect`, `why` and `upgrade`. Each calls the library, and reports what it found."""

import re
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from workbook import named_secrets, progress
from workbook.cli import answers, rechecking, summaries, terminal
from workbook.cli.options import OUTPUTS
from workbook.credentials import without
from workbook.environments.repository import Repository
from workbook.errors import InputError, WorkbookError
from workbook.measure.comparison.compare import check_benchmark
from workbook.measure.comparison.measures import ALL, TIME
from workbook.measure.comparison.result import Comparison
from workbook.measure.result import Figures, Measurement
from workbook.measure.sides import Sides
from workbook.records import provenance
from workbook.records.model import Parameters
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage import going_back
from workbook.triage.bisect import Bisector, history_of
from workbook.triage.compare import checked_comparison
from workbook.triage.inquiry import Inquiry
from workbook.triage.intake.request import (
    GivenSides,
    Request,
    from_report,
    history_named,
    is_report,
)
from workbook.triage.intake.scripts import trial
from workbook.triage.locking.lockfile import Lockfile
from workbook.triage.telling.explanation import Explanation
from workbook.triage.telling.upgrades import Upgrade
from workbook.triage.upgrade import Upgrader, take_in, write_lock
from workbook.triage.why import find_fault, take_steps


def compare(request: Request, sides: GivenSides, expected: str | None) -> None:
    # A gate's run, or one with a new folder of its own, is on record however it ends.
    is_night = bool(expected) or (request.out != OUTPUTS and not request.out.exists())
    refusal = None
    try:
        plan = request.plan("compare", sides.parameters())
    except WorkbookError as error:
        if not is_night:
            raise
        plan, refusal = request.refused_plan("compare", asdict(sides)), error
    with answers.working(request, plan) as work:
        work.is_history, work.is_night = True, is_night
        work.checkout = provenance.checkout_among(sides.bad)
        if refusal:
            raise refusal
        workload = request.workload()

        def attempt() -> Comparison:
            cases = _taken_in(work, sides, workload).map(workload.on)
            return checked_comparison(cases, request.question)

        found = work.found = trial.only_if_needed(workload, attempt)
        rechecking.keep(found, work.request, work.plan)
        is_slower = found.measures.get(TIME.name) == "reproduced"
        if is_slower and request.profile and workload.kind.can_be_profiled:
            progress.tell("What is wrong:", found.brief().wrong)
            found.profile()
    answers.finish(work, summaries.of_compare, expected)


def bisect(
    request: Request,
    package: str,
    good: str | None,
    bad: str,
    find_fix: bool,
    benchmark: str | None,
) -> None:
    if benchmark:
        check_benchmark(benchmark, request.workload().on(Subject()))
    package, bad_side = history_named(package, bad)
    if good is None:
        (good_side,) = _good_side("bisect", request, [bad_side], summaries.of_bisect)
        good = re.split("==|@", good_side)[-1]
    good, bad = (end.removeprefix(f"{package}==") for end in (good, bad))
    own: Parameters = {"package": package, "good": good, "bad": bad, "find_fix": find_fix}
    plan = request.plan("bisect", own | {"device": request.shared.device, "benchmark": benchmark})
    with answers.searching(request, plan) as work:
        history = history_of(request.workload().frozen(), package, good, bad, request.shared)
        work.has_begun = True
        question = replace(request.question, benchmark=benchmark)
        bisector = Bisector.from_the_ends(history, question.for_a_search())
        try:
            if (found := bisector.run(find_fix)).first_bad:
                found.divergence(request.profile)
        finally:
            work.found = bisector.found
    answers.finish(work, summaries.of_bisect)


def why(
    request: Request,
    sides: GivenSides,
    repo: Path | None,
    find_good: bool,
    shrink: bool,
    has_consent: bool,
) -> None:
    if is_report(request.script):
        request, sides = from_report(request, sides, needs_good=not find_good)
    if not (sides.good or sides.bad or sides.differ_in_settings):
        raise InputError(
            "Say what differs: give --good and --bad, --good-env and --bad-env, or --good-device"
            " and --bad-device."
        )
    if repo:
        Repository(repo).commit("HEAD")
    own: Parameters = {"repo": repo and str(repo), "shrink": shrink}
    plan = request.plan("why", sides.parameters() | own)
    if request.source:
        secrets = named_secrets.stand_ins(named_secrets.in_code(request.source))
        terminal.say(without(_understood(request, sides), secrets), to_stderr=True)
        if not (has_consent or terminal.agrees("It can do whatever you can. Run it?")):
            raise InputError("The report's code was not run. Read it, and answer y or give --yes.")
    if find_good and not sides.good:
        on_the_bad_side = replace(request, env=request.env | sides.bad_env, device=sides.bad_device)
        good = _good_side("why", on_the_bad_side, list(sides.bad), summaries.of_why)
        sides = replace(sides, good=good, good_env=sides.bad_env, good_device=sides.bad_device)
        plan = request.plan("why", sides.parameters() | own)

    with answers.searching(request, plan) as work:
        workload = request.workload()
        question = replace(request.question, measure=request.question.measure or ALL).for_a_search()

        def inquire() -> Inquiry:
            subjects = _taken_in(work, sides, workload)
            return Inquiry(workload.frozen(), subjects, question, repo, request.profile, shrink)

        inquiry, answer = find_fault(workload, inquire)
        work.found = Explanation.of(answer)
        try:
            take_steps(inquiry, answer)
        finally:
            rechecking.keep(answer.comparison, work.request, work.plan)
    answers.finish(work, summaries.of_why)


def upgrade(request: Request, lock: str | None, base: str | None, write: bool) -> None:
    plan = request.plan("upgrade", {"lock": lock, "base": base, "device": request.shared.device})
    with answers.searching(request, plan) as work:
        outcome = take_in(Lockfile(lock, request.python), base)
        upgrader = Upgrader(
            request.workload(), request.shared, request.question, request.profile, outcome
        )
        try:
            upgrader.run()
            if write:
                write_lock(outcome)
        finally:
            if outcome.holds or not outcome.doubt or not sys.exception():
                work.found = Upgrade.of(outcome)
    has_no_lock = isinstance(work.found, Upgrade) and not work.found.lock
    answers.finish(work, summaries.of_upgrade, has_failed=write and has_no_lock)


def _taken_in(work: answers.Work, sides: GivenSides, workload: Workload) -> Sides[Subject]:
    work.has_begun = False  # a first run may send it back here, and the input be refused after all
    subjects = sides.subjects(work.request, workload)
    work.has_begun = True
    return subjects


def _good_side(
    command: str, request: Request, bad: list[str], summary: Callable[[Measurement | None], Figures]
) -> list[str]:
    """What `--find-good` finds. If that is nothing, the command ends with that answer."""
    device, good = request.shared.device, None
    plan = request.plan(command, {"bad": bad, "device": device}, notebook="find_good")
    with answers.searching(request, plan) as work:
        work.has_begun = True
        found = work.found = going_back.find_good(
            request.workload(),
            bad,
            python=request.python,
            requirements=request.requirements,
            env=request.env,
            device=device,
            budget=request.question.budget,
        )
        good = found.good
        progress.tell(*found.words.sentences)
    if not good:
        answers.finish(work, summary)
    return good


def _understood(request: Request, sides: GivenSides) -> str:
    pins = f"good: {' '.join(sides.good)}; bad: {' '.join(sides.bad)}"
    if request.requirements:
        pins += f"; both: {' '.join(request.requirements)}"
    text = f"The report's code ({pins}):\n\n{request.source}\n\n"
    if request.not_code:
        text += f"Taken for output, and not run: the blocks at {', '.join(request.not_code)}.\n"
    return f"{text}If that is wrong, save the code as a script, or give --good and --bad."
