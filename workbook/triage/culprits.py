"""Which of the changes between two subjects bring the fault."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from workbook import progress
from workbook.errors import BuildError
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import ERROR
from workbook.measure.finding import Finding, Weight
from workbook.measure.question import Question
from workbook.measure.result import Figures, Measurement, Verdict, Words
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case, Workload
from workbook.triage import strategies, why_wording
from workbook.triage.candidates.changes import PYTHON, Change, Mixes
from workbook.triage.oracle import Oracle, Step
from workbook.triage.remedy import Remedy

MAX_GROUPS = 10

Group = tuple[Change, ...]
CulpritDoubt = Literal[
    "good_side_not_rebuilt",  # made again from its pins, it was not shown to be good
    "not_among_changes",  # the good side with all of them is not bad
    "unconfirmed",  # a group that screening chose failed the full comparison
    "no_cure",  # the bad side without the groups was not shown to be good
]


@dataclass(frozen=True, repr=False, kw_only=True)
class Culprits(Measurement):
    """Each group brings a fault by itself, and no change can be left out of one."""

    kind = "culprits"

    differences: Sequence[Change]  # all that were searched
    immovable: Sequence[str]  # packages that differ too, but cannot be installed elsewhere
    groups: Sequence[Group]
    uncovered: Mapping[Group, Finding]  # the faults that showed only once an earlier one was cured
    cure: Remedy | None  # undoing the groups, and the changes that cannot stay without them
    tried: Mapping[Group, Step]
    doubt: CulpritDoubt | None
    unconfirmed: Group

    @property
    def changes(self) -> list[Change]:
        return [change for group in self.groups for change in group]

    @property
    def verdict(self) -> Verdict:
        return "reproduced" if self.groups and not self.doubt else "inconclusive"

    @property
    def remedy(self) -> str:
        """What gets the user working again, as it was confirmed."""
        return self.cure.sentence if self.cure else ""

    def describe(self) -> Words:
        return why_wording.of_culprits(self)

    def record(self) -> Figures:
        groups = [list(map(str, group)) for group in self.groups]
        return {"changes": list(map(str, self.differences)), "groups": groups}


class Found(NamedTuple):
    culprits: Culprits
    oracles: Mapping[Group, Oracle]  # that follow each group's fault


def find(
    oracle: Oracle, question: Question, workload: Workload, mixes: Mixes, used: Collection[str]
) -> Found:
    """`used` names the packages that the workload loads: the others are suspected only last."""
    search = _GroupSearch(oracle, question, workload, mixes, used)
    return Found(search.run(), search.oracles)


class _GroupSearch:
    def __init__(
        self,
        oracle: Oracle,
        question: Question,
        workload: Workload,
        mixes: Mixes,
        used: Collection[str],
    ) -> None:
        self._first_oracle = self._oracle = oracle
        self._question, self._workload, self._mixes, self._used = question, workload, mixes, used
        self.oracles: dict[Group, Oracle] = {}
        self._tried: dict[Group, Step] = {}
        self._confirmed: set[tuple[Oracle, Group]] = set()
        self._is_suite = workload.form == "suite"
        self._countdown = progress.Countdown(2)
        # The changes of the side that the oracle's own ends have shown to be bad.
        self._known_bad = None if mixes.are_rebuilt or mixes.fixed else tuple(mixes.changes)

    def run(self) -> Culprits:
        remaining = tuple(self._mixes.changes)
        if self._mixes.are_rebuilt and self._is_bad(()) is not False:
            return self._result("good_side_not_rebuilt")
        if not remaining or not self._is_bad(remaining):
            return self._result("not_among_changes")
        while len(self.oracles) < MAX_GROUPS:
            group = self._confirmed_smallest(remaining)
            if not self._is_confirmed(group):
                return self._result("unconfirmed", group)
            progress.tell(why_wording.guilty(self._blamed(group)))
            with progress.step(f"Trying the bad side without {why_wording.names_of(group)}"):
                self.oracles[self._blamed(group)] = self._oracle
                remaining = self._remaining()
                if not remaining:  # which leaves the good side itself
                    return self._result()
                cure = self._oracle.confirm(partial(self._cases, remaining), expects_fault=False)
                if cure.is_bad:
                    continue
                afresh = self._afresh(remaining, cure)
            if not afresh or not _has_grave_fault(afresh):
                is_good = cure.judged == "good"
                if self._is_suite:  # the advice is then only what the whole suite has passed
                    is_good = afresh is not None and afresh.fault.verdict == "not_reproduced"
                return self._result(None if is_good else "no_cure")
            self._oracle, self._known_bad = afresh, remaining
            progress.tell(why_wording.another_fault(self._blamed(group), afresh.ends))
        return self._result("no_cure")

    def _afresh(self, remaining: Group, cure: Step) -> Oracle | None:
        """A failure hides all that comes after it, so the cured side is compared afresh."""
        if cure.judged == "good" and self._oracle.measure is not ERROR and not self._is_suite:
            return None
        is_asked = cure.judged == "good"  # else it fails in another way, whatever was asked
        question = self._question if is_asked else replace(self._question, measure=ERROR.name)
        try:
            undone = why_wording.names_of([change for group in self.oracles for change in group])
            cured = self._mixes.subject(remaining, f"{self._mixes.bad.label} with the old {undone}")
            cases = Sides(self._mixes.good, cured).map(self._workload.on)
            if not self._is_suite:
                glance = Oracle(compare.comparison_of(cases, question.for_a_glance()), question)
                if not _has_grave_fault(glance):
                    return glance
            return Oracle.of(cases, question)
        except BuildError:
            return None

    def _result(self, doubt: CulpritDoubt | None = None, unconfirmed: Group = ()) -> Culprits:
        uncovered, cure, before = {}, None, self._first_oracle
        for group, oracle in self.oracles.items():
            if oracle.ends is not before.ends:
                uncovered[group], before = oracle.fault, oracle
        if not doubt:
            cured = self._mixes.subject(self._remaining())
            cure = Remedy.between(self._mixes.bad, cured, self._mixes.good.label)
        return Culprits(
            differences=self._mixes.changes,
            immovable=self._mixes.fixed,
            groups=list(self.oracles),
            uncovered=uncovered,
            cure=cure,
            tried=self._tried,
            doubt=doubt,
            unconfirmed=unconfirmed,
            made_by=self._oracle.ends.made_by,
        )

    def _remaining(self) -> Group:
        """The changes that can stay without those that are blamed so far."""
        blamed = [change for group in self.oracles for change in group]
        return self._in_order(self._mixes.without(blamed))

    def _confirmed_smallest(self, among: Group) -> Group:
        """One quick step that was wrong by chance could leave an innocent change in the group."""
        group = self._smallest(among)
        is_plain = len(self._blamed(group)) == 1 and self._is_confirmed(group)
        return self._smallest(among) if not is_plain and self._oracle.slow_down() else group

    def _smallest(self, among: Group) -> Group:
        self._countdown = progress.Countdown(2 * math.ceil(math.log2(len(among))) + 1)
        likely = tuple(filter(self._is_likely, among))
        if likely and self._is_bad_if_completed(likely):
            among = likely
        chosen = strategies.smallest(among, self._is_bad_if_completed)
        group = self._in_order(self._mixes.completed(chosen))
        # A change may be in the group only because it pulls the culprit in, or pins it.
        for change in tuple(group):
            rest = tuple(other for other in group if change not in self._needed_by(other))
            if change in group and rest and self._is_enough(rest):
                group = rest
        return group

    def _is_enough(self, chosen: Group) -> bool:
        """In a suite, that they fail the same tests is enough, even if in another way."""
        if self._is_bad(chosen) is not None:
            return bool(self._is_bad(chosen))
        wider = self._oracle.for_any_failure()
        if wider.screen(chosen, partial(self._cases, chosen)).is_bad:
            self._oracle = wider
        return self._oracle is wider and bool(self._is_bad(chosen))

    def _needed_by(self, change: Change) -> frozenset[Change]:
        return self._mixes.with_requirements([change])

    def _blamed(self, group: Group) -> Group:
        """What a culprit merely requires is none: the group was not bad with that alone."""

        def is_merely_required(change: Change) -> bool:
            needed = self._needed_by(change)
            return any(change in self._needed_by(other) for other in group if other not in needed)

        return tuple(change for change in group if not is_merely_required(change))

    def _is_likely(self, change: Change) -> bool:
        return change.kind != "package" or change.name == PYTHON or change.name in self._used

    def _is_bad_if_completed(self, changes: Iterable[Change]) -> bool | None:
        return self._is_bad(self._in_order(self._mixes.completed(changes)))

    def _is_bad(self, chosen: Group) -> bool | None:
        if chosen == self._known_bad:
            return True
        with self._countdown.step(f"Trying {why_wording.names_of(chosen)}"):
            self._tried[chosen] = self._oracle.screen(chosen, partial(self._cases, chosen))
        return self._tried[chosen].is_bad

    def _is_confirmed(self, group: Group) -> bool:
        def cases() -> Sides[Case]:
            subjects = Sides(self._mixes.control(group), self._mixes.subject(group))
            return subjects.map(self._workload.on)

        if group != self._known_bad and (self._oracle, group) not in self._confirmed:
            with progress.step(f"Confirming {why_wording.names_of(group)}"):
                if not self._oracle.confirm(cases).is_bad:
                    return False
        self._confirmed.add((self._oracle, group))
        return True

    def _in_order(self, changes: Collection[Change]) -> Group:
        return tuple(change for change in self._mixes.changes if change in changes)

    def _cases(self, chosen: Group) -> Sides[Case]:
        return Sides(self._mixes.good, self._mixes.subject(chosen)).map(self._workload.on)


def _has_grave_fault(oracle: Oracle) -> bool:
    is_of_tests = oracle.ends.survey is not None  # where only grave faults are sought
    is_grave = is_of_tests or oracle.fault.weight is Weight.FULL
    return oracle.fault.verdict == "reproduced" and is_grave
