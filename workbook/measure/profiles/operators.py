"""Which of torch's operators adds the time, and on a GPU which kernel, copy or wait."""

from collections.abc import Sequence
from typing import NamedTuple

from workbook.measure.sides import Sides
from workbook.subjects.run import Activity
from workbook.text import format_number, format_time, shortened

LEAST_SHARE = 0.2  # of the added time, for anything to be named
KERNEL_ROOM = 110  # characters


class Growth(NamedTuple):
    """One operator, kernel, copy or wait on the two sides."""

    kind: str
    name: str
    operator: str
    counts: Sides[float]
    seconds: Sides[float]

    @property
    def added(self) -> float:
        return self.seconds.bad - self.seconds.good

    def __str__(self) -> str:
        good, bad = self.counts.map(format_number)
        taken = f"{format_time(self.seconds.bad)} in {bad} {'call' if bad == '1' else 'calls'}"
        if not self.counts.good:
            return f"{taken}, which the good side does not make"
        return f"{taken}, against {format_time(self.seconds.good)} in {good}"


class Blame(NamedTuple):
    operator: Growth | None = None  # with the time of its kernels, and without its waits
    on_gpu: Growth | None = None  # a kernel or a copy
    wait: Growth | None = None  # that comes more often

    def sentences(self) -> list[str]:
        operator, on_gpu, wait = self
        sentences = []
        if operator:
            sentences.append(f"The operator that adds most is `{operator.name}`: {operator}.")
        if on_gpu:
            name = shortened(on_gpu.name, KERNEL_ROOM)
            sentences.append(f"On the GPU, the {on_gpu.kind} `{name}` adds most: {on_gpu}.")
        if wait:
            good, bad = wait.counts.map(format_number)
            where = f" in `{wait.operator}`" if wait.operator else ""
            sentences.append(
                f"It waits for the GPU{where} (`{wait.name}`) {bad} times, against {good}."
            )
        return sentences


def blame(activities: Sides[Sequence[Activity]], added: float) -> Blame:
    """`added` is the seconds that the bad side adds in all."""
    by_operator = activities.map(lambda side: [_as_operator(one) for one in side if _is_work(one)])
    operators = [one for one in _growths(by_operator) if one.added > LEAST_SHARE * added]
    each = _growths(activities)
    on_gpu = [
        one for one in each if one.kind in ("kernel", "copy") and one.added > LEAST_SHARE * added
    ]
    # A wait lasts as long as the work before it, so only its count says that it is to blame.
    waits = [one for one in each if one.kind == "wait" and one.counts.bad > one.counts.good]
    return Blame(
        max(operators, key=lambda one: one.added, default=None),
        max(on_gpu, key=lambda one: one.added, default=None),
        max(waits, key=lambda one: one.counts.bad - one.counts.good, default=None),
    )


def _is_work(activity: Activity) -> bool:
    return bool(activity.operator) and activity.kind != "wait"


def _as_operator(activity: Activity) -> Activity:
    times = activity.times if activity.kind == "operator" else 0
    return Activity("operator", activity.operator, activity.operator, times, activity.seconds)


def _growths(activities: Sides[Sequence[Activity]]) -> list[Growth]:
    def growth(key: tuple[str, str, str]) -> Growth:
        alike = activities.map(lambda side: [one for one in side if one[:3] == key])
        counts = alike.map(lambda side: sum(one.times for one in side))
        return Growth(*key, counts, alike.map(lambda side: sum(one.seconds for one in side)))

    return list(map(growth, dict.fromkeys(one[:3] for one in activities.bad)))
