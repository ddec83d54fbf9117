"""From code as reporters paste it to a workload. Line numbers stay as they were."""

import ast
import re
import textwrap

from workbook.errors import InputError
from workbook.subjects.workload import TIMED_LINE

FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([\w+-]*)[^`]*")
PYTHON_FENCES = ("", "py", "python", "python3", "pycon", "ipython", "ipython3", "python-repl")
PROMPT = re.compile(r"\s*(>>>|In ?\[[\d ]*\]:)( |$)")
CONTINUATION = re.compile(r"\s*\.\.\.+:?( |$)")
TIMEIT = re.compile(r"(?:\w+\s*=\s*)?(%%?)timeit\b((?:\s+-(?:[nrp]\s*\d+|[oqtc]+\b))*)\s*(.*)")
ONCE = re.compile(r"(\s*(?:[\w, ]+=\s*)?)%(?:time|prun|memit)\s+(?=\S)")
MAGIC = re.compile(r"[%!]{1,2}[A-Za-z]|\$ |(pip|conda) install |[\w.]+\?\??$")
PASTED_OUTPUT = re.compile(
    r"\S+:\d+: \w*Warning|Traceback \(most|[\w.]+(Error|Exception)(: |  )|-{20}|(Output|Result)s?:$"
)
TIMEIT_OUTPUT = re.compile(r".*\bper loop\b|(CPU times|Wall time):|The slowest run took")


def to_source(text: str, name: str) -> str:
    """Python source. Code that is marked with %timeit becomes case()."""
    if parses(text) and not _is_one_string(text):
        return text
    source = "\n".join(_with_timeit_as_case(text)) + "\n"
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise InputError(
            f"{name}, line {getattr(error, 'lineno', 1)}: this is not Python "
            f"({getattr(error, 'msg', error)}). Mend it, or remove it if it is output or prose."
        ) from None
    if not tree.body:
        raise InputError(
            f"{name} holds no Python code. Put the reporter's script or session in it."
        )
    return source


def _is_one_string(text: str) -> bool:
    return all(
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for node in ast.parse(text).body
    )


def is_session(text: str) -> bool:
    return not parses(text) and any(map(PROMPT.match, text.replace("\u00a0", " ").split("\n")))


def parses(text: str) -> bool:
    try:
        ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def fenced_blocks(lines: list[str]) -> list[tuple[str, range]]:
    """Each fenced block's language and lines."""
    blocks, opening = [], None
    for number, line in enumerate([*lines, "`" * 99, "~" * 99]):
        if not (fence := FENCE.fullmatch(line)):
            continue
        if opening is None:
            opening = number, fence[1], fence[2].lower()
        elif fence[1].startswith(opening[1]) and not fence[2]:
            blocks.append((opening[2], range(opening[0] + 1, min(number, len(lines)))))
            opening = None
    return [block for block in blocks if block[1]]


def code_lines(text: str) -> list[str]:
    """The text's lines with prompts removed, and with prose, fences and output blanked."""
    lines = text.replace("\u00a0", " ").split("\n")
    if not (blocks := fenced_blocks(lines)):
        return _without_prompts(lines)
    kept = [""] * len(lines)
    for language, span in blocks:
        block = _without_prompts(lines[span.start : span.stop])
        if language in PYTHON_FENCES and (language or is_code(block)):
            kept[span.start : span.stop] = block
    return kept


def is_code(lines: list[str]) -> bool:
    """Whether these lines do something: printed results and version lists can parse too."""
    source = "\n".join("timed()" if MAGIC.match(line) else line for line in lines)
    acts = (ast.Import, ast.ImportFrom, ast.Assign, ast.FunctionDef, ast.Call)
    if not parses(source) or re.match(r"\s*(array|tensor)\(", source):
        return any(line.startswith("%%time") for line in lines)
    return any(isinstance(node, acts) for node in ast.walk(ast.parse(source)))


def _without_prompts(lines: list[str]) -> list[str]:
    first = next((i for i, line in enumerate(lines) if PROMPT.match(line)), len(lines))
    if first == len(lines):  # a program, perhaps with what it printed pasted under it
        end = next((i for i, line in enumerate(lines) if PASTED_OUTPUT.match(line)), first)
        lines = lines[:end] + [""] * (first - end)
    kept = textwrap.dedent("\n".join(lines[:first])).split("\n") if first else []
    kept = ["" if TIMEIT_OUTPUT.match(line) and not parses(line) else line for line in kept]
    if first < len(lines) and not is_code(kept):  # a banner or prose before the transcript
        kept = [""] * first
    in_input, start = False, 0
    for line in lines[first:]:
        prompt = PROMPT.match(line) or (CONTINUATION.match(line) if in_input else None)
        if PROMPT.match(line):
            start = len(kept)
        unprompted = in_input and not prompt and _is_unclosed(kept[start:])
        in_input = bool(prompt) or unprompted
        kept.append(line[prompt.end() :] if prompt else line if unprompted else "")
    return kept


def _is_unclosed(lines: list[str]) -> bool:
    """Whether a statement goes on in a bracket or a string, as pasted input does with no prompt."""
    try:
        ast.parse("\n".join(lines))
    except SyntaxError as error:
        return "never closed" in error.msg or "unterminated triple" in error.msg
    return False


def _with_timeit_as_case(text: str) -> list[str]:
    lines = [ONCE.sub(r"\1", line) if ONCE.match(line) else line for line in code_lines(text)]
    timed = {i: match for i, line in enumerate(lines) if (match := TIMEIT.fullmatch(line.rstrip()))}
    plain = [
        "" if MAGIC.match(line) or i in timed else re.sub(r"^(\s+)[%!][a-z]+ .*", r"\1pass", line)
        for i, line in enumerate(lines)
    ]
    if not timed or re.search(r"(?m)^def case\(", "\n".join(plain)):
        return plain
    # A report often times the same code twice, once on each release. The last of them counts.
    pieces = {at: _timed_code(at, match, plain, text) for at, match in timed.items()}
    last = {"\n".join(body).strip(): at for at, (_, body, _) in pieces.items()}
    source: list[str] = []
    done = 0
    for at in sorted(last.values()):
        setup, body, end = pieces[at]
        source += [*plain[done:at], *setup]
        name = f"{TIMED_LINE}{at + 1}" if len(last) > 1 else "case"
        source += as_case(body, "\n".join(source), name)
        done = end
    # What came after the timed code had no bearing on it, so it is left out.
    return source


def _timed_code(
    at: int, match: re.Match[str], plain: list[str], text: str
) -> tuple[list[str], list[str], int]:
    """One %timeit's set-up, its statements, and the line after them."""
    if match[1] == "%%":
        after = list(enumerate(text.split("\n")))[at + 1 :]
        end = next((i for i, line in after if _ends_a_cell(line)), len(plain))
        return [match[3]] if match[3] else [], plain[at + 1 : end], end
    ends = (
        i
        for i in range(at + 1, len(plain) + 1)
        if parses("\n".join([match[3], *plain[at + 1 : i]]))
    )
    end = next(ends, at + 1)
    return [], [match[3], *plain[at + 1 : end]], end


def _ends_a_cell(line: str) -> bool:
    is_output = TIMEIT_OUTPUT.match(line) and not parses(line)
    return bool(
        is_output or PROMPT.match(line) or FENCE.fullmatch(line) or re.match("(# )?%%", line)
    )


def as_case(body: list[str], set_up: str, name: str = "case") -> list[str]:
    """Statements as the body of case(), which returns the last one's value."""
    source = "\n".join(body).strip("\n")
    if not parses(source) or not (tree := ast.parse(source)).body:
        return [f"def {name}():", *textwrap.indent(source, "    ").split("\n")]
    rebound = [one for one in _read_then_written(tree) if re.search(rf"\b{one}\b", set_up)]
    shared = [f"global {', '.join(rebound)}"] if rebound else []
    last, lines = tree.body[-1], source.split("\n")
    if isinstance(last, ast.Expr):
        line = lines[last.lineno - 1].encode()
        lines[last.lineno - 1] = (
            line[: last.col_offset] + b"return " + line[last.col_offset :]
        ).decode()
    if len(lines) == 1 and not any(hasattr(node, "body") for node in tree.body):
        return [f"def {name}(): " + "; ".join([*shared, *lines])]
    texts = (n for n in ast.walk(tree) if isinstance(n, ast.Constant | ast.JoinedStr))
    inside_text = {i for node in texts for i in range(node.lineno, node.end_lineno or 0)}
    indented = [
        line if i in inside_text or not line else f"    {line}" for i, line in enumerate(lines)
    ]
    return [f"def {name}():", *(f"    {line}" for line in shared), *indented]


def _read_then_written(tree: ast.Module) -> list[str]:
    """The names that timed code takes from its set-up and then rebinds. Its others are local."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    updated = [node.target for node in ast.walk(tree) if isinstance(node, ast.AugAssign)]
    first: dict[str, bool] = {}
    for name in sorted(names, key=lambda node: (node.lineno, isinstance(node.ctx, ast.Store))):
        first.setdefault(name.id, isinstance(name.ctx, ast.Load) or name in updated)
    return sorted({name.id for name in names if isinstance(name.ctx, ast.Store) and first[name.id]})
