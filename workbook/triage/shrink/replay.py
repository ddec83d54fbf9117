"""Where a script only prepares a call into the guilty package: that call alone, written out."""

import ast
import json
from collections.abc import Collection, Iterator

from workbook.measure.collector import Collector
from workbook.measure.finding import MoreRuns
from workbook.measure.question import Question
from workbook.subjects import usage
from workbook.subjects.run import NOWHERE, Output, Run
from workbook.triage.shrink import edits
from workbook.triage.shrink.flat import Flat
from workbook.triage.shrink.literals import WRITER
from workbook.triage.shrink.same_fault import SameFault

LOG, MAX_CALLS, MAX_TRIED = "workbook-calls.txt", 200, 2
RECORDER = f"""{WRITER}
import hashlib as _hashlib, json as _json, os as _os, warnings as _warnings
_log, _calls = _os.path.abspath({LOG!r}), []
def _recorded(_name, _function, *arguments, **named):
    try:
        words = [_written(one) for one in arguments]
        words += [key + "=" + _written(one) for key, one in named.items()]
    except ValueError:
        return _function(*arguments, **named)
    _calls.append(_name)
    if len(_calls) > {MAX_CALLS}:
        return _function(*arguments, **named)
    def note(outcome):
        with open(_log, "a") as file:
            file.write(_json.dumps(["%s(%s)" % (_name, ", ".join(words)), outcome]) + "\\n")
    note("no result")
    with _warnings.catch_warnings(record=True) as warned:
        _warnings.simplefilter("always")
        result = _function(*arguments, **named)
    note([_hashlib.sha256(ascii(result).encode()).hexdigest(), len(warned)])
    return result
"""


def replays(script: Flat, modules: Collection[str], same: SameFault) -> Iterator[Flat]:
    """Of the calls that both sides make with equal arguments, those that end differently."""
    tree = ast.parse(script.source)
    imports = [one for one in tree.body if isinstance(one, edits.IMPORTS)]
    names = {name for one in imports for name in _names_from(one, modules)}
    cases = same.cases(RECORDER + ast.unparse(_Recording(names).visit(tree)))
    read = usage.inputs_of(cases.bad.workload.filename)
    data = read.data - read.modules  # a traceback reads the script itself
    if not names or data or read.has_unseen or "environ" in script.source:
        return  # the arguments could hold what the user has not chosen to share
    collector = Collector(cases, Question().with_effort(skews_meters=False, timeout=2))
    collector.add_pair(MoreRuns())
    same.runs += 2
    good, bad = collector.runs.pairs[0].runs.map(_outcomes)
    for call in [call for call in good if bad.get(call, good[call]) != good[call]][:MAX_TRIED]:
        lines = list(map(ast.unparse, imports))
        if "np.array(" in call and "import numpy as np" not in lines:
            lines.append("import numpy as np")
        yield Flat("\n".join([*lines, f"print({call})"]), len(lines) + 1)


def _names_from(statement: ast.Import | ast.ImportFrom, modules: Collection[str]) -> set[str]:
    if isinstance(statement, ast.ImportFrom):
        is_guilty = (statement.module or "").split(".")[0] in modules
        return edits.bound_by(statement) if is_guilty else set()
    return {edits.name_of(one) for one in statement.names if one.name.split(".")[0] in modules}


class _Recording(ast.NodeTransformer):
    def __init__(self, names: set[str]) -> None:
        self._names = names

    def visit_Call(self, node: ast.Call) -> ast.Call:
        name = ast.unparse(node.func)
        self.generic_visit(node)
        if edits.root_of(node.func) not in self._names or "(" in name or "[" in name:
            return node
        arguments = [ast.Constant(name), node.func, *node.args]
        return ast.Call(ast.Name("_recorded", ast.Load()), arguments, node.keywords)


def _outcomes(run: Run) -> dict[str, object]:
    log = run.texts.get(Output("file", NOWHERE, LOG), "")
    return dict(json.loads(line) for line in log.splitlines() if line.startswith("["))
