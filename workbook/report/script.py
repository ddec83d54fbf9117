"""The smallest reproduction as one script that `uv run` can run without workbook."""

import ast
import json
import re
from importlib.metadata import packages_distributions
from pprint import pformat

from packaging.utils import canonicalize_name

from workbook.measure import kinds
from workbook.measure.values import VALUE
from workbook.records import ipynb
from workbook.records.model import CallEntry, SubjectEntry
from workbook.report.matrix import Matrix
from workbook.report.templating import render

COSTS = """import resource as _resource

if __name__ == "__main__":
    _peak = _resource.getrusage(_resource.RUSAGE_SELF).ru_maxrss
    _peak /= 2**20 if sys.platform == "darwin" else 2**10
    print("(%.3g s, peak memory %.0f MiB)" % (_time.perf_counter() - _start, _peak))"""
TESTS = 'if __name__ == "__main__":\n    sys.exit(__import__("pytest").main(["-q", __file__]))'
ENDINGS = {"program": COSTS, "session": COSTS, "tests": TESTS}


def file_name(investigation: str) -> str:
    """Not NAME.py, which could overwrite a workload or shadow the package that it is about."""
    return f"{investigation}-repro.py"


def standalone(matrix: Matrix) -> str | None:
    record = next((row.record for row in matrix.by_merit if row.record["reproduction"]), None)
    if not record or not (reproduction := record["reproduction"]):
        return None
    source, form = reproduction["source"].strip("\n"), reproduction.get("form")
    subjects = [record["subjects"][side["subject"]] for side in reproduction["sides"]]
    sides = [
        _side(side, one, source) for side, one in zip(reproduction["sides"], subjects, strict=True)
    ]
    future = re.compile(r"^from __future__ import .*\n", re.M)
    needs = {
        f"the device {one['device']['kind']}, with its driver"
        for one in subjects
        if one["device"]["kind"] not in (None, "cpu")
    }
    needs |= {
        f"{pin} from conda-forge"
        for one in subjects
        for pin in one["conda"]
        if "pytorch" not in pin
    }
    old = {side["python"] for side in sides} & {"3.6", "3.7"}
    needs |= {f"Python {python} on the PATH, since uv cannot download it" for python in old}
    return render(
        "script.py.jinja",
        about=[
            " ".join(line.split())
            for line in (matrix.title, *(f"It needs {n}." for n in sorted(needs)))
        ],
        last=sides[-1],
        dependencies=json.dumps(sides[-1]["pins"]),
        sides=pformat(sides, width=96, sort_dicts=False),
        future="".join(future.findall(source)),
        source=future.sub("", _showing(source) if form else source),
        plain=bool(form),
        ending=ENDINGS[form]
        if form
        else kinds.MEASURES.get(reproduction["measure"], VALUE).script.strip(),
        calls=reproduction["calls"] and int(reproduction["calls"]),
    )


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
                lines[node.lineno - 1] = f"sys.displayhook(({lines[node.lineno - 1]}"
    return "\n".join(lines)


def _side(side: CallEntry, subject: SubjectEntry, source: str) -> dict[str, object]:
    device = {"WORKBOOK_DEVICE": subject["device"]["kind"]} if subject["device"]["kind"] else {}
    unbuilt = subject["conda"] or not subject["built"]
    pins = [*subject["pip"], *(_imported_pins(source, subject) if unbuilt else [])]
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
