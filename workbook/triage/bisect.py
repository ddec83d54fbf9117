"""Finding the release or commit that brought a problem, and the one that mended it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from workbook import progress
from workbook.host import parallel
from workbook.measure.comparison.compare import check_benchmark
from workbook.measure.comparison.measures import VALUE
from workbook.measure.comparison.result import Comparison
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage import search
from workbook.triage.bisection import Bisection, Boundary, Candidate
from workbook.triage.candidates import commits, releases
from workbook.triage.candidates.history import History
from workbook.triage.check import neighbours
from workbook.triage.check.ends import confirmed, first_look
from workbook.triage.intake.lists import projects
from workbook.triage.intake.scripts import commands, imports, trial
from workbook.triage.intake.scripts.given import Runnable, as_workload
from workbook.triage.intake.sides import pairing
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.oracle import Lead, Oracle, Trial

GOOD_END = 0
ONSET_RUNS = 3  # of each neighbour, since all that follows rests on the fault's being steady
MAX_LATER_CHANGES, MAX_DESCRIBED = 3, 10
BAD_MERGE_BASE = (
    "{} has the fault too, so it was mended on the good end's own branch: give a good end from"
    " before it"
)


def bisect(
    workload: Runnable,
    package: str | Path,
    good: str,
    bad: str,
    *,
    measure: str | None = None,
    find_fix: bool = False,
    benchmark: str | None = None,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
    device: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
    score: str | None = None,
    loss: str | None = None,
    margin: float | None = None,
    jobs: int | None = None,
) -> Bisection:
    """Find the first release after `good` on which the workload shows the problem.

    If `package` is the path of a git checkout, the ends are revisions and the search is of commits.
    Nothing is blamed unless the two ends differ, and the final neighbours differ too.
    Of a script's several benchmarks it follows the worst, or the one that `benchmark` names.
    """
    question = Question.from_options(
        measure, threshold, budget, rtol, atol, score, loss, margin
    ).for_a_search()
    shared = Shared(python, requirements, env, device=device)
    good, bad = (end.removeprefix(f"{package}==") for end in (good, bad))
    work = as_workload(workload)
    if benchmark:
        check_benchmark(benchmark, work.on(Subject()))
    history = history_of(work, package, good, bad, shared)
    with parallel.at_most(jobs):
        return Bisector.from_the_ends(history, replace(question, benchmark=benchmark)).run(find_fix)


def history_of(
    workload: Workload, package: str | Path, good: str, bad: str, shared: Shared
) -> History:
    """A package's releases, or a checkout's commits, with what the workload says that it needs."""
    if isinstance(package, Path) or "/" in package or package.startswith("."):
        folder = Path(package).expanduser()
        if not projects.is_package(folder):
            commands.follow_commits(workload)
        shared = replace(pairing.as_stated(shared, workload, [[]]), python=shared.python)
        shared = pairing.with_project(shared, workload, [folder])
        return commits.between(workload, folder, good, bad, shared)
    shared = pairing.as_stated(shared, workload, [[f"{package}=={end}"] for end in (good, bad)])
    return releases.between(workload, package, good, bad, pairing.with_project(shared, workload))


class Bisector:
    """Narrows a history down from its good and its bad end. `found` is all that is known so far."""

    def __init__(self, history: History, ends: Comparison, lead: Lead) -> None:
        """`ends` is the comparison that gave the lead. It need not be of this history's ends."""
        self._history = history
        self.likeliest: int | None = None  # to be the first bad one, so it is tried first
        self._are_ends_compared = False
        self._question: Question | None = None  # if the ends are its own to confirm
        self._start_from(ends, lead)

    def _start_from(self, ends: Comparison, lead: Lead, added: Sequence[str] = ()) -> None:
        history, self._lead = self._history, lead
        self._oracle = Oracle(lead, partial(history.cases, GOOD_END), self._name)
        self._oracle.steps[history.bad_end] = Trial("bad", lead.finding)
        self._named = [
            Candidate(label, history.short(index), history.is_yanked(index))
            for index, label in enumerate(history.labels)
        ]
        self._found = Bisection(
            package=history.package,
            noun=history.noun,
            candidates=self._named,
            bad_end=self._named[history.bad_end],
            ends=ends,
            lead=lead,
            added_packages=added,
            made_by=ends.made_by,
        )

    @classmethod
    def from_the_ends(cls, history: History, question: Question) -> "Bisector":
        def with_packages(added: list[str]) -> History:
            requirements = [*history.shared.requirements, *added]
            return replace(history, shared=replace(history.shared, requirements=requirements))

        def subjects_with(added: list[str]) -> tuple[Subject, Subject]:
            return with_packages(added).subjects(GOOD_END, history.bad_end)

        def attempt() -> tuple[Comparison, list[str]]:
            subjects, added = imports.with_imports(workload, subjects_with)
            commands.require_program(workload, subjects[0])
            return first_look(Sides(*subjects).map(workload.on), question), added

        workload = history.workload
        with progress.step("Comparing the two ends"):
            ends, added = trial.only_if_needed(workload, attempt)
        bisector = cls(with_packages(added), ends, Lead.of(ends, question))
        bisector._are_ends_compared, bisector._question = not ends.is_probable, question
        bisector._add(added_packages=added)
        return bisector

    @property
    def found(self) -> Bisection:
        if self._lead.finding.verdict != "reproduced":
            return self._found
        steps = {self._named[index]: step for index, step in sorted(self._oracle.steps.items())}
        return replace(self._found, steps=steps)

    def run(self, find_fix: bool) -> Bisection:
        package = self._history.package
        if self._lead.finding.verdict != "reproduced":
            return self.found
        with progress.step(f"Bisecting {package}"):
            self._find_onset()
        if self._question and not self._do_the_ends_stand(self._question):
            return self.run(find_fix)
        if not self.found.last_good or (self.found.ends.is_probable and not self.found.is_steady):
            return self.found
        progress.tell(self.found.blame, *self.found.about_later_changes())
        if find_fix:
            self._oracle.follow(None)
            with progress.step(f"Looking for a fix in {package}"):
                self._add(recovery=self._confirmed(self._recovery), searched_for_fix=True)
        return self.found

    def _do_the_ends_stand(self, question: Question) -> bool:
        """If they do not, it is ready to start again from better ones."""
        cases = self._history.cases(GOOD_END, self._history.bad_end)
        ends, stands = confirmed(self.found.ends, [self.found], cases, question)
        if stands:
            self._add(ends=ends)
        else:
            self._start_from(ends, Lead.of(ends, question), self._found.added_packages)
        return stands

    def _find_onset(self) -> None:
        """A change of values that a later one undoes is not the bad end's, so go on past it."""
        parents = list(self._history.parents)
        while True:
            onset = self._confirmed(partial(self._onset, parents))
            self._add(onset=onset, day=None, later=())
            if not onset or onset.doubt:
                return
            first_bad = self._named.index(onset.after)
            later = self._later_changes(first_bad)
            self._add(day=self._history.day(first_bad), later=later)
            newest_first = [self._named.index(change.after) for change in reversed(later)]
            before_the_end = [index for index in newest_first if index != self._history.bad_end]
            good_again = search.first(before_the_end, self._oracle.are_good)
            if good_again is None:
                return
            parents[good_again] = []  # which marks it, and all before it, as good

    def _add(self, **facts: Any) -> None:
        self._found = replace(self._found, **facts)

    def _name(self, index: int) -> str:
        return f"{self._history.noun} {self._history.short(index)}"

    def _confirmed(self, find: Callable[[], Boundary | None]) -> Boundary | None:
        """A fault that seemed steady may not be, and then a quick step can have been wrong."""
        boundary = find()
        if (
            boundary
            and boundary.doubt == neighbours.NO_DIFFERENCE
            and not self._found.ends.is_probable
            and self._oracle.slow_down()
        ):
            return find()
        return boundary

    def _onset(self, parents: search.Parents) -> Boundary:
        """Where the very fault begins. If the one before has it in an older form, go on back."""
        oracle, end = self._oracle, self._history.bad_end
        oracle.follow(None)
        if self.likeliest and (boundary := self._onset_at(self.likeliest)):
            return boundary
        while True:
            # Only a steady fault's runs are never timed.
            free = parallel.jobs() - oracle.width if oracle.lead.is_steady else 0
            with parallel.ahead(self._history.build, free) as expect:
                suspects = search.boundary(parents, end, oracle.have_fault, oracle.width, expect)
            before = parents[suspects[0]][0]
            if before not in oracle.steps or not oracle.steps[before].akin:
                if len(suspects) == 1 and self._history.bad_end > 1:
                    probably = f"{self._history.package} {self._history.short(suspects[0])}"
                    progress.tell(f"Probably {probably}; confirming.")
                return self._boundary(before, suspects[-1], between=suspects[:-1])
            end = before
            oracle.follow(oracle.steps[before].akin)

    def _onset_at(self, index: int) -> Boundary | None:
        """If the fault begins just there, be it in an older form."""
        before, after = self._oracle.check([index - 1, index])
        if before.judged != "good" or not after.is_alike:
            return None
        self._oracle.follow(after.akin)
        return self._boundary(index - 1, index, between=[])

    def _recovery(self) -> Boundary | None:
        history = self._history
        newest = len(history.labels) - 1
        if (
            self._found.ends.survey
            and newest > history.bad_end
            and next(self._oracle.have_fault([newest]))
        ):
            return None  # a project could not stay on a fix that did not last
        suspects = search.boundary_ahead(
            history.bad_end, len(history.labels), self._oracle.are_good, self._oracle.width
        )
        if not suspects:
            return None
        last_bad = suspects[0] - 1
        self._oracle.follow(self._oracle.steps[last_bad].akin)
        return self._boundary(suspects[-1], last_bad, between=suspects[:-1])

    def _boundary(self, good: int, bad: int, between: Sequence[int]) -> Boundary:
        """Measure two neighbours against each other. For a fix, the good one is the later."""
        boundary = self._unconfirmed(min(good, bad), max(good, bad), between)
        are_the_ends = self._are_ends_compared and (good, bad) == (GOOD_END, self._history.bad_end)
        with progress.step(f"Confirming {self._name(bad)}"):
            if are_the_ends:
                step = self._oracle.steps[bad]
            else:
                # A suite's tests have shown that they are steady in its whole runs too.
                runs = ONSET_RUNS if good < bad and not self._found.ends.survey else 1
                step = self._oracle.confirm(partial(self._history.cases, good, bad), runs)
            if not step.has_fault and self._is_bad_merge_base(good):
                return replace(boundary, doubt=BAD_MERGE_BASE.format(self._history.short(good)))
            return neighbours.checked(boundary, step, self._history, self._oracle, good < bad)

    def _is_bad_merge_base(self, index: int) -> bool:
        """Those that the good end descends from are taken for good, until a search ends there."""
        if index == GOOD_END or self._history.parents[index]:
            return False
        return bool(next(self._oracle.have_fault([index])))

    def _unconfirmed(self, before: int, after: int, between: Sequence[int]) -> Boundary:
        # Not of the one before: a number in its title would be taken for the culprit's.
        commits = {i: self._history.commit(i) for i in (after, *between[:MAX_DESCRIBED])}
        return Boundary(
            before=self._named[before],
            after=self._named[after],
            between=[self._named[index] for index in between],
            commits={self._named[i]: commit for i, commit in commits.items() if commit},
        )

    def _later_changes(self, start: int) -> list[Boundary]:
        """Values can change more than once between the first bad one and the bad end."""
        history, lead = self._history, self._oracle.lead
        changes: list[Boundary] = []
        if lead.measure != VALUE.name:
            return changes
        while start < history.bad_end and len(changes) < MAX_LATER_CHANGES:
            against_start = partial(history.cases, start)
            with progress.step("Looking for a later change"):
                (rest,) = Oracle(lead, against_start, self._name).check([history.bad_end])
                if not (rest.is_bad and rest.result):
                    break
                oracle = Oracle(
                    Lead.following(rest.result, lead.question), against_start, self._name
                )
                rest_of_history = search.row(len(history.labels), after=start)
                suspects = search.boundary(
                    rest_of_history, history.bad_end, oracle.have_fault, oracle.width
                )
            start = suspects[-1]
            changes.append(self._unconfirmed(suspects[0] - 1, start, suspects[:-1]))
        return changes
