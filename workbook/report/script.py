"""The smallest reproduction as one script that `uv run` can run without workbook."""

import ast
import re
from collections.abc import Iterator
from importlib.metadata import packages_distributions
from pathlib import Path
from pprint import pformat
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from workbook.measure.comparison import measures
from workbook.records import ipynb
from workbook.records.model import Reproduction, SubjectEntry
from workbook.records.privacy import PLACEHOLDER
from workbook.report import script_check, script_figures
from workbook.report.matrix import Matrix
from workbook.report.templating import render
from workbook.subjects.script_source import ScriptSource
from workbook.text import listed

PRINT_PEAK_MEMORY = """import resource as _resource

if __name__ == "__main__":
    _peak = _resource.getrusage(_resource.RUSAGE_SELF).ru_maxrss
    _peak /= 2**20 if _sys.platform == "darwin" else 2**10
    print("(peak memory %.0f MiB)" % _peak)"""
RUN_TESTS = 'if __name__ == "__main__":\n    _sys.exit(__import__("pytest").main(["-q", __file__]))'
ENDINGS = {"tests": RUN_TESTS}  # by the name of the workload's kind
EXCERPT_LINES, EXCERPT_WIDTH = 25, 300
SHORT_TEXT = 6000  # characters
TORCH = re.compile(r"pytorch(-[cg]pu)?(?![\w-])")  # the script takes it from PyPI instead
DEVICES = {
    "cuda": "an NVIDIA GPU, with its driver",
    "mps": "a Mac with Apple silicon",
    "gpu": "a GPU with a Vulkan driver",
    "lavapipe": "lavapipe, which Debian and Ubuntu have in the package mesa-vulkan-drivers",
}
MAX_NAMED = 20
METADATA = "# /// script"  # uv refuses a file with two such blocks, even if one is in a string


def file_name(investigation: str) -> str:
    """Not NAME.py, which could overwrite a workload or shadow the package that it is about."""
    return f"{investigation}-repro.py"


def _best_reproduction(matrix: Matrix) -> tuple[Reproduction | None, dict[str, SubjectEntry]]:
    """With the subjects of its row."""
    row = script_figures.source_row(matrix)
    return (row.record["reproduction"], row.record["subjects"]) if row else (None, {})


def excerpt(matrix: Matrix) -> str:
    """The start of the reproduction's own code."""
    reproduction, _ = _best_reproduction(matrix)
    if not reproduction:
        return ""
    lines = re.sub(r"\n{3,}", "\n\n", reproduction["source"].strip("\n")).split("\n")
    shown = [line[:EXCERPT_WIDTH] for line in lines[:EXCERPT_LINES]]
    if "stale" in reproduction:
        shown.insert(0, f"# Stale: {reproduction['stale']}.")
    if len(lines) > EXCERPT_LINES:
        shown.append(f"# … and {len(lines) - EXCERPT_LINES:,} more lines, in the script")
    return "\n".join(shown)


def holds(matrix: Matrix) -> list[str]:
    """A sentence on the user's files that the script holds, if it holds any."""
    reproduction, _ = _best_reproduction(matrix)
    if not reproduction:
        return []
    names = sorted(_carried(reproduction, whole=True))
    return [f"It holds a copy of {listed(names)}."] if names else []


def travelling(matrix: Matrix) -> list[str]:
    """What its user should know before they send a report."""
    reproductions = [
        row.record["reproduction"] for row in matrix.rows if row.record["reproduction"]
    ]
    if not reproductions:
        return []
    files = [file for reproduction in reproductions for file in reproduction.get("files", [])]
    held = {file["path"] for file in files if "text" in file or "base64" in file}
    lines = ["The report holds the script, its output and the values that differ."]
    if held:
        lines.append(f"These files travel with it: {listed(sorted(held))}.")
    if named := sorted({file["path"] for file in files} - held):
        lines.append(f"These are only named, unless you attach them (--attach): {_names(named)}.")
    if hidden := sorted({name for one in reproductions for name in one.get("hidden", [])}):
        lines.append(f"The values of these are hidden wherever they turn up: {_names(hidden)}.")
    return lines


def _names(files: list[str]) -> str:
    if len(files) > MAX_NAMED:
        files = [*files[:MAX_NAMED], f"{len(files) - MAX_NAMED:,} more"]
    return listed(files)


