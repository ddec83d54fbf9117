"""Finding the release or commit that brought a problem, and the one that mended it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from workbook import progress
from workbook.environments.commit import Commit
from workbook.errors import WorkbookError
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import VALUE
from workbook.measure.kept import KeptRuns
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects.subject import differences
from workbook.subjects.workload import Case, Workload
from workbook.triage import strategies, wording
from workbook.triage.bisection import Bisection, Boundary, Candidate, Doubt
from workbook.triage.candidates import commits
from workbook.triage.candidates.commits import Commits
from workbook.triage.candidates.protocol import Candidates
from workbook.triage.candidates.releases import Releases, releases_from
from workbook.triage.lists import projects
from workbook.triage.oracle import Oracle, Step
from workbook.triage.scripts import commands, imports
from workbook.triage.sides import pairing
from workbook.triage.sides.pairing import Shared

GOOD_END = 0
MAX_LATER_CHANGES, MAX_DESCRIBED = 3, 10


def bisect(
    workload: Workload,
    package: str | Path,
    good: str,
    bad: str,
    *,
    measure: str | None = None,
    find_fix: bool = False,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
    device: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
) -> Bisection:
    """Find the first release after `good` on which the workload shows the problem.

    If `package` is the path of a git checkout, the ends are revisions and the search is of commits.
    Nothing is blamed unless the two ends differ, and the final neighbours differ too.
    """
    question = Question.from_options(measure, threshold, budget, rtol, atol)
    question = replace(question, kept=KeptRuns())
    workload, shared = workload.frozen(), Shared(python, requirements, env, device=device)
    if isinstance(package, Path) or "/" in package or package.startswith("."):
        folder = Path(package).expanduser()
        if not projects.is_package(folder):
            commands.follow_commits(workload)
        shared = replace(pairing.as_stated(shared, workload, [[]]), python=python)
        shared = pairing.with_project(shared, workload)
        history = commits.between(workload, folder, good, bad, shared)
        return from_the_ends(history, history.bad_end, question, find_fix)
    versions = releases_from(package, good, bad)
    shared = pairing.as_stated(shared, workload, [[f"{package}=={end}"] for end in (good, bad)])
    shared = pairing.with_project(shared, workload)
    releases = Releases(workload, package, list(map(str, versions)), shared)
    return from_the_ends(releases, versions.index(Version(bad)), question, find_fix)


def from_the_ends(
    candidates: Releases | Commits, bad_end: int, question: Question, find_fix: bool
) -> Bisection:
    def with_packages(added: list[str]) -> Releases | Commits:
        requirements = [*candidates.shared.requirements, *added]
        return replace(candidates, shared=replace(candidates.shared, requirements=requirements))

    workload = candidates.workload
    with progress.step("Comparing the two ends"):
        subjects, added = imports.with_imports(
            workload, lambda added: with_packages(added).subjects(GOOD_END, bad_end)
        )
        commands.require_program(workload, subjects[0])
        oracle = Oracle.of(Sides(*subjects).map(workload.on), question)
    search = Bisector(oracle, with_packages(added), bad_end, ends_are_compared=True)
    return replace(search.run(find_fix), added_packages=added)


class Bisector:
    """Narrows down from the first candidate, which is good, and the one at `bad_end`."""

    def __init__(
        self, oracle: Oracle, candidates: Candidates, bad_end: int, ends_are_compared: bool
    ) -> None:
        """`ends_are_compared` says that the oracle's own ends are these two."""
        self._oracle, self._candidates, self._bad_end = (
            oracle.for_any_failure(),
            candidates,
            bad_end,
        )
        self._ends_are_compared = ends_are_compared
        self._named = [Candidate(label, candidates.short(label)) for label in candidates.labels]
        self._steps = {bad_end: Step("bad", oracle.fault)}
        self._commits: dict[Candidate, Commit] = {}
        self._package = canonicalize_name(candidates.package.partition("[")[0])
        self._countdown = progress.Countdown(math.ceil(math.log2(bad_end)) + 1)

    def run(self, find_fix: bool) -> Bisection:
        oracle, candidates = self._oracle, self._candidates
        result = Bisection(
            package=candidates.package,
            noun=candidates.noun,
            candidates=self._named,
            bad_end=self._named[self._bad_end],
            ends=oracle.ends,
            measure=oracle.measure.name,
            question=oracle.question,
            midpoint=oracle.step_question.threshold,
            made_by=oracle.ends.made_by,
        )
        if oracle.fault.verdict != "reproduced":
            return result
        with progress.step(f"Bisecting {candidates.package}"):
            onset = self._confirmed(self._onset)
            assert onset
            result = replace(result, onset=onset)
            if result.last_good:
                first_bad = self._named.index(onset.after)
                later = self._later_changes(first_bad)
                result = replace(result, later=later, day=candidates.day(first_bad))
        if result.last_good and find_fix:
            progress.tell(wording.blame(result, onset))
            with progress.step(f"Looking for a fix in {candidates.package}"):
                later_ones = len(self._named) - self._bad_end
                self._countdown = progress.Countdown(math.ceil(math.log2(later_ones)) + 1)
                recovery = self._confirmed(self._recovery)
                result = replace(result, recovery=recovery, searched_for_fix=True)
        steps = {self._named[index]: self._steps[index] for index in sorted(self._steps)}
        return replace(result, steps=steps, commits=self._commits)

    def _confirmed(self, search: Callable[[], Boundary | None]) -> Boundary | None:
        """A fault that seemed steady may not be, and then a quick step can have been wrong."""
        boundary = search()
        is_astray = boundary and boundary.doubt and boundary.doubt.kind == "no_difference"
        return search() if is_astray and self._oracle.slow_down() else boundary

    def _onset(self) -> Boundary:
        parents = self._candidates.parents
        suspects = strategies.narrow_graph(parents, self._bad_end, self._is_bad)
        *between, first_bad = suspects
        return self._boundary(parents[min(suspects)][0], first_bad, between)

    def _cases(self, good: int, bad: int) -> Sides[Case]:
        subjects = Sides(*self._candidates.subjects(good, bad))
        return self._oracle.aimed(subjects.map(self._candidates.workload.on))

    def _is_bad(self, index: int) -> bool | None:
        candidate = self._named[index]
        with self._countdown.step(f"{self._candidates.noun} {candidate.short}"):
            key = (self._candidates.package, candidate.label)
            self._steps[index] = self._oracle.screen(key, partial(self._cases, GOOD_END, index))
        return self._steps[index].is_bad

    def _recovery(self) -> Boundary | None:
        neighbours = strategies.first_good_after(self._bad_end, len(self._named), self._is_bad)
        if not neighbours:
            return None
        last_bad, first_fixed = neighbours
        return self._boundary(first_fixed, last_bad, range(last_bad + 1, first_fixed))

    def _boundary(self, good: int, bad: int, between: Sequence[int]) -> Boundary:
        """Measure two neighbours against each other. For a fix, the good one is the later."""
        boundary = self._unconfirmed(min(good, bad), max(good, bad), between)
        with self._countdown.step(
            f"confirming {self._named[bad].short} against {self._named[good].short}"
        ):
            if self._ends_are_compared and (good, bad) == (GOOD_END, self._bad_end):
                step = self._steps[bad]
            else:
                step = self._oracle.confirm(partial(self._cases, good, bad))
        if step.judged == "skipped" or not step.result:
            return replace(boundary, doubt=Doubt("comparison_failed", [step.reason]))

        cases = step.result.sides.map(lambda side: side.case)
        others = differences(cases.good.subject, cases.bad.subject)
        others.pop(self._package, None)
        unclear = [index for index in between if self._steps[index].judged == "unclear"]
        doubt = None
        if unclear:
            doubt = Doubt("unclear_between", [self._named[index].short for index in unclear])
        elif not step.is_bad:
            doubt = Doubt("no_difference")
        elif "Python" in others:
            doubt = Doubt("python")
        elif others and good < bad and self._dependencies_suffice(cases):
            doubt = Doubt("dependencies", list(others))
        return replace(boundary, doubt=doubt, confirmation=step.result, other_differences=others)

    def _unconfirmed(self, before: int, after: int, between: Sequence[int]) -> Boundary:
        # Not of the one before: a number in its title would be taken for the culprit's.
        for index in (after, *between[:MAX_DESCRIBED]):
            if commit := self._candidates.commit(index):
                self._commits[self._named[index]] = commit
        unjudged = [self._named[index] for index in between]
        return Boundary(self._named[before], self._named[after], unjudged)

    def _dependencies_suffice(self, cases: Sides[Case]) -> bool:
        """Whether the good one goes bad when it is merely forced onto the other's dependencies."""
        good, bad = cases.good.subject, cases.bad.subject
        package = self._package
        if package not in good.pins:  # a folder of scripts, whose commit itself changed them
            return False
        pins = good.pins | bad.pins | {package: good.pins[package]}
        label = f"{good.label} with newer dependencies"
        crossed = good.with_pins(pins.values(), str(good.spec.python), label)
        step = self._oracle.confirm(lambda: Sides(cases.good, replace(cases.good, subject=crossed)))
        return bool(step.is_bad)

    def _later_changes(self, first_bad: int) -> list[Boundary]:
        """Values can change more than once between the first bad one and the bad end."""
        changes: list[Boundary] = []
        if self._oracle.measure is not VALUE:
            return changes
        start = first_bad
        while start < self._bad_end and len(changes) < MAX_LATER_CHANGES:
            try:
                rest = compare.comparison_of(
                    self._cases(start, self._bad_end), self._oracle.step_question
                )
            except WorkbookError:
                break
            if rest.verdict != "reproduced":
                break
            differs = partial(self._differs, Oracle(rest, self._oracle.question), start)
            before, start = strategies.narrow(start, self._bad_end, differs, high_is_bad=True)
            changes.append(self._unconfirmed(before, start, range(before + 1, start)))
        return changes

    def _differs(self, oracle: Oracle, start: int, index: int) -> bool | None:
        return oracle.screen(index, partial(self._cases, start, index)).is_bad
