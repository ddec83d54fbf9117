"""From code as reporters paste it to a workload. Line numbers stay as they were."""

import ast
import re
import sys
import textwrap
from typing import NamedTuple

from workbook.errors import InputError
from workbook.subjects.kinds import TIMED_LINE
from workbook.subjects.script_source import quoted
from workbook.text import abridged

FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([\w+-]*)[^`]*")
PYTHON_FENCES = (
    *("", "py", "py3", "python", "python3", "pycon", "pycon3", "ipython", "ipython3"),
    *("python-repl", "python-console", "numpy"),
)
PROMPT = re.compile(r"\s*(>>>|In ?\[[\d ]*\]:)( |$)")
CONTINUATION = re.compile(r"\s*\.\.\.+:?( |$)")
TIMEIT = re.compile(r"(?:\w+\s*=\s*)?(%%?)timeit\b(.*)")
TIMEIT_OPTIONS = re.compile(r"(\s*-(?:[nrp]\s*\d+|[oqtc]+\b))*")
RUN_ONCE = ("time", "prun", "memit")
RUN_ONCE_MAGIC = re.compile(rf"(\s*(?:[\w, ]+=\s*)?)%(?:{'|'.join(RUN_ONCE)})\s+(?=\S)")
MAGIC_CALL = "magic"
MAGIC = re.compile(r"(\w+\s*=\s*)?[%!]{1,2}[A-Za-z]|\$ |(pip|conda) install |[\w.]+\?\??$")
PASTED_OUTPUT = re.compile(
    r"\S+:\d+: \w*Warning|Traceback \(most|[\w.]+(Error|Exception)(: |  )|-{20}|(Output|Result)s?:$"
)
TIMEIT_OUTPUT = re.compile(r".*\bper loop\b|(CPU times|Wall time):|The slowest run took")
NO_LOSS = re.compile(r"%(time|prun|memit|matplotlib|.*autoreload)|(pip|conda) install |^\s*#")
MAX_NAMED = 3
CLOSING_FENCES = ("`" * 99, "~" * 99)  # long enough to end any block that was left open


class _Timed(NamedTuple):
    """The code of one %timeit."""

    set_up: list[str]
    body: list[str]
    end: int  # the index of the line after it


def to_source(text: str, name: str) -> str:
    """Python source. Code that is marked with %timeit becomes case()."""
    if parses(text) and not _is_only_constants(text):
        return text
    source = "\n".join(_with_timeit_as_case(text)) + "\n"
    if not require_python(source, name).body:
        raise InputError(
            f"{name} holds no Python code. Put the reporter's script or session in it."
        )
    return source


def require_python(source: str, name: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise InputError(not_python(name, error)) from None


def split_timeit(arguments: str) -> tuple[str, str]:
    """The options of a %timeit, and its code."""
    code = TIMEIT_OPTIONS.sub("", arguments, count=1)
    return arguments.removesuffix(code).strip(), code.strip()


def not_python(name: str, error: Exception, lines_before: int = 0) -> str:
    line = lines_before + (getattr(error, "lineno", None) or 1)
    return (
        f"{name}, line {line}: this is not Python ({getattr(error, 'msg', error)}). Mend it, or"
        " remove it if it is output or prose. If it needs a Python after"
        f" 3.{sys.version_info.minor}, install workbook on that one."
    )


def with_magic_as_call(line: str) -> str:
    """So that it parses."""
    indent = line[: len(line) - len(line.lstrip())]
    return f"{indent}{MAGIC_CALL}()" if MAGIC.match(line.lstrip()) else line


def _is_only_constants(text: str) -> bool:
    return all(
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for node in ast.parse(text).body
    )


def is_session(text: str) -> bool:
    lines = text.replace("\u00a0", " ").split("\n")
    return not parses(text) and _first_match(PROMPT, lines) < len(lines)


def left_out(text: str, source: str) -> list[str]:
    """A remark on the lines of a pasted script that do something, and are not in its source."""
    lines = [] if parses(text) else code_lines(text)
    lost = [line for line in lines if MAGIC.match(line.lstrip())]
    lost += [line for line in lines[source.count("\n") :] if line.strip() not in source]
    named = [f"`{quoted(line)}`" for line in lost if line.strip() and not NO_LOSS.search(line)]
    if not named:
        return []
    return [f"Not run: {abridged(named, MAX_NAMED)}. Give a notebook to have it all run."]


def parses(text: str) -> bool:
    try:
        ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def fenced_blocks(lines: list[str]) -> list[tuple[str, range]]:
    """Each fenced block's language and lines."""
    blocks = []
    opening, language, start = "", "", 0
    for number, line in enumerate([*lines, *CLOSING_FENCES]):
        fence = FENCE.fullmatch(line)
        if not fence:
            continue
        marks, label = fence.groups()
        if not opening:
            opening, language, start = marks, label.lower(), number + 1
        elif marks.startswith(opening) and not label:
            blocks.append((language, range(start, min(number, len(lines)))))
            opening = ""
    return [(language, span) for language, span in blocks if span]


def code_lines(text: str) -> list[str]:
    """The text's lines with prompts removed, and with prose, fences and output blanked."""
    lines = text.replace("\u00a0", " ").split("\n")
    blocks = fenced_blocks(lines)
    if not blocks or _first_match(FENCE, lines) == len(lines):
        return _without_prompts(lines)
    kept = [""] * len(lines)
    for language, span in blocks:
        block = _without_prompts(lines[span.start : span.stop])
        if language in PYTHON_FENCES and (language or is_code(block)):
            kept[span.start : span.stop] = block
    return kept


def is_code(lines: list[str]) -> bool:
    """Whether these lines do something: printed results and version lists can parse too."""
    source = "\n".join(map(with_magic_as_call, lines))
    actions = (ast.Import, ast.ImportFrom, ast.Assign, ast.FunctionDef, ast.Call)
    if not parses(source) or re.match(r"\s*(array|tensor)\(", source):
        return any(line.startswith("%%time") for line in lines)
    return any(isinstance(node, actions) for node in ast.walk(ast.parse(source)))


def _without_prompts(lines: list[str]) -> list[str]:
    first_prompt = _first_match(PROMPT, lines)
    if first_prompt == len(lines):  # a program, perhaps with what it printed pasted under it
        end = _first_match(PASTED_OUTPUT, lines)
        return _unprompted_code(lines[:end] + [""] * (len(lines) - end))
    before = _unprompted_code(lines[:first_prompt])
    if not is_code(before):  # a banner or prose before the transcript
        before = [""] * first_prompt
    return before + _inputs_of_transcript(lines[first_prompt:])


def _first_match(pattern: re.Pattern[str], lines: list[str]) -> int:
    """The index of the first line that matches outside a string, or else the number of lines."""
    in_strings = _inside_strings("\n".join(map(with_magic_as_call, lines)))
    matching = (at for at, line in enumerate(lines) if pattern.match(line) and at not in in_strings)
    return next(matching, len(lines))


def _inside_strings(source: str) -> set[int]:
    """The indices of the lines that begin inside one, such as a docstring's examples."""
    nodes = ast.walk(ast.parse(source)) if parses(source) else ()
    strings = [node for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr)]
    return {at for node in strings for at in range(node.lineno, node.end_lineno or 0)}


def _unprompted_code(lines: list[str]) -> list[str]:
    if not lines:
        return []
    dedented = textwrap.dedent("\n".join(lines)).split("\n")
    return ["" if _is_timeit_output(line) else line for line in dedented]


def _inputs_of_transcript(lines: list[str]) -> list[str]:
    """What was typed, without its prompts. Lines of output become blank."""
    kept: list[str] = []
    in_input, input_start = False, 0
    for line in lines:
        prompt, continuation = PROMPT.match(line), CONTINUATION.match(line)
        if prompt:
            in_input, input_start = True, len(kept)
            kept.append(line[prompt.end() :])
        elif in_input and continuation:
            kept.append(line[continuation.end() :])
        elif in_input and _is_unclosed(kept[input_start:]):
            kept.append(line)
        else:
            in_input = False
            kept.append("")
    return kept


def _is_timeit_output(line: str) -> bool:
    return bool(TIMEIT_OUTPUT.match(line)) and not parses(line)


def _is_unclosed(lines: list[str]) -> bool:
    """Whether a statement goes on in a bracket or a string, as pasted input does with no prompt."""
    try:
        ast.parse("\n".join(lines))
    except SyntaxError as error:
        return "never closed" in error.msg or "unterminated triple" in error.msg
    return False


def _with_timeit_as_case(text: str) -> list[str]:
    plain: list[str] = []  # the lines without their magics
    timeits: dict[int, re.Match[str]] = {}  # by the index of their line
    for at, line in enumerate(code_lines(text)):
        if RUN_ONCE_MAGIC.match(line):
            line = RUN_ONCE_MAGIC.sub(r"\1", line)
        timeit = TIMEIT.fullmatch(line.rstrip())
        if timeit:
            timeits[at] = timeit
        if timeit or MAGIC.match(line):
            plain.append("")
        else:  # an indented magic may be all that its block holds
            plain.append(re.sub(r"^(\s+)[%!][a-z]+ .*", r"\1pass", line))
    if not timeits or re.search(r"(?m)^def case\(", "\n".join(plain)):
        return plain
    timed = {at: _timed_code(at, timeit, plain, text) for at, timeit in timeits.items()}
    # A report often times the same code twice, once on each release. The last of them counts.
    last = {"\n".join(code.body).strip(): at for at, code in timed.items()}
    source: list[str] = []
    done = 0
    for at in sorted(last.values()):
        source += [*plain[done:at], *timed[at].set_up]
        name = f"{TIMED_LINE}{at + 1}" if len(last) > 1 else "case"
        source += as_case(timed[at].body, "\n".join(source), name)
        done = timed[at].end
    # What came after the timed code had no bearing on it, so it is left out.
    return source


def _timed_code(at: int, timeit: re.Match[str], plain: list[str], text: str) -> _Timed:
    percents, (_, code) = timeit[1], split_timeit(timeit[2])
    start = at + 1
    if percents == "%%":  # it times its cell, and the code on its own line is set-up
        after = enumerate(text.split("\n")[start:], start)
        end = next((i for i, line in after if _ends_a_cell(line)), len(plain))
        return _Timed([code] if code else [], plain[start:end], end)
    for end in range(start, len(plain) + 1):  # a statement may go on over several lines
        body = [code, *plain[start:end]]
        if parses("\n".join(body)):
            return _Timed([], body, end)
    return _Timed([], [code], start)


def _ends_a_cell(line: str) -> bool:
    starts_another = PROMPT.match(line) or re.match("(# )?%%", line)
    return bool(starts_another or FENCE.fullmatch(line) or _is_timeit_output(line))


def as_case(body: list[str], set_up: str, name: str = "case") -> list[str]:
    """Statements as the body of case(), which returns the last one's value."""
    source = "\n".join(body).strip("\n")
    tree = ast.parse(source) if parses(source) else None
    if not tree or not tree.body:
        return [f"def {name}():", *textwrap.indent(source, "    ").split("\n")]
    rebound = [
        variable for variable in _read_then_written(tree) if re.search(rf"\b{variable}\b", set_up)
    ]
    declarations = [f"global {', '.join(rebound)}"] if rebound else []
    last, lines = tree.body[-1], source.split("\n")
    if isinstance(last, ast.Expr):
        line = lines[last.lineno - 1].encode()  # ast counts columns in bytes
        returning = line[: last.col_offset] + b"return " + line[last.col_offset :]
        lines[last.lineno - 1] = returning.decode()
    if len(lines) == 1 and not any(hasattr(node, "body") for node in tree.body):
        return [f"def {name}(): " + "; ".join([*declarations, *lines])]
    inside_text = _inside_strings(source)  # indenting these lines would change a string
    indented = [
        line if i in inside_text or not line else f"    {line}" for i, line in enumerate(lines)
    ]
    return [f"def {name}():", *(f"    {line}" for line in declarations), *indented]


def _read_then_written(tree: ast.Module) -> list[str]:
    """The names that timed code takes from its set-up and then rebinds. Its others are local."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    updated = [node.target for node in ast.walk(tree) if isinstance(node, ast.AugAssign)]
    is_read_first: dict[str, bool] = {}
    # On one line, as in `a = a + 1`, the reading comes before the writing.
    for name in sorted(names, key=lambda node: (node.lineno, isinstance(node.ctx, ast.Store))):
        is_read_first.setdefault(name.id, isinstance(name.ctx, ast.Load) or name in updated)
    written = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return sorted(name for name in written if is_read_first[name])