def needs(matrix: Matrix, whole: bool = True) -> list[str]:
    """What the script cannot bring. Unless it is `whole`, it carries only short texts."""
    reproduction, all_subjects = _best_reproduction(matrix)
    if not reproduction:
        return []
    subjects = [all_subjects[side["subject"]] for side in reproduction["sides"]]
    carried = _carried(reproduction, whole)
    needed = {need for subject in subjects for need in _needs_of_subject(subject)}
    if absent := sorted(_files_used(reproduction, subjects) - carried.keys()):
        noun = "files" if len(absent) > 1 else "file"
        needed.add(f"the {noun} {_names(absent)}, which it does not hold")
    if reproduction.get("command") or reproduction.get("project"):
        needed.add("the project's folder as its working folder")
    sentences = [f"It needs {need}." for need in sorted(needed)]

    texts = [reproduction["source"], repr(reproduction["sides"]), *map(str, carried.values())]
    texts += [repr([subject["env"], _pins(subject, reproduction, 0)]) for subject in subjects]
    hidden = sorted({match[0] for match in PLACEHOLDER.finditer("\n".join(texts))})
    if hidden:
        sentences.append(
            f"Private text was replaced by {listed(hidden)}: put it back before you run it."
        )
    return sentences


def _needs_of_subject(subject: SubjectEntry) -> Iterator[str]:
    if device := DEVICES.get((subject["device"]["kind"] or "").partition(":")[0]):
        yield device
    for pin in subject["conda"]:
        if not TORCH.match(pin):
            yield f"{pin} from conda-forge"
    if subject["python"].startswith(("3.6.", "3.7.")):
        version = _minor_version(subject)
        yield f"Python {version} on the PATH, which uv cannot download, but pyenv and conda can"


def _files_used(reproduction: Reproduction, subjects: list[SubjectEntry]) -> set[str]:
    files = {file["path"] for file in reproduction.get("files", [])}
    for number, subject in enumerate(subjects):
        files |= {pin for pin in _pins(subject, reproduction, number) if pin.endswith(".whl")}
    return files


def _minor_version(subject: SubjectEntry) -> str:
    return ".".join(subject["python"].split(".")[:2])


def _carried(reproduction: Reproduction, whole: bool) -> dict[str, str | bytes]:
    """Text as it is, and other files in base64."""
    carried: dict[str, str | bytes] = {}
    for file in reproduction.get("files", []):
        path = file["path"]
        if path.startswith("/") or ".." in path.split("/"):
            continue  # the script must write nothing outside its own folder
        if "text" in file and (whole or len(file["text"]) < SHORT_TEXT):
            carried[path] = file["text"]
        elif "base64" in file and whole:
            carried[path] = file["base64"].encode()
    return carried


def _pins(subject: SubjectEntry, reproduction: Reproduction, number: int) -> list[str]:
    """Its pip requirements. A local wheel goes by its file's name, and the project by `.`."""
    pins, project = [], reproduction.get("project")
    files = {file["path"] for file in reproduction.get("files", [])}
    for pin in subject["pip"]:
        if "file:" in pin and canonicalize_name(pin.partition("@")[0].strip()) == project:
            pin = "."
        elif "file:" in pin:
            pin = unquote(re.sub(r"^.*@ *file:.*/|#.*", "", pin))
            if f"side-{number}/{pin}" in files:
                pin = f"side-{number}/{pin}"
        pins.append(pin)
    return pins


def standalone(matrix: Matrix, whole: bool = True) -> str | None:
    script, objection = _checked(matrix, whole)
    return None if objection else script


def why_withheld(matrix: Matrix) -> list[str]:
    _, objection = _checked(matrix, whole=True)
    return [f"There is no standalone script, since {objection}."] if objection else []


def _checked(matrix: Matrix, whole: bool) -> tuple[str | None, str | None]:
    """The script, and any objection to it."""
    reproduction, subjects = _best_reproduction(matrix)
    if not reproduction:
        return None, None
    script = _written([matrix.title, *needs(matrix, whole)], reproduction, subjects, whole)
    measured = [subjects[side["subject"]] for side in reproduction["sides"]]
    return script, script_check.objection(script, measured)


