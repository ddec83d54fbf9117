"""How much of two differing values a finding quotes."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbook.credentials import hidden_in_text
from workbook.text import around_difference, common_length

WORD = re.compile(r"<\w+>|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|[^\W\d_]+|.", re.S)
LOOK_AHEAD = 200  # words, in which to find where two texts meet again
BEFORE, AFTER = 100, 4000  # characters around the place where they part


@dataclass(frozen=True)
class Quoting:
    is_private: bool = False  # the value was never shown, so whatever the sides share stays out
    secrets: Mapping[str, str] = field(default_factory=dict)  # what to show in place of each

    def of(self, good: object, bad: object, room: int) -> list[str]:
        # Secrets go first, since nothing could recognise a piece of one.
        texts = [self._hidden(str(good)), self._hidden(str(bad))]
        if self.is_private and isinstance(good, str | bytes):
            texts = _first_difference(*texts)
        return around_difference(texts, room)

    def _hidden(self, text: str) -> str:
        for secret, shown in self.secrets.items():
            text = text.replace(secret, shown)
        return hidden_in_text(text)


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
        return "nothing"
    after = "…" if count < len(words) else ""
    return f"{before}{''.join(words[:count])}{after}"
