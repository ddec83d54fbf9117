"""The four lines that open a report."""

from typing import Any

from workbook.errors import InputError
from workbook.measure.result import Brief, Result
from workbook.notebook import display, figures, markup, outputs


def summary(
    found: Result | None = None,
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
    brief = found.brief() if isinstance(found, Result) else None
    if found is not None and not brief:
        raise InputError("Name each line, as in wb.summary(wrong='…', where='…', do='…').")
    brief = brief or Brief()
    given = {"wrong": wrong, "where": where, "do": do, "sure": sure}
    lines: dict[str, Any] = {
        key: " ".join(str(text or getattr(brief, key)).split()) for key, text in given.items()
    }
    brief = brief._replace(title=title or brief.title, **lines)
    text = "\n\n".join(display.first_screen(brief))
    entry = {"kind": "summary", **display.entry_of(brief)}
    outputs.emit(entry, markup.to_html(text), script_text=text)
    if isinstance(plot, Result):
        display.show_plot(plot, "summary")
    elif plot is not None:
        figures.publish(plot, "summary")
