"""Real processes, with margins so wide that a busy machine changes no verdict."""

from pathlib import Path

import pytest

import workbook as wb
from workbook.errors import InputError, SubjectError
from workbook.measure.profiles import profilers, sampling

HERE = wb.Subject()
WORK = """
import os
made = [0]
def case(n=1000): return sum(range(n))
def growing():
    made[0] += 1
    return sum(range(1000 + 100 * made[0]))
def figure(cost, size=1, per_size=0): return cost + per_size * size
def log(name, folder):
    with open(f"{folder}/turns", "a") as file: print(name, os.getpid(), file=file)
def neighbour_state(folder):
    others = [line.split()[1] for line in open(f"{folder}/turns") if line.startswith("a")]
    state = open(f"/proc/{others[-1]}/stat").read().split()[2] if others and os.path.exists(f"/proc/{others[-1]}") else "-"
    with open(f"{folder}/states", "a") as file: file.write(state)
"""


def work():
    return wb.Workload(source=WORK, name="work")


def test_a_large_slowdown_reproduces_and_its_reverse_does_not():
    fast, slow = work().on(HERE, n=1000), work().on(HERE, n=20_000)
    timing = wb.compare_time(fast, slow, threshold=2)
    assert timing.verdict == "reproduced" and timing.cpu_ratio > 2
    assert timing.sentence.startswith("n=20000 takes")
    assert wb.compare_time(slow, fast).verdict == "not_reproduced"


def test_sides_take_turns_in_fresh_processes_with_equal_work(tmp_path):
    wb.allow_write(tmp_path)
    wb.compare_time(
        *(work().on(HERE, "log", name=name, folder=str(tmp_path)) for name in "ab"),
        calls=1,
        rounds=12,
        budget=0,
    )
    turns = [line.split() for line in Path("turns").read_text().splitlines()]
    rounds = {first[0] + second[0] for first, second in zip(turns[::2], turns[1::2], strict=True)}
    assert rounds == {"ab", "ba"}
    assert len({pid for _, pid in turns}) == 10 and len(turns) == 10 * 13


def test_the_waiting_side_is_stopped(tmp_path):
    wb.allow_write(tmp_path)
    Path("turns").touch()
    wb.compare_time(
        work().on(HERE, "log", name="a", folder=str(tmp_path)),
        work().on(HERE, "neighbour_state", folder=str(tmp_path)),
        calls=1,
        rounds=10,
        budget=0,
    )
    states = Path("states").read_text()
    assert "T" in states and "S" not in states


def test_figures_that_a_workload_measures_itself():
    cases = [work().on(HERE, "figure", cost=cost).named(str(cost)) for cost in (2.0, 3.01, 8.0)]
    variants = wb.compare_variants(*cases, figure="s per 100 steps")
    assert variants["8.0"].ratio == pytest.approx(4)
    assert variants.between("3.01", "8.0", threshold=3).verdict == "not_reproduced"
    assert "8 s per 100 steps against 2 s per 100 steps" in variants["8.0"].sentence
    with pytest.raises(InputError, match="must return a positive number"):
        wb.compare_time(cases[0], work().on(HERE, "figure", cost=0), figure="s")


@pytest.mark.parametrize(("unit", "verdict"), [("ms", "inconclusive"), ("calls", "reproduced")])
def test_a_whole_time_may_have_been_rounded_but_a_count_is_exact(unit, verdict):
    cases = [work().on(HERE, "figure", cost=cost) for cost in (10, 11)]
    assert wb.compare_time(*cases, figure=unit, budget=0, min_pairs=3).verdict == verdict


def test_a_sweep_finds_the_crossover():
    linear, flat = work().on(HERE, "figure", cost=0, per_size=1), work().on(HERE, "figure", cost=30)
    assert wb.sweep(linear, flat, "size", [1, 10, 100], figure="s").crossover == pytest.approx(30)
    assert wb.sweep(linear, flat, "size", [1, 10], figure="s").crossover is None


def test_a_sweep_says_no_more_of_a_crossing_than_its_clear_values_show():
    linear, flat = work().on(HERE, "figure", cost=0, per_size=1), work().on(HERE, "figure", cost=30)
    swept = wb.sweep(linear, flat, "size", [1, 10, 30, 100], figure="s", budget=0)
    assert swept.sentence.endswith("They cross between 10 and 100.")


def test_a_trend_tells_growth_from_a_constant_slowdown():
    flat = work().on(HERE, n=3000)
    assert (
        wb.compare_trend(flat, work().on(HERE, "growing"), steps=200, threshold=2).verdict
        == "reproduced"
    )
    constant = wb.compare_trend(flat, work().on(HERE, n=9000), steps=200, threshold=2)
    assert constant.verdict == "not_reproduced"
    assert constant.late.ratio > 1.5 > constant.ratio
    assert constant.late.bad.pairs[0].wall == constant.bad.pairs[0].wall[-20:]


def test_timing_a_vulkan_device_needs_a_way_to_wait():
    with pytest.raises(SubjectError, match="needs a synchronize"):
        wb.compare_time(*[work().on(HERE.replace(device="lavapipe"))] * 2)


LARGER = """
import json, os, numpy as np
data, repeats = np.random.RandomState(0).rand(30_000), int(os.environ["REPEATS"])
def parse(): return json.loads(json.dumps(list(range(5000))))
def rank(): return np.sort(data)
def smooth():
    for _ in range(repeats): {planted}
def total(): return sum(i * i for i in range(20_000))
def pipeline(): parse(), rank(), smooth(), total()
def case(): pipeline()
"""


def profile_of(planted):
    workload = wb.Workload(source=LARGER.format(planted=planted), name="larger")
    sides = (workload.on(wb.Subject(env={"REPEATS": repeats})) for repeats in (1, 25))
    return wb.compare_profiles(*sides, seconds=1.5)


@pytest.mark.heavy
@pytest.mark.parametrize("planted", ["np.sort(data)", "sum(range(10_000))"])
def test_a_planted_slowdown_comes_first_in_the_profile(planted):
    assert profile_of(planted).table().function[0] == "smooth (<larger>)"


@pytest.mark.heavy
def test_cprofile_stands_in_and_says_so_where_py_spy_may_not_attach(monkeypatch):
    def refuse(*_):
        raise profilers.CannotAttach("Permission denied")

    monkeypatch.setattr(sampling, "with_py_spy", refuse)
    profile = profile_of("sum(range(10_000))")
    assert profile.rows[0].function == "smooth (<larger>)"
    assert "cProfile" in profile.sentence and "Permission denied" in profile.sentence


def test_sampling_stops_at_its_limit_and_the_call_still_ends():
    source = """
import time
def early(): time.sleep(2)
def late(): time.sleep(0.2)
def case(): early(), late()
"""
    case = wb.Workload(source=source).on(HERE)
    with case.workload.start(HERE) as process:
        found = profilers.with_py_spy(process, case, calls=1, limit=0.5)
    assert {"early", "late"} & {frame.function for stack in found for frame in stack} == {"early"}
