"""What a person would see who ran both sides, with none of workbook's seeds, marks or masks."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from workbook.credentials import hidden_in_text, without_known
from workbook.host import sandbox
from workbook.measure.collector import Collector
from workbook.measure.comparison.measures import ERROR, TIME, VALUE
from workbook.measure.comparison.result import Comparison, Gap
from workbook.measure.noticing import PLAIN_SECONDS
from workbook.measure.sides import Sides, are_scripts
from workbook.measure.time.statement import THRESHOLD
from workbook.measure.values.masks import COPY
from workbook.measure.wording import labels
from workbook.subjects.run import Digested, Run
from workbook.subjects.subject import differences
from workbook.subjects.workload import Case
from workbook.text import shortened

# In fewer pairs, an item of a shuffled set can keep its place. A slow script gets the least.
MOST_PAIRS, LEAST_PAIRS = 8, 3
# The measures of time and memory speak for these.
READING = re.compile(r"[\d.]+ ?(s|[mµμun]s|sec(onds|s)?|[kKMG]i?B)\b")
NUMBER = re.compile(r"[-+]?\d[\d.]*(e[-+]?\d+)?")
LINE_ROOM = 80


class Fact(NamedTuple):
    """One thing that a person sees of a run."""

    where: str  # "ending", "output" or a file's name
    line: int = 0
    position: int = 0
    word: str = ""


class BareRuns:
    """Pairs of them, which are made only once they are asked for."""

    def __init__(self, found: Comparison) -> None:
        self._found = found
        self.pairs: list[Sides[Run]] = []

    @cached_property
    def _collector(self) -> Collector:
        return Collector(self._found.cases.map(_as_given), self._found.question, to_exit=True)

    def add_pair(self, hears_reads: bool = False) -> None:
        self.pairs.append(self._collector.bare_pair(hears_reads))

    def opened(self) -> Sides[set[str]] | None:
        """The installed files that a run's processes open. None where the system cannot tell."""
        if sandbox.why_unwatched():
            return None
        self.add_pair(hears_reads=True)
        return self._collector.cases.map(
            lambda case: case.traces.installed if case.traces else set()
        )


def _as_given(case: Case) -> Case:
    workload = case.workload
    if workload.given and case.kind.marks_statements:
        return replace(case, workload=workload.derived(workload.given, workload.kind))
    return case


def gaps(found: Comparison, bare: BareRuns) -> Iterator[Gap]:
    """What one side always shows and the other never does, as far as it was asked about."""
    kind = found.cases.bad.kind
    if not are_scripts(found.sides) or (kind.has_places and not kind.marks_statements):
        return  # a function shows nothing, and tests have pytest's own count
    sight, began = _Sight(found), time.monotonic()
    if not bare.pairs:
        bare.add_pair()
    while what := sight.plain_difference(bare.pairs):
        is_late = time.monotonic() - began > found.question.budget
        if len(bare.pairs) >= (LEAST_PAIRS if is_late else MOST_PAIRS):
            yield Gap(
                f"Run as you would by hand, {what}",
                "If that is no result, have the script leave it out. If it is one, assert it.",
            )
            return
        bare.add_pair()


class _Sight:
    def __init__(self, found: Comparison) -> None:
        self._found, self._question = found, found.question
        good, bad = found.cases.map(lambda case: case.subject)
        ours = {str(good.prefix), str(bad.prefix), *good.environment.import_path}
        ours |= {*bad.environment.import_path}
        versions = {version for both in differences(good, bad).values() for version in both}
        for run in found.collected.pairs[0].runs if found.collected else ():
            versions |= set(run.versions.values())
        self._paths = re.compile("|".join(rf"{re.escape(path)}\S*" for path in ours if path != "/"))
        exact = "|".join(map(re.escape, sorted(filter(None, versions), key=len, reverse=True)))
        self._versions = re.compile(rf"(?<![\d.])({exact})(?!\.?\d)")
        self._listed = self._lines_about_the_set_up()

    def _asks(self, measure: str) -> bool:
        return self._question.is_open or self._question.measure == measure

    def plain_difference(self, pairs: list[Sides[Run]]) -> str | None:
        good, bad = ([self._facts(run) for run in side] for side in zip(*pairs, strict=True))
        lost = set.intersection(*good) - set.union(*bad)
        gained = set.intersection(*bad) - set.union(*good)
        # Only an ending that is worse counts.
        if changed := gained | {fact for fact in lost if fact.where != "ending"}:
            return self._words(min(changed), pairs[0])
        longest = max(pair.good.seconds for pair in pairs)
        bar = max(longest + PLAIN_SECONDS, longest * (self._question.threshold or THRESHOLD))
        if self._asks(TIME.name) and all(pair.bad.seconds > bar for pair in pairs):
            return (
                f"{self._found.sides.bad.label} always takes over {bar:.1f} s, and the other less."
            )
        return None

    def _facts(self, run: Run) -> set[Fact]:
        facts = set()
        if self._asks(ERROR.name) and run.failures:
            facts.add(Fact("ending"))
        if not self._asks(VALUE.name) or run.was_endless:
            return facts
        for where, lines in self._texts(run).items():
            facts.add(Fact(where))
            for number, line in enumerate(lines):
                words = self._without_what_may_differ(line).split()
                facts |= {Fact(where, number, *word) for word in enumerate(words, 1)}
        return facts

    def _texts(self, run: Run) -> dict[str, list[str]]:
        printed = "".join(text for output, text in run.texts.items() if output.kind == "text")
        lines = [line for line in printed.split("\n") if self._masked(line) not in self._listed]
        texts = {"output": lines}
        for output, text in run.texts.items():
            if output.kind == "file" and output not in run.rewritten:
                is_beyond_sight = isinstance(text, Digested) and self._is_tolerant
                name = f"the file {self._masked(output.name)}"
                texts[name] = [] if is_beyond_sight else text.split("\n")
        return texts

    @property
    def _is_tolerant(self) -> bool:
        return bool(self._question.rtol or self._question.atol)

    def _masked(self, text: str) -> str:
        return self._versions.sub("<version>", self._paths.sub("<path>", COPY.sub("", text)))

    def _without_what_may_differ(self, line: str) -> str:
        line = READING.sub("<reading>", self._masked(line))
        return NUMBER.sub(" <number> ", line) if self._is_tolerant else line

    def _lines_about_the_set_up(self) -> set[str]:
        """Those of statements such as `pd.show_versions()`."""
        lines: set[str] = set()
        script, collected = self._found.sides.bad.script, self._found.collected
        for run in collected.pairs[0].runs if collected else ():
            for output, text in run.texts.items():
                if script.describes_set_up(output.place.line):
                    lines.update(map(self._masked, text.split("\n")))
        return lines

    def _words(self, fact: Fact, first: Sides[Run]) -> str:
        good, bad = labels(self._found.sides)
        if fact.where == "ending":
            return f"{bad} fails and {good} does not."
        if fact.where != "output":  # what a file holds is never quoted
            return f"the two leave {fact.where} differently."
        lines = first.map(lambda run: self._texts(run)["output"][fact.line : fact.line + 1])
        before, after = lines.map(
            lambda line: shortened(hidden_in_text(without_known("".join(line))), LINE_ROOM)
        )
        return f"{good} prints `{before}` where {bad} prints `{after}`."
