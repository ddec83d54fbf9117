"""Where two sides part, and the words for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workbook.errors import Site
from workbook.measure.profiles.blame import Profile
from workbook.measure.result import Figures, Result, Words
from workbook.measure.sides import Side, Sides
from workbook.measure.values.difference import Difference
from workbook.measure.values.outputs import name_of
from workbook.measure.wording import gone_warnings, where
from workbook.subjects.run import Output, Place, Warned
from workbook.text import abridged, plural, uncapitalized
from workbook.triage.place.own_lines import OwnLine
from workbook.triage.place.removals import Removal
from workbook.triage.place.source_diffs import MAX_TRIED, Edit

NOT_KNOWN = "The function is not known"
MAX_EDITS, MAX_CELLS = 3, 12  # that a sentence names


class Parting(NamedTuple):
    """An output in which the sides differ."""

    output: Output
    difference: Difference


class TorchModule(NamedTuple):
    name: str
    class_name: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Divergence(Result):
    kind = "divergence"

    sides: Sides[Side] | None = None
    source_line: int | None = None  # in a notebook, this counts through all the cells
    function: str | None = None
    # The first that differs and, if that is only rounding, the first that differs by more.
    partings: Sequence[Parting] = ()
    results: Sequence[Output] = ()  # of a notebook: those whose change begins at that line
    torch_modules: Sequence[TorchModule] = ()
    own_line: OwnLine | None = None  # in another of the user's files than the script
    deepest_frame: Site | None = None  # of a failure or a warning, in a library
    edits: Sequence[Edit] = ()  # of the functions that run there
    guilty_edit: Edit | None = None  # the one without which the bad side is good
    removal: Removal | None = None
    announcements: Sequence[Warned] = ()  # that only the good side gives at that line or test
    profile: Profile | None = None

    @property
    def cell(self) -> int | None:
        """Of a notebook, whose code cells count from 1."""
        return self._cell_and_line(self.source_line)[0]

    @property
    def line(self) -> int | None:
        return self._cell_and_line(self.source_line)[1]

    def _cell_and_line(self, line: int | None) -> tuple[int | None, int | None]:
        if not (line and self.sides):
            return None, None
        return self.sides.bad.case.kind.cell_and_line(line)

    @property
    def cells(self) -> list[int]:
        """Those in which it shows."""
        cells = (self._cell_and_line(output.place.line)[0] for output in self.results)
        return list(dict.fromkeys(filter(None, cells)))

    @property
    def line_beyond_rounding(self) -> int | None:
        if len(self.partings) < 2:
            return None
        return self._cell_and_line(self.partings[-1].output.place.line)[1]

    @property
    def module(self) -> str | None:
        return self.torch_modules[0].name if self.torch_modules else None

    @property
    def module_beyond_rounding(self) -> str | None:
        return self.torch_modules[-1].name if len(self.torch_modules) > 1 else None

    @property
    def file(self) -> str | None:
        """That holds the function, from the folder of the installed packages."""
        if self.deepest_frame:
            return self.deepest_frame[0]
        edits = [edit for edit in self.edits if edit.bare_name == self.function]
        return (self.guilty_edit or edits[0]).file if edits else None

    def describe(self) -> Words:
        profile = self.profile.words if self.profile else Words([])
        sentences = [*self._first_differences(), *profile.sentences, *self.announced()]
        if self.deepest_frame:
            file, line, function = self.deepest_frame
            sentences.append(f"The deepest frame is `{function}`, at {file} line {line}.")
        elif not self.profile and self.sides:
            sentences.append(self.about_the_function)
        edits = self._edits_to_show()
        if edits and not self.guilty_edit:
            names = abridged([f"`{one.function}` ({one.file})" for one in self.edits], MAX_EDITS)
            sentences.append(f"These run there and have changed, which is only a lead: {names}.")
        details = [edit.diff for edit in edits]
        if self.removal:
            details.append(self.removal.definition)
        return Words(
            sentences or ["The fault could not be traced to a line."],
            details="\n\n".join(details),
            listing=profile.listing,
            bars=profile.bars,
        )

    def record(self) -> Figures:
        return {
            "line": self.line,
            "cell": self.cell,
            "shown_in": self.cells or None,
            "module": self.module,
            "function": self.function,
            "file": self.file,
            "operator": self.profile.operator if self.profile else None,
            "line_beyond_rounding": self.line_beyond_rounding,
            "module_beyond_rounding": self.module_beyond_rounding,
        }

    def _edits_to_show(self) -> Sequence[Edit]:
        """Those on the way to a failure or a slow function are in order, and the others in none."""
        if self.guilty_edit:
            return [self.guilty_edit]
        are_in_order = self.profile or self.deepest_frame
        if are_in_order or len(self.edits) <= MAX_EDITS:
            return self.edits[:MAX_EDITS]
        return []

    @property
    def about_the_function(self) -> str:
        if removal := self.removal:
            return f"`{removal.name}` was removed from `{removal.owner}`."
        if edit := self.guilty_edit:
            return f"Undoing the change to `{edit.function}` in `{edit.file}` cures it."
        if self.profile and self.function:
            return f"The time goes to `{self.function}`."
        if self.deepest_frame:
            file, line, _ = self.deepest_frame
            if self.function:
                return f"It arises in `{self.function}`, in `{file}`."
            return f"The last line that runs in a library is `{file}` line {line}."
        if len(self.edits) > MAX_EDITS:
            changed = plural(len(self.edits), "changed function")
            if len(self.edits) > MAX_TRIED:
                changed = f"more than {MAX_TRIED} changed functions"
            return f"{NOT_KNOWN}: it is among {changed}, or in compiled code."
        return f"{NOT_KNOWN}: it may be in compiled code, or outside any function."

    def announced(self) -> list[str]:
        return gone_warnings(self.sides, list(self.announcements)) if self.sides else []

    def _first_differences(self) -> list[str]:
        sides, sentences = self.sides, []
        if not sides:
            return []
        if not self.partings:
            sentences += self.at_own_line()
        openings = ("The sides first differ", "They first differ by more than rounding")
        for start, (output, difference) in zip(openings, self.partings, strict=False):
            first, *rest = difference.as_one_output()
            place, name = where(sides, output.place), name_of(output, sides)
            sentences += [f"{start} after {place}, in {name}: {uncapitalized(first)}", *rest]
        for how, module in zip(("", " by more than rounding"), self.torch_modules, strict=False):
            sentences.append(
                f"The first torch module whose output differs{how} is `{module.name}`"
                f" ({module.class_name})."
            )
        return sentences

    def at_own_line(self) -> list[str]:
        lines = [str(self.own_line)] if self.own_line else []
        if self.source_line and self.sides:
            line = where(self.sides, Place(self.source_line))
            lines.insert(0, f"{line} of the {self.sides.bad.case.kind.noun}")
        start = "The sides first differ" if self.partings else "It shows"
        sentences = [f"{start} at {', by way of '.join(lines)}."] if lines else []
        if self.cells and self.cells != [self.cell]:
            noun = "cells" if len(self.cells) > 1 else "cell"
            sentences.append(
                f"That shows in {noun} {abridged(list(map(str, self.cells)), MAX_CELLS)}."
            )
        return sentences

    def in_short(self) -> list[str]:
        sentences = self.at_own_line()
        if self.sides and len(self.partings) > 1:
            line = where(self.sides, self.partings[-1].output.place)
            sentences.append(f"They first differ by more than rounding at {line}.")
        if self.module:
            sentences.append(f"The first torch module that differs is `{self.module}`.")
        of_torch = self.profile.in_torch.sentences() if self.profile else []
        return [*sentences, *(of_torch or [self.about_the_function])]
