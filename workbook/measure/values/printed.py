"""Two texts, compared word by word, so that one number in a line can be told from another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from workbook.measure.values import arrays
from workbook.measure.values.arrays import Elements

NUMBER = r"(?<![\w.])[-+]?(?:\d{1,15}\.\d*|\.\d+|\d{1,15})(?:[eE][-+]?\d+)?(?![\w.])"
TIME_OF_DAY = r"\d?\d:\d\d(?::\d\d(?:[.,]\d+)?)?"
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
MASKED_TIME = "hh:mm:ss"
# Each is one word, so that a text has as many words with its times masked as without.
COMPOUND = rf"{UUID}|{TIME_OF_DAY}|{MASKED_TIME}|\d\dT(?=\w\w:)"
TOKEN = re.compile(rf"(\s*)(?:({COMPOUND})|({NUMBER})|([\w.]*\w|\S))")
TIME_UNITS = {"s", "ms", "us", "µs", "μs", "ns", "sec", "secs", "seconds", "milliseconds", "it"}
NUMPY_REPR = re.compile(r"\bnp\.\w+\(([^()]*)\)|\bnp\.(True|False)_")


class Printed(str):
    """Text for people, in which a change of spacing or of a number's spelling is only layout."""


@dataclass(frozen=True)
class Rewritten:
    """Texts that have not equally many words."""

    good: str
    bad: str


@dataclass(frozen=True)
class Layout:
    """Texts that differ in their spacing, or in how the same number is written."""

    good: str
    bad: str


class Token(NamedTuple):
    space: str  # before it
    text: str
    is_number: bool


def compare(good: str, bad: str) -> Iterator[Elements | Rewritten | Layout]:
    good_tokens, bad_tokens = _tokens(good), _tokens(bad)
    if len(good_tokens) != len(bad_tokens):
        yield Rewritten(good, bad)
        return
    pairs = list(zip(good_tokens, bad_tokens, strict=True))
    words, numbers, times = [], [], []
    for index, (one, other) in enumerate(pairs):
        if not (one.is_number and other.is_number):
            words.append((one.text, other.text))
        elif index + 1 < len(pairs) and good_tokens[index + 1].text in TIME_UNITS:
            times.append((one.text, other.text))
        else:
            numbers.append((one.text, other.text))
    yield _elements(numbers, float)
    if times:
        yield replace(_elements(times, float), role="times")
    if any(one != other for one, other in words):
        yield replace(_elements(words, object), role="words")
    if _is_laid_out_anew(pairs) or _margins(good) != _margins(bad):
        yield Layout(good, bad)


def _tokens(text: str) -> list[Token]:
    text = NUMPY_REPR.sub(lambda match: match[1] or match[2], text)  # as numpy 1 printed it
    return [
        Token(space, compound or number or word, bool(number))
        for space, compound, number, word in TOKEN.findall(text.rstrip())
    ]


def _elements(pairs: list[tuple[str, str]], dtype: type) -> Elements:
    good, bad = [one for one, _ in pairs], [other for _, other in pairs]
    return arrays.compare(np.array(good, dtype), np.array(bad, dtype))


def _is_laid_out_anew(pairs: list[tuple[Token, Token]]) -> bool:
    """In a line where a word or a number has changed, spacing may only be its padding."""
    lines: list[list[tuple[Token, Token]]] = [[]]
    for one, other in pairs:
        if one.space.count("\n") != other.space.count("\n"):
            return True
        if "\n" in one.space:
            lines.append([])
        lines[-1].append((one, other))
    unchanged = [line for line in lines if all(map(_means_the_same, line))]
    return any(one != other for line in unchanged for one, other in line)


def _means_the_same(pair: tuple[Token, Token]) -> bool:
    one, other = pair
    if one.is_number and other.is_number:
        return float(one.text) == float(other.text)
    return one.text == other.text


def _margins(text: str) -> tuple[str, int]:
    """What the tokens leave out."""
    return text[len(text.rstrip()) :], len(NUMPY_REPR.findall(text))
