"""Starting an investigation of one's own: from the template, a report's text or a shipped one."""

import json
import os
import re
from pathlib import Path

from workbook.batch import catalog, inputs
from workbook.errors import InputError, suggest
from workbook.files import write_whole
from workbook.notebook import markup
from workbook.records import ipynb
from workbook.subjects.script_source import ScriptSource
from workbook.text import listed
from workbook.triage.intake.reports import reading as report_text
from workbook.triage.intake.reports.reading import Reading
from workbook.triage.intake.scripts import notebooks, reading

TEMPLATE = Path(__file__).with_name("notebooks") / "starter.ipynb"
MAX_UNUSED_SHOWN = 40
PARAMS = """\
notebook: ../notebooks/{name}.ipynb
parameters:                # the same at every point
  baseline: {baseline}     # a release without the problem
matrix:                    # every combination is a point
  version: {versions}
timeout: 600               # seconds a point
"""


def create(name: str, source: Path | None) -> list[str]:
    """Write the notebook and params file. Returns what to tell the user."""
    if not re.fullmatch(r"\w[\w-]{0,80}", name) or name == "index":
        raise InputError(f"'{name}' cannot name an investigation. Use letters, digits, _ and -.")
    report = report_text.read(reading.text_of(source)) if source else Reading()
    if source and (source.suffix == ".py" or notebooks.is_notebook(source)):
        reading.read_script(source)  # it stays where it is, beside its data
        report.script = os.path.relpath(source, "notebooks")
    package = next(iter(report.pins), "")  # the suspect
    versions = report.pins.get(package, [])
    others = {other: known for other, known in report.pins.items() if other != package and known}
    if package and len(versions) < 2:
        report.unread.append(
            f"a release of {package} without the problem: set baseline in the params file"
        )
    values: dict[str, object] = {
        "package": package,
        "baseline": versions[0] if versions else "",
        "version": versions[-1] if versions else "",
        "python": report.python or "",
        "requirements": [f"{other}=={known[-1]}" for other, known in others.items()],
    }
    notebook = ipynb.read(TEMPLATE)
    for cell in notebook["cells"]:
        cell["source"] = _filled(cell["source"], name, values, report)
    params = PARAMS.format(
        name=name,
        baseline=json.dumps(values["baseline"]),
        versions=json.dumps(versions[1:] or [values["version"]]),
    )
    files = {
        Path("notebooks", f"{name}.ipynb"): (json.dumps(notebook, indent=1) + "\n").encode(),
        Path("params", f"{name}.yaml"): params.encode(),
    }
    lines = [f"Wrote {path}" for path in _write_new(files)]
    if source:
        lines += _summary(report)
    return lines


def _summary(report: Reading) -> list[str]:
    """What was read from a report, and what was not."""
    versions = [f"{name} {' and '.join(known)}" for name, known in report.pins.items() if known]
    if report.python:
        versions.append(f"Python {report.python}")
    lines = [f"Found: {', '.join(versions) or 'no versions'}."]
    if report.unused:
        unused = ", ".join(report.unused[:MAX_UNUSED_SHOWN])
        lines.append(f"Left out, since the code does not import them: {unused}.")
    if report.output:
        lines.append(f"Taken for output, and not for code: the blocks at {listed(report.output)}.")
    lines += [f"Could not read {what}." for what in report.unread]
    lines.append("The report's code has not been run. Read it, and the packages it needs, first.")
    return lines


def copy(name: str) -> list[Path]:
    """A shipped notebook with its params file and workloads, laid out as they are shipped."""
    folder = catalog.SHIPPED / "notebooks"
    known = {path.stem: path for path in sorted(folder.glob("*.ipynb"))}
    if name not in known:
        raise InputError(f"No investigation '{name}' is shipped. {suggest(name, known)}")
    notebook = ipynb.read(known[name])
    paths = {known[name], *inputs.of_notebook(notebook, folder)}
    if name in catalog.shipped():
        paths.add(catalog.shipped()[name])
    for entry in ipynb.entries(*notebook["cells"]):
        entry["stale"] = "the stored results are from the machine of the notebook's authors"
    files = {path: path.read_bytes() for path in sorted(paths)}
    files[known[name]] = json.dumps(notebook, indent=1).encode()
    return _write_new({path.relative_to(catalog.SHIPPED): files[path] for path in files})


def _filled(source: str, name: str, values: dict[str, object], report: Reading) -> str:
    """One cell of the template, with what is known in place of its blanks."""
    if source.startswith("# NAME"):
        source = source.replace("NAME", name, 1)
        if report.unread:
            source += "\n\nNot read from the report:\n"
            source += "".join(f"\n- {markup.escape(what)}" for what in report.unread)
        return source
    if (
        "wb.compare(" in source
        and report.code
        and not ScriptSource(report.code, Path()).defines_case
    ):
        # Code that marks nothing for timing may be about any symptom, so the claim is wider.
        source = source.replace(", threshold=1.1", "")
        source = source.replace("is slower than", "behaves worse than")
        return source.replace('slower = wb.claim("slower"', 'worse = wb.claim("worse"')
    if source.startswith("%%workload") and report.script:
        return f"example = wb.read_script({json.dumps(report.script)})"
    if source.startswith("%%workload") and report.code:
        return f"{source.splitlines()[0]}\n{report.code}"
    assignment = re.compile(rf'^({"|".join(values)}) = (""|\[\])', re.M)
    return assignment.sub(lambda match: f"{match[1]} = {json.dumps(values[match[1]])}", source)


def _write_new(files: dict[Path, bytes]) -> list[Path]:
    """A file that is there already must be the very same, and is not touched."""
    lacking = [path for path in files if not os.path.lexists(path)]
    for path, content in files.items():
        if path not in lacking and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                f"{path} is already there, and was left alone. Move it, or use another name."
            )
    for path in lacking:
        write_whole(path, files[path])
    return list(files)
