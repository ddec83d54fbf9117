"""Finding a good side, where a report names only the bad one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from workbook import progress
from workbook.environments import listings
from workbook.environments.repository import Repository
from workbook.environments.spec import PYTHONS, exact_version, is_direct, package_of
from workbook.errors import BuildError, Failure, InputError
from workbook.host import lock
from workbook.measure.fault import Fault, Match, Symptom
from workbook.measure.result import Brief, Figures, Measurement, Verdict, Words
from workbook.subjects import launch
from workbook.subjects.hangs import HangLimit
from workbook.subjects.run import Run
from workbook.subjects.workload import Tests, Workload
from workbook.triage import strategies, wording
from workbook.triage.sides import wanted
from workbook.triage.sides.matching import matched_subjects

DAYS_APART = 30
SURE_RUNS = 3  # without a failure, before a candidate is taken to work

Outcome = Literal["works", "fails alike", "fails in another way", "cannot be built"]


class Earlier(NamedTuple):
    label: str
    side: list[str]


@dataclass(frozen=True, repr=False, kw_only=True)
class Lookback(Measurement):
    kind = "lookback"

    noun: str  # "release", "commit" or "date"
    bad: str
    failure: Failure
    tried: Mapping[str, Outcome]  # the newest first
    good: list[str] | None  # the side that works, as `matched_subjects` takes it
    good_label: str | None

    @property
    def verdict(self) -> Verdict:
        if self.good:
            return "reproduced"
        could_tell = not self.tried or "fails alike" in self.tried.values()
        return "not_reproduced" if could_tell else "inconclusive"

    def describe(self) -> Words:
        return wording.of_lookback(self)

    def brief(self) -> Brief:
        return wording.lookback_brief(self)

    def record(self) -> Figures:
        return {"tried": dict(self.tried), "good_label": self.good_label}


def find_good(
    workload: Workload,
    bad: wanted.Words,
    *,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
    device: str | None = None,
    budget: float = 30,
) -> Lookback:
    """Go back from `bad` in growing strides, to a release, commit or date on which it works."""
    words = wanted.as_list(bad)
    noun, earlier = _earlier(words)

    def run(side: list[str], limit: HangLimit, seed: int, tests: Tests) -> tuple[str, Run]:
        subject, _ = matched_subjects(
            side, side, python=python, requirements=requirements, env=env, workload=workload
        )
        case = replace(workload.on(subject.replace(device=device)), tests=tests)
        options = launch.RunOptions(limit, seed=seed, to_exit=True, compiles_bytecode=True)
        with lock.shared():
            return subject.label, launch.run(case, options)

    with progress.step("Running the bad side"):
        label, first = run(words, HangLimit.for_runs(budget), 0, Tests())
    if not first.failures:
        raise InputError(
            f"A good side can be found only for a workload that fails, and this one runs on"
            f" {label}. Say what is right with an `assert`, or name the good side yourself."
        )
    failing = Tests(tuple(place.name for place in first.failures))
    outcomes: dict[int, Outcome] = {}
    countdown = progress.Countdown(math.ceil(math.log2(len(earlier) + 1)))

    def outcome_of(side: list[str]) -> Outcome:
        limit = HangLimit.for_runs(budget, is_patient=not first.was_stopped)
        for seed in range(SURE_RUNS):
            try:
                _, result = run(side, limit, seed, failing)
            except (BuildError, InputError):
                return "cannot be built"
            if not _works(result, first, is_suite=workload.form == "suite"):
                failures = result.failures.values()
                is_alike = any(
                    Fault(Symptom.of(b)).match(a) >= Match.AKIN
                    for a in failures
                    for b in first.failures.values()
                )
                return "fails alike" if is_alike else "fails in another way"
        return "works"

    def judge(index: int) -> Outcome:
        if index not in outcomes:
            with countdown.step(f"Going back to {earlier[index].label}"):
                outcomes[index] = outcome_of(earlier[index].side)
        return outcomes[index]

    found = strategies.one_that_works(
        len(earlier), lambda i: judge(i) == "works", lambda i: judge(i) == "fails alike"
    )
    good = None if found is None else earlier[found]
    return Lookback(
        noun=noun,
        bad=label,
        failure=next(iter(first.failures.values())),
        tried={earlier[index].label: outcomes[index] for index in sorted(outcomes)},
        good=good.side if good else None,
        good_label=good.label if good else None,
    )


def side_at(bad: list[str], label: str) -> list[str]:
    """The side that a lookback from `bad` calls by that label."""
    _, earlier = _earlier(bad)
    return next(one.side for one in earlier if one.label == label)


def _works(run: Run, bad: Run, is_suite: bool) -> bool:
    """Some of a suite's tests may never have passed, so one that does is enough."""
    if not is_suite:
        return not run.failures
    return any(place in run.steps and place not in run.failures for place in bad.failures)


def _earlier(words: list[str]) -> tuple[str, list[Earlier]]:
    """By the first word that has a past. The newest comes first."""
    for index, word in enumerate(words):
        if past := _past_of(wanted.read(word), word):
            noun, others = past
            return noun, [
                Earlier(label, [*words[:index], other, *words[index + 1 :]])
                for label, other in others.items()
            ]
    raise InputError(
        "To find a good side, the bad one must be a release, a date or FOLDER@REVISION, as in"
        " pandas==2.2.0 or today."
    )


def _past_of(side: wanted.Wanted, word: str) -> tuple[str, dict[str, str]] | None:
    if side.day:
        steps = range(1, (side.day - min(PYTHONS.values())).days // DAYS_APART)
        days = [str(side.day - timedelta(days=DAYS_APART * step)) for step in steps]
        return "date", {day: day for day in days}
    if source := next(iter(side.sources), side.files):
        repository, folder = Repository(source.folder), word.rpartition("@")[0] or word
        commits = repository.first_parents(source.commit or repository.commit("HEAD"))
        return "commit", {commit[:10]: f"{folder}@{commit}" for commit in commits}
    if not side.requirements or is_direct(word):
        return None
    package, releases = word.partition("==")[0], listings.releases(package_of(word))
    final = [version for version in releases if not version.is_prerelease]
    if not final:
        raise InputError(f"The package index has no project '{package}'. Check its name.")
    bad = exact_version(word) or final[-1]
    usable = [one for one in final if one < bad and any(map(releases[one].suits, PYTHONS))]
    name = package if "==" in word else package_of(word)
    return "release", {str(version): f"{name}=={version}" for version in reversed(usable)}
