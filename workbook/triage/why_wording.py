"""The words for what `why` finds: the guilty changes, the advice, and the whole answer."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from workbook.credentials import hidden_in_text
from workbook.measure.result import Brief, Listing, Measurement, Words
from workbook.text import abridged, listed, opening, plural
from workbook.triage.candidates.changes import Change
from workbook.triage.place import wording as place_wording
from workbook.triage.wording import partial_fix, pull_request, short_blame

if TYPE_CHECKING:
    from workbook.measure.comparison.result import Comparison
    from workbook.triage.bisection import Bisection
    from workbook.triage.culprits import Culprits
    from workbook.triage.explanation import Explanation
    from workbook.triage.remedy import Remedy

MAX_NAMES, MAX_MIXES = 8, 30  # that a sentence names, and a table
CHANGES_ROOM, WHERE_ROOM = 120, 380  # characters for the parts of a first screen's "Where"
STAGES = ("fault", "change", "release", "commit", "line", "smallest script")


def stage(goal: str) -> str:
    return f"Stage {STAGES.index(goal) + 1} of {len(STAGES)}, the {goal}"


def names_of(changes: Sequence[Change]) -> str:
    return abridged([change.name for change in changes] or ["no change"], MAX_NAMES)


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
    first = list(takewhile(lambda group: group not in culprits.uncovered, groups))
    if len(first) > 1:
        each = "; ".join(map(_group, first))
        sentences = [f"{among}, each of these brings the fault by itself: {each}."]
    else:
        sentences = [f"{among}, {_brings(groups[0])} the fault."]
    for group in groups[len(first) :]:
        if uncovered := culprits.uncovered.get(group):
            sentences.append(f"Once that is undone, {_brings(group)} another fault.")
            sentences.append(uncovered.words.sentences[0])
        else:
            sentences.append(f"{_brings(group)} that too.")
    if culprits.doubt:
        return [*sentences, f"But {_doubt_of_culprits(culprits)}."]
    return [*sentences, f"Without {'those' if len(groups) > 1 else 'that'}, the bad side is good."]


def guilty(group: Sequence[Change]) -> str:
    return f"Found: {_brings(group)} the fault."


def another_fault(undone: Sequence[Change], comparison: Comparison) -> str:
    return (
        f"With the change of {names_of(undone)} undone, another fault shows. {comparison.sentence}"
    )


def _brings(group: Sequence[Change]) -> str:
    return f"{_group(group)} {'bring' if len(group) > 1 else 'brings'}"


def _group(group: Sequence[Change]) -> str:
    changes = listed(list(map(str, group)))
    return f"{changes} together" if len(group) > 1 else changes


def _doubt_of_culprits(culprits: Culprits) -> str:
    for chosen, step in culprits.tried.items():
        is_a_whole_side = len(chosen) in (0, len(culprits.differences))
        if is_a_whole_side and step.judged == "skipped" and not culprits.groups:
            side = "bad" if chosen else "good"
            return f"the {side} side does not run when built from its pins ({step.reason})"
    if culprits.doubt == "good_side_not_rebuilt":
        return "the good side is not good when built from its pins, so it has something else"
    if culprits.doubt == "not_among_changes":
        return "what brings the fault is no package, Python or variable that can be changed here"
    if culprits.doubt == "unconfirmed":
        fault = "it too" if culprits.groups else "the fault"
        names = names_of(culprits.unconfirmed)
        return f"{names} seemed to bring {fault}, and a full comparison did not confirm that"
    return "the bad side without that was not shown to be good"


def of_remedy(remedy: Remedy) -> Words:
    reasons = [f"It is fixed in {name} {version}." for name, version in remedy.fixed.items()]
    reasons += map(partial_fix, remedy.partly_fixed)
    if len(remedy.last_good) > 1:
        releases = listed([f"{name} {version}" for name, version in remedy.last_good.items()])
        reasons.append(f"The last good releases are {releases}.")
    elif remedy.last_good:
        ((name, version),) = remedy.last_good.items()
        reasons.append(f"The last good release of {name} is {version}.")
    if remedy.not_enough:
        releases = listed([f"{name} {version}" for name, version in remedy.not_enough.items()])
        reasons.append(f"Going back only as far as {releases} does not mend the whole suite.")
    steps = [f"use Python {remedy.python}"] if remedy.python else []
    if remedy.device:
        steps.append(f"run it on {remedy.device}")
    if remedy.files:
        steps.append(f"go back to the files of {remedy.files}")
    # A wheel that was built here is on no other machine.
    local = [name for name, pin in remedy.to_install.items() if "file://" in pin]
    pins = [hidden_in_text(pin) for name, pin in remedy.to_install.items() if name not in local]
    if pins:
        steps.append(f"run `pip install {shlex.join(pins)}`")
    if local:
        is_that_package = remedy.good_label.startswith(f"{listed(local)}@")
        whose = "" if is_that_package else f"the {listed(local)} of "
        steps.append(f"go back to {whose}{remedy.good_label}")
    if remedy.to_uninstall:
        steps.append(f"run `pip uninstall {shlex.join(remedy.to_uninstall)}`")
    for name, value in remedy.variables.items():
        steps.append(f"unset `{name}`" if value is None else f"set `{name}={shlex.quote(value)}`")
    how = listed(steps) if steps else f"use {remedy.good_label}"
    return Words([*reasons, f"To get working again, {how}."])


def of_explanation(explanation: Explanation) -> Words:
    steps: list[Measurement] = [explanation.comparison]
    if explanation.changes:
        steps.append(explanation.changes)
    steps += _searches(explanation)
    sentences = [sentence for step in steps for sentence in step.words.sentences]
    if explanation.divergence:
        sentences += explanation.divergence.words.sentences
    sentences += [*earlier_faults(explanation), *_fixing_commits(explanation)]
    advice = explanation.advice.words.sentences if explanation.advice else []
    remarks = []
    for goal, package, error in explanation.failed_steps:
        sought = f"{goal} of {package}" if package else goal
        remarks.append(f"The {sought} was not found. {error}")
    remarks += [remark for step in steps for remark in step.remarks]
    return Words([*sentences, *advice, *adapted(explanation)], list(dict.fromkeys(remarks)))


def earlier_faults(explanation: Explanation) -> list[str]:
    earlier = explanation.earlier
    if not earlier:
        return []
    causes = []
    for culprit in earlier.culprits:
        if culprit.get("package") and culprit["first_bad"]:
            day = f" ({culprit['released']})" if culprit["released"] else ""
            causes.append(f"{culprit['package']} {culprit['first_bad']}{day}")
    suffer = "fail" if earlier.followed == "error" else f"do worse in {earlier.followed}"
    return [f"Other tests already {suffer} with {listed(causes)}."] if causes else []


def adapted(explanation: Explanation) -> list[str]:
    return [
        f"Upgrading to {user} {version} cures it too, with {culprit['package']} {culprit['bad']}."
        for user, version in explanation.adapted.items()
        for culprit in explanation.culprits
    ]


def _fixing_commits(explanation: Explanation) -> list[str]:
    return [
        f"The fix is commit {commit.hash[:10]} of {name}{pull_request(commit)}."
        for name, commit in explanation.fixing_commits.items()
    ]


def _what_to_do(explanation: Explanation) -> str:
    for_users = explanation.remedy or explanation.comparison.use_the_good_side()
    unfixed = [
        f"Review or revert commit {commit.hash[:10]}."
        for name, commit in explanation.guilty_commits.items()
        if not (explanation.advice and name in explanation.advice.fixed)
    ]
    return " ".join([*unfixed, *_fixing_commits(explanation), for_users, *adapted(explanation)])


def _searches(explanation: Explanation) -> list[Bisection]:
    return [*explanation.releases.values(), *explanation.commits.values()]


def explanation_brief(explanation: Explanation) -> Brief:
    ends = explanation.comparison.brief(explanation.followed)
    if explanation.verdict != "reproduced":
        return ends
    changes, searches = explanation.changes, _searches(explanation)
    place, sure = [], ends.sure
    # A search of the only culprit names it, so the changes need no sentence of their own.
    searched = {search.package for search in searches}
    if changes and not (searches and {change.name for change in changes.changes} <= searched):
        place.append(opening(changes.words.sentences, CHANGES_ROOM))
    place += map(short_blame, searches)
    if explanation.divergence:
        place += place_wording.short_place(explanation.divergence)
    if changes and changes.verdict == "reproduced" and len(changes.differences) > 1:
        sure = f"Of {len(changes.differences)} differences, undoing this alone cures it. {sure}"
    if explanation.comparison.survey and explanation.advice:
        sure = f"With this advice the whole suite was run, and is as good as before. {ends.sure}"
    announced = place_wording.announced(explanation.divergence) if explanation.divergence else []
    return ends._replace(
        where=" ".join(
            [
                opening(place, WHERE_ROOM * max(1, len(searches))) or ends.where,
                *announced,
                *earlier_faults(explanation),
            ]
        ),
        do=_what_to_do(explanation),
        script=explanation.smallest.source if explanation.smallest else "",
        diff=explanation.divergence.details if explanation.divergence else "",
        sure=sure,
    )
