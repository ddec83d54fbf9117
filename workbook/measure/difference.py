"""How two values differ, and what a person would say of it."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from workbook.errors import at_least
from workbook.measure import arrays, sizes
from workbook.measure.arrays import Elements
from workbook.measure.excerpts import Quoting
from workbook.measure.result import Figures, Measurement, Verdict, verdict_of
from workbook.measure.walk import Doubt, Members, Part, walk
from workbook.text import listed

FEW_ULPS = 10_000
MAX_TOLD = 4  # outputs that the sentence describes one by one


@dataclass(frozen=True, repr=False)
class Difference(Measurement):
    """`reproduced` when the two values differ in any bit."""

    kind, repeatable = "difference", True
    parts: list[Part]
    tolerant: bool = False
    quoting: Quoting = field(default_factory=Quoting)

    @property
    def changes(self) -> list[str]:
        """Changes of shape, dtype, type, length or keys."""
        found = []
        for path, part in self.parts:
            if isinstance(part, Members) and self.quoting.private:
                part = part.counted
            if isinstance(part, str):
                found.append(f"{path or 'the value'} {part}")
        return found

    @property
    def doubts(self) -> list[str]:
        """The places where only an object's inner state differs."""
        return [path for path, part in self.parts if isinstance(part, Doubt)]

    @property
    def _elements(self) -> list[Elements]:
        return [part for _, part in self.parts if isinstance(part, Elements)]

    @property
    def total(self) -> int:
        return sum(part.differs.size for part in self._elements)

    @property
    def differing(self) -> int:
        return sum(int(np.count_nonzero(part.differs)) for part in self._elements)

    @property
    def identical(self) -> bool:
        return not self.changes and not self.differing

    @property
    def max_abs(self) -> float:
        return max((part.summary.max_abs for part in self._elements), default=0.0)

    @property
    def max_rel(self) -> float:
        return max((part.summary.max_rel for part in self._elements), default=0.0)

    @property
    def max_ulp(self) -> int:
        return max((part.summary.max_ulp for part in self._elements), default=0)

    @property
    def rounding(self) -> bool:
        """Whether every difference is of a size that rounding could explain. See `accuracy`."""
        return not self.changes and all(part.summary.rounding for part in self._elements)

    @property
    def worst(self) -> tuple[str, Elements] | None:
        """The place that differs most, and its elements."""
        changed = [(p, e) for p, e in self.parts if isinstance(e, Elements) and e.differs.any()]

        def gravity(item: tuple[str, Elements]) -> tuple[bool, bool, float]:
            summary = item[1].summary
            return summary.sizeless, not summary.rounding, summary.max_rel

        return max(changed, key=gravity, default=None)

    def where(self, limit: int = 10) -> list[tuple[str, Any, Any]]:
        """The first differing elements: their place, and the value on each side."""
        found: list[tuple[str, Any, Any]] = []
        for path, part in self.parts:
            if isinstance(part, Elements):
                for index in map(part.index, part.first(limit - len(found))):
                    at = f"{path}{list(index)}" if part.differs.size > 1 else path or "the value"
                    found.append((at, part.good[index], part.bad[index]))
        return found

    @property
    def verdict(self) -> Verdict:
        return verdict_of(None if self.identical and self.doubts else not self.identical)

    @property
    def outputs(self) -> dict[str, "Difference"]:
        """The entries of a dict or the columns of a table, each by itself."""
        groups: dict[str, list[Part]] = {}
        for path, part in self.parts:
            entry = re.match(r"\[(['\"]).*?\1\]", path)
            groups.setdefault(entry[0] if entry else "", []).append((path, part))
        return {name: replace(self, parts=parts) for name, parts in groups.items()}

    @property
    def sentence(self) -> str:
        if self.identical:
            count = f"All {self.total:,} values" if self.total > 1 else "The results"
            state = "agree within the tolerance" if self.tolerant else "are identical, bit for bit"
            inner = f", but inner state differs at {listed(self.doubts[:3])}" if self.doubts else ""
            return f"{count} {state}{inner}."
        if len(outputs := self.outputs) == 1:
            return self.account()
        changed = {name: one for name, one in outputs.items() if not one.identical}
        gravest = sorted(changed, key=lambda name: changed[name].rounding)
        pieces = [changed[name].account(name) for name in gravest[:MAX_TOLD]]
        if gravest[MAX_TOLD:]:
            pieces.append(f"{len(gravest) - MAX_TOLD:,} more entries differ.")
        if same := [name for name in outputs if name and name not in changed]:
            named = len(same) <= MAX_TOLD and not self.quoting.private
            names = listed(same) if named else f"{len(same):,} entr{'ies' if same[1:] else 'y'}"
            pieces.append(f"Unchanged: {names}.")
        return " ".join(pieces)

    def account(self, name: str = "") -> str:
        """What changed, taken as one output."""
        pieces = [f"{change[0].upper()}{change[1:]}." for change in self.changes[:3]]
        if not self.worst:
            return " ".join(pieces)
        path, elements = self.worst
        index = elements.index(elements.summary.worst)
        at = f"{path}{list(index)}" if elements.differs.size > 1 else path or "it"
        if at.startswith("["):
            at = f"element {at}"
        good, bad = self.quoting.of(elements.good[index], elements.bad[index], room=100)
        example = f"{at} goes from {good} to {bad}"
        ulps = f"{self.max_ulp:,} ULP, " if 0 < self.max_ulp <= FEW_ULPS else ""
        size = f"{ulps}{self.max_abs:.2g} absolute, {self.max_rel:.2g} relative"
        if self.differing == 1:
            pieces.append(
                example[0].upper() + example[1:] + (f" ({size})." if self.max_abs else ".")
            )
        else:
            count = f"{self.differing:,} of {self.total:,} values{name and f' in {name}'} differ"
            pieces.append(f"{count}, by at most {size}." if self.max_abs else f"{count}.")
        if self.rounding and self.max_abs:
            pieces.append("That is the size of rounding.")
        elif self.rounding:
            pieces.append("Only the signs of zeros or the bits inside NaNs differ.")
        elif self.differing > 1:
            pieces.append(f"That is more than rounding: at worst, {example}.")
        elif self.max_abs and sizes.is_float(elements.good.dtype):
            pieces.append("That is more than rounding.")
        if not self.rounding:
            pieces.append(arrays.pattern(elements))
        return " ".join(filter(None, pieces))

    def record(self) -> Figures:
        names = ("identical", "total", "max_abs", "max_rel", "max_ulp")
        return {
            "value": self.differing,
            "unit": "values differ",
            "differing": self.differing,
            "rounding": None if self.identical else self.rounding,
            "changes": self.changes[:100],
            "where": [
                [at, *self.quoting.of(good, bad, room=200)] for at, good, bad in self.where()
            ],
            **{name: getattr(self, name) for name in names},
        }


def difference(good: Any, bad: Any, *, rtol: float = 0, atol: float = 0) -> Difference:
    """Compare arrays, tensors, pandas objects, scalars, text and containers of them.

    With a tolerance, numbers agree where |bad − good| ≤ atol + rtol·|good|.
    """
    at_least(0, rtol=rtol, atol=atol)
    return Difference(
        [
            (path, arrays.beyond(part, rtol, atol) if isinstance(part, Elements) else part)
            for path, part in walk("", good, bad)
        ],
        tolerant=bool(rtol or atol),
    )
