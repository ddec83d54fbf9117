"""The four measures by name, as `compare`, `bisect` and new investigations use them."""

from workbook.errors import InputError, suggest
from workbook.measure.result import Measurement
from workbook.subjects.workload import Case

STATEMENTS = {
    "time": "{bad} is slower than {good}",
    "value": "{bad} gives different results from {good}",
    "memory": "{bad} uses more memory than {good}",
    "error": "{bad} fails where {good} does not",
}
# Five agreeing runs a side make it unlikely that a coin toss passes for a version's effect.
VALUE_REPEATS = 5


def compare(
    measure: str,
    good: Case,
    bad: Case,
    threshold: float = 1.02,
    budget: float = 30,
    min_pairs: int = 5,
) -> Measurement:
    import workbook as wb  # each measure loads on first use

    if measure == "time":
        return wb.compare_time(good, bad, threshold=threshold, budget=budget, min_pairs=min_pairs)
    if measure == "value":
        values = wb.compare_values(good, bad, repeats=VALUE_REPEATS)
        if values.good_value is None and values.bad_value is None:
            raise InputError("case() returns nothing. Make it return the value to compare.")
        return values
    if measure == "memory":
        return wb.compare_memory(good, bad)
    if measure == "error":
        return wb.compare_errors(good, bad, timeout=budget)
    raise InputError(f"There is no measure '{measure}'. {suggest(measure, STATEMENTS)}")
