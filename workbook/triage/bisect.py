"""Finding the release or commit that brought a problem, and the one that mended it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from workbook import progress
from workbook.environments.spec import package_of
from workbook.errors import WorkbookError
from workbook.measure import comparison
from workbook.measure.result import Settings, Step
from workbook.measure.values import Values
from workbook.subjects.subject import differences
from workbook.subjects.workload import Sides, Workload
from workbook.triage import strategies
from workbook.triage.bisection import Bisection, Boundary, Candidates
from workbook.triage.candidates import commits
from workbook.triage.candidates.releases import Releases, releases_from
from workbook.triage.oracle import Oracle
from workbook.triage.scripts import imports
from workbook.triage.sides import pairing
from workbook.triage.sides.pairing import Shared

MAX_LATER = 3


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
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
) -> Bisection:
    """Find the first release after `good` on which the workload shows the problem.

    If `package` is the path of a git checkout, the ends are revisions and the search is of commits.
    Nothing is blamed unless the two ends differ, and the final neighbours differ too.
    """
    shared = Shared(python, requirements, env)
    candidates: Releases | commits.Commits
    if isinstance(package, Path) or "/" in package or package.startswith("."):
        shared = replace(pairing.as_stated(shared, workload, [[]]), python=python)
        candidates = commits.between(workload, Path(package).expanduser(), good, bad, shared)
        end = candidates.end
    else:
        versions = releases_from(package, good, bad)
        shared = pairing.as_stated(shared, workload, [[f"{package}=={one}"] for one in (good, bad)])
        candidates = Releases(workload, package, list(map(str, versions)), shared)
        end = versions.index(Version(bad))
    settings = comparison.settings_for(threshold, budget, rtol, atol)
    return from_the_ends(candidates, end, measure, settings, find_fix)


def from_the_ends(
    candidates: Releases | commits.Commits,
    end: int,
    measure: str | None,
    settings: Settings,
    find_fix: bool,
) -> Bisection:
    def given(more: list[str]) -> Releases | commits.Commits:
        wanted = [*candidates.shared.requirements, *more]
        return replace(candidates, shared=replace(candidates.shared, requirements=wanted))

    with progress.step("Comparing the two ends"):
        (good, bad), added = imports.with_imports(
            candidates.workload, lambda more: given(more).subjects(0, end)
        )
        oracle = Oracle.of(
            (candidates.workload.on(good), candidates.workload.on(bad)), measure, settings
        )
    return replace(Search(oracle, given(added), end).run(find_fix), added=added)


class Search:
    """Narrows down from the first candidate, which is good, and the one at `end`."""

    def __init__(
        self, oracle: Oracle, candidates: Candidates, end: int, ends_known: bool = True
    ) -> None:
        """`ends_known` says that the oracle's own ends are these two."""
        self._oracle, self._candidates, self._end = oracle, candidates, end
        self._steps = {end: Step("bad", oracle.ends)}
        self._ends_known = ends_known

    def run(self, find_fix: bool) -> Bisection:
        oracle, candidates, end = self._oracle, self._candidates, self._end
        if oracle.ends.verdict != "reproduced":
            return Bisection(candidates, oracle, end)
        with progress.step(f"Bisecting {candidates.package}"):
            *between, first = strategies.narrow_graph(candidates.parents, end, self._is_bad)
            earliest = min([*between, first])
            onset = self._boundary(candidates.parents[earliest][0], first, between)
            later = self._later_changes(first) if not onset.doubt else []
            recovery, look_further = None, find_fix and not onset.doubt
            if look_further and (
                fix := strategies.first_good_after(end, len(candidates.labels), self._is_bad)
            ):
                recovery = self._boundary(fix[1], fix[0], range(fix[0] + 1, fix[1]))
        steps = dict(sorted(self._steps.items()))
        return Bisection(
            candidates, oracle, end, steps, onset, recovery, look_further, tuple(later)
        )

    def _sides(self, one: int, other: int) -> Callable[[], Sides]:
        def sides() -> Sides:
            good, bad = self._candidates.subjects(one, other)
            workload = self._candidates.workload
            return self._oracle.aim((workload.on(good), workload.on(bad)))

        return sides

    def _is_bad(self, i: int) -> bool | None:
        label = self._candidates.labels[i]
        with progress.step(f"{self._candidates.noun} {self._candidates.short(label)}"):
            self._steps[i] = self._oracle.judge(
                (self._candidates.package, label), self._sides(0, i)
            )
        return self._steps[i].is_bad

    def _boundary(self, good: int, bad: int, between: Sequence[int]) -> Boundary:
        labels = list(map(self._candidates.short, self._candidates.labels))
        before, after = sorted([good, bad])
        with progress.step(f"confirming {labels[bad]} against {labels[good]}"):
            ends = self._ends_known and (good, bad) == (0, self._end)
            step = self._steps[bad] if ends else self._oracle.confirm(self._sides(good, bad))
        if step.judged == "skipped":
            return Boundary(
                before, after, f"comparing the two failed ({step.reason})", tuple(between)
            )
        sides = self._sides(good, bad)()
        others = differences(sides[0].subject, sides[1].subject)
        others.pop(package_of(self._candidates.package), None)
        doubt = None
        if unclear := [labels[i] for i in between if self._steps[i].judged == "unclear"]:
            doubt = f"{', '.join(unclear)} could not be judged"
        elif not step.is_bad:
            doubt = "the two do not clearly differ when measured against each other"
        elif "Python" in others:
            doubt = "no one Python runs both, so Python itself may be the cause"
        elif others and good < bad and self._dependencies_suffice(sides):
            doubt = (
                f"the change of {', '.join(others)} that comes with it is enough to bring the fault"
            )
        return Boundary(before, after, doubt, tuple(between), step.result, sides, others)

    def _dependencies_suffice(self, sides: Sides) -> bool:
        """Whether the good one goes bad when it is merely forced onto the other's dependencies."""
        good, bad = (side.subject for side in sides)
        package = package_of(self._candidates.package)
        pins = good.pins | bad.pins | {package: good.pins[package]}
        crossed = good.with_pins(
            pins.values(), str(good.spec.python), f"{good.label} with newer dependencies"
        )
        return bool(
            self._oracle.confirm(lambda: (sides[0], replace(sides[0], subject=crossed))).is_bad
        )

    def _later_changes(self, first: int) -> list[Boundary]:
        """Values can change more than once between the first bad one and the bad end."""
        found: list[Boundary] = []
        while (
            isinstance(self._oracle.ends, Values) and first < self._end and len(found) < MAX_LATER
        ):
            try:
                rest = comparison.run(
                    *self._sides(first, self._end)(),
                    self._oracle.measure.name,
                    self._oracle.for_steps,
                )
            except WorkbookError:
                break
            if not self._oracle.ends.judge(rest.results[rest.lead]).is_bad:
                break
            oracle, start = Oracle(rest, self._oracle.settings), first

            def differs(i: int, oracle: Oracle = oracle, start: int = start) -> bool | None:
                return oracle.judge(i, self._sides(start, i)).is_bad

            before, first = strategies.narrow(start, self._end, differs, high_is_bad=True)
            found.append(Boundary(before, first, None, tuple(range(before + 1, first))))
        return found
