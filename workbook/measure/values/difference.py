"""How two values differ."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from workbook.errors import at_least
from workbook.measure.result import Figures, Measurement, Verdict, Words, verdict_of
from workbook.measure.values import arrays, patterns, sizes
from workbook.measure.values.arrays import Elements
from workbook.measure.values.excerpts import NOTHING_THERE, Quoting
from workbook.measure.values.printed import Layout, Rewritten
from workbook.measure.values.walk import Change, Part, PrivateChange, walk
from workbook.text import capitalized, listed

ENTRY = re.compile(r"\[(['\"]).*?\1\]")  # the start of a path, such as ['weights']
MAX_RECORDED_CHANGES, RECORD_ROOM = 100, 200
MAX_ENTRIES, MAX_CHANGES = 4, 3  # that its sentences name
FEW_ULPS = 10_000  # more would say nothing that the relative size does not
ONLY_LAYOUT = "Only the way in which it is written differs."


class Worst(NamedTuple):
    path: str
    elements: Elements


@dataclass(frozen=True, repr=False)
class Difference(Measurement):
    """`reproduced` when the two values differ in any bit."""

    kind = "difference"
    repeatable = True

    parts: list[Part]
    is_tolerant: bool = False
    quoting: Quoting = field(default_factory=Quoting)

    @property
    def changed_forms(self) -> list[Part]:
        return [part for part in self.parts if isinstance(part.found, Change | Rewritten)]

    @property
    def layouts(self) -> list[Part]:
        return [part for part in self.parts if isinstance(part.found, Layout)]

    @property
    def is_only_layout(self) -> bool:
        return bool(self.layouts) and not self.changed_forms and not self.differing

    @property
    def is_only_dtype(self) -> bool:
        """Whether equal values are held in other types."""
        forms = [part.found for part in self.changed_forms]
        are_dtypes = [isinstance(one, Change) and one.aspect == "dtype" for one in forms]
        return bool(forms) and all(are_dtypes) and not self.differing

    @property
    def changes_text(self) -> bool:
        """Whether words differ, and not only numbers."""
        is_rewritten = any(isinstance(found, Rewritten) for _, found in self.parts)
        return is_rewritten or any(
            one.role == "words" and one.differs.any() for one in self.elements
        )

    @property
    def changes(self) -> list[str]:
        """Changes of shape, dtype, type, length or keys."""
        return list(map(self._change, self.changed_forms))

    @property
    def doubts(self) -> list[str]:
        """The paths at which only an object's private state differs."""
        return [path for path, found in self.parts if isinstance(found, PrivateChange)]

    @property
    def elements(self) -> list[Elements]:
        return [found for _, found in self.parts if isinstance(found, Elements)]

    @property
    def total(self) -> int:
        return sum(part.differs.size for part in self.elements)

    @property
    def differing(self) -> int:
        return sum(int(np.count_nonzero(part.differs)) for part in self.elements)

    @property
    def identical(self) -> bool:
        return not (self.changed_forms or self.differing or self.layouts)

    @property
    def max_abs(self) -> float:
        return max((part.summary.max_abs for part in self.elements), default=0.0)

    @property
    def max_rel(self) -> float:
        return max((part.summary.max_rel for part in self.elements), default=0.0)

    @property
    def max_ulp(self) -> int:
        return max((part.summary.max_ulp for part in self.elements), default=0)

    @property
    def rounding(self) -> bool:
        """Whether every difference is of a size that rounding could explain. See `accuracy`."""
        return not self.changed_forms and all(part.summary.rounding for part in self.elements)

    @property
    def worst(self) -> Worst | None:
        """The place that differs most."""

        def size(candidate: Worst) -> tuple[bool, bool, float]:
            summary = candidate.elements.summary
            return summary.sizeless, not summary.rounding, summary.max_rel

        changed = [
            Worst(path, found)
            for path, found in self.parts
            if isinstance(found, Elements) and found.differs.any()
        ]
        return max(changed, key=size, default=None)

    def where(self, limit: int = 10) -> list[tuple[str, Any, Any]]:
        """The first differing elements: their place, and the value on each side."""
        rows: list[tuple[str, Any, Any]] = []
        for path, found in self.parts:
            if not isinstance(found, Elements):
                continue
            for index in map(found.index, found.first(limit - len(rows))):
                place = found.name(path, index) or "the value"
                rows.append((place, found.good[index], found.bad[index]))
        return rows

    @property
    def verdict(self) -> Verdict:
        if self.identical and self.doubts:
            return "inconclusive"
        return verdict_of(not self.identical)

    def describe(self) -> Words:
        if self.identical:
            return Words([self._agreement()])
        entries = self.entries()
        if len(entries) == 1:
            return Words(self.as_one_output())
        changed = [name for name, entry in entries.items() if not entry.identical]
        changed.sort(key=lambda name: (entries[name].is_only_dtype, entries[name].rounding))
        sentences = []
        for name in changed[:MAX_ENTRIES]:
            sentences += entries[name].as_one_output(name)
        if len(changed) > MAX_ENTRIES:
            sentences.append(f"{len(changed) - MAX_ENTRIES:,} more entries differ.")
        same = [name for name, entry in entries.items() if name and entry.identical]
        if len(same) > MAX_ENTRIES or (same and self.quoting.is_private):
            sentences.append(f"Unchanged: {len(same):,} {'entries' if len(same) > 1 else 'entry'}.")
        elif same:
            sentences.append(f"Unchanged: {listed(same)}.")
        return Words(sentences)

    def entries(self) -> dict[str, "Difference"]:
        """The entries of a dict or the columns of a table, each by itself. "" holds the rest."""
        groups: dict[str, list[Part]] = {}
        for part in self.parts:
            entry = ENTRY.match(part.path)
            groups.setdefault(entry[0] if entry else "", []).append(part)
        return {name: replace(self, parts=parts) for name, parts in groups.items()}

    def _agreement(self) -> str:
        text = f"All {self.total:,} values" if self.total > 1 else "The results"
        text += " agree within the tolerance" if self.is_tolerant else " are identical, bit for bit"
        if self.doubts:
            text += f", but inner state differs at {listed(self.doubts[:MAX_CHANGES])}"
        return f"{text}."

    def as_one_output(self, entry: str = "") -> list[str]:
        """Sentences that do not take it entry by entry."""
        if self.is_only_layout:
            return [f"{capitalized(self._change(self.layouts[0]))}.", ONLY_LAYOUT]
        sentences = [f"{capitalized(text)}." for text in self.changes[:MAX_CHANGES]]
        if not (worst := self.worst):
            return sentences
        example, size = self._example(worst), self._size()
        if self.differing == 1:
            amount = f" ({size})" if size else ""
            sentences.append(f"{capitalized(example)}{amount}.")
        else:
            within = f" in {entry}" if entry else ""
            amount = f", by at most {size}" if size else ""
            sentences.append(f"{self.differing:,} of {self.total:,} values{within} differ{amount}.")
        if self.rounding and size:
            return [*sentences, "That is the size of rounding."]
        if self.rounding:
            return [*sentences, "Only the signs of zeros or the bits inside NaNs differ."]
        good, bad = worst.elements.good, worst.elements.bad
        if self.differing > 1 and not sizes.is_number(good.dtype):
            sentences.append(f"For one, {example}.")
        elif self.differing > 1:
            sentences.append(f"That is more than rounding: at worst, {example}.")
        elif size and sizes.is_float(good.dtype):
            sentences.append("That is more than rounding.")
        return sentences + patterns.describe(good, bad)

    def _change(self, part: Part) -> str:
        name, found = part.path or "the value", part.found
        if isinstance(found, Rewritten | Layout):
            before, after = self.quoting.as_code(found.good, found.bad)
            return f"{name} goes from {before} to {after}"
        assert isinstance(found, Change)
        if self.quoting.is_private and found.discreet:
            return f"{name} {found.discreet}"
        return f"{name} {found.words}"

    def _example(self, worst: Worst) -> str:
        path, elements = worst
        index = elements.index(elements.summary.worst)
        place = elements.name(path, index) or "it"
        if place.startswith("["):
            place = f"element {place}"
        good, bad = self.quoting.of(elements.good[index], elements.bad[index])
        if NOTHING_THERE in (good, bad):
            verb, text = ("gains", bad) if good == NOTHING_THERE else ("loses", good)
            return f"{place} {verb} the text “{text.strip(NOTHING_THERE)}”"
        return f"{place} goes from {good} to {bad}"

    def _size(self) -> str:
        """Nothing where the differences have no size, as between texts or booleans."""
        kinds = {part.good.dtype.kind for part in self.elements if part.differs.any()}
        if not self.max_abs or kinds == {"b"}:
            return ""
        ulps = f"{self.max_ulp:,} ULP, " if 0 < self.max_ulp <= FEW_ULPS else ""
        return f"{ulps}{self.max_abs:.2g} absolute, {self.max_rel:.2g} relative"

    def record(self) -> Figures:
        places = [
            [place, *self.quoting.of(good, bad, RECORD_ROOM)] for place, good, bad in self.where()
        ]
        return {
            "value": self.differing,
            "unit": "values differ",
            "differing": self.differing,
            "rounding": None if self.identical or self.is_only_layout else self.rounding,
            "changes": self.changes[:MAX_RECORDED_CHANGES],
            "where": places,
            "identical": self.identical,
            "total": self.total,
            "max_abs": self.max_abs,
            "max_rel": self.max_rel,
            "max_ulp": self.max_ulp,
        }


def difference(good: Any, bad: Any, *, rtol: float = 0, atol: float = 0) -> Difference:
    """Compare arrays, tensors, pandas objects, scalars, text and containers of them.

    With a tolerance, numbers agree where |bad − good| ≤ atol + rtol·|good|.
    """
    at_least(0, rtol=rtol, atol=atol)
    return between(good, bad, rtol, atol)


def between(good: Any, bad: Any, rtol: float = 0, atol: float = 0) -> Difference:
    parts = []
    for path, found in walk("", good, bad):
        if isinstance(found, Elements):
            found = arrays.beyond(found, rtol, atol)
        elif isinstance(found, Layout) and (rtol or atol):
            continue  # a number that is tolerated can widen a whole table
        parts.append(Part(path, found))
    return Difference(parts, is_tolerant=bool(rtol or atol))
