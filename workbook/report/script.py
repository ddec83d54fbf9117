"""The smallest reproduction as one script that `uv run` can run without workbook."""

import ast
import re
from importlib.metadata import packages_distributions
from pathlib import Path
from pprint import pformat
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from workbook.measure.comparison import measures
from workbook.records import ipynb
from workbook.records.model import CallEntry, Record, Reproduction, SubjectEntry
from workbook.records.privacy import PLACEHOLDER
from workbook.report.matrix import Matrix
from workbook.report.templating import render
from workbook.text import listed

COSTS = """import resource as _resource

if __name__ == "__main__":
    _peak = _resource.getrusage(_resource.RUSAGE_SELF).ru_maxrss
    _peak /= 2**20 if _sys.platform == "darwin" else 2**10
    print("(peak memory %.0f MiB)" % _peak)"""
TESTS = 'if __name__ == "__main__":\n    _sys.exit(__import__("pytest").main(["-q", __file__]))'
ENDINGS = {"program": COSTS, "session": COSTS, "tests": TESTS}
EXCERPT_LINES = 25
TORCH = re.compile(r"pytorch(-[cg]pu)?(?![\w-])")  # the script takes it from PyPI instead
MAX_NAMED = 20


def file_name(investigation: str) -> str:
    """Not NAME.py, which could overwrite a workload or shadow the package that it is about."""
    return f"{investigation}-repro.py"


def _record(matrix: Matrix) -> Record | None:
    return next((row.record for row in matrix.by_merit if row.record["reproduction"]), None)


def excerpt(matrix: Matrix) -> str:
    """The start of the reproduction's own code."""
    if not (record := _record(matrix)) or not (reproduction := record["reproduction"]):
        return ""
    lines = re.sub(r"\n{3,}", "\n\n", reproduction["source"].strip("\n")).split("\n")
    more = len(lines) - EXCERPT_LINES
    stale = [f"# Stale: {reproduction['stale']}."] if "stale" in reproduction else []
    rest = [f"# … and {more:,} more lines, in the script"] if more > 0 else []
    return "\n".join([*stale, *(line[:300] for line in lines[:EXCERPT_LINES]), *rest])


def holds(matrix: Matrix) -> list[str]:
    """A sentence on the user's files that travel in it, if any do."""
    if not (record := _record(matrix)) or not (reproduction := record["reproduction"]):
        return []
    names = sorted(_carried(reproduction, whole=True))
    return [f"It holds a copy of {listed(names)}."] if names else []


def travelling(matrix: Matrix) -> list[str]:
    """What its user should know before they send a report."""
    reproductions = [x for row in matrix.rows if (x := row.record["reproduction"])]
    if not reproductions:
        return []
    files = [file for one in reproductions for file in one.get("files", [])]
    held = {file["path"] for file in files if "text" in file or "base64" in file}
    lines = ["The report holds the script, its output and the values that differ."]
    if held:
        lines.append(f"These files travel with it: {listed(sorted(held))}.")
    if named := sorted({file["path"] for file in files} - held):
        lines.append(f"These are only named, unless you attach them (--attach): {_names(named)}.")
    return lines


def _names(files: list[str]) -> str:
    more = len(files) - MAX_NAMED
    return listed([*files[:MAX_NAMED], f"{more:,} more"] if more > 0 else files)


