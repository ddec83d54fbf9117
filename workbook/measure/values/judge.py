"""Judges whether two sides compute different values, beyond what differs from run to run."""

from collections.abc import Sequence
from dataclasses import replace

from workbook.measure import warnings
from workbook.measure.finding import MoreRuns
from workbook.measure.question import Question
from workbook.measure.runs import Pair, Runs, Unseen, runs_in
from workbook.measure.values.outputs import (
    Outputs,
    ever_differs,
    is_shown,
    shows_results,
    values_of,
)
from workbook.measure.values.result import Values
from workbook.measure.values.variation import NOISY_RUNS, Outcome, State
from workbook.measure.values.walk import is_a_repr
from workbook.subjects.agent.observe import PICTURES
from workbook.subjects.agent.read_value import TOO_LARGE
from workbook.subjects.run import Output

SEEDS = 20  # in which hardly any element stays the same by chance


def judge(runs: Runs, question: Question) -> Values:
    """Where the results depend on the seed, only pairs of one seed can be held together."""
    independent = [pair for pair in runs.pairs if not pair.is_repeat]
    first = independent[0]
    if not Outputs.of(runs, question).depend_on_the_seed(independent):
        return _judge_pairs(runs.pairs, runs, question)
    if not all(map(drew_alike, independent)):
        # The sides got different numbers from one seed, so only their spreads can be compared.
        values = _judge_pairs(independent, runs, question)
        more_runs = values.more_runs._replace(seed=None) if values.more_runs else None
        return replace(values, more_runs=more_runs)
    values = _judge_seed(first.seed, runs, question)
    if values.more_runs or values.differing:
        return values
    # The sides may part only on the data of another seed.
    known_to_vary = {
        output
        for output, outcome in values.outcomes.items()
        if outcome.state != "same" or outcome.outliers
    }
    for pair in independent:
        if pair.seed == first.seed:
            continue
        alone = _judge_pairs([pair], runs, question).outcomes
        if any(alone[output].is_open for output in alone.keys() - known_to_vary):
            repeated = _judge_seed(pair.seed, runs, question)
            if repeated.more_runs or repeated.verdict != "not_reproduced":
                return repeated
            known_to_vary |= repeated.outcomes.keys()
    return values


def of_other_streams(runs: Runs, question: Question) -> Values:
    """Of pairs that each have a seed of their own. What differs only as seeds do is no finding."""
    runs = replace(runs, has_other_streams=True)
    values = _judge_pairs(runs.pairs[:SEEDS], runs, question.with_effort(sure_runs=NOISY_RUNS))
    fault = replace(values.fault, is_over_seeds=True) if values.fault else None
    return replace(values, more_runs=None, has_other_streams=True, fault=fault)


def drew_alike(pair: Pair) -> bool:
    good, bad = pair.good.draws, pair.bad.draws
    return pair.has_failures or all(good[name] == bad[name] for name in good.keys() & bad.keys())


def _judge_seed(seed: int | None, runs: Runs, question: Question) -> Values:
    return _judge_pairs([pair for pair in runs.pairs if pair.seed == seed], runs, question)


def _judge_pairs(all_pairs: Sequence[Pair], runs: Runs, question: Question) -> Values:
    reader = Outputs.of(runs, question)
    followed = question.fault
    pairs = [pair for pair in all_pairs if not pair.has_failures] or all_pairs
    compared = [one for one in reader.comparable(pairs) if not followed or one == followed.output]
    changing = [output for output in compared if ever_differs(output, pairs)]
    outcomes: dict[Output, Outcome] = {}
    for output in changing:
        if not _is_told_by_its_values(output, outcomes, question):
            outcome = reader.judge(output, pairs, len(changing), question.effort.sure_runs)
            if question.is_open and _is_unnoticed(output, outcome, pairs[0], runs, reader):
                outcome = Outcome("unnoticed", outcome.difference)
            outcomes[output] = outcome

    left_out = _left_out(pairs, compared, is_enough_shown=runs.are_scripts and shows_results(runs))
    if runs.sides.bad.case.kind.runs_cells:  # all that its reader sees of such a value is its text
        unread = {output for run in runs_in(pairs) for output in run.unread}
        left_out = [one if one.output in unread else _as_no_result(one) for one in left_out]
    unseen = [*runs.unseen, *left_out]
    if followed and compared:  # the one output that matters was seen
        unseen = [replace(one, may_be_result=False) for one in unseen]
    # A script that fails, or lacks what a search follows, has results that were not reached.
    may_have_more = runs.are_scripts and bool(runs.blocked or followed)
    is_empty = not (compared or left_out or may_have_more)

    values = Values(
        sides=runs.sides,
        is_worse=None if is_empty or _has_state(outcomes, "unsure") else False,
        unseen=unseen,
        more_runs=_more_runs(outcomes, all_pairs, runs, question),
        is_empty=is_empty,
        pairs=pairs,
        compared=compared,
        outcomes=outcomes,
        reader=reader,
        is_tolerant=bool(question.rtol or question.atol),
        gone_warnings=warnings.gone(runs),
    )
    return values.with_its_fault(followed) if values.differing else values


