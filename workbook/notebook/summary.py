"""The four lines that open a report."""

from typing import Any

from workbook.errors import InputError
from workbook.measure.comparison import Comparison
from workbook.measure.result import Result
from workbook.notebook import briefs, display, figures, markup, outputs
from workbook.records.model import HEADINGS
from workbook.subjects import usage
from workbook.triage.bisection import Bisection
from workbook.triage.why import Explanation


def summary(
    found: Comparison | Bisection | Explanation | None = None,
    /,
    *,
    wrong: str = "",
    where: str = "",
    do: str = "",
    sure: str = "",
    title: str | None = None,
    plot: Any = None,
) -> None:
    """Write the report's first screen: what is wrong, where, what to do and how sure.

    What `compare`, `bisect` or `why` found writes the lines that are not given. Backticks mark
    code. `plot` is a result or a figure, in place of the main claim's.
    """
    if not isinstance(found, Comparison | Bisection | Explanation | None):
        raise InputError("Name each line, as in wb.summary(wrong='…', where='…', do='…').")
    computed = (briefs.of(found) if found else briefs.Brief())._asdict()
    given = {"wrong": wrong, "where": where, "do": do, "sure": sure}
    lines = {key: " ".join(str(text or computed[key]).split()) for key, text in given.items()}
    text = "\n\n".join(
        f"**{HEADINGS[key]}:** {markup.sentence(line)}" for key, line in lines.items() if line
    )
    entry = {"kind": "summary", **lines, "title": title or computed["title"]}
    code = usage.all_code() | (found.made_by if found else {})
    outputs.emit(entry, markup.to_html(text), script_text=text, code=code)
    if isinstance(plot, Result):
        display.show_plot(plot, "summary")
    elif plot is not None:
        figures.publish(plot, "summary")