def needs(matrix: Matrix, whole: bool = True) -> list[str]:
    """What the script cannot bring. Unless it is `whole`, it carries only short texts."""
    if not (record := _record(matrix)) or not (reproduction := record["reproduction"]):
        return []
    subjects = [record["subjects"][side["subject"]] for side in reproduction["sides"]]
    things = set()
    for one in subjects:
        if one["device"]["kind"] not in (None, "cpu"):
            things.add(f"the device {one['device']['kind']}, with its driver")
        things |= {f"{pin} from conda-forge" for pin in one["conda"] if not TORCH.match(pin)}
        if one["python"].startswith(("3.6.", "3.7.")):
            things.add(f"Python {one['python'][:3]} on the PATH, since uv cannot download it")
    carried = _carried(reproduction, whole)
    missing = {file["path"] for file in reproduction.get("files", [])}
    missing |= {pin for one in subjects for pin in map(_local, one["pip"]) if pin.endswith(".whl")}
    if absent := sorted(missing - carried.keys()):
        things.add(f"the file{'s' if absent[1:] else ''} {_names(absent)}, which it does not hold")
    found = [f"It needs {thing}." for thing in sorted(things)]
    texts = [reproduction["source"], repr(reproduction["sides"]), *map(str, carried.values())]
    texts += [repr([one["env"], list(map(_local, one["pip"]))]) for one in subjects]
    if hidden := sorted({x[0] for text in texts for x in PLACEHOLDER.finditer(text)}):
        found.append(
            f"Private text was replaced by {listed(hidden)}: put it back before you run it."
        )
    return found


def _carried(reproduction: Reproduction, whole: bool) -> dict[str, str | bytes]:
    """Text as it is, and other files in base64."""
    found: dict[str, str | bytes] = {}
    for file in reproduction.get("files", []):
        if "text" in file and (whole or len(file["text"]) < 6000):
            found[file["path"]] = file["text"]
        elif "base64" in file and whole:
            found[file["path"]] = file["base64"].encode()
    return {k: v for k, v in found.items() if not k.startswith("/") and ".." not in k.split("/")}


def _local(pin: str) -> str:
    """A wheel of this machine goes by its file's name."""
    return unquote(re.sub(r"^.*@ *file:.*/|#.*", "", pin)) if "file:" in pin else pin


def standalone(matrix: Matrix, whole: bool = True) -> str | None:
    if not (record := _record(matrix)) or not (reproduction := record["reproduction"]):
        return None
    source, form = reproduction["source"].strip("\n"), reproduction.get("form")
    sides = [
        _side(one, record["subjects"][one["subject"]], source) for one in reproduction["sides"]
    ]
    measure = measures.MEASURES.get(reproduction["measure"], measures.VALUE)
    return render(
        "script.py.jinja",
        about=[" ".join(line.split()) for line in (matrix.title, *needs(matrix, whole))],
        source=_literal(_showing(source) if form else source),
        sides=pformat(sides, width=96, sort_dicts=False, compact=True),
        plain=bool(form),
        ending=ENDINGS[form] if form else measure.script.strip(),
        calls=reproduction["calls"] and int(reproduction["calls"]),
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
    quotes = next((one for one in ("'''", '"""') if readable and one not in text), None)
    return f"r{quotes}{text}{quotes}" if quotes else repr(text)


def _showing(source: str) -> str:
    """With the value of each bare expression printed, as a session would show it."""
    lines = source.split("\n")
    for node in ipynb.syntax(source).body:
        if (
            isinstance(node, ast.Expr)
            and not isinstance(node.value, ast.Constant)
            and node.end_lineno
        ):
            last = lines[node.end_lineno - 1].encode()
            if not node.col_offset and not lines[node.lineno - 1].startswith("print("):
                lines[node.end_lineno - 1] = (
                    last[: node.end_col_offset] + b"))" + last[node.end_col_offset :]
                ).decode()
                lines[node.lineno - 1] = f"__import__('sys').displayhook(({lines[node.lineno - 1]}"
    return "\n".join(lines)


def _side(side: CallEntry, subject: SubjectEntry, source: str) -> dict[str, object]:
    device = {"WORKBOOK_DEVICE": subject["device"]["kind"]} if subject["device"]["kind"] else {}
    unbuilt = subject["conda"] or not subject["built"]
    pins = [*map(_local, subject["pip"]), *(_imported_pins(source, subject) if unbuilt else [])]
    return {
        "label": side["label"],
        "python": ".".join(subject["python"].split(".")[:2]),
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
