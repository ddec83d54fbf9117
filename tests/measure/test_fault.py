"""The one rule for whether a run has the fault that a search follows."""

from pathlib import Path

import pytest

from tests.measure.built import CALL, judged, run, runs
from workbook.errors import Failure
from workbook.measure.fault import Fault, Match, Symptom
from workbook.subjects.run import Warned

LIBRARY = """\
class Cache:
    def __init__(self): fail()
class Table:
    def __init__(self): fail()
def load(): fail()
"""
SITES = {"Cache": (2, "__init__"), "Table": (4, "__init__"), "load": (5, "load")}
LONG = "the frame has no such column and none can be made from its index"


def frames(site, line=1, file="tiny.py"):
    own = [("repro.py", line, "<module>")]
    if not site:
        return tuple(own)
    path = Path("site-packages", file).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(LIBRARY)
    return (*own, (str(path), *SITES[site]))


def raised(message, site="load", exception="ValueError", **where):
    return Failure("raised", exception=exception, message=message, frames=frames(site, **where))


def asserted(message, site=None, **where):
    return raised(message, site, "AssertionError", **where)


@pytest.mark.parametrize(
    ("failures", "match"),
    [
        (lambda: (raised("row 3 of /a/b"), raised("row 12 of /c")), Match.SAME),
        (lambda: (raised("one of {'a', 'b'}"), raised("one of {'b', 'a'}")), Match.SAME),
        (lambda: (raised("no"), raised("no", exception="KeyError")), Match.OTHER),
        (lambda: (raised("no folder", "Cache"), raised("bad shape", "Table")), Match.OTHER),
        (lambda: (raised("bad shape", "Cache"), raised("bad shape", "Table")), Match.AKIN),
        (lambda: (raised("bad shape"), raised("bad shape", file="other.py")), Match.AKIN),
        (lambda: (raised(LONG), raised(f"{LONG}. Add one")), Match.AKIN),
        (lambda: (raised(f"'a': {LONG}"), raised(f"'b': {LONG}")), Match.PARTLY),
        (lambda: (raised("no folder"), raised("bad shape")), Match.PARTLY),
        (lambda: (raised("no name 'int32'"), raised("no name 'int64'")), Match.PARTLY),
        (lambda: (asserted("a"), asserted("b")), Match.SAME),
        (lambda: (asserted(""), asserted("", line=2)), Match.OTHER),
        (lambda: (asserted("", "Cache"), asserted("", "Table")), Match.OTHER),
        (lambda: (asserted("a", "load", file="np/testing/x.py"), asserted("b")), Match.SAME),
        (lambda: (Failure("ended", status=-11), Failure("ended", status=-6)), Match.OTHER),
        (lambda: (Failure("hung", seconds=2), Failure("hung", seconds=30)), Match.SAME),
        (lambda: (Failure("hung"), Failure("hung", at_exit=True)), Match.OTHER),
    ],
)
def test_class_file_function_and_message_must_all_agree(failures, match):
    one, other = failures()
    assert Fault(Symptom.of(one)).match(other) is Fault(Symptom.of(other)).match(one) is match


def test_words_that_change_from_run_to_run_do_not_count():
    bad = [run(fails=raised(f"no key {name}")) for name in "abcdef"]
    fault = judged("error", runs(run(), bad)).fault
    assert fault.match(raised("no key z")) is Match.SAME
    assert fault.match(raised("bad shape")) is Match.PARTLY


def warning(*messages):
    given = [Warned(CALL, "UserWarning", text, "tiny.py", frames("load")) for text in messages]
    return run().__class__(steps=run().steps, warnings=given, finished=True)


@pytest.mark.parametrize(
    ("candidate", "is_worse", "match"),
    [
        ("rows were dropped", True, Match.SAME),
        ("the cache is cold", False, Match.PARTLY),
        ("a column was cast", False, Match.OTHER),  # the bad end gives that one too
    ],
)
def test_a_warning_is_known_by_more_than_its_category(candidate, is_worse, match):
    ends = judged("warning", runs(run(), warning("rows were dropped", "a column was cast")))
    found = judged("warning", runs(run(), warning(candidate)), fault=ends.fault)
    assert (found.is_worse, found.match) == (is_worse, match)