def _written(
    about: list[str], reproduction: Reproduction, subjects: dict[str, SubjectEntry], whole: bool
) -> str:
    source, form = reproduction["source"].strip("\n"), reproduction.get("form")
    source = source.replace(METADATA, "# Its own needs:")
    if form:
        source = _with_values_printed(source)
    if "display(" in source and not reproduction.get("ipython"):  # a notebook has it built in
        source = ScriptSource(source, Path()).with_imports(["display = print"])
    sides = [_side(number, subjects, reproduction) for number in range(len(reproduction["sides"]))]
    command = reproduction.get("command")
    measure = measures.MEASURES.get(reproduction["measure"], measures.VALUE)
    calls = reproduction["calls"]
    python, file = "python", "workload.py"
    if reproduction.get("ipython"):  # which runs a file of this suffix as it does a cell
        python, file = "ipython", "workload.ipy"
    return render(
        "script.py.jinja",
        about=[" ".join(line.split()) for line in about],
        source=_literal(source),
        sides=pformat(sides, width=96, sort_dicts=False, compact=True),
        own_index=sorted({name for one in subjects.values() for name in one.get("own_index", [])}),
        plain=bool(form),
        python=python,
        file=file,
        command=repr(command) if command else None,
        in_project=bool(command or reproduction.get("project")),
        ending=ENDINGS.get(form, PRINT_PEAK_MEMORY) if form else measure.script.strip(),
        calls=int(calls) if calls else calls,
        beside=pformat(sorted(_beside(reproduction)), width=96, compact=True),
        files={
            repr(name): _literal(content, exact=True) if isinstance(content, str) else repr(content)
            for name, content in _carried(reproduction, whole).items()
        },
    )


def _beside(reproduction: Reproduction) -> set[str]:
    """The names that it may need from its reader's folder, besides those that its code spells."""
    paths = [Path(file["path"]) for file in reproduction.get("files", [])]
    return {path.parts[0] for path in paths if not path.is_absolute()} - {".."}


def _literal(text: str, exact: bool = False) -> str:
    """A string that shows its lines as they are, wherever Python's quoting allows."""
    text = text if exact else f"\n{text}\n"
    readable = text.endswith("\n") and text.replace("\n", "").replace("\t", "").isprintable()
    for quotes in ("'''", '"""'):
        if readable and quotes not in text and METADATA not in text:
            return f"r{quotes}{text}{quotes}"
    return repr(text).replace(METADATA, METADATA.replace(" ", r"\x20"))


def _with_values_printed(source: str) -> str:
    """With the value of each bare expression printed, as a session would show it."""
    lines = source.split("\n")
    for node in ipynb.syntax(source).body:
        is_bare = isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant)
        if not is_bare or not node.end_lineno:
            continue
        first, last = node.lineno - 1, node.end_lineno - 1
        if node.col_offset > 0 or lines[first].startswith("print("):
            continue
        encoded, end = lines[last].encode(), node.end_col_offset  # ast counts columns in bytes
        lines[last] = (encoded[:end] + b"))" + encoded[end:]).decode()
        lines[first] = f"__import__('sys').displayhook(({lines[first]}"
    return "\n".join(lines)


def _side(
    number: int, subjects: dict[str, SubjectEntry], reproduction: Reproduction
) -> dict[str, object]:
    side = reproduction["sides"][number]
    subject = subjects[side["subject"]]
    device = {"WORKBOOK_DEVICE": subject["device"]["kind"]} if subject["device"]["kind"] else {}
    pins = _pins(subject, reproduction, number)
    if subject["conda"] or not subject["built"]:
        pins += _imported_pins(reproduction["source"], subject)
    if reproduction.get("ipython"):
        pins.append("ipython")
    return {
        "label": side["label"],
        "python": _minor_version(subject),
        "pins": pins,
        "as_of": None if subject["conda"] else subject["as_of"],
        "env": device | subject["env"],
        "function": side["function"],
        "arguments": ast.literal_eval(side["arguments"]),
    }


def _imported_pins(source: str, subject: SubjectEntry) -> list[str]:
    """For an environment that pip did not build: what the workload imports, at its versions."""
    modules = set(ipynb.imported_modules(source))
    owners = packages_distributions() if modules - subject["packages"].keys() else {}
    names = {canonicalize_name(name) for module in modules for name in owners.get(module, [module])}
    versions = subject["packages"]
    # PyPI has neither local versions nor the post-releases by which conda-forge counts its builds.
    suffix = r"(\.post\d+|\+.*)$" if subject["conda"] else r"\+.*"
    present = sorted(names & versions.keys())
    return [f"{name}=={re.sub(suffix, '', versions[name])}" for name in present]
