"""Where two sides part: the script's line, the torch module, and the library's function."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from workbook import progress
from workbook.errors import Failure, Site, SubjectError
from workbook.measure import warnings
from workbook.measure.collector import Collector
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import SCORE, TIME, VALUE
from workbook.measure.comparison.survey import Failing
from workbook.measure.errors import Errors
from workbook.measure.fault import TEST_HELPERS
from workbook.measure.finding import Finding, MoreRuns
from workbook.measure.profiles import sampling
from workbook.measure.profiles.blame import Profile
from workbook.measure.profiles.stacks import frames_of
from workbook.measure.question import Question
from workbook.measure.sides import Side, Sides
from workbook.measure.time.scripts import WHOLE
from workbook.measure.values.result import Values
from workbook.subjects.run import Place, Run, Warned
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Case
from workbook.triage.oracle import Lead
from workbook.triage.place import own_lines, removals, source_diffs, undoing
from workbook.triage.place.divergence import Divergence, Parting, TorchModule
from workbook.triage.place.origins import Origins


def find(fault: Finding, question: Question, profile: bool) -> Divergence:
    """Run the two sides of a finding again, more closely watched. `question` is what gave it."""
    cases = fault.cases
    place = fault.place or Place(0, f"{cases.bad.function}()")
    line = _line_in_the_script(fault.frames, cases.bad) or place.line or None
    has_lines = cases.bad.kind.has_own_lines
    divergence = Divergence(
        sides=fault.sides,
        source_line=line if has_lines else None,
        own_line=_own_line(fault.frames, fault.details, cases.bad),
        made_by=fault.made_by,
    )
    if isinstance(fault, Errors) and fault.is_hang:
        if not fault.frames:  # a run that never ends gives no profile either
            return divergence
        question = question.for_a_known_hang()
    with progress.step("Looking for the line"):
        collector = Collector(cases, question.for_one_pair(), keeps_values=False)
        if question.measure == VALUE.name and has_lines:
            collector = _tracing(cases, question, isinstance(fault, Values) and fault.is_exact)
            divergence = _with_partings(divergence, collector, fault)
            if fault.sides.bad.is_script:
                partings = divergence.partings
                place = Place(partings[-1].output.place.line if partings else 0)
        elif question.measure == TIME.name and profile and cases.bad.kind.can_be_profiled:
            divergence = replace(divergence, profile=sampling.of_finding(fault, question))
        elif question.measure == SCORE.name and cases.bad.kind.marks_statements:
            place = WHOLE
        divergence = replace(divergence, announcements=_announcements(divergence, fault, collector))
        failure = fault.first.failure if isinstance(fault, Errors) and fault.first else None
        if failure:
            subjects = cases.map(lambda case: case.subject)
            imports = cases.bad.workload.script.imports
            if removal := removals.behind(failure, subjects, imports):
                return replace(divergence, removal=removal)
        if fault.frames:
            return _with_deepest_frame(divergence, cases, fault.frames, failure)
        ran = _functions_run_at(place, cases, question)
        if divergence.profile:
            return _with_costliest(divergence, divergence.profile, cases, ran)
        edits = source_diffs.edits(ran, cases.good.subject, cases.bad.subject)
        guilty = undoing.guilty_among(edits, Lead.following(fault, question))
        function = guilty.bare_name if guilty else None
        return replace(divergence, edits=edits, guilty_edit=guilty, function=function)


def in_the_suite(sides: Sides[Side], runs: Sides[Run], failing: Failing) -> Divergence:
    """What one whole run of each side shows of some tests that fail alike. Nothing runs again."""
    cases, failure = sides.map(lambda side: side.case), failing.failure
    divergence = Divergence(
        sides=sides,
        own_line=_own_line(failure.frames, failure.details, cases.bad),
        announcements=_gone_at(failing.places[0], runs),
    )
    return _with_deepest_frame(divergence, cases, failure.frames, failure)


def _own_line(frames: Sequence[Site], traceback: str, case: Case) -> own_lines.OwnLine | None:
    return own_lines.last_among(_below_the_script(frames, case), traceback, case)


def _below_the_script(frames: Sequence[Site], case: Case) -> Sequence[Site]:
    """Those above it are callers, such as pytest's."""
    own = [index for index, frame in enumerate(frames) if _line_in_the_script([frame], case)]
    return frames[max(own, default=-1) + 1 :]


def _announcements(divergence: Divergence, fault: Finding, collector: Collector) -> list[Warned]:
    if not collector.runs.pairs:
        collector.add_pair(MoreRuns())
    case, gone = fault.cases.good, warnings.gone(collector.runs)
    if not case.kind.is_script:
        return gone
    if not case.kind.has_own_lines:
        return _gone_at(fault.place, collector.runs.pairs[0].runs)
    line = divergence.source_line
    return [
        warned
        for warned in gone
        if line and line in (_line_in_the_script(warned.frames, case), warned.place.line)
    ]


def _gone_at(place: Place | None, runs: Sides[Run]) -> list[Warned]:
    there = [warned for warned in runs.good.warnings if warned.place == place]
    return warnings.given_only_by([replace(runs.good, warnings=there)], other=[runs.bad])


