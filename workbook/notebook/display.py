"""How results and subjects show themselves in a notebook."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any, cast

from workbook.measure.result import Brief, Measurement, Result, ToldFault
from workbook.notebook import figures, markup, outputs
from workbook.notebook.plots import plot
from workbook.records.model import HEADINGS, Evidence, FaultEntry, ShownEntry, SummaryEntry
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


def in_order(lines: Mapping[str, str], faults: Sequence[ToldFault]) -> list[ToldFault]:
    """A first screen's blocks. Each fault's own comes between what is wrong and what to do."""
    if not faults:
        return [ToldFault("", dict(lines))]
    before = {name: lines[name] for name in (HEADINGS["wrong"], HEADINGS["where"]) if name in lines}
    after = {name: text for name, text in lines.items() if name not in before}
    return [ToldFault("", before), *faults, ToldFault("", after)]


def first_screen(brief: Brief) -> list[str]:
    """Its paragraphs, in Markdown."""
    lines = {name: getattr(brief, key) for key, name in HEADINGS.items() if getattr(brief, key)}
    return paragraphs(in_order(lines, brief.faults), brief.links)


def paragraphs(blocks: Sequence[ToldFault], links: Mapping[str, str]) -> list[str]:
    parts = []
    for title, lines in blocks:
        texts = [f"**{markup.escape(name)}:** {markup.sentence(lines[name])}" for name in lines]
        if title:
            parts += [f"#### {markup.sentence(title)}", "\n".join(f"- {text}" for text in texts)]
        else:
            parts += texts
    return parts + linked(links)


def linked(links: Mapping[str, str]) -> list[str]:
    return [f"{markup.escape(words)}: <{address}>" for words, address in links.items()]


def summary_of(result: Result) -> SummaryEntry | None:
    """The first screen that it gives a report, if the notebook writes none."""
    brief = result.brief()
    return entry_of(brief) if brief else None


def entry_of(brief: Brief) -> SummaryEntry:
    entry = SummaryEntry(
        wrong=brief.wrong, where=brief.where, do=brief.do, sure=brief.sure, title=brief.title
    )
    if brief.faults:
        entry["faults"] = [FaultEntry(title=title, lines=lines) for title, lines in brief.faults]
    if brief.links:
        entry["links"] = dict(brief.links)
    return entry


def show_result(result: Result) -> None:
    text = result.sentence if result.repeatable else f"<{result.kind.title()}>"
    markdown, id = markdown_of(result), secrets.token_hex(4)
    if isinstance(result, Measurement) and (brief := result.brief()):
        markdown = _whole_answer(result, brief)
    shown = ShownEntry(id=id, markdown=markdown, summary=summary_of(result))
    entry = {"kind": "measurement", **evidence_of(result), "shown": shown}
    outputs.emit(entry, markup.to_html(markdown), text, result.sentence, result.made_by)
    show_plot(result, f"shown:{id}")


def show_headline(result: Measurement, variable: str) -> None:
    """Of a whole answer that a cell only assigns. It can give the report its first screen."""
    if brief := result.brief():
        markdown = f"{_headline(result, brief)} (run `{variable}` to see the whole answer)"
        evidence = result.whole_record()
        sides = [{"subject": side["subject"]} for side in cast(Any, evidence.get("sides", []))]
        entry = {"kind": "headline", "verdict": result.verdict, "sides": sides}
        shown = {"shown": {"summary": entry_of(brief)}}
        outputs.emit(entry | shown, markup.to_html(markdown), code=result.made_by)


def _headline(result: Measurement, brief: Brief) -> str:
    title = f"{markup.verdict_text(result.verdict)}: {markup.sentence(brief.title or '')}"
    return f"**{title.strip(': ')}**"


def _whole_answer(result: Measurement, brief: Brief) -> str:
    parts = [_headline(result, brief), *first_screen(brief), details_of(result)]
    if brief.script:
        parts += ["The smallest script:", markup.fenced(brief.script, "python")]
    if brief.diff:
        parts += ["What changed:", markup.fenced(brief.diff, "diff")]
    return "\n\n".join(filter(None, parts))


def show_plot(result: Result, owner: str) -> None:
    if outputs.are_kept() and (drawn := plot(result)):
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
