"""Claims: checkable statements, each with the verdict that its evidence gives."""

import html
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, get_args

from workbook.errors import InputError, suggest
from workbook.evidence import display, markup, outputs
from workbook.measure.result import Measurement, Verdict, format_number, verdict_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Basis = Literal["reported", "stand_in", "model"]
Role = Literal["symptom", "cause", "remedy", "check"]
OPPOSITE: dict[Verdict, Verdict] = {"reproduced": "not_reproduced", "not_reproduced": "reproduced"}


@dataclass(frozen=True, repr=False)
class Finding(Measurement):
    holds: bool | None
    text: str
    figures: dict[str, Any]
    drawing: "Figure | None"
    frame: Any

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.holds)

    @property
    def sentence(self) -> str:
        return self.text

    def plot(self) -> "Figure | None":
        return self.drawing

    def record(self) -> dict[str, Any]:
        return self.figures


def finding(
    holds: bool | None,
    sentence: str,
    *,
    value: float | None = None,
    unit: str = "",
    interval: tuple[float, float] | None = None,
    figure: "Figure | None" = None,
    table: Any = None,
) -> Finding:
    """Evidence that the notebook computed itself. `holds=None` means inconclusive."""
    if holds is not None and type(holds).__name__ not in ("bool", "bool_"):
        raise InputError(
            f"A finding holds (True), does not (False) or is unclear (None), not {holds!r}."
        )
    figures = {} if value is None else {"value": value, "unit": unit, "interval": interval}
    return Finding(None if holds is None else bool(holds), sentence, figures, figure, table)


@dataclass(frozen=True)
class Claim:
    id: str
    statement: str
    verdict: Verdict
    basis: Basis
    evidence: Measurement | None = field(repr=False)
    _entry: dict[str, Any] = field(repr=False)
    _firm: bool = field(repr=False)
    _cell: object = field(repr=False)

    @property
    def reproduced(self) -> bool:
        return self.verdict == "reproduced"

    def _ipython_display_(self) -> None:
        if self._cell is not _running_cell():  # the cell that made it has shown it already
            self._show()

    def _show(self) -> None:
        entry, colour = self._entry, markup.VERDICTS[self.verdict][2]
        lines = [
            entry["sentence"],
            entry["size"] or (entry["reported"] and f"Reported: {entry['reported']}"),
        ]
        small = f"{self.id} · basis: {markup.basis_text(self.basis, entry['stand_in'])}"
        page = (
            f'<div style="border-left: 4px solid {colour}; padding: 2px 12px; margin: 4px 0">'
            f'<p><b><span style="color: {colour}">{markup.verdict_text(self.verdict)}</span>: '
            f"{html.escape(self.statement)}</b></p>"
            + "".join(f"<p>{html.escape(line)}</p>" for line in lines if line)
            + f"{markup.to_html(entry['details'])}<p><small>{html.escape(small)}</small></p></div>"
        )
        text = f"{self.id}: {self.verdict if self._firm else '(not compared)'} ({self.basis})"
        outputs.emit(entry, page, text, f"{self.id}: {self.verdict}. {entry['sentence']}")
        if self.evidence is not None:
            display.show_plot(self.evidence, f"claim:{self.id}")


def claim(
    id: str,
    statement: str,
    evidence: Measurement | None = None,
    *,
    basis: Basis = "reported",
    stand_in: str | None = None,
    reported: float | str | None = None,
    role: Role = "symptom",
    negate: bool = False,
    firm: bool = True,
    skipped: str | None = None,
) -> Claim:
    """State a claim, show its verdict and evidence, and keep them in the cell's output.

    `reported` is the report's figure: a number in the evidence's unit, or text. With `negate`, the
    claim holds when the evidence does not reproduce. `firm=False` hides a narrow verdict from
    nbval. `skipped` gives the reason for having no evidence.
    """
    basis = "stand_in" if stand_in and basis == "reported" else basis
    _check(id, evidence, basis, stand_in, role, skipped)
    record = None if evidence is None else display.record_of(evidence)
    verdict: Verdict = "skipped" if evidence is None else evidence.verdict
    verdict = OPPOSITE.get(verdict, verdict) if negate else verdict
    number = None if isinstance(reported, str) else reported
    unit = (record or {}).get("unit", "×")
    entry = {
        "kind": "claim",
        "id": id,
        "statement": statement,
        "verdict": verdict,
        "basis": basis,
        "stand_in": stand_in,
        "role": role,
        "reason": skipped,
        "sentence": record["sentence"] if record else f"Skipped: {skipped}",
        "details": "" if evidence is None else display.details_of(evidence),
        "reported": reported if number is None else with_unit(number, unit),
        "reported_value": number,
        "size": _size_against_report(number, record) if record and number is not None else None,
        "evidence": record,
    }
    made = Claim(id, statement, verdict, basis, evidence, entry, firm, _running_cell())
    made._show()
    return made


def with_unit(value: float, unit: str) -> str:
    return f"{format_number(value)}{'' if unit[:1] in '×%' else ' '}{unit}"


def _size_against_report(reported: float, evidence: dict[str, Any]) -> str | None:
    """That an effect exists and that it is as large as reported are two statements."""
    if not evidence.get("interval"):
        return None
    low, high = evidence["interval"]
    relation = (
        "smaller than" if high < reported else "larger than" if low > reported else "in line with"
    )
    return f"That is {relation} the reported {with_unit(reported, evidence['unit'])}."


def _check(
    id: str, evidence: object, basis: str, stand_in: str | None, role: str, skipped: str | None
) -> None:
    if not re.fullmatch(r"[\w.-]+", id):
        raise InputError(f"{id!r} cannot be a claim's id. Use letters, digits and underscores.")
    for name, value, known in (("basis", basis, get_args(Basis)), ("role", role, get_args(Role))):
        if value not in known:
            raise InputError(
                f"Claim {id} has the unknown {name} '{value}'. {suggest(value, known)}"
            )
    if basis == "stand_in" and not stand_in and not skipped:
        raise InputError(f"Claim {id} rests on a stand-in. Name it with stand_in='…'.")
    if (evidence is None) != bool(skipped):
        raise InputError(f"Claim {id} needs either evidence or skipped='the reason', and not both.")
    if evidence is not None and not isinstance(evidence, Measurement):
        raise InputError(
            f"A {type(evidence).__name__} has no verdict, so it cannot back claim {id}. Pass one "
            "measurement, or finding(holds, sentence)."
        )


def _running_cell() -> object:
    return outputs.shell() and outputs.shell().displayhook.exec_result
