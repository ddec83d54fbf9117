"""What a notebook says besides claims: notes, fingerprints, its reproduction, what it needs."""

import ast
import platform
import re
import secrets
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, get_args

from workbook.errors import InputError, Skipped, suggest
from workbook.files import digest
from workbook.measure.comparison import measures
from workbook.measure.result import Result
from workbook.measure.values.numerics import bit_digest
from workbook.notebook import carried_files, display, figures, markup, outputs
from workbook.records.model import CallEntry, NoteEntry, NoteSection, Reproduction
from workbook.subjects import devices, preparing, usage
from workbook.subjects.agent import pools
from workbook.subjects.labels import labels
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Case, prepare


def skip(reason: str) -> NoReturn:
    """End this point as skipped."""
    raise Skipped(reason)


def require(*subjects: Subject, gpus: int = 1, machine: str | None = None) -> None:
    """Build and show the subjects, or skip the point before any download if one cannot run here.

    `gpus` is how many a cuda subject needs; `machine` is an architecture, such as "x86_64".
    """
    if machine and platform.machine() != machine:
        skip(f"this needs an {machine} processor, and this machine has {platform.machine()}")
    for subject in subjects:
        if reason := subject.unavailable:
            skip(reason)
        found = devices.named(subject.device).kind.count()
        if found is not None and found < gpus and not preparing.is_on():
            skip(f"this needs {gpus} GPUs, and this machine has {found}")
    for subject in subjects:
        usage.note_subject(subject)
    if subjects:
        display.show_subjects(subjects, built=True)


def note(section: NoteSection, *parts: Any) -> None:
    """Show Markdown, tables, figures and results, and put them in that section of the report.

    A list holds sentences to show as they are, such as a result's remarks. A dict holds questions
    and their answers.
    """
    if section not in get_args(NoteSection):
        raise InputError(
            f"A report has no section '{section}'. {suggest(section, get_args(NoteSection))}"
        )
    if all(isinstance(part, list | dict) and not part for part in parts):
        return
    texts = [text for part in parts for text in _as_markdown(part)]
    markdown, id = "\n\n".join(texts), secrets.token_hex(4)
    results = [part for part in parts if isinstance(part, Result)]
    # Each point may word a note with other figures. Its place in the code shows that it is one.
    caller = sys._getframe(1)
    origin = digest([Path(caller.f_code.co_filename).name, caller.f_lineno])
    evidence = list(map(display.evidence_of, results))
    entry = NoteEntry(id=id, section=section, markdown=markdown, results=evidence, origin=origin)
    outputs.emit({"kind": "note", **entry}, markup.to_html(markdown), script_text=markdown)
    for part in parts:
        if isinstance(part, Result):
            display.show_plot(part, f"note:{id}")
        elif hasattr(part, "savefig"):
            figures.publish(part, f"note:{id}")


def _as_markdown(part: Any) -> list[str]:
    """Frames and figures are told by their methods, so that their libraries need not be loaded."""
    if isinstance(part, dict):
        return [markup.table(["Question", "Answer"], part.items())]
    if isinstance(part, Result):
        return [display.markdown_of(part)]
    if isinstance(part, list):
        return list(map(markup.sentence, part))
    if isinstance(part, str):
        return [part.strip()]
    if hasattr(part, "iloc"):
        return [markup.table(*markup.frame_listing(part))]
    if hasattr(part, "savefig"):
        return []
    raise InputError(f"A note takes text, frames, figures and results, not {type(part).__name__}.")


def fingerprint(name: str, value: object) -> None:
    """Keep a digest of a value's bits. The report groups the points whose digests are equal."""
    outputs.emit(
        {"kind": "fingerprint", "name": name, "digest": bit_digest(value), "pools": pools.sizes()}
    )


def attach(name: str, text: str) -> None:
    """Offer a text file, such as a patch, among the report's downloads."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r} cannot name a download. Use a plain name, such as fix.patch.")
    shown = markup.to_html(markup.fenced(text, markup.language_of(name)))
    outputs.emit({"kind": "attachment", "path": name, "text": text}, shown, script_text=text)


def reproduction(
    *cases: Case, measure: str = "time", calls: int | None = None, attach: Sequence[str | Path] = ()
) -> None:
    """Name the smallest reproduction, from which the report makes a standalone script.

    The script holds the modules that the workload imports, and only the data files in `attach`.
    """
    if measure != measures.ALL:
        measures.named(measure)
    cases = tuple(case.benchmark(case.benchmarks[0]) if case.benchmarks else case for case in cases)
    if len({case.workload.source for case in cases}) != 1:
        raise InputError("A reproduction is one file. Give cases of one workload.")
    if any(case.subject.files for case in cases):
        return  # each side is the user's own repository at a commit, which no script can bring
    sides: list[CallEntry] = []
    prepare(cases)
    for case, label in zip(cases, labels(cases), strict=True):
        try:
            ast.literal_eval(repr(case.arguments))
        except (ValueError, SyntaxError):
            raise InputError("A reproduction's arguments must be plain literals.") from None
        sides.append(
            CallEntry(
                label=label,
                subject=case.subject.identity,
                function=case.function,
                arguments=repr(case.arguments),
                digest=case.digest,
            )
        )
    entry = Reproduction(
        measure=measure,
        calls=calls,
        source=cases[0].workload.source,
        sides=sides,
        form=cases[0].kind.name,
        files=carried_files.of(cases, [attach] if isinstance(attach, str | Path) else attach),
    )
    workload = cases[0].workload
    if command := workload.kind.with_seed(0).command:
        entry["command"] = list(command)
        entry["source"] = workload.source if workload.path else f"# {shlex.join(command)}"
    if workload.kind.needs_ipython:
        entry["ipython"] = True
    if workload.project:
        entry["project"] = workload.project
    outputs.emit({"kind": "reproduction", **entry})
