"""What a comparison found: each measure's finding, the gravest first."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from workbook.errors import command, option
from workbook.measure.comparison import suite_wording, wording
from workbook.measure.comparison.measures import ERROR, MEASURES, SCORE, TIME, VALUE, WARNING
from workbook.measure.comparison.survey import Survey
from workbook.measure.comparison.wording import LINE_ROOM
from workbook.measure.errors import Errors
from workbook.measure.finding import GRAVE, Finding, Weight, rank
from workbook.measure.noticing import Remark
from workbook.measure.profiles import sampling
from workbook.measure.profiles.blame import Profile
from workbook.measure.question import Question
from workbook.measure.result import Brief, Figures, Listing, Measurement, Verdict, Words, opposite
from workbook.measure.runs import Runs
from workbook.measure.score.result import how_to_ask
from workbook.measure.sides import Side, Sides
from workbook.measure.values.result import Values
from workbook.measure.wording import labels
from workbook.subjects import labels as case_labels
from workbook.subjects.subject import differences
from workbook.subjects.workload import Case
from workbook.text import as_sentence, listed, opening

UNPROVEN = "No fault showed, but these runs cannot rule one out."


class Gap(NamedTuple):
    """Something that was not seen, and that "nothing was found" needs."""

    what: str
    do: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison(Measurement):
    kind = "comparison"

    sides: Sides[Side]
    question: Question
    results: dict[str, Finding]  # by measure, the one that the report leads with first
    runs: int  # the whole runs of each side
    modules: Sides[Mapping[str, str]] | None  # that the first of those loaded
    agreement: Finding | None = None  # of the results, where only time was asked about
    unchecked: str | None = None  # why they could not be compared
    # With several benchmarks, each one's own. The other fields are then those of the worst.
    benchmarks: dict[str, "Comparison"] = field(default_factory=dict)
    # The benchmarks that only the bad side can run, as new ones are, each with what stops it.
    without_baseline: dict[str, str] = field(default_factory=dict)
    survey: Survey | None = None  # of a whole suite. The other fields are of a few of its tests.
    collected: Runs | None = None  # the whole runs that were judged
    cell_outputs: Sides[Sequence[list[dict[str, Any]]]] | None = None  # if a notebook's differ
    is_probable: bool = False  # whether its fault has yet to be confirmed by more runs
    has_few_runs: bool = False  # fewer than a short job would have had
    gaps: Sequence[Gap] = ()  # for which it is no "no", though no measure has found anything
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
    def results_agree(self) -> Verdict | None:
        """The check that goes with timing a function, unless values are among the measures."""
        has_values = any(VALUE.name in one.results for one in [self, *self.benchmarks.values()])
        if has_values or not (self.agreement or self.unchecked):
            return None
        return opposite(self.agreement.verdict) if self.agreement else "skipped"

    @property
    def only_good_fails(self) -> bool:
        errors = self.results.get(ERROR.name)
        if not isinstance(errors, Errors):
            return False
        return errors.failed.good.is_always and not errors.failed.bad.events

    @property
    def doubts(self) -> list[str]:
        return self.results[self.lead].doubts

    @property
    def lead(self) -> str:
        return next(iter(self.results))

    @property
    def verdict(self) -> Verdict:
        return "inconclusive" if self.gaps else self.results[self.lead].verdict

    @property
    def cases(self) -> Sides[Case]:
        return self.sides.map(lambda side: side.case)

    def questions(self) -> list[tuple[str, str, Measurement]]:
        """The id, statement and evidence of each claim that it supports, the main one first."""
        claims: list[tuple[str, str, Measurement]] = []
        # Where one measure has found a fault, that is the main claim.
        is_alone = len(self.results) == 1 and self.verdict == self.measures[self.lead]
        is_spoken_for = self.verdict == "reproduced" or is_alone
        if self._by_benchmark or not is_spoken_for:
            claims.append(("worse", self._statement(), self))
        for name, benchmark in self.benchmarks.items():
            title = wording.title(name, benchmark.cases.bad)
            claims.append((name, f"{title}: {benchmark._statement(benchmark.lead)}", benchmark))
        if not self._by_benchmark:
            for name, finding in self.results.items():
                claims.append((name, self._statement(name), self if self.survey else finding))
        return claims

    def _statement(self, measure: str | None = None) -> str:
        """What one measure asks, or what they ask together."""
        good, bad = labels(self.sides)
        template = wording.STATEMENT
        if measure:
            template = self.results[measure].statement or MEASURES[measure].statement
        return as_sentence(template.format(good=good, bad=bad))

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

    def record(self) -> Figures:
        own = {"measures": self.measures, "benchmarks": self._by_benchmark, "tests": self.tests}
        sentences = {name: finding.sentence for name, finding in self.results.items()}
        return self.results[self.lead].record() | own | {"sentences": sentences}

    @property
    def _by_benchmark(self) -> dict[str, Verdict]:
        judged = {name: benchmark.verdict for name, benchmark in self.benchmarks.items()}
        return judged | dict.fromkeys(self.without_baseline, "skipped")

    def benchmarks_that_are(self, verdict: Verdict) -> list[str]:
        return [name for name, its in self._by_benchmark.items() if its == verdict]

    @property
    def _under_the_bar(self) -> Finding | None:
        for comparison in [self, *self.benchmarks.values()]:
            for finding in comparison.results.values():
                if finding.is_under_the_bar:
                    return finding
        return None

    def describe(self) -> Words:
        verdicts = self._by_benchmark or self.measures
        rows = [(name, verdict.replace("_", " ")) for name, verdict in verdicts.items()]
        header = ["Benchmark" if self._by_benchmark else "Measure", "Verdict"]
        listing = suite_wording.listing(self.survey) if self.survey else Listing(header, rows)
        details = suite_wording.without_pytest(self.results[self.lead].details)
        return Words(self._sentences(), self._remarks(), details, listing)

    def _sentences(self) -> list[str]:
        if self.doubts:
            return self.doubts
        if self.gaps:
            return [UNPROVEN, *(gap.what for gap in self.gaps), self.gaps[0].do]
        if self.benchmarks:
            return self._of_benchmarks()
        sentences: list[str] = []
        for finding in self.results.values():
            if finding.verdict == self.verdict:
                sentences += finding.words.sentences
        if not (survey := self.survey):
            return sentences
        of_the_suite = suite_wording.sentences(survey, labels(self.sides))
        has_more = self.verdict != "not_reproduced" or self.lead != ERROR.name
        if has_more and (survey.passing_on_both or survey.runs.bad.failures):
            return of_the_suite + sentences
        return of_the_suite

    def _of_benchmarks(self) -> list[str]:
        names = self.benchmarks_that_are(self.verdict)
        titles = [wording.title(name, self.benchmarks[name].cases.bad) for name in names]
        if self.verdict == "not_reproduced":
            by = " by enough to count" if self._under_the_bar else ""
            if len(names) == 1:
                return [f"{titles[0]} is not worse{by}."]
            return [f"None of the {len(names)} benchmarks is worse{by}."]
        sentences = []
        if len(names) > 1:  # a first screen has no room for the words of each
            state = "worse" if self.verdict == "reproduced" else "not settled"
            sentences.append(f"{len(names)} benchmarks are {state}: {listed(titles)}.")
        for name, title in zip(names, titles, strict=True):
            first, *rest = self.benchmarks[name].words.sentences
            sentences += [f"{title}: {first}", *rest]
        return sentences

    def _remarks(self) -> list[str]:
        remarks = wording.without_baseline(list(self.without_baseline), self.sides.good.label)
        remarks += self.cases.bad.workload.remarks
        remarks += [sentence for case in self.cases for sentence in case.subject.untested]
        for finding in self.results.values():
            remarks += finding.remarks
        if self.collected and self.lead == VALUE.name and self.verdict != "not_reproduced":
            remarks += how_to_ask(self.collected)
        if self.agreement:
            remarks += self.agreement.remarks
        if self.survey:
            remarks += suite_wording.remarks(self.survey, labels(self.sides))
        if self.survey and not self.survey.confirmed and self.lead != WARNING.name:
            remarks += suite_wording.new_warnings(self.survey.new_warnings, self.sides.bad)
        if self.is_probable:
            remarks.append("That rests on the first runs alone, and has not been confirmed.")
        elif self.verdict == "reproduced" and self.has_few_runs:
            remarks.append("The job is long, so that rests on as few as two runs of each side.")
        if self.runs > 1 and self.verdict == "not_reproduced":
            remarks.append(wording.rare_faults(self.runs))
        told = [gap.what for gap in self.gaps]
        return [remark for remark in dict.fromkeys(remarks) if remark not in told]

    def brief(self, measure: str | None = None) -> Brief:
        """Of the measure that leads, unless another is named."""
        measure = measure or self.lead
        told = self if self.benchmarks or self.survey else self.results[measure]
        sentence = opening(told.words.sentences, LINE_ROOM * (2 if self.survey else 1))
        if self.verdict == "not_reproduced":
            return self._brief_of_swapped_sides(measure) or self._brief_of_no_fault(sentence)
        if self.verdict == "inconclusive":
            return self._brief_of_doubt(sentence, measure)
        good, bad = labels(self.sides)
        return Brief(
            self._statement(measure),
            sentence,
            f"{self._place(measure)} The change lies between {good} and {bad}.".strip(),
            f"{self.use_the_good_side()} `{command('why')}`, on the same script and sides,"
            " finds the release and the line.",
            self._other_verdicts(measure),
        )

    def _brief_of_doubt(self, sentence: str, measure: str) -> Brief:
        good, bad = labels(self.sides)
        unsettled = Brief(
            f"Not settled: {bad} against {good}",
            f"This is not settled. {sentence}",
            "No fault was shown, and none was ruled out.",
            "Do not close the report on this run. Mend what is named above, or give a larger"
            f" `{option('--budget')}`.",
            self._other_verdicts(measure),
        )
        if self.doubts:
            return unsettled._replace(
                wrong=f"This is not settled. {self.doubts[0]}",
                do=" ".join([*self.doubts[1:], "Run it again once that is mended."]),
                sure="Neither side is blamed.",
            )
        if self.gaps:
            return unsettled._replace(
                wrong=opening([UNPROVEN, *(gap.what for gap in self.gaps)], 2 * LINE_ROOM),
                where="The fault may be in what was not tested.",
                do=f"Do not close the report on this run. {self.gaps[0].do}",
                sure="No measure found a fault in what did run.",
            )
        return self._brief_of_swapped_sides(measure) or unsettled

    def _brief_of_swapped_sides(self, measure: str) -> Brief | None:
        if not self.only_good_fails:
            return None
        good, bad = labels(self.sides)
        return Brief(
            f"{good} is the one that fails",
            self.results[ERROR.name].sentence,
            f"The side that was given as bad, {bad}, is the better one.",
            "If the sides were given the wrong way round, swap them.",
            self._other_verdicts(measure),
        )

    def _brief_of_no_fault(self, sentence: str) -> Brief:
        good, bad = labels(self.sides)
        if lesser := self._under_the_bar:
            return Brief(
                f"{bad} differs from {good} by too little to count",
                opening(lesser.words.sentences, LINE_ROOM),
                f"The change lies between {good} and {bad}.",
                "Decide whether a difference of that size matters to you.",
                opening(self.remarks, LINE_ROOM),
            )
        nouns = [MEASURES[name].noun for name in self.results]
        nothing = f"Nothing was found: {bad} is no worse than {good} in {listed(nouns)}."
        if SCORE.name in self.results:
            sentence = opening(self.results[SCORE.name].words.sentences, LINE_ROOM)
        is_told = len(nouns) == 1 or SCORE.name in self.results
        return Brief(
            f"{bad} is no worse than {good}",
            f"{nothing} {sentence}" if is_told else nothing,
            "There is no fault to place.",
            "If it fails for someone else, ask for their `pip freeze`, variables and device, and"
            " compare with those.",
            opening(self.remarks, LINE_ROOM),
        )

    def use_the_good_side(self) -> str:
        """With the whole value of any variable, which its label may have cut."""
        good, _ = case_labels.labels(self.cases, room=sys.maxsize)
        return f"Use {good} for now."

    def _place(self, measure: str) -> str:
        if measure == TIME.name and self.profiles and self.profiles[-1].blamed:
            profile = self.profiles[-1]
            in_torch = " ".join(profile.in_torch.sentences())
            return in_torch or f"The time goes to `{profile.blamed[0].function}`."
        finding = self.results[measure]
        if isinstance(finding, Values) and finding.differing and self.cases.bad.kind.runs_cells:
            place = finding.differing[0].place
            return f"It first shows at {self.cases.bad.where(place)}." if place.line else ""
        frames = finding.frames
        return wording.arises_at(frames[-1]) if frames else ""

    def _other_verdicts(self, measure: str) -> str:
        if self.benchmarks:
            others = {name: one for name, one in self._by_benchmark.items() if one != self.verdict}
            new = wording.without_baseline(list(self.without_baseline), self.sides.good.label)
            return " ".join([*wording.other_verdicts(others, self.verdict), *new])
        others = {
            name: finding.verdict
            for name, finding in self.results.items()
            if name != measure and not finding.is_under_the_bar
        }
        by_noun = {MEASURES[name].noun: verdict for name, verdict in others.items()}
        sentences = wording.other_verdicts(by_noun, self.verdict)
        worse = [name for name in others if others[name] == "reproduced"]
        if options := [f"`{option('--measure', name)}`" for name in worse]:
            sentences.insert(1, f"To follow that instead, give {' or '.join(options)}.")
        return " ".join(sentences)


def ranked(findings: dict[str, Finding]) -> dict[str, Finding]:
    """The gravest first. Reports lead with it, and searches follow it."""
    reproduced = [finding for finding in findings.values() if finding.verdict == "reproduced"]
    has_real_fault = any(finding.weight in (*GRAVE, Weight.SLIGHT) for finding in reproduced)
    if has_real_fault:
        findings = {name: _without_imports(one, name) for name, one in findings.items()}
    names = [name for name in MEASURES if name in findings]
    names.sort(key=lambda name: rank(findings[name].verdict, findings[name].weight))
    return {name: findings[name] for name in names}


def _without_imports(finding: Finding, measure: str) -> Finding:
    """Most releases import more slowly than the last, so beside a real fault that is none."""
    if finding.verdict != "reproduced" or finding.weight is not Weight.IMPORTS:
        return finding
    return Remark.of(finding, measure)
