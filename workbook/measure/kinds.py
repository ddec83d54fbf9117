"""The table of measures, which the commands, searches and reports all read."""

from workbook.errors import InputError, suggest
from workbook.measure import failures, memory, timing, values, warned
from workbook.measure.trial import Measure

# The gravest comes first.
TABLE = (failures.ERROR, values.VALUE, memory.MEMORY, timing.TIME, warned.WARNING)
MEASURES = {one.name: one for one in TABLE}
ALL = "all"


def named(name: str) -> Measure:
    if name not in MEASURES:
        raise InputError(f"There is no measure '{name}'. {suggest(name, [*MEASURES, ALL])}")
    return MEASURES[name]
