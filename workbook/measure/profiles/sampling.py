"""Collects the stacks of both sides: of a function's calls, or of one statement of a script."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from workbook import progress
from workbook.errors import InputError, SubjectError, at_least
from workbook.host import lock
from workbook.measure.collector import Collector, code_of, prepared
from workbook.measure.finding import Finding
from workbook.measure.profiles.blame import Profile
from workbook.measure.profiles.profilers import CannotAttach, Profiler, with_cprofile, with_py_spy
from workbook.measure.profiles.stacks import Frame, Stacks, frames_of
from workbook.measure.question import Effort, Question
from workbook.measure.sides import Side, Sides
from workbook.measure.time import scripts
from workbook.measure.time.scripts import ScriptTimes
from workbook.measure.time.statement import Statement
from workbook.subjects.child import AGENT
from workbook.subjects.hangs import HangLimit
from workbook.subjects.process import Process
from workbook.subjects.run import Activity, Run
from workbook.subjects.workload import Case

# Sampling stops once it has taken this many seconds more, and times longer, than a plain run.
SPARE_SECONDS, MAX_SLOWING = 20, 5
CALIBRATION_SHARE = 0.1  # of the time for sampling
# torch's profiler keeps every event, and takes far longer to read them than to record them.
OPERATOR_CALLS, OPERATOR_SECONDS, LONGEST_FOR_OPERATORS = 50, 0.5, 60


def compare_profiles(
    good: Case, bad: Case, *, seconds: float = 3, calls: int | None = None
) -> Profile:
    """Sample both sides for about `seconds` each, or for exactly `calls` in a fresh process."""
    at_least(0.01, seconds=seconds)
    at_least(1, calls=calls)
    sides = Sides(*prepared([good, bad]))
    if sides.good.is_script:
        return _of_script(Sides(good, bad))
    hang_limit = HangLimit.for_requests(Effort().timeout)

    def sample_both(profiler: Profiler) -> Sides[Stacks]:
        return sides.map(lambda side: _sample(side.case, seconds, calls, profiler, hang_limit))

    with lock.exclusive(), progress.step(f"Profiling {sides.bad.label} against {sides.good.label}"):
        try:
            profile = Profile(sides, sample_both(with_py_spy))
        except CannotAttach as reason:
            profile = Profile(sides, sample_both(with_cprofile), str(reason))
        slowest = sum(profile.stacks.bad.values())
        count = max(1, min(OPERATOR_CALLS, round(OPERATOR_SECONDS / (slowest or 1))))
        activities = None
        if all(_imports_torch(side.case) for side in sides):
            activities = sides.map(lambda side: _activities(side.case, count, hang_limit))
    return replace(profile, activities=activities, made_by=code_of(sides))


def _imports_torch(case: Case) -> bool:
    """Itself, or through a library that requires it."""
    environment = case.subject.environment
    owners, needs = environment.modules(), environment.needs()
    packages = [owners.get(name.split(".")[0], "") for name in case.workload.script.imports]
    required = [need.name for package in packages for need in needs.get(package, [])]
    return "torch" in [*packages, *required]


def _activities(case: Case, calls: int, hang_limit: HangLimit) -> list[Activity]:
    with case.launch(hang_limit).ready() as process:
        for count in (1, calls):  # the first warms up the workload and the profiler
            rows = process.request("profile_operators", case.function, case.arguments, count)
    return [Activity(*row)._replace(times=row[3] / calls, seconds=row[4] / calls) for row in rows]


def of_finding(slowdown: Finding, question: Question) -> Profile:
    """Where the time goes, on the sides that a finding is about."""
    cases = slowdown.sides.map(lambda side: side.case)
    if isinstance(slowdown, ScriptTimes) and slowdown.lead:
        return _of_statement(Collector(cases, question), slowdown.lead)
    return compare_profiles(*cases)


def _of_script(cases: Sides[Case]) -> Profile:
    question = Question(budget=0).with_effort(extra_seconds=0)
    collector = Collector(cases, question)
    collector.start()
    if lead := scripts.judge(collector.runs, question).lead:
        return _of_statement(collector, lead)
    blocked = collector.runs.blocked
    if blocked and blocked.failure:
        raise SubjectError(blocked.label, blocked.failure)
    raise InputError("No statement of the script runs on both sides.")


def _of_statement(collector: Collector, statement: Statement) -> Profile:
    """A statement runs once, which is too short for sampling, so cProfile does it."""

    def stacks(side: Side, seconds: float) -> Stacks:
        with lock.exclusive(), progress.step(f"Profiling {side.label}"):
            run = collector.run(side, profiled=statement.place)
        calls = _without_agent(run)
        # cProfile sees only calls, and so not the statement's own operators and loops.
        if (unseen := seconds - sum(calls.values())) > 0:
            calls[(Frame("The statement itself", ""),)] = unseen
        return _scaled(calls, seconds)

    sides, typical = collector.sides, statement.typical
    both = Sides(stacks(sides.good, typical.good), stacks(sides.bad, typical.bad))
    activities = None
    if _imports_torch(sides.bad.case) and typical.bad < LONGEST_FOR_OPERATORS:
        with lock.exclusive(), progress.step("Profiling torch's operators"):
            run = partial(collector.run, profiled=statement.place, profiles_operators=True)
            activities = sides.map(lambda side: run(side).activities)
    return Profile(sides, both, activities=activities, made_by=code_of(sides))


def _without_agent(run: Run) -> Stacks:
    stacks: Stacks = defaultdict(float)
    for chain, seconds in run.stacks:
        theirs = [(file, line, name) for file, line, name in chain if not _is_agent(file)]
        outermost_file, _, _ = chain[0]
        if not _is_agent(outermost_file):
            stacks[tuple(frames_of(theirs))] += seconds
    return stacks


def _is_agent(file: str) -> bool:
    return file.startswith(str(AGENT))


def _sample(
    case: Case, seconds: float, calls: int | None, profiler: Profiler, hang_limit: HangLimit
) -> Stacks:
    """Shares come from the profiler and the total from a plain run, since sampling slows it."""

    def profile(process: Process, count: int, seconds_a_call: float) -> Stacks:
        limit = SPARE_SECONDS + MAX_SLOWING * count * seconds_a_call
        return _scaled(profiler(process, case, count, limit), seconds_a_call)

    with case.launch(hang_limit).ready() as process:
        case.time_on(process, 1)
        if not calls:
            each = _seconds_a_call(case, process, CALIBRATION_SHARE * seconds)
            return profile(process, max(1, round(seconds / each)), each)
        each = case.time_on(process, calls) / calls
    # A cost may grow with the calls, so the profile starts from the same state as the timing did.
    with case.launch(hang_limit).ready() as process:
        case.time_on(process, 1)
        return profile(process, calls, each)


def _seconds_a_call(case: Case, process: Process, least_seconds: float) -> float:
    count = 1
    while (spent := case.time_on(process, count)) < least_seconds:
        count *= 2
    return spent / count


def _scaled(stacks: Stacks, seconds: float) -> Stacks:
    total = sum(stacks.values()) or 1
    return {stack: seconds * weight / total for stack, weight in stacks.items()}