def _is_unnoticed(
    output: Output, outcome: Outcome, first: Pair, runs: Runs, reader: Outputs
) -> bool:
    found = outcome.difference
    if outcome.state not in ("differs", "unsure"):
        return False
    if is_shown(output, runs.sides.bad):
        is_of_form = found.is_only_dtype or output.kind == "figure"
        is_of_cells = runs.sides.bad.case.kind.runs_cells and bool(output.place.line)
        if not (is_of_form and is_of_cells) or outcome.outliers:
            return False
        return reader.look_alike(output, first)
    if output.kind == "expression" and output not in first.good.values:
        return True  # it gave nothing, so nobody has made use of it
    if output.name == PICTURES:
        return False
    if not shows_results(runs):  # what it leaves is then all that it can be about
        return found.identical and bool(found.doubts) and all(map(is_a_repr, found.doubts))
    rest = replace(found, parts=[part for part in found.parts if not is_a_repr(part.path)])
    has_same_values = rest.is_only_dtype or not (rest.changed_forms or rest.differing)
    return has_same_values and not outcome.outliers


def _is_told_by_its_values(
    output: Output, outcomes: dict[Output, Outcome], question: Question
) -> bool:
    """Whether it is the text of values that differ, or that are allowed to."""
    outcome = outcomes.get(values_of(output))
    if not outcome:
        return False
    return bool(
        question.rtol or question.atol or outcome.outliers or not outcome.difference.identical
    )


def _has_state(outcomes: dict[Output, Outcome], state: State) -> bool:
    return any(outcome.state == state for outcome in outcomes.values())


def _left_out(pairs: Sequence[Pair], compared: list[Output], is_enough_shown: bool) -> list[Unseen]:
    """The outputs that could not be read, whole or in part."""
    runs = runs_in(pairs)
    reasons = {output: why for run in runs for output, why in {**run.opaque, **run.unread}.items()}
    nothing_else = reasons.keys() >= set(compared)  # the text of a print is always seen
    unseen = []
    for output, reason in reasons.items():
        # Most variables with an opaque part are tools, such as a lock or an open file.
        is_unread = any(output in run.unread for run in runs)
        if output.kind == "variable" and is_enough_shown and TOO_LARGE not in reason:
            is_unread = False  # as a closed file is, which raises when it is read
        may_be_result = is_unread or nothing_else or output.kind in ("result", "expression")
        unseen.append(Unseen("output", may_be_result, output=output, reason=reason))
    return unseen


def _as_no_result(unseen: Unseen) -> Unseen:
    is_expression = unseen.output and unseen.output.kind == "expression"
    return replace(unseen, may_be_result=False) if is_expression else unseen


def _more_runs(
    outcomes: dict[Output, Outcome], pairs: Sequence[Pair], runs: Runs, question: Question
) -> MoreRuns | None:
    if not any(outcome.is_open for outcome in outcomes.values()):
        return None
    if len(pairs) < question.effort.sure_runs:
        return MoreRuns(seed=pairs[0].seed, is_required=True)
    if runs.has_time and not _has_state(outcomes, "differs"):
        return MoreRuns(seed=pairs[0].seed)
    return None
