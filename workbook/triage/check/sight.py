"""What a person sees who holds the two sides' bare runs next to each other."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest

from workbook.credentials import hidden_in_text, without, without_known
from workbook.measure.comparison.measures import ERROR, TIME, VALUE
from workbook.measure.comparison.result import Comparison
from workbook.measure.noticing import PLAIN_SECONDS
from workbook.measure.sides import Sides, unzipped
from workbook.measure.time.statement import THRESHOLD
from workbook.measure.values.masks import COPY
from workbook.measure.wording import labels
from workbook.subjects.run import Digested, Run
from workbook.subjects.subject import differences
from workbook.text import shortened

OUTPUT = "output"  # beside the names of files
# The measures of time and memory speak for these.
READING = re.compile(r"[\d.]+ ?(s|[mµμun]s|sec(onds|s)?|[kKMG]i?B)\b")
NUMBER = re.compile(r"[-+]?\d[\d.]*(?:e[-+]?\d+)?")
SCALED = 10  # a number that the skewed meters make so many times larger or smaller is a reading
CHANCE = 0.05  # that words which come and go may have of seeming steady
LINE_ROOM = 80


class Sight:
    def __init__(self, found: Comparison) -> None:
        self._found, self._question = found, found.question
        good, bad = found.cases.map(lambda case: case.subject)
        ours = {str(good.prefix), str(bad.prefix)}
        ours |= {*good.environment.import_path, *bad.environment.import_path}
        self._watched = list(found.collected.pairs[0].runs) if found.collected else []
        versions = {version for both in differences(good, bad).values() for version in both}
        versions |= {version for run in self._watched for version in run.versions.values()}
        self._paths = re.compile("|".join(rf"{re.escape(path)}\S*" for path in ours if path != "/"))
        exact = "|".join(map(re.escape, sorted(filter(None, versions), key=len, reverse=True)))
        self._versions = re.compile(rf"(?<![\d.])({exact or '(?!)'})(?!\.?\d)")
        self._set_up, self._readings = set(self._lines_about_the_set_up()), set(self._scaled())

    def plain_difference(self, pairs: Sequence[Sides[Run]], is_last: bool) -> str | None:
        """Until `is_last`, that includes what more runs may yet show to be chance."""
        good, bad = labels(self._found.sides)
        if self._found.cases.bad.kind.runs_tests:
            return self.wait(pairs)
        always_fails = all(pair.bad.failures and not pair.good.failures for pair in pairs)
        if always_fails and self._asks(ERROR.name):
            return f"{bad} fails and {good} does not."
        if self._asks(VALUE.name) and not pairs[0].bad.was_endless:
            texts = [pair.map(self._texts) for pair in pairs]
            for name in dict.fromkeys(name for pair in texts for side in pair for name in side):
                lines = [Sides(one.get(name, []), other.get(name, [])) for one, other in texts]
                if shown := self._differing_line(unzipped(lines), is_last):
                    return self._words(name, shown)
        return self.wait(pairs)

    def wait(self, pairs: Sequence[Sides[Run]]) -> str | None:
        longest = max(pair.good.seconds for pair in pairs)
        bar = max(longest + PLAIN_SECONDS, longest * (self._question.threshold or THRESHOLD))
        if self._asks(TIME.name) and all(pair.bad.seconds > bar for pair in pairs):
            good, bad = labels(self._found.sides)
            return f"{bad} always takes over {bar:.1f} s, and {good} at most {longest:.1f} s."
        return None

    def _asks(self, measure: str) -> bool:
        return self._question.is_open or self._question.measure == measure

    def _differing_line(self, runs: Sides[list[list[str]]], is_last: bool) -> Sides[str] | None:
        """The first with a word that one side always has there, and the other never."""
        count, first, uneven = len(runs.good), None, 0
        for lines in zip_longest(*runs.good, *runs.bad, fillvalue=""):
            if len(set(lines)) == 1:
                continue
            for words in zip_longest(*map(self._words_in, lines)):
                good, bad = set(words[:count]), set(words[count:])
                uneven += 1 < len(good) < count or 1 < len(bad) < count
                if good.isdisjoint(bad) and 1 in (len(good), len(bad)):
                    first = first or Sides(lines[0], lines[count])
        # Of many words that each have few values, such as labels, some split evenly by chance.
        may_be_chance = uneven * 2 / 4**count > CHANCE
        return None if is_last and may_be_chance else first

    def _words_in(self, line: str) -> list[str]:
        line = self._masked(line)
        is_tolerant = self._question.rtol or self._question.atol
        shape, places = NUMBER.sub("", line), iter(range(len(line)))

        def unless_a_reading(number: re.Match[str]) -> str:
            return (
                "<number>" if is_tolerant or (shape, next(places)) in self._readings else number[0]
            )

        return READING.sub("<number>", NUMBER.sub(unless_a_reading, line)).split()

    def _texts(self, run: Run) -> dict[str, list[str]]:
        printed = "".join(text for output, text in run.texts.items() if output.kind == "text")
        lines = printed.split("\n")
        if self._set_up:
            lines = [line for line in lines if self._masked(line) not in self._set_up]
        texts = {OUTPUT: lines}
        for output, text in run.texts.items():
            if output.kind == "file" and output not in run.rewritten:
                is_beyond_sight = (
                    isinstance(text, Digested) and self._question.rtol + self._question.atol
                )
                content = [] if is_beyond_sight else text.split("\n")
                texts[f"the file {self._masked(output.name)}"] = ["it is written", *content]
        return texts

    def _masked(self, text: str) -> str:
        return self._versions.sub("<version>", self._paths.sub("<path>", COPY.sub("", text)))

    def _lines_about_the_set_up(self) -> Iterator[str]:
        """Those of statements such as `pd.show_versions()`."""
        for run in self._watched:
            for output, text in run.texts.items():
                if self._found.sides.bad.script.describes_set_up(output.place.line):
                    yield from map(self._masked, text.split("\n"))

    def _scaled(self) -> Iterator[tuple[str, int]]:
        """Each printed line without its numbers, with the place of any number that is a reading."""
        skewed = self._found.collected.skewed if self._found.collected else None
        for usual, other in zip(self._watched, skewed.runs if skewed else (), strict=False):
            for output in usual.texts.keys() & other.texts.keys():
                lines = (run.texts[output].split("\n") for run in (usual, other))
                for line, skewed_line in zip(*lines, strict=False):
                    if line != skewed_line:
                        yield from self._scaled_in(self._masked(line), self._masked(skewed_line))

    @staticmethod
    def _scaled_in(line: str, skewed_line: str) -> Iterator[tuple[str, int]]:
        numbers = zip(NUMBER.findall(line), NUMBER.findall(skewed_line), strict=False)
        for place, both in enumerate(numbers):
            with suppress(ValueError):  # such as a version
                smaller, larger = sorted(abs(float(number)) for number in both)
                if larger > SCALED * smaller:
                    yield NUMBER.sub("", line), place

    def _words(self, name: str, lines: Sides[str]) -> str:
        good, bad = labels(self._found.sides)
        if name != OUTPUT:  # what a file holds is never quoted
            return f"the two leave {name} differently."
        collected, secrets = self._found.collected, dict[str, str]()
        for set_up in collected.set_ups if collected else ():
            secrets |= set_up.secrets
        before, after = lines.map(
            lambda line: shortened(hidden_in_text(without_known(without(line, secrets))), LINE_ROOM)
        )
        return f"{good} prints `{before}` where {bad} prints `{after}`."
