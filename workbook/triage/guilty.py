"""The changes that were found to bring a fault, and the words for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from workbook.measure.comparison.result import Comparison
from workbook.measure.result import Figures, Listing, Measurement, Verdict, Words
from workbook.text import listed, plural
from workbook.triage.candidates.changes import Change, Group, names_of
from workbook.triage.oracle import Lead, Trial

MAX_ROWS = 30


class Guilty(NamedTuple):
    """Changes that bring a fault by themselves, and of which none can be left out."""

    group: Group
    ends: Comparison  # in which that fault was seen
    lead: Lead
    supports: Group = ()  # innocent changes, without which the group cannot be tried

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

    def joined(self, other: "GuiltyChanges") -> "GuiltyChanges":
        """With what the search for another fault of the same sides has found."""
        known = [guilty.group for guilty in self.guilty]
        new = [guilty for guilty in other.guilty if guilty.group not in known]
        return replace(self, guilty=[*self.guilty, *new], doubt=self.doubt or other.doubt)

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
