"""How results and subjects show themselves in a notebook."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from workbook.evidence import figures, markup, outputs
from workbook.measure.result import Measurement, Result, format_time

if TYPE_CHECKING:
    from workbook.subjects.subject import Subject

# Results whose sentence holds no time or memory figure, so that nbval can compare it.
REPEATABLE = ("Accuracy", "Difference", "Errors", "Values")


def record_of(result: Result) -> dict[str, Any]:
    verdict = result.verdict if isinstance(result, Measurement) else None
    measure = type(result).__name__.lower()
    return {"measure": measure, "verdict": verdict, "sentence": result.sentence, **result.record()}


def markdown_of(result: Result) -> str:
    return "\n\n".join(filter(None, [markup.escape(result.sentence), details_of(result)]))


def details_of(result: Any) -> str:
    """What goes under the sentence, in Markdown: a table or a traceback."""
    if getattr(result, "details", None):
        return markup.fenced(result.details, "text")
    if hasattr(result, "leaves"):
        rows = [
            [row.function, row.mostly_in, *map(format_time, (row.good, row.bad, row.added))]
            for row in result.rows[:6]
        ]
        return markup.table(["Function", "Mostly in", *result.labels, "Added"], rows)
    table = getattr(result, "frame", None)
    return "" if table is None else markup.frame_table(table)


def show_result(result: Result) -> None:
    name = type(result).__name__
    text = result.sentence if name in REPEATABLE else f"<{name}>"
    entry = {"kind": "measurement", **record_of(result)}
    outputs.emit(entry, markup.to_html(markdown_of(result)), text, result.sentence)
    show_plot(result, None)


def show_plot(result: Any, owner: str | None) -> None:
    if not hasattr(outputs.shell(), "kernel"):
        return
    if hasattr(result, "plot"):  # findings and bisections bring their own
        drawn = result.plot()
    else:
        from workbook.evidence.plots import plot

        drawn = plot(result)
    if drawn is not None:
        figures.publish(drawn, owner)


def show_subjects(subjects: Sequence["Subject"], built: bool = False) -> None:
    rows = []
    for subject in subjects:
        python = subject.environment.python_version if built else subject.spec.python
        named = [*subject.spec.pip, *subject.spec.conda]
        device = subject.unavailable or subject.device
        variables = ", ".join(subject.env)
        rows.append([subject.label, python, ", ".join(named), variables, device])
    html = markup.to_html(markup.table(["Subject", "Python", "Pins", "Variables", "Device"], rows))
    text = "\n".join(map(repr, subjects))
    outputs.emit({"kind": "subjects"}, html, text, text)
