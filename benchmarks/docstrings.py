"""Code that we did not write: the examples in five libraries' docstrings, as pasted sessions."""

from collections import Counter

import workbook as wb
from benchmarks.common import Rows, trials

EXAMPLES = 200
# For each library: two neighbouring patch releases, and the modules to take examples from.
LIBRARIES = {
    "numpy": ("2.2.5", "2.2.6", ["numpy", "numpy.linalg", "numpy.ma"]),
    "scipy": ("1.15.2", "1.15.3", ["scipy.linalg", "scipy.special", "scipy.optimize"]),
    "pandas": ("2.3.2", "2.3.3", ["pandas", "pandas:Series", "pandas:DataFrame"]),
    "scikit-learn": (
        "1.7.1",
        "1.7.2",
        ["sklearn.metrics", "sklearn.preprocessing", "sklearn.cluster"],
    ),
    "sympy": ("1.13.2", "1.13.3", ["sympy"]),
}
# An example is taken if doctest can run it alone without an exception, and it draws no picture.
FINDER = r"""
import contextlib, doctest, io, pkgutil, random

def runs_alone(examples):
    scope = {}
    try:
        exec("import numpy as np, pandas as pd", scope)
        with contextlib.redirect_stdout(io.StringIO()):
            for example in examples:
                exec(example.source, scope)
    except (Exception, SystemExit):
        return False
    return True

def case(places, count):
    owners = map(pkgutil.resolve_name, places)
    members = [getattr(owner, name, None) for owner in owners for name in dir(owner)]
    texts = {getattr(member, "__doc__", None) for member in members}
    texts = sorted(text for text in texts if isinstance(text, str) and "plot" not in text)
    random.Random(0).shuffle(texts)
    sessions = []
    for text in texts:
        examples = doctest.DocTestParser().get_examples(text) if ">>> " in text else []
        if examples and len(sessions) < count and runs_alone(examples):
            sessions.append("".join(
                ">>> " + example.source.rstrip().replace("\n", "\n... ") + "\n" + example.want
                for example in examples
            ))
    return sessions
"""


def identical(scale: float) -> Rows:
    return _compare(scale, uses_older=False)


def neighbours(scale: float) -> Rows:
    return _compare(scale, uses_older=True)


def _compare(scale: float, uses_older: bool) -> Rows:
    count = trials(EXAMPLES // len(LIBRARIES), scale)
    for library, (older, newer, places) in LIBRARIES.items():
        others = [
            f"{name}=={LIBRARIES[name][1]}" for name in ("numpy", "pandas") if name != library
        ]
        bad = wb.Subject(f"{library}=={newer}", *others, label="bad")
        good = wb.Subject(f"{library}=={older if uses_older else newer}", *others, label="good")
        sessions = wb.Workload(source=FINDER).on(bad, places=places, count=count).run()
        verdicts = Counter[str]()
        for session in sessions:
            workload = wb.read_script("repro.py", session)
            found = wb.compare(workload.on(good), workload.on(bad))
            verdicts[found.verdict] += 1
            if found.verdict != "not_reproduced":
                print(f"{found.verdict}: {found.sentence}\n{session}", flush=True)
        names = ("reproduced", "inconclusive", "not_reproduced")
        yield {"library": library, **{name: verdicts[name] for name in names}}
