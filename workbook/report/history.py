"""Several runs of one point as series: for each benchmark or claim, its state in each run."""

import ast
import os
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from workbook.measure.comparison.measures import ERROR, MEASURES
from workbook.measure.result import Verdict
from workbook.notebook.markup import Look, look
from workbook.records.archive import Stored
from workbook.records.model import CheckoutEntry, ClaimEntry, Evidence, Record, SubjectEntry
from workbook.report.gather import is_comparison
from workbook.subjects import set_up
from workbook.subjects.script_source import ScriptSource
from workbook.text import listed, shortened, shown

FINE = Look("○", "no worse", "clear")
UNSETTLED = Look("?", "not settled", "unsure")
NO_BASELINE = Look("–", "no baseline", "absent")
FAULTS = {
    "error": Look("✕", "fails", "broken"),
    "value": Look("■", "returns another result", "fault"),
    "time": Look("▲", "is slower", "fault"),
    "memory": Look("◆", "uses more memory", "fault"),
    "warning": Look("▼", "gives a new warning", "fault"),
}
WORSE = Look("●", "is worse", "fault")  # by any other measure
NOT_MEASURES = ("worse", "results_agree")  # among the claims of a comparison
SHORT_HASH, VALUE_ROOM = 10, 40  # characters


@dataclass(frozen=True, eq=False)
class Run:
    number: int  # from 1
    date: str  # with its number, if another run has the same
    record: Record
    notebook: Path

    @property
    def has_failed(self) -> bool:
        return self.record["status"] != "ok"

    @property
    def settings(self) -> Mapping[str, object]:
        return self.record["defaults"] | self.record["parameters"]

    @property
    def script(self) -> str:
        """Empty for a command."""
        path = str(self.settings.get("script") or "")
        return os.path.normpath(path) if path else ""

    @property
    def workload(self) -> str:
        return self.script or shlex.join(self.words("command"))

    def words(self, setting: str) -> list[str]:
        value = self.settings.get(setting)
        return list(map(str, value)) if isinstance(value, list) else []

    @property
    def sides(self) -> list[SubjectEntry]:
        """The good one and the bad one, if it compared two."""
        claims = self.record["claims"] if is_comparison(self.record) else []
        evidence = (claims[0]["evidence"] if claims else None) or Evidence()
        subjects = self.record["subjects"]
        return [subjects[side["subject"]] for side in evidence.get("sides", [])]

    @property
    def checkout(self) -> CheckoutEntry | None:
        """The bad side's."""
        return self.sides[-1].get("checkout") if self.sides else self.record.get("checkout")

    @property
    def commit(self) -> str:
        return self.checkout["commit"][:SHORT_HASH] if self.checkout else ""

    @property
    def baseline(self) -> "Baseline | None":
        if not self.sides:
            return None
        good = self.sides[0]
        return Baseline(tuple(self.words("good")), good["label"], good.get("checkout"))


class Baseline(NamedTuple):
    words: tuple[str, ...]  # as they were typed. What they stand for may move.
    label: str
    checkout: CheckoutEntry | None

    @property
    def name(self) -> str:
        """With a revision as it was typed, in place of its hash."""
        revisions = [word.rpartition("@")[2] for word in self.words if "@" in word]
        if not (self.checkout and len(revisions) == 1):
            return self.label
        short = self.checkout["commit"][:SHORT_HASH]
        return self.label if short in revisions[0] else self.label.replace(short, revisions[0])


@dataclass(frozen=True)
class State:
    look: Look
    claim: ClaimEntry
    faults: Mapping[str, str] = field(default_factory=dict)  # each one's sentence, by its measure
    clear: Sequence[str] = ()  # the measures in which it is known to have none
    code: str = ""  # of a benchmark, with the set-up that it uses and without its own name

    @property
    def words(self) -> str:
        return listed([fault_look(one).word for one in self.faults] or [self.look.word])


@dataclass
class Series:
    name: str  # its latest
    states: dict[Run, State]  # the oldest first, and only of the runs that have it
    earlier_names: list[str] = field(default_factory=list)

    @property
    def latest(self) -> Run:
        return list(self.states)[-1]

    @property
    def changes(self) -> list[Run]:
        """The runs in which its state was not that of the one before."""
        states = self.states
        return [
            now for before, now in pairwise(states) if states[before].words != states[now].words
        ]


class History:
    def __init__(self, stored: Sequence[Stored], axes: Sequence[str] = ()) -> None:
        days = Counter(map(_day, stored))
        self.runs: list[Run] = []
        for number, one in enumerate(stored, 1):
            date = _day(one) if days[_day(one)] == 1 else f"{_day(one)} (run {number})".strip()
            self.runs.append(Run(number, date, one.record, one.notebook))
        self.is_of_compare = is_of_compare(stored[-1].record)
        if self.is_of_compare:
            self.series = _of_benchmarks(self.runs)
        else:
            self.series = _of_claims(self.runs, axes)

    @property
    def ran(self) -> list[Run]:
        return [run for run in self.runs if not run.has_failed]

    @property
    def new_baselines(self) -> list[Run]:
        measured = [run for run in self.runs if run.baseline]
        return [now for before, now in pairwise(measured) if before.baseline != now.baseline]


