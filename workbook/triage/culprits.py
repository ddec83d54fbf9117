"""Which of the changes between two subjects bring the fault."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from workbook import progress
from workbook.measure.result import Figures, Measurement, Verdict, Words
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case, Workload
from workbook.triage import strategies, wording
from workbook.triage.candidates.changes import PYTHON, Change, Mixes
from workbook.triage.oracle import Oracle, Step

MAX_GROUPS = 5

Group = tuple[Change, ...]
CulpritDoubt = Literal[
    "not_among_changes",  # the good side with all of them is not bad
    "unconfirmed",  # a group that screening chose failed the full comparison
    "no_cure",  # the bad side without the groups was not shown to be good
]


@dataclass(frozen=True, repr=False, kw_only=True)
class Culprits(Measurement):
    """Each group brings the fault by itself, and no change can be left out of one."""

    kind = "culprits"

    differences: Sequence[Change]  # all that were searched
    immovable: Sequence[str]  # packages that differ too, but cannot be installed elsewhere
    groups: Sequence[Group]
    to_undo: Sequence[Change]  # the groups, and the changes that cannot stay without them
    good_pins: Mapping[str, str]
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
        return wording.how_to_undo(self)

    def describe(self) -> Words:
        return wording.of_culprits(self)

    def record(self) -> Figures:
        groups = [list(map(str, group)) for group in self.groups]
        return {"changes": list(map(str, self.differences)), "groups": groups}


def find(oracle: Oracle, workload: Workload, mixes: Mixes, used: Collection[str]) -> Culprits:
    """`used` names the packages that the workload loads: the others are suspected only last."""
    return _GroupSearch(oracle, workload, mixes, used).run()


class _GroupSearch:
    def __init__(
        self, oracle: Oracle, workload: Workload, mixes: Mixes, used: Collection[str]
    ) -> None:
        self._oracle, self._workload, self._mixes, self._used = oracle, workload, mixes, used
        self._groups: list[Group] = []
        self._tried: dict[Group, Step] = {}

    def run(self) -> Culprits:
        remaining = tuple(self._mixes.changes)
        if not remaining or not self._is_bad(remaining):
            return self._result("not_among_changes")
        while len(self._groups) < MAX_GROUPS:
            group = self._smallest(remaining)
            with progress.step(f"Confirming {wording.names_of(group)}"):
                if not self._is_confirmed(group):
                    return self._result("unconfirmed", group)
                self._groups.append(group)
                remaining = self._remaining()
                if not remaining:  # which leaves the good side itself
                    return self._result()
                cure = self._oracle.confirm(partial(self._cases, remaining), expects_fault=False)
            if not cure.is_bad:
                break
        return self._result(None if cure.judged == "good" else "no_cure")

    def _result(self, doubt: CulpritDoubt | None = None, unconfirmed: Group = ()) -> Culprits:
        remaining = self._remaining()
        return Culprits(
            differences=self._mixes.changes,
            immovable=self._mixes.fixed,
            groups=self._groups,
            to_undo=[change for change in self._mixes.changes if change not in remaining],
            good_pins=self._mixes.good.pins,
            tried=self._tried,
            doubt=doubt,
            unconfirmed=unconfirmed,
            made_by=self._oracle.ends.made_by,
        )

    def _remaining(self) -> Group:
        """The changes that can stay without those that are blamed so far."""
        blamed = [change for group in self._groups for change in group]
        return self._in_order(self._mixes.without(blamed))

    def _smallest(self, among: Group) -> Group:
        likely = tuple(filter(self._is_likely, among))
        if likely and self._is_bad(likely):
            among = likely
        group = self._in_order(self._mixes.completed(strategies.smallest(among, self._is_bad)))
        # A change may be in the group only because it pulls the culprit in.
        for change in tuple(group):
            rest = tuple(other for other in group if change not in self._mixes.completed([other]))
            if change in group and rest and self._is_bad(rest):
                group = rest
        return group

    def _is_likely(self, change: Change) -> bool:
        return change.kind == "variable" or change.name == PYTHON or change.name in self._used

    def _is_bad(self, changes: Iterable[Change]) -> bool | None:
        chosen = self._in_order(self._mixes.completed(changes))
        if self._is_the_bad_side(chosen):
            return True
        with progress.step(f"Trying {wording.names_of(chosen)}"):
            self._tried[chosen] = self._oracle.screen(chosen, partial(self._cases, chosen))
        return self._tried[chosen].is_bad

    def _is_confirmed(self, group: Group) -> bool:
        if self._is_the_bad_side(group):
            return True
        return bool(self._oracle.confirm(partial(self._cases, group)).is_bad)

    def _is_the_bad_side(self, chosen: Group) -> bool:
        return len(chosen) == len(self._mixes.changes) and not self._mixes.fixed

    def _in_order(self, changes: Collection[Change]) -> Group:
        return tuple(change for change in self._mixes.changes if change in changes)

    def _cases(self, chosen: Group) -> Sides[Case]:
        return Sides(self._mixes.good, self._mixes.subject(chosen)).map(self._workload.on)
