"""Telling a report's code from the output that is pasted beside it."""

import ast
import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from workbook.errors import InputError
from workbook.subjects.script_source import ScriptSource
from workbook.triage.intake.scripts import reading, snippets

MAX_UNFENCED_LINES = 2000
MAX_QUOTE_LENGTH = 40
IMPORT = re.compile(r"\s*(import \w|from [\w.]+ import )")
# How a line of code begins, in a block that does not parse.
STATEMENT = re.compile(
    r"\s*(import \w|from [\w.]+ import |(def|class) \w+[(:]|for .* in .*:"
    r"|print\(|[\w.]+ = .*[(“”‘’])"
)
ANNOUNCES_OUTPUT = re.compile(
    r"(?i)\b(outputs?|results?|prints?|printed|returns?|returned|gives?|gave|get|got|shows?|yields?"
    r"|produces?|expected|actual|versions?)\b"
)
ANNOUNCES_CODE = re.compile(r"(?i)\b(code|script|snippet|run|running|call|calling|then)\b\W*$")


@dataclass
class Code:
    source: str = ""
    prose: list[str] = field(default_factory=list)  # the lines that are in no block
    output: list[str] = field(default_factory=list)  # the blocks that were taken for no code
    faults: list[str] = field(default_factory=list)  # why some code was not read


def cleaned(text: str) -> str:
    """Without the quoting of a reply and the comments of an issue template."""
    text = re.sub(r"(?s)<!--.*?-->", lambda comment: "\n" * comment[0].count("\n"), text)
    text = re.sub(r"(?m)^(> |>$)+", "", text.replace("\u00a0", " "))
    return re.sub(r"(?m)^([^`\n]*[^`\s])(```)[ \t]*$", r"\1\n\2", text)  # a fence after code


def of(text: str) -> Code:
    lines = text.split("\n")
    blocks = snippets.fenced_blocks(lines)
    code = Code(prose=list(lines))
    if not blocks:
        is_session = any(map(snippets.PROMPT.match, lines))
        _set_source(code, text if is_session else _unfenced(lines))
        in_code = set(code.source.split("\n"))
        code.prose = [line for line in lines if line.strip() not in in_code or "#" in line]
        return code
    kept, end_of_last = [""] * len(lines), 0
    for language, span in blocks:
        block, lead_in = lines[span.start : span.stop], lines[end_of_last : span.start - 1]
        end_of_last = span.stop + 1
        code.prose[span.start : span.stop] = [""] * len(span)
        if language in snippets.PYTHON_FENCES or any(map(snippets.PROMPT.match, block)):
            if fault := _fault_in(block, span.start):
                code.faults.append(fault)
                continue
            if _is_code(block, bool(language), " ".join(lead_in).strip()):
                kept[span.start - 1 : span.stop + 1] = ["```python", *block, "```"]
                continue
        first_line = next((line.strip() for line in block if line.strip()), "")
        code.output.append(f"line {span.start} (`{first_line[:MAX_QUOTE_LENGTH]}`)")
    if any(kept):
        _set_source(code, "\n".join(kept))
    return code


def _set_source(code: Code, text: str) -> None:
    if not text.strip():
        return
    try:
        script = ScriptSource(snippets.to_source(text, "The report"), Path())
    except InputError as error:
        code.faults.append(str(error))
        return
    source = script.with_imports(reading.customary_imports(script))
    code.source = re.sub(r"\n{4,}", "\n\n\n", source).strip("\n")


def _as_python(block: list[str]) -> str:
    typed = snippets.code_lines("\n".join(block))
    return "\n".join(map(snippets.with_magic_as_call, typed))


def _fault_in(block: list[str], lines_before: int) -> str | None:
    """What is wrong with a block that is meant as code, and is no Python."""
    source = _as_python(block)
    if not any(map(STATEMENT.match, source.split("\n"))):
        return None
    try:
        ast.parse(source)
    except (SyntaxError, ValueError) as error:
        return snippets.not_python("The report", error, lines_before)
    return None


def _is_code(block: list[str], is_labelled: bool, lead_in: str) -> bool:
    """Printed results and lists of versions often parse, and people label them as Python too."""
    source = _as_python(block)
    if not snippets.parses(source) or not source.strip():
        return False
    body = ast.parse(source).body
    if any(map(snippets.PROMPT.match, block)) or any(map(_is_never_printed, body)):
        return True
    if not snippets.is_code(source.split("\n")):
        return False
    last_words = re.split(r"[.!?]\s", lead_in)[-1]
    if ANNOUNCES_OUTPUT.search(last_words) and not ANNOUNCES_CODE.search(last_words):
        return False
    return is_labelled or all(map(_is_call_or_assignment, body))


def _is_never_printed(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr):  # a repr calls a class by its name, and never a method
        if not isinstance(node.value, ast.Call):
            return False
        called = ast.unparse(node.value.func)
        return called in ("print", snippets.MAGIC_CALL) or bool(re.search(r"\.[a-z_]+$", called))
    if isinstance(node, ast.Assign):
        return any(isinstance(part, ast.Call | ast.Attribute) for part in ast.walk(node))
    return not isinstance(node, ast.AnnAssign)


def _is_call_or_assignment(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) or isinstance(getattr(node, "value", None), ast.Call)


def _unfenced(lines: list[str]) -> str:
    """In plain text: from the first import, as far as it still reads as Python."""
    start = next((i for i, line in enumerate(lines) if IMPORT.match(line)), len(lines))
    block = lines[start : start + MAX_UNFENCED_LINES]
    if block and block[0][0].isspace():  # Markdown and reST mark code by indenting it
        indented = [line if line[:1].isspace() else "" for line in block]
        block = textwrap.dedent("\n".join(indented)).split("\n")
    while block:
        try:
            body = ast.parse("\n".join(map(snippets.with_magic_as_call, block))).body
        except (SyntaxError, ValueError) as error:
            bad_line = min(getattr(error, "lineno", None) or 1, len(block))
            if STATEMENT.match(block[bad_line - 1]):  # so that its fault is reported
                return "\n" * start + "\n".join(block[:bad_line])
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
