"""The versions that a report's prose mentions, and whether it calls each good or bad."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

Role = Literal["good", "bad", "first_bad", "fixed", None]

MAX_LINE_LENGTH = 2000
# Not a figure with a unit, nor a part of an address.
VERSION = re.compile(
    r"(?<![\w./#$])(?:v|V)?(\d{1,4}(?:\.\d+){1,3}(?:(?:a|b|rc)\d+|\.post\d+)?)(\.[x*])?"
    r"(?!\.?\w|[+/%×]| ?(?:[mµun]?s|sec|seconds|min|minutes|times|x|[KMG]i?B)\b)"
)
NAME_BEFORE = re.compile(r"(?i)([a-z][\w.-]*?)[\s:-]*(?:\(|version|release|[=<>]=?|\s)*$")
ARGUMENT = re.compile(r"(\w ?= ?|[(\[])$")
SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n\s*\n|\n\s*(?=[-*#|]|\d\.\s)|:\s*\n|\|\s*\n")
CLAUSE_END = re.compile(r"(?i)[;\n]|,|\b(?:but|while|whereas|however|and (?=(?!v?\d)))")
# What stands right before a version.
FIRST_BAD = re.compile(
    r"(?i)(\b(since|starting|beginning|as of|introduced|before|prior to|until)\b[\w\s.`=-]{0,25}"
    r"|<\s*|>=\s*)$"
)
UPGRADE = re.compile(r"(?i)\b(upgrad|updat|bump|mov|switch)\w*\b.*\bto\b[\w\s.=-]{0,25}$|->\s*$")
GOING_BACK = re.compile(r"(?i)\b(downgrad|revert|pinn|roll\w* back|going back)\w*")
FIXED = re.compile(r"(?i)\b(fixed|resolved|mended) (in|by|on|with|since)\b[\w\s.=-]{0,25}$")
RANGE_START = re.compile(
    r"(?i)\b(from|between|compared (to|with)|than|vs|versus)\b[\w\s.=-]{0,25}$"
)
# What its clause says of it.
GOOD_WORDS = re.compile(
    r"(?i)\b(work(s|ed|ing)?|fine|ok(ay)?|correct(ly)?|right|good|fast(er)?|quick|pass(es|ed)?"
    r"|expected|previous(ly)?|earlier|older|used to|succeeds?)\b"
)
BAD_WORDS = re.compile(
    r"(?i)\b(fail\w*|broke\w*|breaks?|wrong|incorrect\w*|bad|slow\w*|crash\w*|\w*errors?|hangs?"
    r"|raise[sd]?|throws?|regress\w*|leak\w*|bugs?|issues?|problems?|happen\w*|occur\w*|segfault\w*"
    r"|reproduc\w*|unexpected|affected)\b"
)
NEGATION = re.compile(r"(?i)\b(not|no|never|without|stopped|stops|cannot)\b|n['’]t\b")


class Mention(NamedTuple):
    package: str  # empty if no package is named with it
    version: str  # as it was written, which may be a series such as 2.1
    role: Role
    is_sure: bool  # whether it cannot be a plain number, as a bare 1.0 can


def in_prose(lines: Sequence[str], package_named: Callable[[str], str]) -> list[Mention]:
    """`package_named` gives the package that a word stands for, or nothing."""
    text = "\n".join(re.sub(r"\w+://\S+|[*`]", "", line[:MAX_LINE_LENGTH]) for line in lines)
    mentions: list[Mention] = []
    for sentence in SENTENCE_END.split(text):
        mentions += _in_sentence(sentence, package_named)
    return mentions


def _in_sentence(sentence: str, package_named: Callable[[str], str]) -> Iterator[Mention]:
    package = ""
    for clause in CLAUSE_END.split(sentence):
        for version in VERSION.finditer(clause):
            before = clause[: version.start()]
            word = NAME_BEFORE.search(before[-100:])
            named = package_named(word[1]) if word else ""
            # "pandas 2.0 and 2.1" names it once, but a Python's version ends with itself.
            own = named or package
            package = own if named not in ("python", "other") else package
            is_sure = bool(named) or version[0] != version[1] or version[1].count(".") > 1
            if is_sure or not ARGUMENT.search(before):
                yield Mention(own, version[1], _role(before, clause, version.end()), is_sure)


def _role(before: str, clause: str, end: int) -> Role:
    since_last_version = VERSION.split(before)[-1]
    if FIXED.search(since_last_version):
        return "fixed"
    if FIRST_BAD.search(since_last_version):
        return "first_bad"
    if GOING_BACK.search(before):
        return "bad" if RANGE_START.search(since_last_version) else "good"
    if RANGE_START.search(since_last_version) or clause[end:].lstrip().startswith(("->", "→")):
        return None  # the order of two versions says enough
    if UPGRADE.search(before):
        return "bad"
    sounds_good, sounds_bad = bool(GOOD_WORDS.search(clause)), bool(BAD_WORDS.search(clause))
    if sounds_good == sounds_bad:
        return None
    return "good" if sounds_good != bool(NEGATION.search(clause)) else "bad"
