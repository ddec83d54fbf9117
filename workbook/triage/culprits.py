"""Which of the changes between two subjects bring a fault."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from workbook import progress
from workbook.errors import BuildError
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import ERROR
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Weight
from workbook.measure.question import Question
from workbook.measure.result import Figures, Listing, Measurement, Verdict, Words
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case, Workload
from workbook.text import listed, plural
from workbook.triage import search
from workbook.triage.candidates.changes import PYTHON, Change, Group, Mixes, names_of
from workbook.triage.oracle import Lead, Oracle, Trial, compare_ends

MAX_GROUPS, MAX_ROWS = 10, 30
NO_CURE = "the bad side without that was not shown to be good"


class Guilty(NamedTuple):
    """Changes that bring a fault by themselves, and of which none can be left out."""

    group: Group
    ends: Comparison  # in which that fault was seen
    lead: Lead

    @property
    def brings(self) -> str:
        changes = listed(list(map(str, self.group)))
        return f"{changes} together bring" if len(self.group) > 1 else f"{changes} brings"


@dataclass(frozen=True, repr=False, kw_only=True)
class GuiltyChanges(Measurement):
    kind = "culprits"

    differences: Sequence[Change]  # all that were searched
    immovable: Sequence[str]  # packages that differ too, but cannot be installed elsewhere
    guilty: Sequence[Guilty]
    tried: Mapping[Group, Trial]
    doubt: str  # why undoing those is not known to cure the bad side, to follow "but"

    @property
    def changes(self) -> list[Change]:
        return [change for guilty in self.guilty for change in guilty.group]

    @property
    def verdict(self) -> Verdict:
        return "inconclusive" if self.doubt else "reproduced"

    def describe(self) -> Words:
        remarks = []
        if self.immovable:
            immovable = listed(self.immovable)
            remarks.append(f"These differ too, but cannot be installed elsewhere: {immovable}.")
        rows = [(names_of(mix), step.judged, step.reason) for mix, step in self.tried.items()]
        listing = Listing(["The good side, with these changed", "judged", ""], rows[:MAX_ROWS])
        return Words(self._sentences(), remarks, listing=listing if rows else None)

    def _sentences(self) -> list[str]:
        among = f"Of {plural(len(self.differences), 'difference')} between the sides"
        if not self.guilty:
            return [f"{among}, none is blamed: {self.doubt}."]
        sentences = [f"{among}, {self.guilty[0].brings} the fault."]
        for before, guilty in pairwise(self.guilty):
            if guilty.ends is before.ends:
                sentences.append(f"Apart from that, {guilty.brings} it too.")
            else:
                sentences.append(f"Once that is undone, {guilty.brings} another fault.")
                sentences.append(guilty.lead.finding.words.sentences[0])
        if self.doubt:
            return [*sentences, f"But {self.doubt}."]
        those = "those" if len(self.guilty) > 1 else "that"
        return [*sentences, f"Without {those}, the bad side is good."]

    def record(self) -> Figures:
        groups = [list(map(str, guilty.group)) for guilty in self.guilty]
        return {"changes": list(map(str, self.differences)), "groups": groups}


class CulpritSearch:
    """Finds a smallest guilty group, undoes it, and goes on until the bad side is good.

    Invariant: the good side with the remaining changes has the oracle's fault.
    """

    def __init__(
        self,
        workload: Workload,
        mixes: Mixes,
        ends: Comparison,
        question: Question,
        suspects: Collection[str],
    ) -> None:
        """`suspects` names the packages to try before the others."""
        self._workload, self._mixes, self._question = workload, mixes, question
        self._suspects = suspects
        self._guilty: list[Guilty] = []
        self._oracles: list[Oracle[Group]] = []  # one for each fault
        self._doubt = "the search did not get to its end"
        self._follow(ends, None if mixes.are_rebuilt or mixes.immovable else tuple(mixes.changes))

    def _follow(self, ends: Comparison, mix: Group | None) -> None:
        """`mix` is the one that the bad end is, if it is one."""
        self._ends, self._bad_end = ends, mix
        self._oracle = Oracle(Lead.of(ends, self._question), self._cases, names_of)
        self._oracles.append(self._oracle)

    @property
    def found(self) -> GuiltyChanges:
        """All that is known so far."""
        return GuiltyChanges(
            differences=self._mixes.changes,
            immovable=self._mixes.immovable,
            guilty=list(self._guilty),
            tried={mix: one for oracle in self._oracles for mix, one in oracle.steps.items()},
            doubt=self._doubt,
            made_by=self._ends.made_by,
        )

    def run(self) -> GuiltyChanges:
        self._doubt = self._why_mixes_cannot_tell() or self._find_all()
        return self.found

    def _why_mixes_cannot_tell(self) -> str:
        if self._mixes.are_rebuilt:
            (good,) = self._oracle.check([()])
            if good.judged == "skipped":
                return f"the good side does not run when built from its pins ({good.reason})"
            if good.judged != "good":
                return "the good side is not good when built from its pins, so it has more in it"
        everything = tuple(self._mixes.changes)
        if everything and self._has_fault(everything):
            return ""
        if everything and (reason := self._oracle.steps[everything].reason):
            return f"the bad side does not run when built from its pins ({reason})"
        return "what brings the fault is no package, Python or variable that can be changed here"

    def _find_all(self) -> str:
        """Returns the doubt that is left, if any."""
        remaining = tuple(self._mixes.changes)
        for _ in range(MAX_GROUPS):
            group, is_confirmed = self._confirmed_smallest(remaining)
            if not is_confirmed:
                names = names_of(group)
                return f"{names} seemed guilty, and a full comparison did not confirm that"
            self._guilty.append(Guilty(self._blamed(group), self._ends, self._oracle.lead))
            self._oracle.follow(None)
            progress.tell(f"{self._guilty[-1].brings} a fault.")

            remaining = self._mixes.without(self.found.changes)
            if not remaining:  # which leaves the good side itself
                return ""
            with progress.step(f"Trying the bad side without {names_of(group)}"):
                cure = self._oracle.confirm_good(remaining)
                if cure.has_fault:
                    continue
                afresh = self._afresh(remaining, cure)
            if not afresh or not _has_grave_fault(afresh):
                return "" if self._is_cured(cure, afresh) else NO_CURE
            self._follow(afresh, remaining)
        return NO_CURE

    def _afresh(self, remaining: Group, cure: Trial) -> Comparison | None:
        """A failure hides all that comes after it, so the cured side is compared afresh."""
        has_parts, question = self._workload.kind.has_parts, self._question
        if cure.judged != "good":  # it fails in another way, whatever was asked
            question = replace(question, measure=ERROR.name)
        elif self._oracle.lead.measure != ERROR.name and not has_parts:
            return None
        label = f"{self._mixes.bad.label} with the old {names_of(self.found.changes)}"
        try:
            cases = self._cases(remaining, label)
            if not has_parts:
                glance = compare.comparison_of(cases, question.for_a_glance())
                if not _has_grave_fault(glance):
                    return glance
            return compare_ends(cases, question)
        except BuildError:
            return None

    def _is_cured(self, cure: Trial, afresh: Comparison | None) -> bool:
        if self._workload.kind.has_parts:  # of which the cure ran only a few
            return afresh is not None and afresh.measures[afresh.lead] == "not_reproduced"
        return cure.judged == "good"

    def _confirmed_smallest(self, among: Group) -> tuple[Group, bool]:
        """One quick step that was wrong by chance could leave an innocent change in the group."""
        group = self._smallest(among)
        if len(self._blamed(group)) == 1 and self._confirm(group):
            return group, True
        if self._oracle.slow_down():
            self._oracle.follow(None)
            group = self._smallest(among)
        elif len(self._blamed(group)) == 1:
            return group, False
        return group, self._confirm(group)

    def _smallest(self, among: Group) -> Group:
        def have_fault(mixes: Iterable[Group]) -> Iterator[bool | None]:
            return (self._has_fault(self._mixes.completed(mix)) for mix in mixes)

        likely = tuple(filter(self._is_likely, among))
        if likely and self._has_fault(self._mixes.completed(likely)):
            among = likely
        *_, chosen = among, *search.smallest(among, search.subsets, have_fault)
        group = self._mixes.completed(chosen)
        # A change may be in the group only because it pulls the culprit in, or pins it, or gives
        # the fault its present form.
        for change in group:
            rest = tuple(other for other in group if change not in self._needed_by(other))
            if change not in group or not rest:
                continue
            (step,) = self._oracle.check([rest])
            if step.is_bad:
                group = rest
            if step.akin:
                self._oracle.follow(step.akin)
        return group

    def _has_fault(self, mix: Group) -> bool | None:
        return mix == self._bad_end or next(self._oracle.have_fault([mix]))

    def _confirm(self, group: Group) -> bool:
        def cases() -> Sides[Case]:
            subjects = Sides(self._mixes.control(group), self._mixes.subject(group))
            return subjects.map(self._workload.on)

        with progress.step(f"Confirming {names_of(group)}"):
            return group == self._bad_end or bool(self._oracle.confirm(cases).has_fault)

    def _needed_by(self, change: Change) -> Group:
        return self._mixes.with_requirements([change])

    def _blamed(self, group: Group) -> Group:
        """What a culprit merely requires is none: the group was not bad with that alone."""

        def is_merely_required(change: Change) -> bool:
            needed = self._needed_by(change)
            return any(change in self._needed_by(other) for other in group if other not in needed)

        return tuple(change for change in group if not is_merely_required(change))

    def _is_likely(self, change: Change) -> bool:
        return change.kind != "package" or change.name in (PYTHON, *self._suspects)

    def _cases(self, mix: Group, label: str = "") -> Sides[Case]:
        return Sides(self._mixes.good, self._mixes.subject(mix, label)).map(self._workload.on)


def _has_grave_fault(comparison: Comparison) -> bool:
    is_of_tests = comparison.survey is not None  # where only grave faults are sought
    is_grave = is_of_tests or comparison.results[comparison.lead].weight is Weight.FULL
    return comparison.verdict == "reproduced" and is_grave