def _line_in_the_script(frames: Sequence[Site], case: Case) -> int | None:
    for file, line, _ in reversed(frames):
        if Path(file).stem.strip("<>") == case.workload.stem:
            return line
    return None


def _tracing(cases: Sides[Case], question: Question, is_exact: bool) -> Collector:
    """It reads the script's variables after every statement."""
    workload, question = cases.good.as_script(), question.for_screening()
    if is_exact:
        question = question.with_effort(min_runs=1, sure_runs=1, skews_meters=False)
    return Collector(
        cases.map(lambda case: workload.on(case.subject)),
        question,
        traced=workload.script.names_by_line(),
    )


def _with_partings(divergence: Divergence, collector: Collector, fault: Finding) -> Divergence:
    lines = range(1, len(fault.cases.good.workload.script.lines) + 1)
    values = compare.run_and_judge(VALUE, collector)
    assert isinstance(values, Values)
    changed = set(values.differing)
    followed = fault.fault and fault.fault.output
    if fault.cases.bad.kind.runs_cells and followed in changed and followed:
        origins = Origins(values)
        on_the_way = origins.of(followed)
        alike = [one for one in values.changed_results if origins.of(one)[0] == on_the_way[0]]
        divergence = replace(divergence, results=alike or [followed])
        changed = {*on_the_way, *(one for one in changed if one.kind == "layer")}
    differing = [
        Parting(output, values.outcomes[output].difference)
        for output in values.compared
        if output in changed and output.place.line in lines
    ]
    partings = _firsts([parting for parting in differing if parting.output.kind != "layer"])
    modules = []
    for output, _ in _firsts([parting for parting in differing if parting.output.kind == "layer"]):
        name, class_name, *_ = output.name.split("|")
        if not name:  # the model was given different inputs
            break
        modules.append(TorchModule(name, class_name))
    line = partings[0].output.place.line if partings else None
    return replace(divergence, source_line=line, partings=partings, torch_modules=modules)


def _firsts(partings: list[Parting]) -> list[Parting]:
    if not partings or not partings[0].difference.rounding:
        return partings[:1]
    beyond_rounding = [parting for parting in partings if not parting.difference.rounding]
    return partings[:1] + beyond_rounding[:1]


def _functions_run_at(place: Place, cases: Sides[Case], question: Question) -> list[Site]:
    if not (place.line or place.name):
        return []
    collector = Collector(cases, question)
    try:
        stacks = collector.run(collector.sides.bad, profiled=place).stacks
    except SubjectError:
        return []
    sites = [(file, line, function) for chain, _ in stacks for file, line, function in chain]
    return list(dict.fromkeys(sites))


def _with_costliest(
    divergence: Divergence, profile: Profile, cases: Sides[Case], ran: list[Site]
) -> Divergence:
    site_of = dict(zip(frames_of(ran), ran, strict=True))
    suspects = [site_of[frame] for frame in profile.blamed if frame in site_of]
    edits = source_diffs.edits(suspects, cases.good.subject, cases.bad.subject)
    function = profile.blamed[0].function if profile.blamed else None
    return replace(divergence, function=function, edits=edits)


def _with_deepest_frame(
    divergence: Divergence, cases: Sides[Case], frames: Sequence[Site], failure: Failure | None
) -> Divergence:
    good, bad = cases.map(lambda case: case.subject)
    called = _below_the_script(frames, cases.bad)
    project = cases.bad.workload.project
    if good.pins.get(project) == bad.pins.get(project):  # so it is only the user's own code
        called = called[_after_own_files(called, cases.bad) :]
    in_libraries = [frame for frame in called if _path_in_library(frame[0], bad)]
    if not in_libraries or TEST_HELPERS.search(in_libraries[-1][0]):
        return divergence
    file, line, function = last = in_libraries[-1]
    is_crash = failure and failure.kind == "ended"  # which comes from compiled code that it called
    is_the_place = last == called[-1] and not is_crash and _is_more_than_a_caller(last, good, bad)
    return replace(
        divergence,
        function=function if is_the_place else None,
        deepest_frame=(_path_in_library(file, bad), line, function),
        edits=source_diffs.edits(called[::-1], good, bad),
    )


def _path_in_library(file: str, subject: Subject) -> str:
    """Empty for any other file. Compiled code gives relative paths."""
    if not Path(file).is_absolute() and not file.startswith("<"):
        return file
    return str(source_diffs.installed_path(file, subject) or "")


def _after_own_files(frames: Sequence[Site], case: Case) -> int:
    own = [index for index, (file, _, _) in enumerate(frames) if own_lines.own_path(file, case)]
    return max(own, default=-1) + 1


def _is_more_than_a_caller(frame: Site, good: Subject, bad: Subject) -> bool:
    file, _, function = frame
    is_a_name = function.rpartition(".")[2].isidentifier()  # which <module> and <lambda> are not
    if not is_a_name or source_diffs.is_inner(frame, bad):
        return False
    module = re.split(r"[/.]", _path_in_library(file, bad))[0]
    package = bad.environment.modules().get(module)
    # In a package that both sides share, it only met what another one changed.
    return not package or good.pins == bad.pins or good.pins.get(package) != bad.pins.get(package)
