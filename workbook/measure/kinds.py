"""The table of measures, which the commands, searches and reports all read."""

from workbook.errors import InputError, suggest
from workbook.measure import failures, memory, timing, values
from workbook.measure.result import Measure

MEASURES = {one.name: one for one in (failures.ERROR, values.VALUE, memory.MEMORY, timing.TIME)}


def named(name: str) -> Measure:
    if name not in MEASURES:
        raise InputError(f"There is no measure '{name}'. {suggest(name, MEASURES)}")
    return MEASURES[name]
