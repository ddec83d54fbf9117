"""Finding the release of a package that brought a problem, and the one that mended it."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.version import InvalidVersion, Version

from workbook import progress
from workbook.errors import BuildError, InputError, SubjectError
from workbook.measure.failures import Errors
from workbook.measure.result import Measurement
from workbook.measure.timings import Timing
from workbook.measure.values import Values
from workbook.subjects import index
from workbook.subjects.resolve import no_such_release
from workbook.subjects.workload import Case, Workload
from workbook.triage import measures, pairing, search
from workbook.triage.blame import Bisection, Boundary, Step

ATTEMPTS = 3
# The midpoint that judges every step comes from the ends, so they are measured more closely.
END_PAIRS = 10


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

    def cases(one: int, other: int) -> tuple[Case, Case]:
        pins = (f"{package}=={versions[i]}" for i in (one, other))
        subjects = pairing.matched_subjects(
            *pins, python=python, requirements=requirements, env=env
        )
        for subject in subjects:
            if failure := pairing.import_failure(subject, pairing.package_of(package)):
                raise BuildError(
                    f"{subject.label} cannot be imported: it {failure}. Choose another release, or"
                    " pin its dependencies."
                )
        return workload.on(subjects[0]), workload.on(subjects[1])

    def settle(sides: tuple[Case, Case], at: float, pairs: int = 5) -> Measurement:
        for _ in range(ATTEMPTS if measure in ("time", "memory") else 1):
            result = measures.compare(measure, *sides, at, budget, pairs)
            if result.verdict != "inconclusive":
                break
        return result

    def judge(i: int) -> bool | None:
        if versions[i] not in found.steps:
            detail(f"release {versions[i]}")
            try:
                result = settle(cases(0, i), found.midpoint)
                found.steps[versions[i]] = _judged(result, found.ends)
            except (BuildError, SubjectError) as error:
                found.steps[versions[i]] = Step("skipped", reason=str(error).split("\n")[0])
        return {"good": False, "bad": True}.get(found.steps[versions[i]].judged)

    def confirm(better: int, worse: int) -> Boundary:
        detail(f"confirming {versions[worse]} against {versions[better]}")
        before, after = sorted([versions[better], versions[worse]])
        try:
            sides = cases(better, worse)
            result = found.ends if (better, worse) == (0, end) else settle(sides, threshold)
        except (BuildError, SubjectError) as error:
            return Boundary(
                before, after, f"comparing the two failed ({str(error).splitlines()[0]})"
            )
        return found.boundary(before, after, result, sides)

    end = versions.index(Version(bad))
    with progress.step(f"Bisecting {package}") as detail:
        ends = settle(cases(0, end), threshold, END_PAIRS)
        midpoint = math.sqrt(ends.ratio) if isinstance(ends, Timing) else threshold
        found = Bisection(package, measure, versions, versions[end], ends, midpoint)
        if ends.verdict != "reproduced":
            return found
        found.steps[versions[end]] = Step("bad", ends)
        low, high = search.narrow(0, end, judge, high_is_bad=True)
        found.onset = confirm(low, high)
        if find_fix and found.first_bad:
            found.searched_for_fix = True
            if fix := search.first_good_after(end, len(versions), judge):
                found.recovery = confirm(fix[1], fix[0])
    return found


def releases_from(package: str, good: str, bad: str) -> list[Version]:
    """The good end and every later release, yanked ones too. Only an end may be a pre-release."""
    try:
        ends = Version(good), Version(bad)
    except InvalidVersion as error:
        raise InputError(f"{error}. Give the two ends as plain versions, such as 1.2.0.") from None
    if ends[0] >= ends[1]:
        raise InputError(
            f"The good release, {good}, must come before the bad one, {bad}. Swap them."
        )
    if not (known := index.releases(pairing.package_of(package))):
        raise InputError(f"The package index has no project '{package}'. Check its name.")
    for version in ends:
        if version not in known:
            raise InputError(no_such_release(package, version, list(known)))
    return [one for one in known if one in ends or (one > ends[0] and not one.is_prerelease)]


def _judged(result: Measurement, ends: Measurement) -> Step:
    if result.verdict == "inconclusive":
        return Step("unclear", result)
    if result.verdict == "not_reproduced":
        return Step("good", result)
    if isinstance(result, Values) and isinstance(ends, Values):
        # Where the problem is a wrong value, a release that only rounds otherwise is good.
        return Step(
            "good" if result.difference.rounding > ends.difference.rounding else "bad", result
        )
    if isinstance(result, Errors) and isinstance(ends, Errors):
        kinds = [one.bad[0].summary.split(":")[0] for one in (result, ends)]
        if kinds[0] != kinds[1]:
            return Step("skipped", result, f"it fails in another way: it {result.bad[0].summary}")
    return Step("bad", result)
