"""The words for a profile."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbook.measure.result import Bars, Listing, Words
from workbook.measure.wording import labels
from workbook.text import format_number, format_time, shortened, time_unit

if TYPE_CHECKING:
    from workbook.measure.profiles.blame import Profile
    from workbook.measure.profiles.operators import Growth

MAX_ROWS = 6
KERNEL_ROOM = 110  # characters


def profiler(profile: Profile) -> str:
    if profile.native:
        return "py-spy"
    reason = "a cold statement is too short to sample"
    if profile.py_spy_error is not None:
        reason = f"py-spy could not attach ({profile.py_spy_error})"
    return f"cProfile, without native frames, since {reason}"


def in_torch(profile: Profile) -> list[str]:
    operator, on_gpu, wait = profile.in_torch
    sentences = []
    if operator:
        sentences.append(f"The operator that adds most is `{operator.name}`: {_growth(operator)}.")
    if on_gpu:
        name = shortened(on_gpu.name, KERNEL_ROOM)
        sentences.append(f"On the GPU, the {on_gpu.kind} `{name}` adds most: {_growth(on_gpu)}.")
    if wait:
        good, bad = wait.counts.map(format_number)
        where = f" in `{wait.operator}`" if wait.operator else ""
        sentences.append(
            f"It waits for the GPU{where} (`{wait.name}`) {bad} times, against {good}."
        )
    return sentences


def _growth(growth: Growth) -> str:
    good, bad = growth.counts.map(format_number)
    taken = f"{format_time(growth.seconds.bad)} in {bad} {'call' if bad == '1' else 'calls'}"
    if not growth.counts.good:
        return f"{taken}, which the good side does not make"
    return f"{taken}, against {format_time(growth.seconds.good)} in {good}"


def of_profile(profile: Profile) -> Words:
    good, bad = labels(profile.sides)
    total, top, rows = (
        sum(row.added for row in profile.rows),
        profile.rows[0],
        profile.rows[:MAX_ROWS],
    )
    if total > 0:
        inside = f", most of all in {top.mostly_in}" if top.mostly_in else ""
        sentences = [
            f"{bad} adds {format_time(total)} a call to {good}.",
            f"{top.function} adds the most: {format_time(top.added)}{inside}.",
            *in_torch(profile),
        ]
    else:
        sentences = [f"{bad} adds no time to {good}."]
    cells = [
        [row.function, row.mostly_in, *map(format_time, (row.good, row.bad, row.added))]
        for row in rows
    ]
    scale, unit = time_unit(max(abs(row.added) for row in rows))
    lengths = {row.function: row.added / scale for row in rows}
    return Words(
        [*sentences, f"Profiler: {profiler(profile)}."],
        listing=Listing(["Function", "Mostly in", good, bad, "Added"], cells),
        bars=Bars(f"Where {bad} adds time to {good}", f"Added time a call ({unit})", lengths),
    )
