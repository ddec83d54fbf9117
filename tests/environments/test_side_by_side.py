from pathlib import Path

import pytest

import workbook as wb
from tests.support import descendants_of_test
from workbook.environments import store
from workbook.errors import BuildError
from workbook.host import parallel
from workbook.measure import company
from workbook.triage.intake.sides import pairing

MEETING = """
import glob, sys, time
open(sys.prefix + "/{mine}", "w").close()
deadline = time.monotonic() + 60
while not glob.glob(sys.prefix + "/../*/{other}"):
    assert time.monotonic() < deadline, "the other side was not being built"
    time.sleep(0.02)
"""
WAITS_FOR_THREE = """
import glob, sys, time
def f():
    while not glob.glob(sys.prefix + "/../*/lib/*/site-packages/demo-3.dist-info"):
        time.sleep(0.02)
    return True
"""


def test_the_two_sides_are_built_side_by_side(index):
    one, two = "one", "two"
    sources = {"1": MEETING.format(mine=one, other=two), "2": MEETING.format(mine=two, other=one)}
    index("demo", sources)
    sides = wb.matched_subjects(["demo==1"], ["demo==2"])
    assert [side.packages["demo"] for side in sides] == ["1", "2"]
    assert (sides[0].prefix / one).exists() and (sides[1].prefix / two).exists()
    assert [side.remarks for side in sides] == [[], []]
    assert not descendants_of_test()


@pytest.mark.heavy
@pytest.mark.parametrize("damaged", ["1", "2"])
def test_a_side_that_cannot_be_installed_is_named_and_nothing_is_left(index, tmp_path, damaged):
    index("demo", {"1": "", "2": ""})
    wheel = tmp_path / "index" / "demo" / f"demo-{damaged}-py3-none-any.whl"
    wheel.write_bytes(wheel.read_bytes().replace(b"Wheel-Version: 1.0", b"Wheel-Version: 9.0"))
    with pytest.raises(BuildError, match=f"install demo=={damaged}"):
        pairing.pair(["demo==1"], ["demo==2"], pairing.Shared())
    assert all(entry.python for entry in store.entries())
    assert not descendants_of_test()


def test_the_same_pins_are_one_subject_however_they_were_asked_for(index):
    index("dep", {"1": ""})
    index("demo", {"1": "", "2": "1 / 0"}, requires={"1": ["dep"], "2": ["dep"]})
    good, bad = wb.matched_subjects("demo==1", "demo==2")
    mix = good.with_pins(["dep==1", "demo==2"], good.spec.python, "mix")
    Path("frozen.txt").write_text("dep==1\ndemo==1")
    frozen, _ = wb.matched_subjects("frozen.txt", "frozen.txt", python=good.spec.python)
    assert (mix.prefix, frozen.prefix) == (bad.prefix, good.prefix)
    assert len(list(store.entries())) == 2
    assert bad.environment.broken and not mix.environment.broken  # which was not asked of it


def test_the_next_candidates_are_built_while_one_runs_alone(index, monkeypatch):
    """Release 5 is tried first, and waits for 3. The import of 7 never ends, and is stopped."""
    monkeypatch.setenv(parallel.VARIABLE, "3")
    monkeypatch.setattr(company, "may_try", lambda cases: False)
    sources = {str(n): f"def f(): return {n >= 3}" for n in range(1, 10)}
    sources["5"] = WAITS_FOR_THREE
    sources["7"] = "import time; time.sleep(600)"
    index("demo", sources)
    script = wb.Workload(source="import demo\nprint(demo.f())")
    found = wb.bisect(script, "demo", "1", "9", measure="value")
    assert found.first_bad == "3"
    assert {step.judged for step in found.steps.values()} == {"good", "bad"}
    assert not descendants_of_test()
