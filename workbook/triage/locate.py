"""Where two sides part: the script's line, the torch module, and the library's function."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbook import progress
from workbook.errors import Site, SubjectError
from workbook.measure import profiles, result
from workbook.measure.cold import ColdTimes
from workbook.measure.failures import Errors
from workbook.measure.footprint import Footprint
from workbook.measure.profiles import Profile
from workbook.measure.ratios import Timing
from workbook.measure.result import Bars, Figures, Listing, Measurement, Result, Settings
from workbook.measure.stacks import frames_of
from workbook.measure.trial import Trial
from workbook.measure.values import VALUE, Values
from workbook.measure.warned import Warnings
from workbook.subjects.journal import Output, Place
from workbook.subjects.workload import Sides, Workload
from workbook.triage import source_diffs
from workbook.triage.source_diffs import Edit

MAX_EDITS = 3


@dataclass(repr=False)
class Divergence(Result):
    kind = "divergence"
    line: int | None = None
    module: str | None = None
    function: str | None = None
    # Where the first difference is only rounding, the first that is more.
    line_beyond_rounding: int | None = None
    module_beyond_rounding: str | None = None
    told: list[str] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    profile: Profile | None = None

    @property
    def sentence(self) -> str:
        return " ".join(self.told) or "The fault could not be traced to a line."

    @property
    def place(self) -> str:
        """The same in few words, or nothing if no place was found."""
        edit = next((x for x in self.edits if x.function.split(".")[-1] == self.function), None)
        edit = edit or next(iter(self.edits), None)
        parts = [f"It shows at line {self.line} of the script."] if self.line else []
        if self.module:
            parts.append(f"The first torch module that differs is `{self.module}`.")
        if self.function:
            lead = "The time goes to" if self.profile else "It arises in"
            parts.append(f"{lead} `{self.function}`.")
        if edit:
            parts.append(f"`{edit.function}` in `{edit.file}` changed between the two.")
        return " ".join(parts)

    @property
    def details(self) -> str:
        return "\n\n".join(edit.diff for edit in self.edits)

    def listing(self) -> Listing | None:
        return self.profile.listing() if self.profile else None

    def bars(self) -> Bars | None:
        return self.profile.bars() if self.profile else None

    def record(self) -> Figures:
        names = ("line", "module", "function", "line_beyond_rounding", "module_beyond_rounding")
        return {name: getattr(self, name) for name in names}


def find(sides: Sides, fault: Measurement, settings: Settings, profile: bool = True) -> Divergence:
    """`fault` is what a comparison of these two sides found."""
    found, trial = Divergence(), Trial(*sides, settings, seeded=True)
    place, sites, blamed = Place(0, f"{sides[1].function}()"), list[Site](), False
    with progress.step("Looking for the line"):
        if isinstance(fault, Errors) and fault.fault:
            place, sites, blamed = fault.fault[0], list(fault.fault[1].frames[::-1]), True
        elif isinstance(fault, Warnings):
            place, sites, blamed = fault.new[0].place, fault.new[0].frames[::-1], True
        elif isinstance(fault, Values):
            _trace(found, sides, settings)
            place = Place(found.line_beyond_rounding or found.line or 0) if trial.plain else place
        elif isinstance(fault, ColdTimes) and fault.lead:
            place = fault.lead.place
            found.profile = profiles.of_statement(trial, fault.lead) if profile else None
        elif isinstance(fault, Timing) and profile:
            found.profile = profiles.compare_profiles(*sides)
        elif isinstance(fault, Footprint):
            place = fault.heaviest
        name = Path(sides[1].workload.filename).stem.strip("<>")
        own = [line for file, line, _ in sites if Path(file).stem.strip("<>") == name]
        found.line = found.line or next(iter(own), None) or place.line or None
        if found.line and not found.told:
            found.told.append(f"It shows at {trial.where(Place(found.line))}.")
        _blame(found, trial, place, sites if blamed else [])
    return found


def _trace(found: Divergence, sides: Sides, settings: Settings) -> None:
    """Run the script again, reading its variables after every statement."""
    workload = sides[0].workload
    if not sides[0].form:
        call = f"\n{sides[0].function}(**{sides[0].arguments!r})\n"
        workload = Workload(workload.path, source=workload.source + call)
        workload.form, workload.entry = "program", sides[0].function
    good, bad = (workload.on(side.subject) for side in sides)
    trial = Trial(good, bad, replace(result.screening(settings), focus=None))
    trial.trace = trial.outline.names_by_line()
    values = VALUE.compare(trial)
    assert isinstance(values, Values)
    length = len(sides[0].workload.source.split("\n"))
    ordered = [
        one for one in values.outputs if one in values.differing and 0 < one.place.line <= length
    ]
    gross = [one for one in ordered if not values.outcomes[one].difference.rounding]
    for first, attribute in zip(
        _firsts(ordered, gross, layers=False), ("line", "line_beyond_rounding"), strict=False
    ):
        setattr(found, attribute, first.place.line)
        opening = (
            "They first differ by more than rounding" if found.told else "The sides first differ"
        )
        account = values.outcomes[first].difference.account()
        found.told.append(
            f"{opening} after {trial.where(first.place)}, in {values.yields.name(first)}:"
            f" {account[0].lower()}{account[1:]}"
        )
    for first, attribute in zip(
        _firsts(ordered, gross, layers=True), ("module", "module_beyond_rounding"), strict=False
    ):
        name, kind, *_ = first.name.split("|")
        if not name:  # the model was given different inputs
            break
        how = " by more than rounding" if found.module else ""
        setattr(found, attribute, name)
        found.told.append(f"The first torch module whose output differs{how} is `{name}` ({kind}).")


def _firsts(ordered: list[Output], gross: list[Output], layers: bool) -> list[Output]:
    firsts = (
        [one for one in group if (one.kind == "layer") == layers][:1] for group in (ordered, gross)
    )
    return list(dict.fromkeys(one for first in firsts for one in first))


def _blame(found: Divergence, trial: Trial, place: Place, frames: list[Site]) -> None:
    """Name a function, and show those that ran there and whose source has changed."""
    good, bad = (case.subject for case in trial.cases)
    ran: list[Site] = []
    with suppress(SubjectError):
        chains = (
            trial.run(1, 0, [], profile=place).stacks
            if not frames and (place.line or place.name)
            else []
        )
        ran = list(
            dict.fromkeys((file, line, name) for chain, _ in chains for file, line, name in chain)
        )
    if found.profile:
        by_frame = dict(zip(frames_of(ran), ran, strict=True))
        frames = [by_frame[frame] for frame in found.profile.blamed if frame in by_frame]
        found.function = found.profile.blamed[0].function if found.profile.blamed else None
        found.told.append(found.profile.sentence)
    elif theirs := [
        site
        for site in frames
        if source_diffs.installed_path(site[0], bad) or not Path(site[0]).is_absolute()
    ]:
        file, line, found.function = theirs[0]
        found.told.append(
            f"The deepest frame is `{found.function}`, at"
            f" {source_diffs.installed_path(file, bad) or file} line {line}."
        )
    edits = source_diffs.edits(frames, good, bad) or source_diffs.edits(ran, good, bad)
    found.edits = edits[:MAX_EDITS]
    if edits:
        names = ", ".join(f"`{edit.function}` ({edit.file})" for edit in found.edits)
        more = f", and {len(edits) - MAX_EDITS} more" if edits[MAX_EDITS:] else ""
        found.told.append(f"Of the functions that run there, these have changed: {names}{more}.")
    if len(edits) == 1 and not found.function:
        found.function = edits[0].function.split(".")[-1]
