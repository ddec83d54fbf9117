"""Finding a good side, where a report names only the bad one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from packaging.requirements import Requirement

from workbook import progress
from workbook.environments import listings
from workbook.environments.repository import Repository
from workbook.environments.spec import PYTHONS, Limits, exact_version, is_direct, package_of
from workbook.errors import BuildError, Failure, InputError
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import ERROR
from workbook.measure.errors import Errors
from workbook.measure.fault import Fault, Match, Symptom
from workbook.measure.question import Question
from workbook.measure.result import Brief, Figures, Listing, Measurement, Verdict, Words
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case, Tests
from workbook.text import plural
from workbook.triage import search
from workbook.triage.check import nothing
from workbook.triage.intake.scripts.given import Runnable, as_workload
from workbook.triage.intake.sides import pairing, wanted
from workbook.triage.intake.sides.matching import matched_subjects
from workbook.triage.oracle import Lead, Oracle, Trial

DAYS_APART, MAX_BROKEN = 30, 2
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
        could_tell = could_tell and nothing.is_of_a_release(self.failure)
        return "not_reproduced" if could_tell else "inconclusive"

    def describe(self) -> Words:
        fails = f"{self.bad} {self.failure.summary.rstrip('.')}."
        listing = Listing([self.noun, "outcome"], list(self.tried.items()))
        return Words([fails, *self._how_far_back()], listing=listing if self.tried else None)

    def _how_far_back(self) -> list[str]:
        noun, tried = self.noun, self.tried
        if self.good:
            return [f"It works on the {noun} {self.good_label}, which is taken as the good side."]
        if not nothing.is_of_a_release(self.failure):
            return [f"No earlier {noun} works, but the script itself or its data may be at fault."]
        if not tried:
            return [f"There is no earlier {noun} that can be run here, so this is no regression."]
        looked = f"Of {plural(len(tried), f'earlier {noun}')} tried, back to {list(tried)[-1]}"
        alike = [label for label, outcome in tried.items() if outcome == "fails alike"]
        if not alike:
            return [f"{looked}, none works, and none gets as far as that failure."]
        return [
            f"{looked}, none works.",
            f"It fails in the same way as far back as {alike[-1]}, so this is no regression.",
        ]

    def brief(self) -> Brief:
        fails, *how_far = self.words.sentences
        do = "Report it as a fault that has always been there, and not as a regression."
        if self.verdict == "inconclusive":
            do = "Mend the script so that earlier ones can run it, or name a good side yourself."
        elif self.good:
            do = f"Compare the bad side with {self.good_label}."
        title = f"{'An' if self.good else 'No'} earlier {self.noun} works"
        return Brief(title, fails, " ".join(how_far), do, "Not every one between was tried.")

    def record(self) -> Figures:
        return {"tried": dict(self.tried), "good_label": self.good_label}


def find_good(
    workload: Runnable,
    bad: wanted.Words,
    *,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
    device: str | None = None,
    budget: float = 30,
) -> Lookback:
    """Go back from `bad` in growing strides, to a release, commit or date on which it works."""
    words, workload = wanted.as_list(bad), as_workload(workload)
    noun, earlier = _earlier(
        words, pairing.as_stated(pairing.Shared(python), workload, [[]]).limits
    )

    def case_on(side: list[str]) -> Case:
        subject, _ = matched_subjects(
            side, side, python=python, requirements=requirements, env=env, workload=workload
        )
        return workload.on(subject.replace(device=device))

    def as_the_good_side(index: int) -> Sides[Case]:
        try:
            return Sides(case_on(earlier[index].side), bad_case)
        except InputError as error:  # such as a date before the index had the package
            raise BuildError(str(error)) from None

    with progress.step("Running the bad side"):
        bad_case = case_on(words)
        lead, failures = _lead(bad_case, budget)
    oracle = Oracle(lead, as_the_good_side, lambda index: earlier[index].label)
    outcomes: dict[int, Outcome] = {}

    def outcomes_of(indices: Iterable[int]) -> Iterator[Outcome]:
        for index in indices:
            if index not in outcomes:
                outcomes[index] = _outcome(next(oracle.check([index])), failures)
                if outcomes[index] == "works":
                    outcomes[index] = _outcome(oracle.confirm_good(index), failures)
            yield outcomes[index]

    found = one_that_works(len(earlier), outcomes_of)
    good = None if found is None else earlier[found]
    return Lookback(
        noun=noun,
        bad=bad_case.subject.label,
        failure=failures[0],
        tried={earlier[index].label: outcomes[index] for index in sorted(outcomes)},
        good=good.side if good else None,
        good_label=good.label if good else None,
    )


def _lead(bad: Case, budget: float) -> tuple[Lead, list[Failure]]:
    """With no good side yet, the bad one is compared with itself. That takes one run."""
    question = Question.from_options(ERROR.name, None, budget, 0, 0).for_a_search()
    question = question.with_effort(
        min_runs=SURE_RUNS, sure_runs=SURE_RUNS, extra_seconds=0, reuses_runs=True
    )
    once = question.with_effort(min_runs=1, sure_runs=1)
    errors = compare.finding_of(Sides(bad, bad), once)
    assert isinstance(errors, Errors)
    failed = errors.examples.bad
    if not failed:
        raise InputError(
            f"A good side can be found only for a workload that fails, and this one runs on"
            f" {bad.subject.label}. Say what is right with an `assert`, or name the good side"
            " yourself."
        )
    if bad.kind.has_parts:
        failing = replace(bad, tests=Tests(tuple(place.name for place, _ in failed)))
        errors = replace(errors, sides=errors.sides.map(lambda side: replace(side, case=failing)))
    failures = [failure for _, failure in failed]
    if any(failure.was_stopped for failure in failures):
        once = once.with_effort(is_patient=False)
    return Lead(errors, question, once), failures


def _outcome(step: Trial, failures: list[Failure]) -> Outcome:
    """The step is bad if the bad side fails where this one does not."""
    errors = step.result
    if not isinstance(errors, Errors):
        return "cannot be built"
    # Some of a suite's tests may never have passed, so one that does is enough.
    may_fail_too = errors.cases.good.kind.has_parts
    if not errors.examples.good or (may_fail_too and step.is_bad):
        return "works"
    faults = [Fault(Symptom.of(failure)) for failure in failures]
    for _, failure in errors.examples.good:
        if any(fault.match(failure) >= Match.AKIN for fault in faults):
            return "fails alike"
    return "fails in another way"


def one_that_works(
    count: int, outcomes_of: Callable[[Iterable[int]], Iterator[Outcome]]
) -> int | None:
    """Strides double, since faults are mostly new. The last entry is always tried."""

    def work(indices: Iterable[int]) -> Iterator[bool]:
        return (outcome == "works" for outcome in outcomes_of(indices))

    def lack_the_fault(indices: Iterable[int]) -> Iterator[bool]:
        return (outcome != "fails alike" for outcome in outcomes_of(indices))

    strides = sorted({min(2**power, count) - 1 for power in range(count.bit_length() + 1)} - {-1})
    found = search.first(strides, work)
    if found is not None:
        return found
    # Those that work may lie between the fault and the ones that are too old for the workload.
    alike = [index for index in strides if not next(lack_the_fault([index]))]
    last_alike = max(alike, default=-1)
    older = [index for index in strides if index > last_alike]
    if not (alike and older):
        return None
    suspects = search.boundary(search.row(count, after=last_alike), older[0], lack_the_fault)
    # The one before the fault may merely be a broken release.
    return search.first(range(suspects[0], min(suspects[0] + MAX_BROKEN + 1, count)), work)


def _earlier(words: list[str], limits: Limits) -> tuple[str, list[Earlier]]:
    """By the first word that has a past. The newest comes first."""
    for index, word in enumerate(words):
        if past := _past_of(wanted.read(word), word, limits):
            noun, others = past
            return noun, [
                Earlier(label, [*words[:index], other, *words[index + 1 :]])
                for label, other in others.items()
            ]
    raise InputError(
        "To find a good side, the bad one must be a release, a date or FOLDER@REVISION, as in"
        " pandas==2.2.0 or today."
    )


def _past_of(side: wanted.Wanted, word: str, limits: Limits) -> tuple[str, dict[str, str]] | None:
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
    package = word.partition("==")[0]
    releases = listings.releases(package_of(word), limits.indexes_for(word))
    final = [version for version in releases if not version.is_prerelease]
    if not final:
        raise InputError(f"The package index has no project '{package}'. Check its name.")
    bad = exact_version(word) or max(Requirement(word).specifier.filter(final), default=final[-1])
    usable = [one for one in final if one < bad and any(map(releases[one].suits, PYTHONS))]
    name = package if "==" in word else package_of(word)
    return "release", {str(version): f"{name}=={version}" for version in reversed(usable)}
