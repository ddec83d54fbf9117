"""Whether someone who ran a file by hand would see the fault. Nothing here starts a process."""

import math
import re
from collections.abc import Sequence

from workbook.errors import Failure
from workbook.measure.errors import Errors
from workbook.measure.fault import words_of
from workbook.measure.finding import Finding
from workbook.measure.question import Question
from workbook.measure.values.result import Values
from workbook.measure.warnings import Warnings
from workbook.subjects.run import Digested, Run
from workbook.triage.handover import showing

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")
ROUNDING = 1e-6  # by which a fix may differ from the good side, if the fault is larger
SLOWDOWN_SHARE, LEAST_SLOWDOWN, LEAST_MIB = 0.5, 1.02, 2


def shows(fault: Finding, run: Run, good: Sequence[Run]) -> bool:
    """`good` has a second run if what the good side prints may vary."""
    if isinstance(fault, Errors) and fault.first:
        failure = fault.first.failure
        if not fails_like(failure, run):
            return False
        return failure.kind != "raised" or _has_the_words(fault, run)
    if isinstance(fault, Warnings) and fault.first:
        category = fault.first.category
        has_it = (category in _said(one) and _has_the_words(fault, one) for one in (run, good[0]))
        return list(has_it) == [True, False]
    if run.failures:
        return False
    if not showing.READING.search(showing.printed(run)) or isinstance(fault, Values):
        return bool(_differing(fault, run, good))
    before, after = showing.cost(good[0]), showing.cost(run)
    if "MiB\n" in showing.printed(run):
        return after - before >= LEAST_MIB
    return after > before * max(LEAST_SLOWDOWN, float(fault.slowdown or 1) ** SLOWDOWN_SHARE)


def is_mended(
    fault: Finding, fixed: Run, good: Sequence[Run], bad: Run, question: Question
) -> bool:
    if fixed.failures:
        return False
    if not shows(fault, fixed, good):
        return True
    if isinstance(fault, Errors | Warnings):
        return False
    if not isinstance(fault, Values):  # a cost need only be nearer to the good side's
        return showing.cost(fixed) < (showing.cost(good[0]) + showing.cost(bad)) / 2
    is_rounding = _only_rounds(_differing(fault, bad, good), question)
    return not is_rounding and _only_rounds(_differing(fault, fixed, good), question)


def fails_like(failure: Failure, run: Run) -> bool:
    """pytest and IPython catch an exception, and print its name."""
    if not run.failures:
        return False
    if failure.kind == "raised":
        return failure.exception == "SystemExit" or failure.exception in _said(run)
    seen = run.failures.values()
    return any((one.kind, one.status) == (failure.kind, failure.status) for one in seen)


def _has_the_words(fault: Finding, run: Run) -> bool:
    symptom = fault.fault.symptom if fault.fault else None
    return not symptom or symptom.name == "SystemExit" or symptom.words <= words_of(_said(run))


def _said(run: Run) -> str:
    texts = [text for output, text in run.texts.items() if output.kind != "file"]
    texts += [f"{one.exception} {one.message} {one.details}" for one in run.failures.values()]
    return COLOUR.sub("", "\n".join(texts))


def _lines(fault: Finding, run: Run) -> dict[object, str]:
    """What it printed and wrote. Its log, or a binary file, counts only if the fault lies there."""
    kind = fault.differing[0].kind if isinstance(fault, Values) else None
    return {
        (output, number): line
        for output, text in run.texts.items()
        if output.kind == kind or not (output.kind == "stderr" or isinstance(text, Digested))
        for number, line in enumerate(text.split("\n"))
    }


def _differing(fault: Finding, run: Run, good: Sequence[Run]) -> list[tuple[str, str]]:
    """The good side's word and this run's, wherever the good side is steady and they differ."""
    first, again, other = (_lines(fault, one) for one in (good[0], good[-1], run))
    pairs = []
    for place in first.keys() | other.keys():
        lines = [texts.get(place, "") for texts in (first, again, other)]
        if lines[0] == lines[1]:
            pairs.append((lines[0], lines[2]))
        else:
            words = zip(*map(str.split, lines), strict=False)
            pairs += [(one, new) for one, same, new in words if one == same and one.isalpha()]
    return [(old, new) for old, new in pairs if old != new]


def _only_rounds(pairs: list[tuple[str, str]], question: Question) -> bool:
    tolerances = {"rel_tol": max(ROUNDING, question.rtol), "abs_tol": question.atol}
    for pair in pairs:
        old, new = map(NUMBER.split, pair)
        if old[::2] != new[::2]:
            return False
        numbers = zip(map(float, old[1::2]), map(float, new[1::2]), strict=True)
        if not all(math.isclose(*two, **tolerances) for two in numbers):
            return False
    return True
