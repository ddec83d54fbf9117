"""What a comparison found: each measure's finding, the gravest first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from workbook.measure.comparison import wording
from workbook.measure.comparison.measures import MEASURES, TIME
from workbook.measure.comparison.survey import Survey
from workbook.measure.finding import GRAVE, Finding, Weight, rank
from workbook.measure.profiles import sampling
from workbook.measure.profiles.blame import Profile
from workbook.measure.question import Question
from workbook.measure.result import Brief, Figures, Measurement, Verdict, Words
from workbook.measure.sides import Side, Sides
from workbook.subjects.subject import differences
from workbook.subjects.workload import Case


@dataclass(frozen=True, repr=False, kw_only=True)
class OnlyImports(Finding):
    """Slower or larger imports, beside a finding in the script's body."""

    kind = "bystander"
    of_imports: Finding

    def describe(self) -> Words:
        return wording.of_only_imports(self.of_imports)


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison(Measurement):
    kind = "comparison"

    sides: Sides[Side]
    question: Question
    results: dict[str, Finding]  # by measure, the one that the report leads with first
    runs: int  # the whole runs of each side
    modules: Sides[Sequence[str]] | None  # that the first of those loaded
    agreement: Finding | None = None  # of the results, where only time was asked about
    unchecked: str | None = None  # why they could not be compared
    # With several benchmarks, each one's own. The other fields are then those of the worst.
    benchmarks: dict[str, "Comparison"] = field(default_factory=dict)
    survey: Survey | None = None  # of a whole suite. The other fields are of a few of its tests.
    profiles: list[Profile] = field(default_factory=list)  # kept by `profile`, for the first screen

    @property
    def measures(self) -> dict[str, Verdict]:
        return {name: finding.verdict for name, finding in self.results.items()}

    @property
    def tests(self) -> dict[str, Verdict] | None:
        """Those of a suite that differ, by their ids."""
        if self.survey and self.doubts:
            return dict.fromkeys(self.survey.verdicts(), "inconclusive")
        return self.survey.verdicts() if self.survey else None

    @property
    def doubts(self) -> list[str]:
        return self.results[self.lead].doubts

    @property
    def lead(self) -> str:
        return next(iter(self.results))

    @property
    def verdict(self) -> Verdict:
        found = self.results[self.lead].verdict
        return "inconclusive" if found == "not_reproduced" and self.untested else found

    @property
    def untested(self) -> list[str]:
        """How the sides are not those that were asked for. The fault may be in that."""
        return [sentence for case in self.cases for sentence in case.subject.untested]

    @property
    def cases(self) -> Sides[Case]:
        return self.sides.map(lambda side: side.case)

    def questions(self) -> list[tuple[str, str, Measurement]]:
        """The id, statement and evidence of each claim that it supports, the main one first."""
        claims: list[tuple[str, str, Measurement]] = []
        # Where one measure has found a fault, that is the main claim.
        is_alone = len(self.results) == 1 and not self.untested
        is_spoken_for = self.verdict == "reproduced" or is_alone
        if self.benchmarks or not is_spoken_for:
            claims.append(("worse", wording.statement(self), self))
        for name, benchmark in self.benchmarks.items():
            claims.append((name, wording.benchmark_statement(name, benchmark), benchmark))
        if not self.benchmarks:
            for name, finding in self.results.items():
                claims.append(
                    (name, wording.statement(self, name), self if self.survey else finding)
                )
        return claims

    def other_differences(self, named: Sequence[str] = ()) -> list[str]:
        """A remark on the packages that differ between the sides, beyond those named."""
        good, bad = self.cases.map(lambda case: case.subject)
        # A side's words and its label each start with a package's name, if they have one.
        words = [*named, *good.label.split(", "), *bad.label.split(", ")]
        asked_about = {canonicalize_name(re.split(r"[^\w.-]", str(word))[0]) for word in words}
        others = {
            name: versions
            for name, versions in differences(good, bad).items()
            if canonicalize_name(name) not in asked_about
        }
        return [wording.other_differences(others)] if others else []

    def profile(self) -> Profile:
        """Run both sides again, to see where the added time goes."""
        finding = self.results.get(TIME.name, self.results[self.lead])
        self.profiles.append(sampling.of_finding(finding, self.question))
        return self.profiles[-1]

    def describe(self) -> Words:
        return wording.of_comparison(self)

    def brief(self) -> Brief:
        return wording.brief(self, self.lead)

    def record(self) -> Figures:
        each = {name: benchmark.verdict for name, benchmark in self.benchmarks.items()}
        own = {"measures": self.measures, "benchmarks": each, "tests": self.tests}
        return self.results[self.lead].record() | own


def ranked(findings: dict[str, Finding]) -> dict[str, Finding]:
    """The gravest first. Reports lead with it, and searches follow it."""
    reproduced = [finding for finding in findings.values() if finding.verdict == "reproduced"]
    has_real_fault = any(finding.weight in (*GRAVE, Weight.SLIGHT) for finding in reproduced)
    if has_real_fault:
        findings = {name: _without_imports(finding) for name, finding in findings.items()}
    names = [name for name in MEASURES if name in findings]
    names.sort(key=lambda name: rank(findings[name].verdict, findings[name].weight))
    return {name: findings[name] for name in names}


def _without_imports(finding: Finding) -> Finding:
    """Most releases import more slowly than the last, so beside a real fault that is none."""
    if finding.verdict != "reproduced" or finding.weight is not Weight.IMPORTS:
        return finding
    return OnlyImports(
        sides=finding.sides,
        is_worse=False,
        unseen=finding.unseen,
        of_imports=finding,
        made_by=finding.made_by,
    )
