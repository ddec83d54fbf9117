"""How much of two differing values a finding quotes."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbook.credentials import hidden_in_text
from workbook.measure.sides import Sides
from workbook.text import around_difference, common_length

WORD = re.compile(r"<\w+>|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|[^\W\d_]+|.", re.S)
LOOK_AHEAD = 200  # words, in which to find where two texts meet again
BEFORE, AFTER = 100, 4000  # characters around the place where they part
VALUE_ROOM = 100  # characters
NOTHING_THERE = "…"  # for a text that only lacks what the other has


@dataclass(frozen=True)
class Quoting:
    is_private: bool = False  # the value was never shown, so whatever the sides share stays out
    secrets: Mapping[str, str] = field(default_factory=dict)  # what to show in place of each

    def of(self, good: object, bad: object, room: int = VALUE_ROOM) -> list[str]:
        # Secrets go first, since nothing could recognise a piece of one.
        texts = [self._hidden(str(good)), self._hidden(str(bad))]
        if self.is_private and isinstance(good, str | bytes):
            texts = _first_difference(*texts)
        return around_difference(texts, room)

    def as_code(self, good: str, bad: str) -> list[str]:
        return [f"`{_visible(text)}`" for text in self.of(good, bad)]

    def changed_line(self, texts: Sides[list[str]]) -> str:
        """A line that one side always has and the other never, so that it is no time."""
        own = Sides(_own_lines(texts.good, texts.bad), _own_lines(texts.bad, texts.good))
        if not any(own):
            return ""
        if len(own.good) != len(own.bad):
            good, bad = own.map(lambda lines: max(lines, key=_has_words, default=""))
        else:  # where a column has widened, every line differs. One whose words differ says why
            good, bad = max(zip(*own, strict=True), key=_words_differ)
        before, after = self.as_code(good, bad)
        if not good:
            return f"The line {after} is new."
        if not bad:
            return f"The line {before} is gone."
        return f"{before} becomes {after}."

    def _hidden(self, text: str) -> str:
        for secret, shown in self.secrets.items():
            text = text.replace(secret, shown)
        return hidden_in_text(text)


def _visible(text: str) -> str:
    """With spacing that can be seen, since a page would collapse it."""
    escaped = repr(text.replace("`", "'"))[1:-1].replace("\\'", "'")
    if escaped == " ".join(escaped.split()):
        return escaped
    return escaped.replace(" ", "·")


def _own_lines(side: list[str], other: list[str]) -> list[str]:
    always = set.intersection(*(set(text.split("\n")) for text in side))
    own = always.difference(*(text.split("\n") for text in other))
    return [line for line in side[0].split("\n") if line in own]


def _has_words(line: str) -> bool:
    return any(map(str.isalnum, line))


def _words_differ(lines: tuple[str, ...]) -> bool:
    good, bad = (re.findall(r"\w+", line) for line in lines)
    return good != bad


def _first_difference(good: str, bad: str) -> list[str]:
    """The first words that differ, with "…" for what comes before and after them."""
    if good == bad:
        return ["one secret", "another"]
    # A long text is split into words only near the place where the two part.
    start = max(0, common_length([good, bad]) - BEFORE)
    good_words, bad_words = (WORD.findall(text[start : start + AFTER]) for text in (good, bad))
    same = common_length([good_words, bad_words])
    good_words, bad_words = good_words[same:][:LOOK_AHEAD], bad_words[same:][:LOOK_AHEAD]
    good_end = bad_end = 0
    edits = difflib.SequenceMatcher(None, good_words, bad_words, autojunk=False).get_opcodes()
    if changes := [edit for edit in edits if edit[0] != "equal"]:
        _, _, good_end, _, bad_end = changes[0]
    before = "…" if start or same else ""
    return [_excerpt(before, good_words, good_end), _excerpt(before, bad_words, bad_end)]


def _excerpt(before: str, words: list[str], count: int) -> str:
    if not count:
        return NOTHING_THERE if before or words else "nothing"
    after = "…" if count < len(words) else ""
    return f"{before}{''.join(words[:count])}{after}"