def is_of_compare(record: Record) -> bool:
    return is_comparison(record) and record["investigation"].startswith("compare-")


def fault_look(measure: str) -> Look:
    return FAULTS.get(measure, WORSE)


def _day(stored: Stored) -> str:
    return stored.record.get("finished", "")[: len("YYYY-MM-DD")]


def _of_claims(runs: list[Run], axes: Sequence[str]) -> list[Series]:
    values = runs[-1].record["parameters"]
    at = ", ".join(
        f"{axis} {shortened(shown(values[axis]), VALUE_ROOM)}" for axis in axes if axis in values
    )
    by_id: dict[str, Series] = {}
    for run in runs:
        for claim in run.record["claims"]:
            id = claim["id"]
            series = by_id.setdefault(id, Series(f"{id} at {at}" if at else id, {}))
            series.states[run] = State(look(claim["verdict"], claim["role"]), claim)
    return [series for series in by_id.values() if len(series.states) > 1]


def _of_benchmarks(runs: list[Run]) -> list[Series]:
    """In the order of the latest script, after those that have left it."""
    by_name: dict[str, Series] = {}
    for run in runs:
        states = _states_in(run)
        for name, state in states.items():
            gone = [one for one in by_name.values() if one.name not in states]
            same = [one for one in gone if one.states[one.latest].code == state.code]
            if name in by_name:
                series = by_name.pop(name)
            elif same:  # it has been renamed
                old = by_name.pop(same[-1].name)
                series = Series(name, old.states, [*old.earlier_names, old.name])
            else:
                series = Series(name, {})
            series.states[run] = state
            by_name[name] = series
    return list(by_name.values())


def _states_in(run: Run) -> dict[str, State]:
    """A script without benchmarks, or a command, counts as one."""
    claims = {claim["id"]: claim for claim in run.record["claims"]}
    if run.has_failed or not claims:
        return {}
    main, source = next(iter(claims.values())), str(run.settings["source"])
    states = {}
    for name in _evidence(main).get("benchmarks", {}):
        evidence = _evidence(claims[name])
        state = _state(claims[name], evidence.get("measures", {}), evidence.get("sentences", {}))
        states[name] = replace(state, code=_code_of(name, source))
    if not states:
        by_measure = {id: claim for id, claim in claims.items() if id not in NOT_MEASURES}
        verdicts = {id: claim["verdict"] for id, claim in by_measure.items()}
        sentences = {id: claim["sentence"] for id, claim in by_measure.items()}
        states[run.workload] = replace(_state(main, verdicts, sentences), code=source)
    verdicts_of_parts = {state.claim["verdict"] for state in states.values()}
    if main["verdict"] == "inconclusive" and "inconclusive" not in verdicts_of_parts:
        # Something was left out of the whole comparison, so no part of it is known to be fine.
        return {name: State(UNSETTLED, main, code=state.code) for name, state in states.items()}
    return states


def _state(
    claim: ClaimEntry, verdicts: Mapping[str, Verdict], sentences: Mapping[str, str]
) -> State:
    if claim["verdict"] == "skipped":
        return State(NO_BASELINE, claim, clear=[ERROR.name])
    faults = {
        measure: sentences.get(measure, claim["sentence"])
        for measure, verdict in verdicts.items()
        if verdict == "reproduced"
    }
    if claim["verdict"] == "inconclusive" and _fails_on_both_sides(claim):
        faults = {ERROR.name: claim["sentence"]}
    if claim["verdict"] == "inconclusive" and not faults:
        return State(UNSETTLED, claim, clear=[ERROR.name] if ERROR.name not in verdicts else [])
    # A failure hides all else. Otherwise a measure is left out only where it had nothing to tell.
    unlisted: Verdict = "inconclusive" if ERROR.name in faults else "not_reproduced"
    clear = [
        one for one in {*MEASURES, *verdicts} if verdicts.get(one, unlisted) == "not_reproduced"
    ]
    return State(fault_look(next(iter(faults))) if faults else FINE, claim, faults, clear)


def _evidence(claim: ClaimEntry) -> Evidence:
    return claim["evidence"] or Evidence()


def _fails_on_both_sides(claim: ClaimEntry) -> bool:
    sides = _evidence(claim).get("sides", [])
    return bool(sides) and all(side.get("failed") for side in sides)


def _code_of(benchmark: str, source: str) -> str:
    script = ScriptSource(source, Path())
    if benchmark not in script.benchmarks:  # a line that is marked with %timeit
        return f"{benchmark}\n{source}"
    own = ast.unparse(ast.parse(set_up.only_for(benchmark, script)))
    return own.replace(f"def {benchmark}(", "def case(")
