"""How results and subjects show themselves in a notebook."""

from collections.abc import Sequence
from typing import cast

from workbook.measure.result import Result
from workbook.notebook import figures, markup, outputs
from workbook.notebook.plots import plot
from workbook.records.model import Evidence
from workbook.subjects.subject import Subject


def evidence_of(result: Result) -> Evidence:
    return cast(Evidence, result.whole_record())


def markdown_of(result: Result) -> str:
    return "\n\n".join(filter(None, [markup.sentence(result.sentence), details_of(result)]))


def details_of(result: Result) -> str:
    """What goes under the sentence, in Markdown: a table, a traceback or both."""
    listing, details, parts = result.words.listing, result.details, []
    if listing:
        parts.append(markup.table(*listing))
    if details:
        parts.append(markup.fenced(details, "diff" if details.startswith("--- ") else "text"))
    return "\n\n".join(parts)


def show_result(result: Result) -> None:
    text = result.sentence if result.repeatable else f"<{result.kind.title()}>"
    entry = {"kind": "measurement", **evidence_of(result)}
    outputs.emit(entry, markup.to_html(markdown_of(result)), text, result.sentence, result.made_by)
    show_plot(result, None)


def show_plot(result: Result, owner: str | None) -> None:
    if hasattr(outputs.shell(), "kernel") and (drawn := plot(result)):
        figures.publish(drawn, owner)


def show_subjects(subjects: Sequence[Subject], built: bool = False) -> None:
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
