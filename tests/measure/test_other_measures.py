import pytest

import workbook as wb

HERE = wb.Subject()
WORK = """
import os, random, time
kept = []
def steady(): return len(b"x" * 2**20)
def leak(): kept.append(b"x" * 2**20)
def spike(): return len(b"x" * 25_000_000)
def drip(): kept.append(b"x" * 50_000); time.sleep(0.01)
def lacking(): import absent
def noisy(centre, exact=0): return {"noise": [centre + random.random() for _ in range(50)], "exact": exact}
def fail(): raise ValueError("no")
def crash(): os.abort()
def hang(): time.sleep(99)
"""


def work():
    return wb.Workload(source=WORK)


@pytest.mark.parametrize(
    ("function", "verdict", "keeps_growing"),
    [
        ("leak", "reproduced", True),
        ("spike", "reproduced", False),
        ("steady", "not_reproduced", False),
    ],
)
def test_memory(function, verdict, keeps_growing):
    memory = wb.compare_memory(
        work().on(HERE, "steady"), work().on(HERE, function), calls=20, repeats=2
    )
    assert (memory.verdict, memory.keeps_growing) == (verdict, keeps_growing)


@pytest.mark.heavy
def test_a_slow_leak_gets_a_longer_run():
    assert (
        wb.compare_memory(work().on(HERE, "steady"), work().on(HERE, "drip"), repeats=1).verdict
        == "reproduced"
    )


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ({"centre": 0}, "inconclusive"),
        ({"centre": 5}, "reproduced"),
        ({"centre": 0, "exact": 1}, "reproduced"),
    ],
)
def test_run_to_run_variation_is_not_a_versions_effect(arguments, verdict):
    values = wb.compare_values(
        work().on(HERE, "noisy", centre=0), work().on(HERE, "noisy", **arguments)
    )
    assert values.verdict == verdict and values.record()["varies"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("good", "bad", "verdict", "words"),
    [
        ("steady", "fail", "reproduced", "raised ValueError: no"),
        ("steady", "crash", "reproduced", "SIGABRT"),
        ("steady", "hang", "reproduced", "hung"),
        ("steady", "lacking", "inconclusive", "a missing requirement"),
        ("fail", "steady", "not_reproduced", "raised"),
        ("fail", "fail", "inconclusive", "Both sides fail"),
    ],
)
def test_errors(good, bad, verdict, words):
    errors = wb.compare_errors(work().on(HERE, good), work().on(HERE, bad), timeout=2)
    assert errors.verdict == verdict and words in errors.sentence
