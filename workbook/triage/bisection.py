"""What a bisection found, and its words."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from workbook.environments.commit import Commit
from workbook.errors import option
from workbook.measure.comparison.measures import MEASURES
from workbook.measure.comparison.result import Comparison
from workbook.measure.comparison.wording import LINE_ROOM, STATEMENT, title, versions
from workbook.measure.finding import Finding
from workbook.measure.result import Brief, Figures, Listing, Measurement, Verdict, Words
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case
from workbook.text import abridged, format_ratio, listed, opening
from workbook.triage import plot
from workbook.triage.oracle import Lead, Trial
from workbook.triage.place import locate
from workbook.triage.place.divergence import Divergence

LEAST_REMAINING = 2  # times the good end's time, for a fix to be called partial
MAX_UNTRIED, MAX_SKIPPED, MAX_FILES = 10, 5, 8  # that a sentence, or the remarks, name
TITLE_ROOM = 80  # characters
OUTCOME = (  # the attributes that a record and the command's JSON hold
    "last_good",
    "first_bad",
    "first_fixed",
    "released",
    "pull_request",
    "range",
    "skipped",
    "later_changes",
    "also_differ",
)


class Candidate(NamedTuple):
    label: str  # a version or a commit's hash
    short: str
    is_yanked: bool


@dataclass(frozen=True)
class Boundary:
    """Two neighbouring candidates, measured against each other."""

    before: Candidate
    after: Candidate
    between: Sequence[Candidate]  # those that could not be judged, and may be to blame
    commits: Mapping[Candidate, Commit]  # of those that are blamed
    doubt: str = ""  # why the two are not blamed, to follow "but"
    confirmation: Finding | None = None
    other_differences: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def is_exact(self) -> bool:
        return not self.doubt and not self.between

    @property
    def cases(self) -> Sides[Case]:
        assert self.confirmation
        return self.confirmation.cases

    def name(self, candidate: Candidate) -> str:
        if candidate not in self.commits:
            return candidate.short
        title = textwrap.shorten(self.commits[candidate].title, TITLE_ROOM, placeholder="…")
        return f"{candidate.short} (“{title}”)"

    def arrival(self, package: str) -> str:
        return f"{'by' if self.between else 'in'} {package} {self.name(self.after)}"

    @property
    def doubted(self) -> str:
        return f"between {self.before.short} and {self.name(self.after)}, but {self.doubt}"

    def also_differ(self) -> list[str]:
        others = versions(self.other_differences)
        return [f"They also differ in {', '.join(others)}."] if others else []


@dataclass(frozen=True, repr=False, kw_only=True)
class Bisection(Measurement):
    kind = "bisection"

    package: str
    noun: str  # "release" or "commit"
    candidates: Sequence[Candidate]
    bad_end: Candidate
    ends: Comparison
    lead: Lead
    steps: Mapping[Candidate, Trial] = field(default_factory=dict)  # the oldest first
    onset: Boundary | None = None
    recovery: Boundary | None = None
    day: date | None = None  # on which the first bad one came out, or was committed
    searched_for_fix: bool = False
    later: Sequence[Boundary] = ()  # where the values change again on their way to the bad end's
    added_packages: Sequence[str] = ()  # that the script needed
    divergences: list[Divergence] = field(default_factory=list)  # kept for the first screen

    @property
    def measure(self) -> str:
        return self.lead.measure

    @property
    def verdict(self) -> Verdict:
        if not self.steps:
            return self.ends.verdict
        return "reproduced" if self.first_bad else "inconclusive"

    @property
    def closest(self) -> Finding:
        """The fault, between the closest two that have shown it."""
        if self.onset and self.onset.confirmation and not self.onset.doubt:
            return self.onset.confirmation
        return self.lead.finding

    @property
    def is_steady(self) -> bool:
        """Whether the two neighbours have shown the fault in every run of theirs."""
        rate = self.closest.rate
        return bool(self.last_good and rate and rate.is_steady)

    @property
    def last_good(self) -> str | None:
        return self.onset.before.label if self.onset and not self.onset.doubt else None

    @property
    def first_bad(self) -> str | None:
        return self.onset.after.label if self.onset and self.onset.is_exact else None

    @property
    def guilty_commit(self) -> Commit | None:
        return self.onset.commits.get(self.onset.after) if self.onset and self.first_bad else None

    @property
    def pull_request(self) -> str | None:
        return self.guilty_commit.pull_request_address if self.guilty_commit else None

    @property
    def links(self) -> dict[str, str]:
        commit = self.guilty_commit
        if commit and commit.pull_request_address:
            return {f"Pull request {commit.pull_request}": commit.pull_request_address}
        return {f"Commit {commit.hash[:10]}": commit.address} if commit and commit.address else {}

    @property
    def also_differ(self) -> dict[str, tuple[str, str]]:
        return dict(self.onset.other_differences) if self.onset else {}

    @property
    def newest_bad(self) -> Candidate:
        return [candidate for candidate, step in self.steps.items() if step.is_bad][-1]

    @property
    def released(self) -> str | None:
        return str(self.day) if self.day and self.first_bad else None

    @property
    def first_fixed(self) -> str | None:
        """The first that was seen to be good again. One that was skipped may be so too."""
        return self.recovery.after.label if self.recovery and not self.recovery.doubt else None

    @property
    def good_again(self) -> str | None:
        """That one, if it mends it in earnest."""
        return None if self.is_partly_fixed else self.first_fixed

    @property
    def upgrade_to(self) -> str | None:
        """That one or, if it was yanked, the next that was not."""
        if not (self.recovery and self.good_again):
            return None
        return _first_unyanked(self.candidates[self.candidates.index(self.recovery.after) :])

    @property
    def stay_on(self) -> str | None:
        """The last good one or, if that was yanked, the last before it that was not."""
        if not (self.onset and self.last_good):
            return None
        return _first_unyanked(self.candidates[self.candidates.index(self.onset.before) :: -1])

    @property
    def _after_the_fix(self) -> Mapping[str, Any]:
        """The figures of the candidate that is good again, against the good end."""
        finding = self.steps[self.recovery.after].result if self.recovery else None
        return finding.record() if finding else {}

    @property
    def is_partly_fixed(self) -> bool:
        """Whether that one surely keeps over a quarter of the slowdown, on a log scale."""
        interval, midpoint = self._after_the_fix.get("interval"), self.lead.screening.threshold
        if not (interval and midpoint):
            return False
        return bool(interval[0] > max(math.sqrt(midpoint), LEAST_REMAINING))

    @property
    def range(self) -> list[str] | None:
        """Every candidate that may be the first bad one, where there are several."""
        if not self.onset or not self.onset.between:
            return None
        return [candidate.label for candidate in (*self.onset.between, self.onset.after)]

    @property
    def later_changes(self) -> list[str]:
        return [boundary.after.label for boundary in self.later]

    @property
    def skipped(self) -> dict[str, str]:
        return {candidate.label: self.steps[candidate].reason for candidate in self._skipped}

    @property
    def _skipped(self) -> list[Candidate]:
        return [candidate for candidate, step in self.steps.items() if step.judged == "skipped"]

    def divergence(self, profile: bool = True) -> Divergence:
        """Run the two neighbours again, on the same code, to see where they part."""
        if not (self.onset and self.onset.confirmation):
            return Divergence()
        self.divergences.append(locate.find(self.onset.confirmation, self.lead.question, profile))
        return self.divergences[-1]

    def drawing(self) -> Any:
        steps = self.steps or {self.bad_end: Trial("unclear", self.lead.finding)}
        named = {candidate.short: step for candidate, step in steps.items()}
        return plot.of_steps(self.package, self.noun, self.candidates[0].short, named, self.lead)

    def record(self) -> Figures:
        steps = []
        for candidate, step in self.steps.items():
            figures = step.result.whole_record() if step.result else {}
            row = {self.noun: candidate.label, "judged": step.judged, "reason": step.reason}
            steps.append(row | figures)
        outcome = {name: getattr(self, name) for name in OUTCOME}
        return self.closest.record() | outcome | {"steps": steps}

    @property
    def statement(self) -> str:
        good, bad = self.candidates[0], self.bad_end
        statement = self.lead.finding.statement or MEASURES[self.measure].statement
        if self.onset and self.onset.is_exact:
            good, bad = self.onset.before, self.onset.after
        elif not self.steps and len(self.ends.results) > 1:
            statement = STATEMENT
        sides = {"good": good.short, "bad": f"{self.package} {bad.short}"}
        return self._of_its_benchmark(statement.format(**sides))

    def _of_its_benchmark(self, text: str) -> str:
        if not (self.ends.benchmarks and self.steps):
            return text
        case = self.ends.cases.bad
        return f"{title(case.function, case)}: {text}"

    def _about_other_benchmarks(self) -> list[str]:
        worse = self.ends.benchmarks_that_are("reproduced")
        others = [name for name in worse if name != self.ends.cases.bad.function]
        if not others:
            return []
        return [
            f"{self.bad_end.short} is also worse in {listed(others)}, which this search did not"
            f" follow. To follow that, give `{option('--benchmark', others[0])}`."
        ]

    def describe(self) -> Words:
        remarks = []
        if self.added_packages:
            remarks.append(f"Added, since the script needs them: {listed(self.added_packages)}.")
        for candidate in self._skipped[:MAX_SKIPPED]:  # the table of steps has them all
            remarks.append(f"{candidate.short} was skipped. {self.steps[candidate].reason}")
        rows = [
            (candidate.short, step.judged, step.reason or step.result)
            for candidate, step in self.steps.items()
        ]
        listing = Listing([self.noun, "judged", "against the good end"], rows) if rows else None
        return Words(self._sentences(), [*remarks, *self.ends.remarks], listing=listing)

    def _sentences(self) -> list[str]:
        onset = self.onset
        if not self.steps:
            nobody = f"No {self.noun} is blamed, since the two ends were not shown to differ."
            return [nobody, *self.ends.words.sentences]
        if not onset or onset.doubt:
            return [self.blame]
        sentences = [self.blame]
        if self.guilty_commit and self.guilty_commit.files:
            files = [f"`{file}`" for file in self.guilty_commit.files]
            sentences.append(f"It changes {abridged(files, MAX_FILES)}.")
        sentences += [*self.closest.words.sentences, *onset.also_differ()]
        sentences += [*self.about_later_changes(), *self.about_the_fix()]
        if skipped := [candidate.short for candidate in self._skipped]:
            sentences.append(f"Skipped: {abridged(skipped, MAX_UNTRIED)}.")
        return sentences

    @property
    def blame(self) -> str:
        onset = self.onset
        if not onset:
            return f"The search of {self.noun}s of {self.package} did not get to its end."
        if onset.doubt:
            return f"Unsure: the change seems to lie {onset.doubted}."
        blamed = f"{self.package} {onset.name(onset.after)}"
        if onset.between:
            untried = listed(list(map(onset.name, onset.between[:MAX_UNTRIED])))
            blamed = f"either {blamed}, or one that could not be tried: {untried}"
        found = f"The first bad {self.noun} is {blamed}; the last good one is {onset.before.short}."
        if commit := self.guilty_commit:
            request = f", in pull request {commit.pull_request}" if commit.pull_request else ""
            return f"{found} The bad one was committed on {commit.day}{request}."
        return f"{found} The bad one came out on {self.released}." if self.released else found

    def about_later_changes(self) -> list[str]:
        return [f"The values change again {later.arrival(self.package)}." for later in self.later]

    def about_the_fix(self) -> list[str]:
        """Where it is mended or, if nowhere, how far the candidates that ran reach."""
        recovery = self.recovery
        if recovery and recovery.doubt:
            return [f"It seems mended {recovery.doubted}."]
        if recovery:
            how_far = "only partly mended" if self.is_partly_fixed else "fixed"
            text, figures = f"It is {how_far} {recovery.arrival(self.package)}", self._after_the_fix
            if figures.get("ratio") and figures.get("interval"):
                ratio, interval = format_ratio(figures["ratio"], figures["interval"])
                text += f", which takes {ratio} the time of {self.candidates[0].short} ({interval})"
            yanked = ["That release was yanked."] if recovery.after.is_yanked else []
            return [f"{text}.", *yanked, *recovery.also_differ()]
        if not self.searched_for_fix:
            return []
        newest, last = f"{self.package} {self.newest_bad.short}", self.candidates[-1]
        if not self.steps[self.newest_bad].is_alike:
            return [f"The same tests fail with {newest} too, but in another way."]
        if self.newest_bad != last:
            unjudged = f"Those after it, up to {last.short}, could not be judged."
            return [f"It is still bad in {newest}.", unjudged]
        if last.label == self.first_bad:
            return [f"{newest} is the newest {self.noun}."]
        return [f"It is still bad in {newest}, the newest {self.noun}."]

    def brief(self) -> Brief:
        ends, onset = self.ends.brief(self.measure), self.onset
        if not self.steps:
            return ends
        where = [self.blame, *self.about_later_changes()]
        for divergence in self.divergences[-1:]:
            where += [*divergence.in_short(), *divergence.announced()]
        if not (onset and onset.is_exact):
            return ends._replace(where=" ".join(where), do="Try those that remain by hand.")
        sure = ["The two neighbours were measured against each other.", *onset.also_differ()]
        wrong = self._of_its_benchmark(opening(self.closest.words.sentences, LINE_ROOM))
        return Brief(
            self.statement,
            wrong,
            " ".join(where),
            self._advice(onset),
            " ".join([*sure, *self._about_other_benchmarks(), ends.sure]),
            links=self.links,
        )

    def _advice(self, onset: Boundary) -> str:
        stay = f"Stay on {self.package} {onset.before.short}."
        if onset.before.is_yanked:
            stay = f"The last good release was yanked, so try {self.stay_on or 'an earlier one'}."
        if self.recovery and self.good_again and self.recovery.after.is_yanked:
            return f"It is mended in a yanked release, so try {self.upgrade_to or 'the next'}."
        if self.is_partly_fixed:
            return f"{stay} {self.about_the_fix()[0]}"
        if self.recovery and self.good_again:
            return f"Upgrade to {self.package} {self.recovery.after.short}, which is good again."
        if self.guilty_commit:
            scope = f" in {self.ends.cases.bad.function}" if self.ends.benchmarks else ""
            return f"Review or revert commit {onset.after.short}. The one before it is good{scope}."
        if self.searched_for_fix:
            return f"{stay} No later release that was tried is good."
        return f"{stay} `{option('--find-fix', True)}` looks for a later fix."


def _first_unyanked(candidates: Sequence[Candidate]) -> str | None:
    return next((candidate.label for candidate in candidates if not candidate.is_yanked), None)
