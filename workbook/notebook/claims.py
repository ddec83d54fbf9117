"""Claims: checkable statements, each with the verdict that its evidence gives."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast, get_args

from workbook import progress
from workbook.errors import InputError, suggest
from workbook.measure.result import (
    RATIO,
    Figures,
    Measurement,
    Verdict,
    Words,
    opposite,
    verdict_of,
)
from workbook.notebook import display, markup, outputs
from workbook.records.model import Basis, ClaimEntry, Role, skipped_claim
from workbook.text import with_unit

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class OwnEvidence(Measurement):
    """What a notebook computed itself, in its author's words."""

    kind = "finding"
    holds: bool | None
    text: str
    figures: Figures
    figure: "Figure | None"
    table: "pd.DataFrame | None"

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.holds)

    def describe(self) -> Words:
        listing = None if self.table is None else markup.frame_listing(self.table)
        return Words([str(self.text)], listing=listing)

    def drawing(self) -> "Figure | None":
        return self.figure

    def record(self) -> Figures:
        return self.figures


def finding(
    holds: bool | Sequence[Measurement] | None,
    sentence: str,
    *,
    value: float | None = None,
    unit: str = "",
    interval: tuple[float, float] | None = None,
    figure: "Figure | None" = None,
    table: "pd.DataFrame | None" = None,
) -> OwnEvidence:
    """Evidence that the notebook computed itself. `holds=None` means inconclusive.

    `holds` can also be a list of measurements that must all reproduce.
    """
    if isinstance(holds, Sequence) and holds and all(isinstance(x, Measurement) for x in holds):
        holds = _all_hold({measurement.verdict for measurement in holds})
    # numpy's own bool is told by its name, so that numpy need not be loaded.
    if holds is not None and type(holds).__name__ not in ("bool", "bool_"):
        raise InputError(
            f"A finding holds (True), does not (False) or is unclear (None), not {holds!r}."
        )
    figures: Figures = {}
    if value is not None:
        figures = {"value": value, "unit": unit, "interval": interval}
    holds = None if holds is None else bool(holds)
    return OwnEvidence(holds, sentence, figures, figure, table)


def _all_hold(verdicts: set[Verdict]) -> bool | None:
    if "inconclusive" in verdicts and "not_reproduced" not in verdicts:
        return None
    return verdicts == {"reproduced"}


@dataclass(frozen=True)
class Claim:
    id: str
    statement: str
    verdict: Verdict
    basis: Basis
    evidence: Measurement | None = field(repr=False)
    _entry: ClaimEntry = field(repr=False)
    _is_firm: bool = field(repr=False)
    _cell: object = field(repr=False)

    @property
    def reproduced(self) -> bool:
        return self.verdict == "reproduced"

    def say(self, yes: str, no: str = "", unsure: str = "") -> str:
        """The words for its verdict. A skipped claim is unsure."""
        return {"reproduced": yes, "not_reproduced": no}.get(self.verdict, unsure)

    def _ipython_display_(self) -> None:
        if self._cell is not _running_cell():  # the cell that made it has shown it already
            self._show()

    def _show(self) -> None:
        entry, role = self._entry, self._entry["role"]
        colour = markup.look(self.verdict, role).colour
        lines = [entry["sentence"]]
        if entry["size"]:
            lines.append(entry["size"])
        elif entry["reported"]:
            lines.append(f"Reported: {entry['reported']}")
        small = f"{self.id} · basis: {markup.basis_text(self.basis, entry['stand_in'])}"
        page = (
            f'<div style="border-left: 4px solid {colour}; padding: 2px 12px; margin: 4px 0">'
            f"<p><b>{markup.verdict_text(self.verdict, role)}: "
            f"{html.escape(self.statement)}</b></p>"
            + "".join(markup.to_html(markup.sentence(line)) for line in lines if line)
            + f"{markup.to_html(entry['details'])}<p><small>{html.escape(small)}</small></p></div>"
        )
        text = f"{self.id}: {self.verdict if self._is_firm else '(not compared)'} ({self.basis})"
        outputs.emit(
            {"kind": "claim", **entry},
            page,
            text,
            f"{self.id}: {self.verdict}. {entry['sentence']}",
            self.evidence.made_by if self.evidence else None,
        )
        if self.evidence is not None:
            display.show_plot(self.evidence, f"claim:{self.id}")


