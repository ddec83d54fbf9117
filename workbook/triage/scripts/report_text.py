"""Reading the code and the versions out of a bug report. Nothing in it is executed."""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from workbook.environments import modules
from workbook.environments.spec import PYTHON_VERSION, minor_version
from workbook.errors import InputError
from workbook.records.ipynb import imported_modules
from workbook.subjects.script_source import ScriptSource
from workbook.triage.scripts import reading, snippets

MAX_LINE_LENGTH = 500  # searched for versions
MAX_UNFENCED_LINES = 2000
ALIASES = {"pil": "pillow", "pytorch": "torch"}  # as prose has them
NOT_PACKAGES = {"python", "version", "runtime", "driver", "cuda", "cudnn", "cmake", "gcc", "os"}
NAME, NUMBER = r"([A-Za-z][\w.-]{0,60})", r"v?(\d+\.\d[\w.+]{0,60})"
LISTED = [
    re.compile(rf"(?<![\w.-]){NAME}=={NUMBER}"),  # pip freeze, collect_env
    re.compile(rf"^\s*(?:\[\w+\]\s*|[-*] )?{NAME}(?:\s*[:=]\s*|\s+){NUMBER}(?=[\s=]|$)"),  # tables
    re.compile(rf"(?i)(?<![\w.-]){NAME}\W{{1,3}}version\W{{1,5}}{NUMBER}"),
]
IN_PROSE = re.compile(rf"(?<![\w.-]){NAME} {NUMBER}")


@dataclass
class Reading:
    code: str = ""
    script: str = ""  # the file that holds the code, from the notebook's folder
    python: str | None = None
    # The suspect comes first, and each package's versions ascend.
    pins: dict[str, list[str]] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)  # listed, but the code does not import them
    unread: list[str] = field(default_factory=list)  # each completes "Could not read ..."


def read(text: str) -> Reading:
    report = Reading()
    report.code = _code(text, report)
    packages = list(dict.fromkeys(map(_package, imported_modules(report.code))))
    packages.sort(key=lambda name: name == "numpy")  # with anything beside it, it is the helper
    in_code = set(report.code.splitlines())
    # In the code, only a comment can state a version.
    lines = [
        line[:MAX_LINE_LENGTH] for line in text.splitlines() if line not in in_code or "#" in line
    ]
    listed = _versions(lines, LISTED)
    versions = _versions(lines, [IN_PROSE]) | listed
    python = minor_version(versions["python"][0]) if "python" in versions else ""
    if PYTHON_VERSION.fullmatch(python):
        report.python = python
    else:
        report.unread.append("a Python version from 3.6 on: one with wheels will be chosen")
    if "numpy" in listed and "numpy" not in packages:  # it matters even where it is not imported
        packages.append("numpy")
    for name in packages:
        report.pins[name] = _releases(name, versions.get(name, []), report)
    for name, stated in listed.items():
        if name not in report.pins and name not in NOT_PACKAGES:
            report.unused.append(f"{name} {stated[0]}")
    return report


def _code(text: str, report: Reading) -> str:
    lines = text.split("\n")
    blocks = snippets.fenced_blocks(lines)
    if not blocks and not any(map(snippets.PROMPT.match, lines)):
        text = _unfenced(lines)
    for language, span in blocks:
        block = snippets.code_lines("\n".join(lines[span.start : span.stop]))
        if language and language in snippets.PYTHON_FENCES and not snippets.is_code(block):
            report.unread.append(f"the block at line {span.start}, which is not Python that runs")
            lines[span.start : span.stop] = [""] * len(span)
            text = "\n".join(lines)
    try:
        code = snippets.to_source(text, "the report")
        script = ScriptSource(code, Path())
        code = script.with_imports(reading.customary_imports(script))
    except InputError:
        lines = ["" if snippets.MAGIC.match(line) else line for line in snippets.code_lines(text)]
        if snippets.is_code(lines):
            code = "\n".join(lines)
            report.unread.append("which of its timings to measure")
        else:
            code = ""
            report.unread.append("any code: paste it into the workload cell")
    return re.sub(r"\n{4,}", "\n\n\n", code).strip("\n")


def _unfenced(lines: list[str]) -> str:
    """In plain text: from the first import, as far as it still reads as Python."""
    starts = (i for i, line in enumerate(lines) if re.match(r"import \w|from [\w.]+ import ", line))
    start = next(starts, len(lines))
    block = lines[start : start + MAX_UNFENCED_LINES]
    while block:
        source = "\n".join("pass" if snippets.MAGIC.match(line) else line for line in block)
        try:
            body = ast.parse(source).body
        except (SyntaxError, ValueError) as error:
            bad_line = min(getattr(error, "lineno", None) or 1, len(block))
            block = block[: bad_line - 1]
            continue
        end = next((node.lineno - 1 for node in body if _is_prose(node)), len(block))
        return "\n".join(block[:end])
    return ""


def _is_prose(node: ast.stmt) -> bool:
    """A heading of one word, or a `key: value` line, parses too."""
    if isinstance(node, ast.AnnAssign):
        return not node.value
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Name)


def _package(name: str) -> str:
    return ALIASES.get(name.lower()) or modules.provider(name) or canonicalize_name(name)


def _versions(lines: list[str], patterns: list[re.Pattern[str]]) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for line in lines:
        for pattern in patterns:
            for name, version in pattern.findall(line):
                versions.setdefault(_package(name), []).append(version.rstrip("."))
    return versions


def _releases(name: str, texts: list[str], report: Reading) -> list[str]:
    releases = set()
    for text in dict.fromkeys(texts):
        try:
            version = Version(text)
        except InvalidVersion:
            version = None
        if version is None or version.is_devrelease or (version.local and version.is_prerelease):
            report.unread.append(f"{name} {text}, which is no published release")
        else:
            releases.add(Version(version.public))
    if not releases:
        report.unread.append(
            f"a version of {name}: check that this is the package's name, and pin it"
        )
    return [str(version) for version in sorted(releases)]
