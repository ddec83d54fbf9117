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
from workbook.triage.scripts import reading, report_text
from workbook.triage.scripts.report_text import Reading

TEMPLATE = Path(__file__).with_name("notebooks") / "starter.ipynb"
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
    found = report_text.read(reading.text_of(source)) if source else Reading()
    if source and source.suffix in (".py", ".ipynb"):  # it stays where it is, beside its data
        reading.read_script(source)
        found.script = os.path.relpath(source, "notebooks")
    (package, versions), *others = found.pins.items() or [("", [])]
    if package and len(versions) < 2:
        found.unread.append(
            f"a release of {package} without the problem: set baseline in the params file"
        )
    values: dict[str, object] = {
        "package": package,
        "baseline": versions[0] if versions else "",
        "version": versions[-1] if versions else "",
        "python": found.python or "",
        "requirements": [f"{other}=={known[-1]}" for other, known in others if known],
    }
    notebook = ipynb.read(TEMPLATE)
    for cell in notebook["cells"]:
        cell["source"] = _filled(cell["source"], name, values, found)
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
        read = [f"{pin} {' and '.join(known)}" for pin, known in found.pins.items() if known]
        read += [f"Python {found.python}"] if found.python else []
        lines.append(f"Found: {', '.join(read) or 'no versions'}.")
        if found.unused:
            unused = ", ".join(found.unused[:40])
            lines.append(f"Left out, since the code does not import them: {unused}.")
        lines += [f"Could not read {what}." for what in found.unread]
        lines.append(
            "The report's code has not been run. Read it, and the packages it needs, first."
        )
    return lines


def copy(name: str) -> list[Path]:
    """A shipped notebook with its params file and workloads, laid out as they are shipped."""
    folder = catalog.SHIPPED / "notebooks"
    known = {path.stem: path for path in sorted(folder.glob("*.ipynb"))}
    if name not in known:
        raise InputError(f"No investigation '{name}' is shipped. {suggest(name, known)}")
    paths = {known[name], *inputs.of_notebook(ipynb.read(known[name]), folder)}
    paths |= {catalog.shipped()[name]} if name in catalog.shipped() else set()
    return _write_new(
        {path.relative_to(catalog.SHIPPED): path.read_bytes() for path in sorted(paths)}
    )


def _filled(source: str, name: str, values: dict[str, object], found: Reading) -> str:
    if source.startswith("# NAME"):
        todo = "".join(f"\n- {markup.escape(what)}" for what in found.unread)
        return source.replace("NAME", name, 1) + (
            f"\n\nNot read from the report:\n{todo}" if todo else ""
        )
    if "wb.compare(" in source and found.code and not ScriptSource(found.code, Path()).defines_case:
        source = source.replace(", threshold=1.1", "").replace(
            "is slower than", "behaves worse than"
        )
        return source.replace('slower = wb.claim("slower"', 'worse = wb.claim("worse"')
    if source.startswith("%%workload") and found.script:
        return f"example = wb.read_script({json.dumps(found.script)})"
    if source.startswith("%%workload") and found.code:
        return f"{source.splitlines()[0]}\n{found.code}"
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
