"""Which of the changes between two subjects bring the fault."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial

from workbook import progress
from workbook.measure.result import Figures, Listing, Measurement, Step, Verdict
from workbook.subjects.workload import Sides, Workload
from workbook.text import listed, plural
from workbook.triage import strategies
from workbook.triage.candidates.changes import PYTHON, Change, Mixes
from workbook.triage.oracle import Oracle

MAX_GROUPS = 5


@dataclass(frozen=True, repr=False)
class Culprits(Measurement):
    """Each group brings the fault by itself, and no change can be left out of one."""

    kind = "culprits"
    mixes: Mixes
    groups: list[list[Change]]
    cure: Step | None  # the bad side without them, against the good one
    tried: dict[frozenset[Change], Step]
    doubt: str = ""

    @property
    def changes(self) -> list[Change]:
        return [change for group in self.groups for change in group]

    @property
    def verdict(self) -> Verdict:
        return "reproduced" if self.groups and not self.doubt else "inconclusive"

    @property
    def sentence(self) -> str:
        among = f"Of {plural(len(self.mixes.changes), 'difference')} between the sides"
        if not self.groups:
            return f"{among}, none is blamed: {self.doubt}."
        told = [
            listed(list(map(str, group))) + (" together" if group[1:] else "")
            for group in self.groups
        ]
        if told[1:]:
            text = f"{among}, each of these brings the fault by itself: {'; '.join(told)}."
        else:
            text = f"{among}, {told[0]} {'bring' if self.groups[0][1:] else 'brings'} the fault."
        return (
            f"{text} But {self.doubt}."
            if self.doubt
            else f"{text} Without that, the bad side is good."
        )

    @property
    def remedy(self) -> str:
        """What gets the user working again, as it was confirmed."""
        kept = self.mixes.without(self.changes)
        undone = [one for one in self.mixes.changes if one not in kept]
        packages = [one for one in undone if one.kind == "package" and one.name != PYTHON]
        steps = [
            f"use Python {one.good}"
            for one in undone
            if (one.kind, one.name) == ("package", PYTHON)
        ]
        if pins := [self.mixes.good.pins[one.name] for one in packages if one.good]:
            steps.append(f"run `pip install {shlex.join(pins)}`")
        if extra := [one.name for one in packages if not one.good]:
            steps.append(f"run `pip uninstall {shlex.join(extra)}`")
        for one in (one for one in undone if one.kind == "variable"):
            steps.append(
                f"unset `{one.name}`"
                if one.good is None
                else f"set `{one.name}={shlex.quote(one.good)}`"
            )
        return f"To get working again, {listed(steps)}."

    @property
    def remarks(self) -> list[str]:
        fixed = listed(self.mixes.fixed) if self.mixes.fixed else ""
        return [f"These differ too, but cannot be installed elsewhere: {fixed}."] if fixed else []

    def listing(self) -> Listing | None:
        rows = [
            (_names(self.mixes, chosen), step.judged, step.reason)
            for chosen, step in self.tried.items()
        ]
        return (
            Listing(["The good side, with these changed", "judged", ""], rows[:30])
            if rows
            else None
        )

    def record(self) -> Figures:
        return {
            "changes": list(map(str, self.mixes.changes)),
            "groups": [list(map(str, x)) for x in self.groups],
        }


def _names(mixes: Mixes, chosen: Collection[Change]) -> str:
    names = [one.name for one in mixes.changes if one in chosen]
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if names[8:] else "")


def find(oracle: Oracle, workload: Workload, mixes: Mixes, used: Collection[str]) -> Culprits:
    """`used` names the packages that the workload loads: the others are suspected only last."""
    everything, tried = frozenset(mixes.changes), dict[frozenset[Change], Step]()

    def sides(chosen: Collection[Change]) -> Sides:
        return workload.on(mixes.good), workload.on(mixes.subject(chosen))

    def is_bad(changes: Iterable[Change]) -> bool | None:
        chosen = mixes.completed(changes)
        if chosen == everything and not mixes.fixed:
            return True
        with progress.step(f"Trying {_names(mixes, chosen)}"):
            tried[chosen] = oracle.judge(chosen, lambda: sides(chosen))
        return tried[chosen].is_bad

    def smallest(among: Collection[Change]) -> list[Change]:
        ordered = [one for one in mixes.changes if one in among]
        likely = [one for one in ordered if one.kind == "variable" or one.name in (*used, PYTHON)]
        group = mixes.completed(
            strategies.smallest(likely if likely and is_bad(likely) else ordered, is_bad)
        )
        for one in (
            one for one in ordered if one in group
        ):  # one may only have pulled the culprit in
            rest = frozenset(x for x in group if one not in mixes.completed([x]))
            if one in group and rest and is_bad(rest):
                group = rest
        return [one for one in ordered if one in group]

    if not everything or not is_bad(everything):
        return Culprits(
            mixes,
            [],
            None,
            tried,
            "what brings the fault is no package, Python or variable that can be changed here",
        )
    groups: list[list[Change]] = []
    remaining, cure = everything, None
    while len(groups) < MAX_GROUPS:
        group = smallest(remaining)
        with progress.step(f"Confirming {_names(mixes, group)}"):
            whole = frozenset(group) == everything and not mixes.fixed
            if not whole and not oracle.confirm(partial(sides, group)).is_bad:
                doubt = (
                    f"{_names(mixes, group)} seemed to bring {'it too' if groups else 'the fault'},"
                    " and a full comparison did not confirm that"
                )
                return Culprits(mixes, groups, cure, tried, doubt)
            groups.append(group)
            remaining = mixes.without([one for found in groups for one in found])
            cure = (
                oracle.confirm(partial(sides, remaining), is_bad=False)
                if remaining
                else Step("good")
            )
        if not cure.is_bad:
            break
    doubt = (
        ""
        if cure and cure.judged == "good"
        else "the bad side without that was not shown to be good"
    )
    return Culprits(mixes, groups, cure, tried, doubt)
