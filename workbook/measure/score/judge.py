"""Judges whether a number is worse over many seeds, or only differs as it does between seeds."""

import math
from dataclasses import replace

from workbook.measure.fault import Fault, Number, Worsening
from workbook.measure.finding import MoreRuns, rank
from workbook.measure.question import Question
from workbook.measure.runs import Runs, runs_in
from workbook.measure.score import moving, numbers
from workbook.measure.score.result import Score, fixes_its_seed
from workbook.measure.score.statistics import FIRST_SEEDS, SEEDS_TO_CLEAR, Shift
from workbook.subjects.run import Run

# The ends were looked at until their loss was plain, so it tends to read high.
FOLLOWED_SHARE = 0.8
OF_ANY_CHANGE = "{bad} differs from {good} by more than seeds explain"


def judge(runs: Runs, question: Question) -> Score:
    """With no name to go by, it judges each shown number that moves with the seed."""
    if question.fault and (followed := question.fault.worsening):
        return _judged(followed.number, followed.sign, runs, question)
    if question.score_name is None:
        chosen = moving.numbers_in(runs)
        shared = replace(question, error_share=question.error_share / max(1, len(chosen)))
        findings = [_judged(number, 0, runs, shared) for number in reversed(chosen)]
    elif whole := [run for run in runs.independent.good if not run.failed_places]:
        number = numbers.named(question.score_name, whole[0], runs)
        findings = [_judged(number, -1 if question.score is None else 1, runs, question)]
    else:
        findings = []
    nothing = Score(sides=runs.sides, is_worse=None, unseen=runs.unseen, is_empty=True)
    return min(findings, key=lambda found: rank(found.verdict), default=nothing)


def _judged(number: Number, sign: int, runs: Runs, question: Question) -> Score:
    def score(run: Run) -> float | None:
        return math.nan if run.failed_places else numbers.value_of(number, run, runs)

    read = runs.independent.map(lambda side: list(map(score, side)))
    found = Score(sides=runs.sides, is_worse=None, unseen=runs.unseen, number=number)
    if runs.blocked:
        return found
    for side, its_scores in zip(runs.sides, read, strict=True):
        if all(one is None for one in its_scores):
            return replace(found, lacking=side.label)

    followed = question.fault.worsening if question.fault else None
    if followed and not (followed.size or followed.seeds):  # it only says which number
        followed = None
    scores = read.map(lambda side: [math.nan if one is None else one for one in side])
    margin = followed.size if followed and followed.size else question.margin
    shift = Shift(scores, sign, question.error_share, margin)
    may_move = any(run.has_drawn for run in runs_in(runs.pairs))
    is_worse = decision(shift, followed, runs.has_time, may_move)
    is_named = question.score_name is not None
    is_hopeless = shift.seeds >= FIRST_SEEDS and not any(map(math.isfinite, scores.good))
    found = replace(
        found,
        is_worse=is_worse,
        more_runs=MoreRuns() if is_worse is None and not is_hopeless else None,
        shift=shift,
        is_named=is_named,
        statement="" if is_named else OF_ANY_CHANGE,
        pairs=[pair for pair in runs.pairs if not pair.is_repeat],
        is_under_the_bar=is_worse is False and shift.is_sure,
        fault=Fault(worsening=_worsening(number, shift)) if is_worse else None,
    )
    # Under one fixed seed, a higher score is as much luck as a lower one.
    is_luck = found.is_fixed and shift.difference and not followed and fixes_its_seed(runs)
    return replace(found, is_worse=None) if is_luck and is_worse is False else found


def decision(
    shift: Shift, followed: Worsening | None, has_time: bool, may_move: bool = True
) -> bool | None:
    """Whether the bad side is worse. None while that is open."""
    if shift.seeds < FIRST_SEEDS:
        return None
    if followed and followed.size:  # a candidate is nearer to the one end or to the other
        return shift.reaches(followed.size / 2)
    if shift.diverges:
        return True
    if followed:
        is_clear = shift.seeds >= followed.seeds and not shift.diverged.is_suspect
        return False if is_clear else None
    if not shift.is_measured:
        return None
    is_worse = shift.reaches(shift.margin if shift.sign else 0)
    if is_worse is None and not has_time and shift.given_margin is None:
        return shift.is_sure or None  # only its size is open
    if is_worse is False:
        is_early = has_time and shift.seeds < SEEDS_TO_CLEAR and (may_move or shift.spread)
        if is_early or shift.diverged.is_suspect:
            return None
    return is_worse


def _worsening(number: Number, shift: Shift) -> Worsening:
    if not (shift.is_measured and shift.is_sure) or shift.diverges:
        return Worsening(number, shift.sign, seeds=shift.diverged.runs_to_see)
    sign = shift.sign or (1 if shift.difference < 0 else -1)
    return Worsening(number, sign, size=FOLLOWED_SHARE * shift.loss)
