"""What a notebook says besides claims: notes, fingerprints, its reproduction, what it needs."""

import ast
import platform
import secrets
from typing import TYPE_CHECKING, Any, Literal, NoReturn, get_args

from workbook.errors import InputError, Skipped, suggest
from workbook.evidence import display, figures, markup, outputs
from workbook.measure.result import Result

if TYPE_CHECKING:
    from workbook.subjects.subject import Subject
    from workbook.subjects.workload import Case

Section = Literal["answer", "cause", "workaround", "limits"]
Measure = Literal["time", "value", "memory", "error"]


def skip(reason: str) -> NoReturn:
    """End this point as skipped."""
    raise Skipped(reason)


def require(*subjects: "Subject", gpus: int = 1, machine: str | None = None) -> None:
    """Build and show the subjects, or skip the point before any download if one cannot run here.

    `gpus` is how many a cuda subject needs; `machine` is an architecture, such as "x86_64".
    """
    from workbook.subjects import devices, usage

    if machine and platform.machine() != machine:
        skip(f"this needs an {machine} processor, and this machine has {platform.machine()}")
    for subject in subjects:
        if reason := subject.unavailable:
            skip(reason)
        if "cuda" in (subject.device or "") and (found := len(devices.nvidia_gpus())) < gpus:
            skip(f"this needs {gpus} NVIDIA GPUs, and this machine has {found}")
    for subject in subjects:
        usage.of_subject(subject)
    if subjects:
        display.show_subjects(subjects, built=True)


def note(section: Section, *parts: Any) -> None:
    """Show Markdown, tables, figures and results, and put them in that section of the report."""
    if section not in get_args(Section):
        raise InputError(
            f"A report has no section '{section}'. {suggest(section, get_args(Section))}"
        )
    texts, drawn = [], []
    for part in parts:
        if isinstance(part, Result):
            texts.append(display.markdown_of(part))
        elif hasattr(part, "iloc"):
            texts.append(markup.frame_table(part))
        elif isinstance(part, str):
            texts.append(part.strip())
        elif not hasattr(part, "savefig"):
            raise InputError(
                f"A note takes text, frames, figures and results, not {type(part).__name__}."
            )
        drawn += [part] if isinstance(part, Result) or hasattr(part, "savefig") else []
    markdown, id = "\n\n".join(texts), secrets.token_hex(4)
    results = [display.record_of(part) for part in parts if isinstance(part, Result)]
    entry = {"kind": "note", "id": id, "section": section, "markdown": markdown, "results": results}
    outputs.emit(entry, markup.to_html(markdown), script_text=markdown)
    for part in drawn:
        if isinstance(part, Result):
            display.show_plot(part, f"note:{id}")
        else:
            figures.publish(part, f"note:{id}")


def fingerprint(name: str, value: Any) -> None:
    """Keep a digest of a value's bits. The report groups the points whose digests are equal."""
    from workbook.measure.numerics import bit_digest

    outputs.emit({"kind": "fingerprint", "name": name, "digest": bit_digest(value)})


def reproduction(*cases: "Case", measure: Measure = "time", calls: int | None = None) -> None:
    """Name the smallest reproduction, from which the report makes a standalone script."""
    from workbook.subjects.workload import prepare

    if measure not in get_args(Measure):
        raise InputError(f"There is no measure '{measure}'. {suggest(measure, get_args(Measure))}")
    if len({case.workload.source for case in cases}) != 1:
        raise InputError("A reproduction is one file. Give cases of one workload.")
    sides = []
    for case, label in zip(cases, prepare(cases), strict=True):
        try:
            ast.literal_eval(repr(case.arguments))
        except (ValueError, SyntaxError):
            raise InputError("A reproduction's arguments must be plain literals.") from None
        call = {"function": case.function, "arguments": repr(case.arguments)}
        sides.append({"label": label, "subject": case.subject.identity, **call})
    entry = {"measure": measure, "calls": calls, "source": cases[0].workload.source, "sides": sides}
    outputs.emit({"kind": "reproduction", **entry})
