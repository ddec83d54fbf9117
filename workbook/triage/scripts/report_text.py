"""Reading the code and the versions out of a bug report. Nothing in it is executed."""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from workbook.environments import modules
from workbook.environments.spec import PYTHON_VERSION
from workbook.errors import InputError
from workbook.records.ipynb import imported_modules
from workbook.subjects.script_source import ScriptSource
from workbook.triage.scripts import reading, snippets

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
    unused: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def read(text: str) -> Reading:
    found = Reading()
    code = found.code = _code(text, found)
    wanted = list(dict.fromkeys(map(_package, imported_modules(code))))
    wanted.sort(key=lambda name: name == "numpy")  # with anything beside it, it is the helper
    in_code = set(code.splitlines())
    lines = [line[:500] for line in text.splitlines() if line not in in_code or "#" in line]
    listed = _versions(lines, LISTED)
    versions = _versions(lines, [IN_PROSE]) | listed
    for version in versions.get("python", [])[:1]:
        short = ".".join(version.split(".")[:2])
        if PYTHON_VERSION.fullmatch(short):
            found.python = short
    if not found.python:
        found.unread.append("a Python version from 3.6 on: one with wheels will be chosen")
    for name in dict.fromkeys([*wanted, *listed.keys() & {"numpy"}]):
        found.pins[name] = _releases(name, versions.get(name, []), found)
    found.unused = [
        f"{name} {one[0]}"
        for name, one in listed.items()
        if name not in {*found.pins, *NOT_PACKAGES}
    ]
    return found


def _code(text: str, found: Reading) -> str:
    lines = text.split("\n")
    blocks = snippets.fenced_blocks(lines)
    if not blocks and not any(map(snippets.PROMPT.match, lines)):
        text = _unfenced(lines)
    for language, span in blocks:
        block = snippets.code_lines("\n".join(lines[span.start : span.stop]))
        if language and language in snippets.PYTHON_FENCES and not snippets.is_code(block):
            found.unread.append(f"the block at line {span.start}, which is not Python that runs")
            lines[span.start : span.stop] = [""] * len(span)
            text = "\n".join(lines)
    try:
        code = snippets.to_source(text, "the report")
        outline = ScriptSource(code, Path())
        code = outline.with_imports(reading.customary_imports(outline))
    except InputError:
        lines = ["" if snippets.MAGIC.match(line) else line for line in snippets.code_lines(text)]
        code = "\n".join(lines) if snippets.is_code(lines) else ""
        found.unread.append(
            "which of its timings to measure"
            if code
            else "any code: paste it into the workload cell"
        )
    return re.sub(r"\n{4,}", "\n\n\n", code).strip("\n")


def _unfenced(lines: list[str]) -> str:
    """In plain text: from the first import, as far as it still reads as Python."""
    starts = (i for i, line in enumerate(lines) if re.match(r"import \w|from [\w.]+ import ", line))
    block = lines[next(starts, len(lines)) :][:2000]
    while block:
        try:
            body = ast.parse(
                "\n".join("pass" if snippets.MAGIC.match(x) else x for x in block)
            ).body
        except (SyntaxError, ValueError) as error:
            block = block[: min(getattr(error, "lineno", None) or 1, len(block)) - 1]
            continue
        # A heading or a `key: value` line parses too.
        words = (
            n
            for n in body
            if (isinstance(n, ast.AnnAssign) and not n.value)
            or (isinstance(n, ast.Expr) and isinstance(n.value, ast.Name))
        )
        return "\n".join(block[: next((node.lineno - 1 for node in words), len(block))])
    return ""


def _package(name: str) -> str:
    return ALIASES.get(name.lower()) or modules.provider(name) or canonicalize_name(name)


def _versions(lines: list[str], patterns: list[re.Pattern[str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line in lines:
        for name, version in (match for pattern in patterns for match in pattern.findall(line)):
            found.setdefault(_package(name), []).append(version.rstrip("."))
    return found


def _releases(name: str, texts: list[str], found: Reading) -> list[str]:
    releases = set()
    for text in dict.fromkeys(texts):
        try:
            version = Version(text)
        except InvalidVersion:
            version = None
        if version is None or version.is_devrelease or (version.local and version.is_prerelease):
            found.unread.append(f"{name} {text}, which is no published release")
        else:
            releases.add(Version(version.public))
    if not releases:
        found.unread.append(
            f"a version of {name}: check that this is the package's name, and pin it"
        )
    return [str(version) for version in sorted(releases)]
