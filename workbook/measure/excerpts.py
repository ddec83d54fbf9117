"""How much of two differing values a finding quotes."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbook.credentials import hidden_in_text
from workbook.text import around_difference, common_length

WORD = re.compile(r"<\w+>|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|[^\W\d_]+|.", re.S)
LOOK_AHEAD = 200  # words, in which to find where two texts meet again


@dataclass(frozen=True)
class Quoting:
    private: bool = False  # the value was never shown, so whatever the sides share stays out
    secrets: Mapping[str, str] = field(default_factory=dict)  # what to show in place of each

    def of(self, good: object, bad: object, room: int) -> list[str]:
        # Secrets go first, since nothing could recognise a piece of one.
        texts = [self._hidden(str(good)), self._hidden(str(bad))]
        if self.private and isinstance(good, str | bytes):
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
    start = max(0, common_length([good, bad]) - 100)
    texts = [text[start : start + 20 * LOOK_AHEAD] for text in (good, bad)]
    words = [WORD.findall(text) for text in texts]
    same = common_length(words)
    rests = [side[same : same + LOOK_AHEAD] for side in words]
    steps = difflib.SequenceMatcher(None, rests[0], rests[1], autojunk=False).get_opcodes()
    ends = next(((x, y) for tag, _, x, _, y in steps if tag != "equal"), (0, 0))
    excerpts = []
    for rest, end in zip(rests, ends, strict=True):
        before, after = "…" if start or same else "", "…" if end < len(rest) else ""
        excerpts.append(f"{before}{''.join(rest[:end])}{after}" if end else "nothing")
    return excerpts
