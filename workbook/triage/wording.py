"""The words for what searches find, and the four lines that open their reports."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from workbook.measure.comparison import wording as comparison_wording
from workbook.measure.comparison.measures import MEASURES
from workbook.measure.comparison.wording import LINE_ROOM, STATEMENT
from workbook.measure.result import Brief, Listing, Measurement, Words
from workbook.measure.runs import Unseen
from workbook.measure.time.ratios import Timing
from workbook.measure.values import wording as value_wording
from workbook.measure.wording import failure_headline, where
from workbook.subjects.run import Place
from workbook.text import format_ratio, listed, opening, plural, uncapitalized
from workbook.triage.candidates.changes import PYTHON, Change

if TYPE_CHECKING:
    from workbook.triage.bisection import Bisection, Boundary, Candidate, Doubt
    from workbook.triage.culprits import Culprits
    from workbook.triage.explanation import Explanation
    from workbook.triage.locate import Divergence

# How many of each a sentence, a table or the remarks name.
MAX_UNTRIED, MAX_SKIPPED, MAX_NAMES, MAX_MIXES, MAX_EDITS = 10, 5, 8, 30, 3
# Characters for a commit's title, and for the parts of a first screen's "Where".
TITLE_ROOM, CHANGES_ROOM, BLAME_ROOM, WHERE_ROOM = 80, 120, 200, 380


def reason_for_skipping(unseen: Unseen) -> str:
    if unseen.kind == "other_failure" and unseen.failure:
        return f"it fails in another way: it {unseen.failure.summary}"
    return failure_headline(unseen)


def bisection_statement(bisection: Bisection) -> str:
    good, bad = bisection.candidates[0], bisection.bad_end
    statement = MEASURES[bisection.measure].statement
    if bisection.onset and bisection.onset.is_exact:
        good, bad = bisection.onset.before, bisection.onset.after
    elif not bisection.onset and len(bisection.ends.results) > 1:
        statement = STATEMENT
    return statement.format(good=good.short, bad=f"{bisection.package} {bad.short}")


def of_bisection(bisection: Bisection) -> Words:
    remarks = []
    if bisection.added_packages:
        remarks.append(f"Added, since the script needs them: {listed(bisection.added_packages)}.")
    for candidate in _skipped(bisection)[:MAX_SKIPPED]:  # the table of steps has them all
        remarks.append(f"{candidate.short} was skipped. {bisection.steps[candidate].reason}")
    rows = [
        (candidate.short, step.judged, step.reason or step.result)
        for candidate, step in bisection.steps.items()
    ]
    return Words(
        _bisection_sentences(bisection),
        [*remarks, *bisection.ends.remarks],
        listing=Listing([bisection.noun, "judged", "against the good end"], rows) if rows else None,
    )


def _bisection_sentences(bisection: Bisection) -> list[str]:
    onset = bisection.onset
    if not onset:
        nobody = f"No {bisection.noun} is blamed, since the two ends were not shown to differ."
        return [nobody, *bisection.ends.words.sentences]
    if onset.doubt:
        between = _between(bisection, onset)
        return [f"Unsure: the change seems to lie {between}, but {_doubt(onset.doubt)}."]
    assert onset.confirmation
    sentences = [_blame(bisection, onset), *onset.confirmation.words.sentences]
    sentences += _other_differences(onset)
    sentences += [
        f"The values change again {_arrival(bisection, later)}." for later in bisection.later
    ]
    sentences += _fix(bisection)
    if skipped := _skipped(bisection):
        sentences.append(f"Skipped: {', '.join(candidate.short for candidate in skipped)}.")
    return sentences


def _blame(bisection: Bisection, onset: Boundary) -> str:
    blamed = f"{bisection.package} {_name(bisection, onset.after)}"
    if onset.between:
        untried = listed([_name(bisection, candidate) for candidate in onset.between[:MAX_UNTRIED]])
        blamed = (
            f"either {_name(bisection, onset.after)}, or one that could not be tried: {untried}"
        )
    last_good = _name(bisection, onset.before)
    return f"The first bad {bisection.noun} is {blamed}; the last good one is {last_good}."


def _fix(bisection: Bisection) -> list[str]:
    recovery = bisection.recovery
    if not recovery:
        newest = bisection.candidates[-1].short
        none = f"No later {bisection.noun} that was tried, up to {newest}, is good again."
        return [none] if bisection.searched_for_fix else []
    if recovery.doubt:
        return [f"It seems mended {_between(bisection, recovery)}, but {_doubt(recovery.doubt)}."]
    text = f"It is good again {_arrival(bisection, recovery)}"
    remains = bisection.steps[recovery.after].result
    if isinstance(remains, Timing):
        ratio, interval = format_ratio(remains.ratio, remains.interval)
        text += f", which takes {ratio} the time of {bisection.candidates[0].short} ({interval})"
    return [f"{text}.", *_other_differences(recovery)]


def _skipped(bisection: Bisection) -> list[Candidate]:
    return [candidate for candidate, step in bisection.steps.items() if step.judged == "skipped"]


def _name(bisection: Bisection, candidate: Candidate) -> str:
    if candidate not in bisection.titles:
        return candidate.short
    title = textwrap.shorten(bisection.titles[candidate], TITLE_ROOM, placeholder="…")
    return f"{candidate.short} (“{title}”)"


def _between(bisection: Bisection, boundary: Boundary) -> str:
    return f"between {_name(bisection, boundary.before)} and {_name(bisection, boundary.after)}"


def _arrival(bisection: Bisection, boundary: Boundary) -> str:
    return f"{'by' if boundary.between else 'in'} {_name(bisection, boundary.after)}"


def _doubt(doubt: Doubt) -> str:
    about = ", ".join(doubt.about)
    return {
        "comparison_failed": f"comparing the two failed ({about})",
        "unclear_between": f"{about} could not be judged",
        "no_difference": "the two do not clearly differ when measured against each other",
        "python": "no one Python runs both, so Python itself may be the cause",
        "dependencies": f"the change of {about} that comes with it is enough to bring the fault",
    }[doubt.kind]


def _other_differences(boundary: Boundary) -> list[str]:
    others = comparison_wording.versions(boundary.other_differences)
    return [f"They also differ in {', '.join(others)}."] if others else []


def bisection_brief(bisection: Bisection) -> Brief:
    ends = comparison_wording.brief(bisection.ends, bisection.measure)._replace(quoted_claim=None)
    onset = bisection.onset
    if not onset:
        return ends
    place = [_short_blame(bisection)]
    if bisection.divergences:
        place += _short_place(bisection.divergences[-1])
    if not (onset.is_exact and onset.confirmation):
        return ends._replace(where=" ".join(place), do="Try the candidates in that range by hand.")
    sure = ["The two neighbours were measured against each other."]
    if onset.other_differences:
        sure.append(f"They also differ in {listed(list(onset.other_differences))}.")
    return Brief(
        bisection.statement,
        opening(onset.confirmation.words.sentences, LINE_ROOM),
        " ".join(place),
        _advice(bisection, onset),
        " ".join([*sure, ends.sure]),
    )


def _short_blame(bisection: Bisection) -> str:
    if bisection.onset and bisection.onset.is_exact:
        return _blame(bisection, bisection.onset)
    return opening(bisection.words.sentences, BLAME_ROOM)


def _advice(bisection: Bisection, onset: Boundary) -> str:
    package, recovery = bisection.package, bisection.recovery
    if recovery and recovery.is_exact:
        return f"Upgrade to {package} {recovery.after.short}, which is good again."
    if bisection.noun == "commit":
        return f"Review or revert commit {onset.after.short}. The one before it is good."
    if bisection.searched_for_fix:
        return f"Stay on {package} {onset.before.label}. No later release that was tried is good."
    return f"Stay on {package} {onset.before.label}. `--find-fix` looks for a later fix."


def names_of(changes: Sequence[Change]) -> str:
    names = ", ".join(change.name for change in changes[:MAX_NAMES])
    return f"{names} and {len(changes) - MAX_NAMES} more" if len(changes) > MAX_NAMES else names


def of_culprits(culprits: Culprits) -> Words:
    remarks = []
    if culprits.immovable:
        immovable = listed(culprits.immovable)
        remarks.append(f"These differ too, but cannot be installed elsewhere: {immovable}.")
    rows = [(names_of(chosen), step.judged, step.reason) for chosen, step in culprits.tried.items()]
    listing = Listing(["The good side, with these changed", "judged", ""], rows[:MAX_MIXES])
    return Words(_culprit_sentences(culprits), remarks, listing=listing if rows else None)


def _culprit_sentences(culprits: Culprits) -> list[str]:
    among = f"Of {plural(len(culprits.differences), 'difference')} between the sides"
    groups = culprits.groups
    if not groups:
        return [f"{among}, none is blamed: {_doubt_of_culprits(culprits)}."]
    if len(groups) > 1:
        each = "; ".join(map(_group, groups))
        blame = f"{among}, each of these brings the fault by itself: {each}."
    else:
        (group,) = groups
        blame = f"{among}, {_group(group)} {'bring' if len(group) > 1 else 'brings'} the fault."
    if culprits.doubt:
        return [blame, f"But {_doubt_of_culprits(culprits)}."]
    return [blame, "Without that, the bad side is good."]


def _group(group: Sequence[Change]) -> str:
    changes = listed(list(map(str, group)))
    return f"{changes} together" if len(group) > 1 else changes


def _doubt_of_culprits(culprits: Culprits) -> str:
    if culprits.doubt == "not_among_changes":
        return "what brings the fault is no package, Python or variable that can be changed here"
    if culprits.doubt == "unconfirmed":
        fault = "it too" if culprits.groups else "the fault"
        names = names_of(culprits.unconfirmed)
        return f"{names} seemed to bring {fault}, and a full comparison did not confirm that"
    return "the bad side without that was not shown to be good"


def how_to_undo(culprits: Culprits) -> str:
    steps, to_install, to_uninstall, variables = [], [], [], []
    for change in culprits.to_undo:
        if change.kind == "variable" and change.good is None:
            variables.append(f"unset `{change.name}`")
        elif change.kind == "variable":
            variables.append(f"set `{change.name}={shlex.quote(str(change.good))}`")
        elif change.name == PYTHON:
            steps.append(f"use Python {change.good}")
        elif change.good:
            to_install.append(culprits.good_pins[change.name])
        else:
            to_uninstall.append(change.name)
    if to_install:
        steps.append(f"run `pip install {shlex.join(to_install)}`")
    if to_uninstall:
        steps.append(f"run `pip uninstall {shlex.join(to_uninstall)}`")
    return f"To get working again, {listed([*steps, *variables])}."


def of_divergence(divergence: Divergence) -> Words:
    sentences = _first_differences(divergence)
    profile = divergence.profile.words if divergence.profile else Words([])
    sentences += profile.sentences
    if divergence.deepest_frame:
        file, line, function = divergence.deepest_frame
        sentences.append(f"The deepest frame is `{function}`, at {file} line {line}.")
    edits = divergence.edits[:MAX_EDITS]
    if edits:
        names = ", ".join(f"`{edit.function}` ({edit.file})" for edit in edits)
        if len(divergence.edits) > MAX_EDITS:
            names += f", and {len(divergence.edits) - MAX_EDITS} more"
        sentences.append(f"Of the functions that run there, these have changed: {names}.")
    return Words(
        sentences or ["The fault could not be traced to a line."],
        details="\n\n".join(edit.diff for edit in edits),
        listing=profile.listing,
        bars=profile.bars,
    )


def _first_differences(divergence: Divergence) -> list[str]:
    sides, sentences = divergence.sides, []
    if not sides:
        return []
    if divergence.line and not divergence.partings:
        sentences.append(f"It shows at {where(sides, Place(divergence.line))}.")
    openings = ("The sides first differ", "They first differ by more than rounding")
    for start, (output, difference) in zip(openings, divergence.partings, strict=False):
        first, *rest = value_wording.as_one_output(difference)
        place, name = where(sides, output.place), value_wording.name_of(output, sides)
        sentences += [f"{start} after {place}, in {name}: {uncapitalized(first)}", *rest]
    for how, module in zip(("", " by more than rounding"), divergence.torch_modules, strict=False):
        sentences.append(
            f"The first torch module whose output differs{how} is `{module.name}`"
            f" ({module.class_name})."
        )
    return sentences


def _short_place(divergence: Divergence) -> list[str]:
    sentences = []
    if divergence.line:
        sentences.append(f"It shows at line {divergence.line} of the script.")
    if divergence.module:
        sentences.append(f"The first torch module that differs is `{divergence.module}`.")
    if divergence.function:
        start = "The time goes to" if divergence.profile else "It arises in"
        sentences.append(f"{start} `{divergence.function}`.")
    if shown := divergence.edits[:MAX_EDITS]:
        edit = next((edit for edit in shown if edit.bare_name == divergence.function), shown[0])
        sentences.append(f"`{edit.function}` in `{edit.file}` changed between the two.")
    return sentences


def of_explanation(explanation: Explanation) -> Words:
    steps: list[Measurement] = [explanation.comparison]
    if explanation.changes:
        steps.append(explanation.changes)
    steps += _searches(explanation)
    sentences = [sentence for step in steps for sentence in step.words.sentences]
    if explanation.divergence:
        sentences += explanation.divergence.words.sentences
    remarks = []
    for goal, package, error in explanation.failed_steps:
        sought = f"{goal} of {package}" if package else goal
        remarks.append(f"The {sought} was not found. {error}")
    remarks += [remark for step in steps for remark in step.remarks]
    return Words([*sentences, *remedies(explanation)], list(dict.fromkeys(remarks)))


def _searches(explanation: Explanation) -> list[Bisection]:
    return [*explanation.releases.values(), *explanation.commits.values()]


def remedies(explanation: Explanation) -> list[str]:
    sentences = []
    fixes = [
        f"{package} {bisection.first_fixed}"
        for package, bisection in explanation.releases.items()
        if bisection.first_fixed
    ]
    if fixes:
        sentences.append(f"It is fixed in {listed(fixes)}: upgrade if you can.")
    if explanation.changes and explanation.changes.verdict == "reproduced":
        sentences.append(how_to_undo(explanation.changes))
    return sentences


def explanation_brief(explanation: Explanation) -> Brief:
    ends = comparison_wording.brief(explanation.comparison, explanation.followed)
    if explanation.verdict != "reproduced":
        return ends
    changes, searches = explanation.changes, _searches(explanation)
    place, sure = [], ends.sure
    # A search of the only culprit names it, so the changes need no sentence of their own.
    if changes and not (searches and len(changes.changes) == 1):
        place.append(opening(changes.words.sentences, CHANGES_ROOM))
    place += map(_short_blame, searches)
    if explanation.divergence:
        place += _short_place(explanation.divergence)
    if changes and changes.verdict == "reproduced" and len(changes.differences) > 1:
        sure = f"Of {len(changes.differences)} differences, undoing this alone cures it. {sure}"
    return ends._replace(
        where=opening(place, WHERE_ROOM) or ends.where,
        do=explanation.remedy or comparison_wording.use_the_good_side(explanation.comparison),
        sure=sure,
    )
