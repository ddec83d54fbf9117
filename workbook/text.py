"""How figures, values and lists are written for people."""

import json
import math
from collections.abc import Sequence

MAX_PLACES = 3  # after the point of a ratio


def time_unit(seconds: float) -> tuple[float, str]:
    """The unit to write a time in: its size in seconds, and its name."""
    for scale, name in ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs")):
        if abs(seconds) >= scale:
            return scale, name
    return 1e-9, "ns"


def format_time(seconds: float) -> str:
    scale, unit = time_unit(seconds)
    return f"{format_number(seconds / scale)} {unit}"


def format_number(value: float) -> str:
    """Three digits, and no exponent for the sizes that people read whole."""
    whole = math.isfinite(value) and (abs(value) >= 100 or value == int(value))
    return f"{value:,.0f}" if whole and abs(value) < 1e12 else f"{value:.3g}"


def format_ratio(ratio: float, interval: Sequence[float]) -> tuple[str, str]:
    """A ratio and its interval, to the digits that the interval supports."""
    low, high = interval
    width = min(high - low, ratio)
    places = MAX_PLACES
    if width > 0:  # the last digit is about a quarter of the interval
        places = min(max(math.ceil(-math.log10(width / 4)), 0), MAX_PLACES)
    if ratio < 10:
        places = max(places, 1)
    if ratio < 1.5:  # a few percent matter here
        places = max(places, 2)
    return f"{ratio:.{places}f}×", f"{low:.{places}f} to {high:.{places}f}"


def with_unit(value: float, unit: str) -> str:
    if value < 0 and unit.endswith(" more"):
        value, unit = -value, unit.removesuffix("more") + "less"
    return f"{format_number(value)}{'' if unit[:1] in '×%' else ' '}{unit}"


def listed(words: Sequence[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def abridged(words: Sequence[str], room: int) -> str:
    """The first few, and how many more there are."""
    more = [f"{len(words) - room} more"] if len(words) > room else []
    return listed([*words[:room], *more])


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def as_sentence(text: str) -> str:
    """For text that a side's label may open. A package's name keeps its case there."""
    return capitalized(text) if text.startswith("the ") else text


def uncapitalized(text: str) -> str:
    return text[:1].lower() + text[1:]


def opening(sentences: Sequence[str], room: int) -> str:
    """As many whole sentences as fit, and at least one. That is cut only if it is far too long."""
    kept = ""
    for sentence in sentences:
        if kept and len(kept) + len(sentence) > room:
            break
        kept = " ".join(f"{kept} {sentence}".split())
    return kept if len(kept) < 1.5 * room else f"{kept[:room]}…"


def shortened(text: str, room: int) -> str:
    """With "…" in place of its middle, if it is too long."""
    if len(text) <= room:
        return text
    return f"{text[: (room - 1) // 2]}…{text[-(room // 2) :]}"


def common_length(sequences: Sequence[Sequence[str]]) -> int:
    """How many items they all start with."""
    for place, items in enumerate(zip(*sequences, strict=False)):
        if len(set(items)) > 1:
            return place
    return min(map(len, sequences))


def around_difference(texts: Sequence[str], room: int) -> list[str]:
    """Long texts lose their ends to "…", and keep the place where they first differ."""
    longest = max(map(len, texts), default=0)
    if longest <= room:
        return list(texts)
    parting = common_length(texts)
    start = max(0, min(parting - room // 2, longest - room))
    before = "…" if start else ""
    return [
        before + text[start : start + room] + ("…" if len(text) > start + room else "")
        for text in texts
    ]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shown(value: object) -> str:
    """As text that a reader can see, even if it is empty."""
    return as_text(value) or '""'
