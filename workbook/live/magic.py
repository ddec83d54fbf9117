"""What `%sides` and `%%sides` do, and Tab in such a cell."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from inspect import isawaitable
from pathlib import Path
from typing import Any

from workbook.environments import modules
from workbook.errors import InputError
from workbook.live import arguments, evidence, history, lacking
from workbook.live.session import Session, workload_of
from workbook.notebook import columns, lineage, markup, outputs
from workbook.subjects.live import Outcome
from workbook.subjects.subject import ABSENT, differences
from workbook.text import abridged, as_sentence, listed

MAX_NAMED = 6  # packages
INTERRUPTED = "Interrupted. The sides keep their variables."
_session: Session | None = None
_typed: list[evidence.Typed] = []  # the cell that started it, and then each that has run on it


def start(line: str) -> None:
    """With no words, it only shows the sides."""
    global _session
    if line.strip() or not _session:
        if _session:  # even if the new line is wrong, no cell must pass for one on its sides
            _session.close()
        _session, folder = None, Path.cwd()
        subjects = arguments.subjects(line, outputs.shell().user_ns, workload_of("pass", folder))
        session = Session(subjects, folder, line)
        session.start()
        _session, _typed[:] = session, [_running(line)]
        _complete_from_sides()
    text = f"Live sides: {listed(list(_session.subjects))}"
    first, *later = _session.subjects
    bold = listed([f"**{markup.escape(label)}**" for label in [as_sentence(first), *later]])
    about = " ".join(map(markup.sentence, _about(_session)))
    outputs.emit({"kind": "subjects"}, markup.to_html(f"{bold} are live. {about}"), text, text)


def _about(session: Session) -> list[str]:
    """Whatever their labels do not say of how they differ."""
    first, *later = subjects = list(session.subjects.values())
    pythons = {subject.environment.python_version for subject in subjects}
    sentences = [f"They run on Python {min(pythons)}."] if len(pythons) == 1 else []
    others = []
    for name in dict.fromkeys(name for subject in later for name in differences(first, subject)):
        versions = [
            ({"Python": one.environment.python_version} | one.packages).get(name, ABSENT)
            for one in subjects
        ]
        if not all(f"{name} {a}" in b for a, b in zip(versions, session.subjects, strict=True)):
            others.append(f"{name} ({listed(versions)})")
    if others:
        sentences.append(f"They also differ in {abridged(others, MAX_NAMED)}.")
    sentences += [remark for one in subjects for remark in [*one.remarks, *one.untested]]
    return list(dict.fromkeys(sentences))


def run(line: str, cell: str) -> None:
    variables = outputs.shell().user_ns
    given = arguments.of_cell(line, variables)
    if not _session:
        raise InputError(f"No sides are live. Start them first, as in `{arguments.EXAMPLE}`.")
    code, remarks = cell.strip("\n").rstrip(), _session.start()
    earlier = list(_session.history)
    while True:
        outcomes = _session.run(code)
        _typed.append(_running(code))
        added = lacking.add(_session, outcomes, variables)
        if not added:
            break
        remarks.append(f"Added {added} to every side.")
        if not all(history.can_repeat(code, one.line) for one in outcomes.values()):
            remarks.append("Run the cell again to use that.")
            break
        _session.history = list(earlier)
    _show(outcomes, [*remarks, *_advice(_session, outcomes)])
    if _session.was_interrupted:  # so that the cells below do not run
        interrupt: Any = KeyboardInterrupt()
        interrupt._render_traceback_ = lambda: ["Interrupted." if _session.ended else INTERRUPTED]
        raise interrupt
    if given.time is None and given.why is None:
        return
    _session.pause()
    ran = evidence.Cell(code, earlier, outcomes, given.name, _typed)
    if given.time is None:
        found: object = evidence.why(_session, ran, given.options)
    else:
        timings = evidence.time(_session, ran, given.options)
        found = timings if len(timings) > 1 else timings[0]
    if given.name:
        variables[given.name] = found


def _running(code: str) -> evidence.Typed:
    text, ran = lineage.running_cell(), outputs.shell().history_manager.input_hist_raw
    return evidence.Typed(len(ran) - 1, text, text.rstrip().count("\n") - code.count("\n"))


def _show(outcomes: Mapping[str, Outcome], remarks: list[str]) -> None:
    drawing = columns.draw({label: outcome.outputs for label, outcome in outcomes.items()})
    page = drawing.html + "".join(markup.to_html(markup.sentence(one)) for one in remarks)
    if page:
        entry = {"kind": "sides", "sides": list(outcomes), "differs": drawing.differs}
        outputs.emit(entry, page, drawing.sentence, drawing.sentence)


def _advice(session: Session, outcomes: Mapping[str, Outcome]) -> list[str]:
    advice = []
    for label, outcome in outcomes.items():
        if not outcome.failure:
            continue
        package = modules.provider(outcome.failure.missing_module)
        if package and package not in session.subjects[label].packages:
            advice.append(f"To install {package}, add `--with {package}` to `%sides`.")
        advice.append(outcome.failure.refused)
    if session.ended:
        advice.append(
            f"The next cell starts {listed(session.ended)} anew, and runs the earlier cells there"
            " again. To start with no variables instead, run the `%sides` line."
        )
    return list(dict.fromkeys(filter(None, advice)))


@cache
def _complete_from_sides() -> None:
    if kernel := getattr(outputs.shell(), "kernel", None):
        kernel.do_complete = partial(_complete, kernel.do_complete)


async def _complete(usual: Callable[[str, int], Any], code: str, cursor: int) -> Any:
    first_line, has_more, _ = code[:cursor].lstrip().partition("\n")
    if not (_session and has_more and first_line.split()[0] == "%%sides"):
        reply = usual(code, cursor)
        return await reply if isawaitable(reply) else reply
    found = _session.complete(code, cursor)
    start = min((begin for begin, _ in found), default=cursor)
    matches = [code[start:begin] + text for begin, text in found]
    reply = {"matches": matches, "cursor_start": start, "cursor_end": cursor}
    return {"status": "ok", "metadata": {}, **reply}
