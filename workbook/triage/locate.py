"""Where two sides part: the script's line, the torch module, and the library's function."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from workbook import progress
from workbook.errors import Site, SubjectError
from workbook.measure.collector import Collector
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import TIME, VALUE
from workbook.measure.finding import Finding
from workbook.measure.profiles import sampling
from workbook.measure.profiles.blame import Profile
from workbook.measure.profiles.stacks import frames_of
from workbook.measure.question import Question
from workbook.measure.result import Figures, Result, Words
from workbook.measure.sides import Side, Sides
from workbook.measure.values.difference import Difference
from workbook.measure.values.judge import Values
from workbook.subjects.run import Output, Place
from workbook.subjects.workload import Case
from workbook.triage import source_diffs, wording
from workbook.triage.source_diffs import Edit


class Parting(NamedTuple):
    """An output in which the sides differ."""

    output: Output
    difference: Difference


class TorchModule(NamedTuple):
    name: str
    class_name: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Divergence(Result):
    kind = "divergence"

    sides: Sides[Side] | None = None
    line: int | None = None
    function: str | None = None
    # The first that differs and, if that is only rounding, the first that differs by more.
    partings: Sequence[Parting] = ()
    torch_modules: Sequence[TorchModule] = ()
    deepest_frame: Site | None = None  # of a failure or a warning, in a library
    edits: Sequence[Edit] = ()  # of the functions that run there
    profile: Profile | None = None

    @property
    def line_beyond_rounding(self) -> int | None:
        return self.partings[-1].output.place.line if len(self.partings) > 1 else None

    @property
    def module(self) -> str | None:
        return self.torch_modules[0].name if self.torch_modules else None

    @property
    def module_beyond_rounding(self) -> str | None:
        return self.torch_modules[-1].name if len(self.torch_modules) > 1 else None

    def describe(self) -> Words:
        return wording.of_divergence(self)

    def record(self) -> Figures:
        return {
            "line": self.line,
            "module": self.module,
            "function": self.function,
            "line_beyond_rounding": self.line_beyond_rounding,
            "module_beyond_rounding": self.module_beyond_rounding,
        }


def find(fault: Finding, question: Question, profile: bool) -> Divergence:
    """Run the two sides of a finding again, more closely watched. `question` is what gave it."""
    cases = fault.sides.map(lambda side: side.case)
    place = fault.place or Place(0, f"{cases.bad.function}()")
    line = _line_in_the_script(fault.frames, cases.bad) or place.line or None
    divergence = Divergence(sides=fault.sides, line=line, made_by=fault.made_by)
    with progress.step("Looking for the line"):
        if question.measure == VALUE.name:
            divergence = _with_partings(divergence, cases, question)
            if fault.sides.bad.is_script:
                place = Place(divergence.line_beyond_rounding or divergence.line or 0)
        elif question.measure == TIME.name and profile:
            divergence = replace(divergence, profile=sampling.of_finding(fault, question))
        ran = [] if fault.frames else _functions_run_at(place, cases, question)
        return _with_function(divergence, cases, fault.frames[::-1], ran)


def _line_in_the_script(frames: Sequence[Site], case: Case) -> int | None:
    for file, line, _ in reversed(frames):
        if Path(file).stem.strip("<>") == case.workload.stem:
            return line
    return None


def _with_partings(divergence: Divergence, cases: Sides[Case], question: Question) -> Divergence:
    """Run the script again, reading its variables after every statement."""
    workload, function = cases.good.workload.frozen(), cases.good.function
    own_lines = range(1, len(workload.script.lines) + 1)
    if not cases.good.form:  # as a script that calls it, with the function's statements as its own
        workload.rewrite(f"{workload.source}\n{function}(**{cases.good.arguments!r})\n")
        workload.form, workload.entry = "program", function
    collector = Collector(
        cases.map(lambda case: workload.on(case.subject)),
        question.for_screening(),
        traced=workload.script.names_by_line(),
    )
    values = compare.run_and_judge(VALUE, collector)
    assert isinstance(values, Values)
    differing = [
        Parting(output, values.outcomes[output].difference)
        for output in values.compared
        if output in values.differing and output.place.line in own_lines
    ]
    partings = _firsts([parting for parting in differing if parting.output.kind != "layer"])
    modules = []
    for output, _ in _firsts([parting for parting in differing if parting.output.kind == "layer"]):
        name, class_name, *_ = output.name.split("|")
        if not name:  # the model was given different inputs
            break
        modules.append(TorchModule(name, class_name))
    line = partings[0].output.place.line if partings else None
    return replace(divergence, line=line, partings=partings, torch_modules=modules)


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


def _with_function(
    divergence: Divergence, cases: Sides[Case], suspects: Sequence[Site], ran: list[Site]
) -> Divergence:
    """Name a function, and show those that have changed. `suspects` has the likeliest first."""
    good, bad = cases.map(lambda case: case.subject)
    function, deepest_frame = None, None
    if divergence.profile:
        blamed, site_of = divergence.profile.blamed, dict(zip(frames_of(ran), ran, strict=True))
        suspects = [site_of[frame] for frame in blamed if frame in site_of]
        function = blamed[0].function if blamed else None
    else:
        for file, line, name in suspects:
            installed = source_diffs.installed_path(file, bad)
            if installed or not Path(file).is_absolute():  # compiled code gives relative paths
                function, deepest_frame = name, (str(installed or file), line, name)
                break
    edits = source_diffs.edits(suspects, good, bad) or source_diffs.edits(ran, good, bad)
    if not function and len(edits) == 1:
        function = edits[0].bare_name
    return replace(divergence, function=function, deepest_frame=deepest_frame, edits=edits)
