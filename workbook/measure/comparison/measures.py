"""The table of measures, which the commands, searches and reports all read."""

from workbook.errors import InputError, suggest
from workbook.measure import errors, warnings
from workbook.measure.measure import Measure
from workbook.measure.memory import calls as memory_calls
from workbook.measure.memory import scripts as memory_scripts
from workbook.measure.score import judge as score
from workbook.measure.time import calls as time_calls
from workbook.measure.time import scripts as time_scripts
from workbook.measure.values import judge as values

ERROR = Measure(
    "error",
    noun="errors",
    statement="{bad} fails where {good} does not",
    judge=errors.judge,
    axis_label="Fails (1) or runs (0)",
    script='_call(1)\nprint("ran without error")',
)
SCORE = Measure(
    "score",
    noun="its score",
    statement="{bad} scores worse than {good}",
    judge=score.judge,
)
VALUE = Measure(
    "value",
    noun="results",
    statement="{bad} gives different results from {good}",
    judge=values.judge,
    axis_label="Values that differ (count)",
    script="""
import hashlib as _hashlib

_result = _call(1)
print(repr(_result))
if hasattr(_result, "tobytes") and not _result.dtype.hasobject:
    print("digest of its bits:", _hashlib.sha256(_result.tobytes()).hexdigest()[:12])
""",
)
MEMORY = Measure(
    "memory",
    noun="memory",
    statement="{bad} uses more memory than {good}",
    judge=memory_scripts.judge,
    of_calls=memory_calls.finding_of,
    is_noisy=True,
    axis_label="Extra memory (MiB)",
    script="""
import resource as _resource

_call(_calls or 20)
_peak = _resource.getrusage(_resource.RUSAGE_SELF).ru_maxrss
print("peak memory %.1f MiB" % (_peak / (2**20 if _sys.platform == "darwin" else 2**10)))
""",
)
TIME = Measure(
    "time",
    noun="time",
    statement="{bad} is slower than {good}",
    judge=time_scripts.judge,
    of_calls=time_calls.finding_of,
    is_noisy=True,
    axis_label="Time ÷ the good end's (×)",
    script="""
_call(1)
_made, _start = 0, _time.perf_counter()
while not _made or (not _calls and _time.perf_counter() - _start < 1):
    _call(_calls or _made // 4 + 1)
    _made += _calls or _made // 4 + 1
print("%.4g ms a call, over %d calls" % ((_time.perf_counter() - _start) / _made * 1e3, _made))
""",
)
WARNING = Measure(
    "warning",
    noun="warnings",
    statement="{bad} warns where {good} does not",
    judge=warnings.judge,
    axis_label="New warnings (count)",
    script="""
import warnings as _warnings

_warnings.simplefilter("default")
_call(1)
print("ran")
""",
)

# Of two findings that rank alike, the earlier one leads.
TABLE = [
    ERROR,
    SCORE,
    VALUE,
    MEMORY,
    TIME,
    WARNING,
]
MEASURES = {measure.name: measure for measure in TABLE}
ALL = "all"


def named(name: str) -> Measure:
    if name not in MEASURES:
        raise InputError(f"There is no measure '{name}'. {suggest(name, [*MEASURES, ALL])}")
    return MEASURES[name]
