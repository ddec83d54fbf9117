"""Finding the release of a package that brought a problem, and the one that mended it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.version import Version

from workbook import progress
from workbook.environments.spec import package_of
from workbook.errors import BuildError, SubjectError
from workbook.measure import kinds
from workbook.measure.result import Settings, Step
from workbook.search import strategies
from workbook.search.blame import Bisection, Boundary, Candidates
from workbook.search.oracle import Oracle
from workbook.search.releases import Releases, releases_from
from workbook.subjects import pairing
from workbook.subjects.workload import Workload


def bisect(
    workload: Workload,
    package: str,
    good: str,
    bad: str,
    *,
    measure: str = "time",
    find_fix: bool = False,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
    threshold: float = 1.02,
    budget: float = 30,
) -> Bisection:
    """Find the first release after `good` on which the workload's case() shows the problem.

    Nothing is blamed unless the two ends differ, and the final neighbours differ too.
    """
    versions = releases_from(package, good, bad)
    releases = Releases(workload, package, list(map(str, versions)), python, requirements, env)
    end = versions.index(Version(bad))
    with progress.step(f"Bisecting {package}"):
        oracle = Oracle(kinds.named(measure), Settings(threshold, budget), releases.pair(0, end))
        return search(oracle, releases, end, find_fix)


def search(oracle: Oracle, candidates: Candidates, end: int, find_fix: bool) -> Bisection:
    """Narrow down from the first candidate, which is good, and the one at `end`."""
    if oracle.ends.verdict != "reproduced":
        return Bisection(candidates, oracle, end)
    steps = {end: Step("bad", oracle.ends)}

    def judge(i: int) -> bool | None:
        with progress.step(f"{candidates.noun} {candidates.labels[i]}"):
            steps[i] = oracle.judge(candidates.labels[i], lambda: candidates.pair(0, i))
        return {"good": False, "bad": True}.get(steps[i].judged)

    low, high = strategies.narrow(0, end, judge, high_is_bad=True)
    onset, recovery = _boundary(oracle, candidates, steps, low, high, end), None
    look_further = find_fix and not onset.doubt
    if look_further and (fix := strategies.first_good_after(end, len(candidates.labels), judge)):
        recovery = _boundary(oracle, candidates, steps, fix[1], fix[0], end)
    return Bisection(
        candidates, oracle, end, dict(sorted(steps.items())), onset, recovery, look_further
    )


def _boundary(
    oracle: Oracle, candidates: Candidates, steps: dict[int, Step], good: int, bad: int, end: int
) -> Boundary:
    labels, (before, after) = candidates.labels, sorted([good, bad])
    try:
        with progress.step(f"confirming {labels[bad]} against {labels[good]}"):
            sides = candidates.pair(good, bad)
            result = oracle.ends if (good, bad) == (0, end) else oracle.confirm(sides)
    except (BuildError, SubjectError) as error:
        return Boundary(before, after, f"comparing the two failed ({error.headline})")
    others = pairing.differences(sides[0].subject, sides[1].subject)
    others.pop(package_of(candidates.package), None)
    doubt = None
    if unclear := [labels[i] for i in range(before + 1, after) if steps[i].judged == "unclear"]:
        doubt = f"{', '.join(unclear)} could not be judged"
    elif result.verdict != "reproduced":
        doubt = "the two do not clearly differ when measured against each other"
    elif "Python" in others:
        doubt = "no one Python runs both, so Python itself may be the cause"
    return Boundary(before, after, doubt, result, sides, others)