def claim(
    id: str,
    statement: str,
    evidence: Measurement | Callable[[], Measurement] | None = None,
    *,
    basis: Basis = "reported",
    stand_in: str | None = None,
    reported: float | str | None = None,
    role: Role = "symptom",
    negate: bool = False,
    firm: bool = True,
    skipped: str | None = None,
    depends_on: Sequence[str] | None = None,
) -> Claim:
    """State a claim, show its verdict and evidence, and keep them in the cell's output.

    `reported` is the report's figure: a number in the evidence's unit, or text. With `negate`, the
    claim holds when the evidence does not reproduce. `firm=False` hides a narrow verdict from
    nbval. `skipped` is a reason for not checking it, or None. Evidence may be a function, which is
    called only where there is no such reason. `depends_on` names the only parameters that bear on
    it, so that a report does not count one finding at every point.
    """
    basis = "stand_in" if stand_in and basis == "reported" else basis
    _check(id, basis, stand_in, role, skipped)
    entry = skipped_claim(id, str(statement), basis, role, str(skipped))
    result, unit = None, RATIO
    if not skipped:
        result = _measurement(id, evidence() if callable(evidence) else evidence)
        record = display.evidence_of(result)
        verdict = opposite(result.verdict) if negate else result.verdict
        entry |= {"verdict": verdict, "reason": None, "sentence": str(result.sentence)}
        entry |= {"details": display.details_of(result), "evidence": record}
        unit = record.get("unit", RATIO) or ""
        if role == "symptom" and not negate and (summary := display.summary_of(result)):
            entry["summary"] = summary
    entry["stand_in"] = stand_in
    if depends_on is not None:
        entry["depends_on"] = [depends_on] if isinstance(depends_on, str) else list(depends_on)
    if isinstance(reported, str):
        entry["reported"] = reported
    elif reported is not None:
        entry |= {"reported": with_unit(reported, unit), "reported_value": reported}
        if result is not None:
            entry["size"] = _size_against_report(reported, result.record(), unit)
    made = Claim(id, statement, entry["verdict"], basis, result, entry, firm, _running_cell())
    if role == "symptom" and not skipped:
        progress.tell_first(f"{statement}: {markup.look(made.verdict).word}. {entry['sentence']}")
    made._show()
    return made


def _size_against_report(reported: float, figures: Figures, unit: str) -> str | None:
    """That an effect exists and that it is as large as reported are two statements."""
    if not figures.get("interval"):
        return None
    low, high = cast(Sequence[float], figures["interval"])
    relation = "in line with"
    if high < reported:
        relation = "smaller than"
    elif low > reported:
        relation = "larger than"
    return f"That is {relation} the reported {with_unit(reported, unit)}."


def _check(id: str, basis: str, stand_in: str | None, role: str, skipped: str | None) -> None:
    if not re.fullmatch(r"[\w.-]+", id):
        raise InputError(f"{id!r} cannot be a claim's id. Use letters, digits and underscores.")
    for name, value, known in (("basis", basis, get_args(Basis)), ("role", role, get_args(Role))):
        if value not in known:
            raise InputError(
                f"Claim {id} has the unknown {name} '{value}'. {suggest(value, known)}"
            )
    if basis == "stand_in" and not stand_in and not skipped:
        raise InputError(f"Claim {id} rests on a stand-in. Name it with stand_in='…'.")


def _measurement(id: str, evidence: object) -> Measurement:
    if evidence is None:
        raise InputError(f"Claim {id} needs either evidence or skipped='the reason'.")
    if not isinstance(evidence, Measurement):
        raise InputError(
            f"A {type(evidence).__name__} has no verdict, so it cannot back claim {id}. Pass one "
            "measurement, or finding(holds, sentence)."
        )
    return evidence


def _running_cell() -> object:
    shell = outputs.shell()
    return shell.displayhook.exec_result if shell else None
