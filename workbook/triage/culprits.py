"""Which of the changes between two subjects bring a fault."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from workbook import progress
from workbook.errors import BuildError
from workbook.measure.comparison import compare, suites
from workbook.measure.comparison.measures import ERROR
from workbook.measure.comparison.result import Comparison
from workbook.measure.errors import Errors
from workbook.measure.finding import Finding, Weight
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case, Workload
from workbook.text import listed
from workbook.triage import search
from workbook.triage.candidates.changes import PYTHON, Change, Group, Mixes, names_of
from workbook.triage.candidates.suspects import Evidence
from workbook.triage.guilty import Guilty, GuiltyChanges
from workbook.triage.oracle import Lead, Oracle, Trial, compare_ends

MAX_GROUPS = 10
MAX_NAMED = 3  # packages that are tried alone, since the evidence points to them
HIDDEN_RUNS = 3  # of tests that fail only once a culprit is undone
NO_CURE = "the bad side without that was not shown to be good"


class Rest(NamedTuple):
    """How the bad side fares once some changes are undone."""

    has_fault: bool | None  # the one that is followed
    ends: Comparison | None = None  # of the fault to follow next, if that takes new ones
    is_cured: bool = False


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
        evidence: Evidence,
    ) -> None:
        """What the evidence points to is tried first, then the `suspects`, and then the rest."""
        self._workload, self._mixes, self._question = workload, mixes, question
        self._suspects, self._evidence = suspects, evidence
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
        while len(self._guilty) < MAX_GROUPS:
            group, guilty = self._smallest(remaining)
            if len(remaining) > 1:
                progress.tell(f"Probably {listed(list(map(str, guilty.group)))}; confirming.")
            undone = [*self.found.changes, *guilty.group]
            rest = self._rest(undone)
            is_confirmed = self._is_confirmed(group, guilty.group, rest)
            self._oracle.follow(None)
            if not is_confirmed:
                if self._oracle.slow_down():
                    continue
                names = names_of(group)
                return f"{names} seemed guilty, and a full comparison did not confirm that"
            self._guilty.append(guilty)
            progress.tell(f"{guilty.brings} a fault.")

            remaining = self._mixes.without(undone)
            if rest.ends:
                self._follow(rest.ends, remaining)
            elif not rest.has_fault:
                return "" if rest.is_cured else NO_CURE
        return NO_CURE

    def _rest(self, undone: Sequence[Change]) -> Rest:
        remaining = self._mixes.without(undone)
        if not remaining:  # which leaves the good side itself
            return Rest(has_fault=None, is_cured=True)
        label = f"{self._mixes.bad.label} with the old {names_of(undone)}"
        with progress.step(f"Trying the bad side without {names_of(undone)}"):
            try:
                cases = self._cases(remaining, label)
                if self._workload.kind.has_parts:
                    return self._rest_of_suite(remaining, cases)
                return self._rest_of_script(remaining, cases)
            except BuildError:
                return Rest(has_fault=None)

    def _cure(self, remaining: Group) -> Trial:
        """Of the fault in its first form."""
        lead = self._oracle.lead
        self._oracle.follow(None)
        cure = self._oracle.confirm_good(remaining)
        self._oracle.lead = lead
        return cure

    def _rest_of_script(self, remaining: Group, cases: Sides[Case]) -> Rest:
        """A failure hides all that comes after it, so the cured side is compared afresh."""
        cure, question = self._cure(remaining), self._question
        is_good = cure.judged == "good"
        if cure.has_fault or (is_good and self._oracle.lead.measure != ERROR.name):
            return Rest(cure.has_fault, is_cured=is_good)
        if not is_good:  # it fails in another way, whatever was asked
            question = replace(question, measure=ERROR.name)
        afresh = compare.comparison_of(cases, question.for_a_glance())
        if _has_grave_fault(afresh):
            afresh = compare_ends(cases, question)
        return Rest(
            has_fault=False if is_good else None,
            ends=afresh if _has_grave_fault(afresh) else None,
            is_cured=is_good,
        )

    def _rest_of_suite(self, remaining: Group, cases: Sides[Case]) -> Rest:
        """The whole suite runs again only once the few tests of every known fault pass."""
        lead, known, question = self._oracle.lead, self._ends.survey, self._question
        tests, afresh = lead.finding.cases.bad.tests, None
        if known and lead.measure == ERROR.name and lead.is_steady and not tests.with_others:
            afresh = suites.of_known_faults(cases, question, known)
        elif (cure := self._cure(remaining)).has_fault:
            return Rest(has_fault=True)
        elif cure.judged != "good":
            question = replace(question, measure=ERROR.name)
        afresh = afresh or compare_ends(cases, question.with_effort(steady_runs=HIDDEN_RUNS))
        has_passed = afresh.survey and lead.finding.place in afresh.survey.passed.bad
        return Rest(
            has_fault=False if has_passed else None,
            ends=afresh if _has_grave_fault(afresh) else None,
            is_cured=afresh.measures[afresh.lead] == "not_reproduced",
        )

    def _is_confirmed(self, group: Group, blamed: Group, rest: Rest) -> bool:
        """One quick step that was wrong by chance could have put an innocent change in it."""
        lead = self._oracle.lead
        is_on_one_python = self._mixes.control(group) is self._mixes.good
        if len(blamed) == 1 and lead.is_steady and rest.has_fault is False and is_on_one_python:
            return True  # the fault came with it, and went without it

        def cases() -> Sides[Case]:
            subjects = Sides(self._mixes.control(group), self._mixes.subject(group))
            return subjects.map(self._workload.on)

        with progress.step(f"Confirming {names_of(group)}"):
            if group != self._bad_end and not self._oracle.confirm(cases).has_fault:
                return False
            if len(blamed) == 1 or lead.screening == lead.in_full:
                return True
            in_full = Oracle(replace(lead, screening=lead.in_full), self._cases, names_of)
            smaller = filter(None, (self._without(change, group) for change in blamed))
            return not any(step.is_alike for step in in_full.check(smaller))

    def _smallest(self, among: Group) -> tuple[Group, Guilty]:
        """A mix that has the fault, and what is to blame in it."""
        named = self._named(self._oracle.lead.finding, self._ends, among)
        first = self._likeliest(among, named)
        *_, chosen = first, *search.smallest(first, search.subsets, self._have_fault)
        group = self._mixes.completed(chosen)
        # A change may be in the group only because it pulls the culprit in, or pins it, or gives
        # the fault its present form.
        for smaller in search.smallest(group, self._without_one, self._are_alike):
            group = smaller
            if akin := self._oracle.steps[group].akin:
                self._oracle.follow(akin)
        blamed = self._blamed(group, [change for change in named if change in group][:1])
        others = [change for change in chosen if change in self._outermost(group)]
        supports = tuple(change for change in others if change not in blamed)
        return group, Guilty(blamed, self._ends, self._oracle.lead, supports)

    def _without_one(self, group: Group) -> Iterator[Group]:
        return filter(None, (self._without(change, group) for change in self._outermost(group)))

    def _are_alike(self, mixes: Iterable[Group]) -> Iterator[bool]:
        return (step.is_alike for step in self._oracle.check(mixes))

    def _trial_without(self, change: Change, group: Group) -> Trial:
        rest = self._without(change, group)
        return next(self._oracle.check([rest])) if rest else Trial("good")

    def _blamed(self, group: Group, named: Sequence[Change]) -> Group:
        """Not those without which the mix merely breaks, as old wheels do on a new NumPy.

        If that holds for all the outermost, it may be the `named` one that they require.
        """
        outermost = self._outermost(group)
        for changes in (outermost, named):
            trials = {change: self._trial_without(change, group) for change in changes}
            good = tuple(change for change in changes if trials[change].judged == "good")
            if shown := good or tuple(change for change in changes if _loads(trials[change])):
                return shown
        return outermost

    def _has_fault(self, mix: Group) -> bool | None:
        return mix == self._bad_end or next(self._oracle.have_fault([mix]))

    def _have_fault(self, chosen: Iterable[Group]) -> Iterator[bool | None]:
        mixes = map(self._mixes.completed, chosen)
        while batch := list(islice(mixes, self._oracle.width)):
            list(self._oracle.check(mix for mix in batch if mix != self._bad_end))
            yield from map(self._has_fault, batch)

    def _named(self, finding: Finding, ends: Comparison | None, among: Group) -> list[Change]:
        packages = {change.name: change for change in among if change.kind == "package"}
        return [
            packages[name] for name in self._evidence.of_fault(finding, ends) if name in packages
        ]

    def _likeliest(self, among: Group, named: Sequence[Change]) -> Group:
        """The first of ever larger guesses that has the fault."""
        for change in named[:MAX_NAMED]:
            if guess := self._if_it_has_fault((change,), among):
                return guess
        likely = tuple(filter(self._is_likely, among))
        return likely if likely and self._has_fault(self._mixes.completed(likely)) else among

    def _if_it_has_fault(self, guess: Group, among: Group) -> Group | None:
        """A package that stayed behind may not load beside the guess, and then comes along."""
        mix = self._mixes.completed(guess)
        if self._has_fault(mix):
            return guess
        trial = self._oracle.steps[mix]
        if trial.result and not _loads(trial):
            for change in self._named(trial.result, None, among):
                if change not in mix:
                    return self._if_it_has_fault((*guess, change), among)
        return None

    def _without(self, change: Change, group: Group) -> Group:
        return tuple(other for other in group if change not in self._needed_by(other))

    def _needed_by(self, change: Change) -> Group:
        return self._mixes.with_requirements([change])

    def _outermost(self, group: Group) -> Group:
        """Those that no other one merely requires."""

        def is_merely_required(change: Change) -> bool:
            needed = self._needed_by(change)
            return any(change in self._needed_by(other) for other in group if other not in needed)

        return tuple(change for change in group if not is_merely_required(change))

    def _is_likely(self, change: Change) -> bool:
        return change.kind != "package" or change.name in (PYTHON, *self._suspects)

    def _cases(self, mix: Group, label: str = "") -> Sides[Case]:
        return Sides(self._mixes.good, self._mixes.subject(mix, label)).map(self._workload.on)


def _loads(trial: Trial) -> bool:
    """Whether it was built, and the libraries in it could be imported."""
    if not isinstance(trial.result, Errors):
        return trial.judged != "skipped"
    frames = [frame for failed in trial.result.examples.bad for frame in failed.failure.frames]
    return not any("-packages/" in file and name == "<module>" for file, _, name in frames)


def _has_grave_fault(comparison: Comparison) -> bool:
    is_of_tests = comparison.survey is not None  # where only grave faults are sought
    is_grave = is_of_tests or comparison.results[comparison.lead].weight is Weight.FULL
    return comparison.verdict == "reproduced" and is_grave
