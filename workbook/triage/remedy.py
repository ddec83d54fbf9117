"""Advice: the steps from the bad side to a subject that was run and found good."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from workbook import progress
from workbook.environments.spec import minor_version, package_of
from workbook.errors import BuildError
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import ERROR
from workbook.measure.comparison.result import Comparison
from workbook.measure.result import Result, Words
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject, differences
from workbook.subjects.workload import Workload
from workbook.triage import why_wording
from workbook.triage.bisection import Bisection
from workbook.triage.candidates.changes import Change, Mixes
from workbook.triage.candidates.releases import with_releases
from workbook.triage.oracle import Oracle


@dataclass(frozen=True, repr=False, kw_only=True)
class Remedy(Result):
    kind = "remedy"

    cured: Subject
    python: str | None  # if it has to be another
    to_install: Mapping[str, str]  # each package's pin
    to_uninstall: Sequence[str]
    variables: Mapping[str, str | None]  # None for one to unset
    good_label: str
    device: str | None = None  # if it has to be another
    files: str | None = None  # and the commit of a folder of scripts
    fixed: Mapping[str, str] = field(default_factory=dict)  # later releases that it installs
    last_good: Mapping[str, str] = field(default_factory=dict)  # and earlier ones
    not_enough: Mapping[str, str] = field(default_factory=dict)  # on which other tests suffer
    partly_fixed: Sequence[Bisection] = ()  # whose fix leaves too much to be advised

    @classmethod
    def between(cls, bad: Subject, cured: Subject, good_label: str) -> "Remedy":
        before, after = (subject.environment.python_version for subject in (bad, cured))
        is_same_minor = minor_version(before) == minor_version(after)
        python = after if is_same_minor else minor_version(after)
        names = sorted(bad.env | cured.env)
        changed = {name: pin for name, pin in cured.pins.items() if bad.pins.get(name) != pin}
        if cured.spec == bad.spec:  # whatever differs came with the device
            changed = {}
        # pip adds by itself what these require and the bad side lacks.
        needs = cured.environment.needs()
        required = {package_of(need.name) for name in changed for need in needs.get(name, [])}
        to_install = sorted(changed.keys() - (required - bad.pins.keys()))
        gone = bad.pins.keys() - cured.pins.keys()
        return cls(
            cured=cured,
            good_label=good_label,
            device=cured.device if cured.device != bad.device else None,
            files=str(cured.files) if cured.files and cured.files != bad.files else None,
            python=None if before == after else python,
            to_install={name: changed[name] for name in to_install},
            to_uninstall=sorted(gone) if is_same_minor and cured.spec != bad.spec else [],
            variables={
                name: cured.shared_env.get(name)
                for name in names
                if bad.env.get(name) != cured.env.get(name)
            },
        )

    def describe(self) -> Words:
        return why_wording.of_remedy(self)


class Adviser:
    """Looks for something better than going back to the good side's releases."""

    def __init__(
        self,
        mixes: Mixes,
        culprits: Mapping[Change, Oracle],
        workload: Workload,
        used: Sequence[str],
    ) -> None:
        self._mixes, self._culprits, self._workload, self._used = mixes, culprits, workload, used
        self.still_failing: Comparison | None = None  # a suite, on the last advice that was tried

    def best(self, undoing: Remedy, searches: Mapping[str, Bisection]) -> Remedy:
        """The fixed releases if they cure the bad side, else the last good ones, else `undoing`."""
        fixed = {
            name: one.good_again
            for name, one in searches.items()
            if one.good_again and not one.is_partly_fixed
        }
        last_good = {name: one.last_good for name, one in searches.items() if one.last_good}
        known_good = [undoing.cured]
        is_suite = self._workload.form == "suite"  # of which a search runs only a few tests
        if len(self._culprits) == 1 and not is_suite:  # whose search has run its two boundaries
            known_good += [subject for one in searches.values() for subject in one.good_subjects]
        for fixes in [fixed, {}] if fixed else [{}]:
            earlier = {name: version for name, version in last_good.items() if name not in fixes}
            if not (fixes or earlier):
                continue
            with progress.step("Trying the advice"), suppress(BuildError):
                cured = self._bad_side_with(fixes | earlier, undoing)
                if any(_are_alike(cured, one) for one in known_good) or self._is_good(cured):
                    remedy = Remedy.between(self._mixes.bad, cured, undoing.good_label)
                    partly = [one for one in searches.values() if one.is_partly_fixed]
                    return replace(remedy, fixed=fixes, last_good=earlier, partly_fixed=partly)
        return replace(undoing, not_enough=last_good if is_suite else {})

    def _bad_side_with(self, releases: Mapping[str, str], undoing: Remedy) -> Subject:
        """Any other culprit is undone."""
        if not undoing.python and releases.items() <= undoing.cured.packages.items():
            return undoing.cured  # which the good side shows to install, with a wheel or without
        others = [change for change in self._culprits if change.name not in releases]
        home = self._mixes.subject(self._mixes.without(others)) if others else self._mixes.bad
        return with_releases(home, releases, self._used, "the advice")

    def _is_good(self, cured: Subject) -> bool:
        cases = Sides(self._mixes.good, cured).map(self._workload.on)
        if cases.bad.is_whole_suite:
            question = next(iter(self._culprits.values())).ends.question
            # Whoever came with failing tests is not sent to older releases for a test's cost.
            if all(oracle.measure is ERROR for oracle in self._culprits.values()):
                question = replace(question, measure=ERROR.name)
            whole = compare.comparison_of(cases, question)
            self.still_failing = whole if whole.verdict == "reproduced" else None
            return whole.verdict == "not_reproduced"
        steps = (
            oracle.confirm(lambda: cases, expects_fault=False)
            for oracle in dict.fromkeys(self._culprits.values())
        )
        return all(step.judged == "good" for step in steps)


def _are_alike(one: Subject, other: Subject) -> bool:
    return one.pins == other.pins and one.env == other.env and not differences(one, other)
