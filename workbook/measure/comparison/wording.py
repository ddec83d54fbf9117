"""The words for a whole comparison, and the four lines that open its report."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from workbook.measure.comparison import suite_wording
from workbook.measure.comparison.measures import ERROR, MEASURES, TIME
from workbook.measure.errors import Errors
from workbook.measure.finding import Finding
from workbook.measure.result import Brief, Listing, Verdict, Words
from workbook.measure.wording import labels
from workbook.subjects import labels as case_labels
from workbook.subjects.workload import TIMED_LINE
from workbook.text import as_sentence, listed, opening, shortened

if TYPE_CHECKING:
    from workbook.measure.comparison.result import Comparison

STATEMENT = "{bad} behaves worse than {good}"
LINE_ROOM = 300  # characters of a line that a phone's first screen has room for
CODE_ROOM = 60
MAX_OTHER_PACKAGES = 12
MISSED_CHANCE = 0.05  # of a fault that is as frequent as the remark says
FUNCTION_HEAD = re.compile(r"^\s*(def \w+\(\): )?(return )?")  # as put before a %timeit line


def statement(comparison: Comparison, measure: str | None = None) -> str:
    """What one measure asks, or what they ask together."""
    good, bad = labels(comparison.sides)
    template = MEASURES[measure].statement if measure else STATEMENT
    return as_sentence(template.format(good=good, bad=bad))


def benchmark_statement(name: str, benchmark: Comparison) -> str:
    return f"{_title(name, benchmark)}: {statement(benchmark, benchmark.lead)}"


def _title(name: str, benchmark: Comparison) -> str:
    if not name.startswith(TIMED_LINE):
        return name
    last_line = benchmark.cases.bad.workload.source.strip().split("\n")[-1]
    code = shortened(FUNCTION_HEAD.sub("", last_line), CODE_ROOM)
    return f"Line {name.removeprefix(TIMED_LINE)} (`{code}`)"


def of_only_imports(finding: Finding) -> Words:
    return Words(["Only the imports differ.", *finding.words.sentences])


def of_comparison(comparison: Comparison) -> Words:
    if comparison.benchmarks:
        header, sentences = "Benchmark", _of_benchmarks(comparison)
        verdicts = {name: benchmark.verdict for name, benchmark in comparison.benchmarks.items()}
    else:
        header, sentences, verdicts = "Measure", [], comparison.measures
        for finding in comparison.results.values():
            if finding.verdict == comparison.verdict:
                sentences += finding.words.sentences
    if survey := comparison.survey:
        has_more = comparison.verdict != "not_reproduced" or comparison.lead != ERROR.name
        has_more = has_more and bool(survey.passing_on_both or survey.runs.bad.failures)
        of_the_suite = suite_wording.sentences(survey, labels(comparison.sides))
        sentences = of_the_suite + (sentences if has_more else [])
    if _is_open_only_for_its_sides(comparison):
        sentences = ["Nothing was found, but not on the sides as given.", *comparison.untested]
    sentences = comparison.doubts or sentences
    rows = [(name, verdict.replace("_", " ")) for name, verdict in verdicts.items()]
    details = comparison.results[comparison.lead].details
    listing = suite_wording.listing(survey) if survey else Listing([header, "Verdict"], rows)
    return Words(sentences, _remarks(comparison), details, listing)


def _is_open_only_for_its_sides(comparison: Comparison) -> bool:
    return comparison.verdict != comparison.results[comparison.lead].verdict


def _of_benchmarks(comparison: Comparison) -> list[str]:
    if comparison.verdict == "not_reproduced":
        by = " by enough to count" if _under_the_bar(comparison) else ""
        return [f"None of the {len(comparison.benchmarks)} benchmarks is worse{by}."]
    sentences = []
    for name, benchmark in comparison.benchmarks.items():
        if benchmark.verdict == comparison.verdict:
            first, *rest = benchmark.words.sentences
            sentences += [f"{_title(name, benchmark)}: {first}", *rest]
    return sentences


def _remarks(comparison: Comparison) -> list[str]:
    remarks = list(comparison.cases.bad.workload.remarks)
    if not _is_open_only_for_its_sides(comparison):
        remarks += comparison.untested
    for finding in comparison.results.values():
        remarks += finding.remarks
    if comparison.agreement:
        remarks += comparison.agreement.remarks
    if comparison.survey:
        remarks += suite_wording.remarks(comparison.survey, labels(comparison.sides))
    if comparison.runs > 1 and comparison.verdict == "not_reproduced":
        rarest = 1 - MISSED_CHANCE ** (1 / comparison.runs)
        remarks.append(
            f"Errors and values were compared in {comparison.runs} runs of each side, so a fault"
            f" that comes in under {rarest:.0%} of runs may have been missed."
        )
    return list(dict.fromkeys(remarks))


def versions(packages: Mapping[str, tuple[str, str]]) -> list[str]:
    return [f"{name} ({good} and {bad})" for name, (good, bad) in packages.items()]


def other_differences(packages: Mapping[str, tuple[str, str]]) -> str:
    named = ", ".join(versions(packages)[:MAX_OTHER_PACKAGES])
    if len(packages) > MAX_OTHER_PACKAGES:
        named += f", and {len(packages) - MAX_OTHER_PACKAGES} more"
    return f"These differ too, and may play a part: {named}."


def brief(comparison: Comparison, lead: str) -> Brief:
    """`lead` names the measure to speak of."""
    good, bad = labels(comparison.sides)
    told = comparison if comparison.benchmarks or comparison.survey else comparison.results[lead]
    sentence = opening(told.words.sentences, LINE_ROOM * (2 if comparison.survey else 1))
    quoted_claim = None
    if len(told.sentence) <= LINE_ROOM:
        quoted_claim = "worse" if comparison.benchmarks else lead
    if comparison.verdict == "reproduced":
        return Brief(
            statement(comparison, lead),
            sentence,
            f"{_place(comparison, lead)} The change lies between {good} and {bad}.".strip(),
            f"{use_the_good_side(comparison)} `workbook why`, on the same script and sides,"
            " finds the release and the line.",
            _other_verdicts(comparison, lead),
            quoted_claim,
        )
    if comparison.doubts:
        return Brief(
            f"Not settled: {bad} against {good}",
            f"This is not settled. {comparison.doubts[0]}",
            "No fault was shown, and none was ruled out.",
            " ".join([*comparison.doubts[1:], "Run it again once that is mended."]),
            "Neither side is blamed.",
        )
    if _is_open_only_for_its_sides(comparison):
        return Brief(
            f"Not settled: {bad} against {good}",
            opening(comparison.words.sentences, 2 * LINE_ROOM),
            "The fault may be in what was not tested.",
            "Do not close the report on this run. Ask for the output of `pip list --format=freeze`,"
            " or give the two environments' interpreters as the sides.",
            _other_verdicts(comparison, lead),
        )
    errors = comparison.results.get(ERROR.name)
    if isinstance(errors, Errors) and errors.failed.good.is_always and not any(errors.examples.bad):
        return Brief(
            f"{good} is the one that fails",
            errors.sentence,
            f"The side that was given as bad, {bad}, is the better one.",
            "If the sides were given the wrong way round, swap them.",
            _other_verdicts(comparison, lead),
        )
    if comparison.verdict == "inconclusive":
        return Brief(
            f"Not settled: {bad} against {good}",
            f"This is not settled. {sentence}",
            "No fault was shown, and none was ruled out.",
            "Do not close the report on this run. Mend what is named above, or give a larger"
            " `--budget`.",
            _other_verdicts(comparison, lead),
            quoted_claim,
        )
    if lesser := _under_the_bar(comparison):
        return Brief(
            f"{bad} differs from {good} by too little to count",
            opening(lesser.words.sentences, LINE_ROOM),
            f"The change lies between {good} and {bad}.",
            "Decide whether a difference of that size matters to you.",
            opening(comparison.remarks, LINE_ROOM),
        )
    nouns = [MEASURES[name].noun for name in comparison.results]
    nothing = f"Nothing was found: {bad} is no worse than {good} in {listed(nouns)}."
    return Brief(
        f"{bad} is no worse than {good}",
        nothing if len(nouns) > 1 else f"{nothing} {sentence}",
        "There is no fault to place.",
        "If it fails for someone else, ask for their `pip freeze`, variables and device, and"
        " compare with those.",
        opening(comparison.remarks, LINE_ROOM),
        None if len(nouns) > 1 else quoted_claim,
    )


def _under_the_bar(comparison: Comparison) -> Finding | None:
    for one in [comparison, *comparison.benchmarks.values()]:
        for finding in one.results.values():
            if finding.is_under_the_bar:
                return finding
    return None


def use_the_good_side(comparison: Comparison) -> str:
    """With the whole value of any variable, which its label may have cut."""
    good, _ = case_labels.labels(comparison.cases, room=sys.maxsize)
    return f"Use {good} for now."


def _place(comparison: Comparison, lead: str) -> str:
    if lead == TIME.name and comparison.profiles and comparison.profiles[-1].blamed:
        profile = comparison.profiles[-1]
        return (
            " ".join(profile.in_torch.sentences())
            or f"The time goes to `{profile.blamed[0].function}`."
        )
    frames = comparison.results[lead].frames
    if not frames:
        return ""
    file, line, function = frames[-1]
    _, _, name = file.rpartition("-packages/" if "-packages/" in file else "/")
    if function.startswith("<"):  # such as <module>
        return f"It arises at `{name}` line {line}."
    return f"It arises in `{function}`, at `{name}` line {line}."


def _other_verdicts(comparison: Comparison, lead: str) -> str:
    beyond = "Beyond this fault, the" if comparison.verdict == "reproduced" else "This"
    openings: dict[Verdict, str] = {
        "reproduced": "It is also worse in",
        "inconclusive": f"{beyond} run could not judge",
        "not_reproduced": "It is no worse in",
    }
    if comparison.benchmarks:
        each = {name: benchmark.verdict for name, benchmark in comparison.benchmarks.items()}
        others = {name: verdict for name, verdict in each.items() if verdict != comparison.verdict}
    else:
        each = comparison.measures
        others = {
            MEASURES[name].noun: finding.verdict
            for name, finding in comparison.results.items()
            if name != lead and not finding.is_under_the_bar
        }
    sentences = []
    for verdict, words in openings.items():
        if names := [name for name in others if others[name] == verdict]:
            sentences.append(f"{words} {listed(names)}.")
    also = [name for name in each if name != lead and each[name] == "reproduced"]
    if also and not comparison.benchmarks:
        options = " or ".join(f"`--measure {name}`" for name in also)
        sentences.insert(1, f"To follow that instead, give {options}.")
    return " ".join(sentences)
