"""The words for what searches find, and the four lines that open their reports."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from workbook.credentials import hidden_in_text
from workbook.measure.comparison import wording as comparison_wording
from workbook.measure.comparison.measures import MEASURES
from workbook.measure.comparison.wording import LINE_ROOM, STATEMENT
from workbook.measure.result import Brief, Listing, Measurement, Words
from workbook.measure.runs import Unseen
from workbook.measure.wording import failure_headline
from workbook.text import abridged, format_ratio, listed, opening, plural
from workbook.triage.candidates.changes import Change
from workbook.triage.place import wording as place_wording

if TYPE_CHECKING:
    from workbook.environments.commit import Commit
    from workbook.measure.comparison.result import Comparison
    from workbook.triage.bisection import Bisection, Boundary, Candidate, Doubt
    from workbook.triage.culprits import Culprits
    from workbook.triage.explanation import Explanation
    from workbook.triage.going_back import Lookback
    from workbook.triage.remedy import Remedy

# How many of each a sentence, a table or the remarks name.
MAX_UNTRIED, MAX_SKIPPED, MAX_NAMES, MAX_MIXES = 10, 5, 8, 30
# Characters for a commit's title, and for the parts of a first screen's "Where".
TITLE_ROOM, CHANGES_ROOM, BLAME_ROOM, WHERE_ROOM = 80, 120, 200, 380


STAGES = ("fault", "change", "release", "commit", "line", "smallest script")


def stage(goal: str) -> str:
    return f"Stage {STAGES.index(goal) + 1} of {len(STAGES)}, the {goal}"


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
    sentences = [_blame(bisection, onset)]
    sentences += _about_commit(bisection.guilty_commit) if bisection.guilty_commit else []
    sentences += onset.confirmation.words.sentences
    sentences += _other_differences(onset)
    sentences += [
        f"The values change again {_arrival(bisection, later)}." for later in bisection.later
    ]
    sentences += _fix(bisection)
    if skipped := _skipped(bisection):
        sentences.append(f"Skipped: {abridged([one.short for one in skipped], MAX_UNTRIED)}.")
    return sentences


def _blame(bisection: Bisection, onset: Boundary) -> str:
    blamed = f"{bisection.package} {_name(bisection, onset.after)}"
    if onset.between:
        untried = listed([_name(bisection, candidate) for candidate in onset.between[:MAX_UNTRIED]])
        blamed = f"either {blamed}, or one that could not be tried: {untried}"
    last_good = _name(bisection, onset.before)
    blame = f"The first bad {bisection.noun} is {blamed}; the last good one is {last_good}."
    if not bisection.released:
        return blame
    if not (commit := bisection.guilty_commit):
        return f"{blame} The bad one came out on {bisection.released}."
    return f"{blame} The bad one was committed on {commit.day}{_pull_request(commit)}."


def _pull_request(commit: Commit) -> str:
    return f", in pull request {commit.pull_request}" if commit.pull_request else ""


def _about_commit(commit: Commit) -> list[str]:
    files = [f"`{file}`" for file in commit.files]
    sentences = [f"It changes {abridged(files, MAX_NAMES)}."] if files else []
    address = commit.pull_request_address or commit.address
    return [*sentences, f"See {address} for it."] if address else sentences


def _fix(bisection: Bisection) -> list[str]:
    recovery = bisection.recovery
    if not recovery:
        return _no_fix(bisection) if bisection.searched_for_fix else []
    if recovery.doubt:
        return [f"It seems mended {_between(bisection, recovery)}, but {_doubt(recovery.doubt)}."]
    if bisection.is_partly_fixed:
        return [_partial_fix(bisection)]
    text = f"It is good again {_arrival(bisection, recovery)}{_remaining(bisection)}."
    return [text, *_other_differences(recovery)]


def _partial_fix(bisection: Bisection) -> str:
    assert bisection.recovery
    arrival = _arrival(bisection, bisection.recovery)
    return f"It is only partly mended {arrival}{_remaining(bisection)}."


def _remaining(bisection: Bisection) -> str:
    if not bisection.remaining_slowdown:
        return ""
    ratio, interval = format_ratio(*bisection.remaining_slowdown)
    return f", which takes {ratio} the time of {bisection.candidates[0].short} ({interval})"


def _no_fix(bisection: Bisection) -> list[str]:
    """It speaks only of those that ran."""
    later = bisection.candidates[bisection.candidates.index(bisection.bad_end) + 1 :]
    still_bad = [one for one in later if one in bisection.steps and bisection.steps[one].is_bad]
    if not later:
        return [f"There is no later {bisection.noun}."]
    if not still_bad:
        return [f"No later {bisection.noun} could be judged."]
    sentences = [f"It is still bad in {still_bad[-1].short}, and no earlier fix was found."]
    if still_bad[-1] != later[-1]:
        sentences.append(f"Those after it, up to {later[-1].short}, could not be judged.")
    return sentences


def _skipped(bisection: Bisection) -> list[Candidate]:
    return [candidate for candidate, step in bisection.steps.items() if step.judged == "skipped"]


def _name(bisection: Bisection, candidate: Candidate) -> str:
    if candidate not in bisection.commits:
        return candidate.short
    title = textwrap.shorten(bisection.commits[candidate].title, TITLE_ROOM, placeholder="…")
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
        place += place_wording.short_place(bisection.divergences[-1]) + place_wording.announced(
            bisection.divergences[-1]
        )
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
    if bisection.is_partly_fixed:
        return f"Stay on {package} {onset.before.short}. {_partial_fix(bisection)}"
    if recovery and not recovery.doubt:
        return f"Upgrade to {package} {recovery.after.short}, which is good again."
    if bisection.noun == "commit":
        return f"Review or revert commit {onset.after.short}. The one before it is good."
    if bisection.searched_for_fix:
        return f"Stay on {package} {onset.before.label}. No later release that was tried is good."
    return f"Stay on {package} {onset.before.label}. `--find-fix` looks for a later fix."


def of_lookback(lookback: Lookback) -> Words:
    fails = f"{lookback.bad} {lookback.failure.summary.rstrip('.')}."
    listing = Listing([lookback.noun, "outcome"], list(lookback.tried.items()))
    return Words([fails, *_how_far_back(lookback)], listing=listing if lookback.tried else None)


def _how_far_back(lookback: Lookback) -> list[str]:
    noun, tried = lookback.noun, lookback.tried
    if lookback.good:
        return [f"It works on the {noun} {lookback.good_label}, which is taken as the good side."]
    if not tried:
        return [f"There is no earlier {noun} that can be run here, so this is no regression."]
    looked = f"Of {plural(len(tried), f'earlier {noun}')} tried, back to {list(tried)[-1]}"
    alike = [label for label, outcome in tried.items() if outcome == "fails alike"]
    if not alike:
        return [f"{looked}, none works, and none gets as far as that failure."]
    return [
        f"{looked}, none works.",
        f"It fails in the same way as far back as {alike[-1]}, so this is no regression.",
    ]


def lookback_brief(lookback: Lookback) -> Brief:
    fails, *how_far = lookback.words.sentences
    do = "Report it as a fault that has always been there, and not as a regression."
    if lookback.verdict == "inconclusive":
        do = "Change the script so that earlier ones can run it, or name a good side yourself."
    elif lookback.good:
        do = f"Compare the bad side with {lookback.good_label}."
    title = f"{'An' if lookback.good else 'No'} earlier {lookback.noun} works"
    return Brief(title, fails, " ".join(how_far), do, "Not every one between was tried.")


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
    reasons += map(_partial_fix, remedy.partly_fixed)
    if len(remedy.last_good) > 1:
        releases = listed([f"{name} {version}" for name, version in remedy.last_good.items()])
        reasons.append(f"The last good releases are {releases}.")
    elif remedy.last_good:
        ((name, version),) = remedy.last_good.items()
        reasons.append(f"The last good release of {name} is {version}.")
    if remedy.not_enough:
        releases = listed([f"{name} {version}" for name, version in remedy.not_enough.items()])
        reasons.append(f"Going back only as far as {releases} leaves other tests failing.")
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
    return Words([*sentences, *advice], list(dict.fromkeys(remarks)))


def earlier_faults(explanation: Explanation) -> list[str]:
    causes = []
    for culprit in explanation.earlier.culprits if explanation.earlier else []:
        if culprit.get("package") and culprit["first_bad"]:
            day = f" ({culprit['released']})" if culprit["released"] else ""
            causes.append(f"{culprit['package']} {culprit['first_bad']}{day}")
    return [f"Other tests already fail with {listed(causes)}."] if causes else []


def _fixing_commits(explanation: Explanation) -> list[str]:
    return [
        f"The fix is commit {commit.hash[:10]} of {name}{_pull_request(commit)}."
        for name, commit in explanation.fixing_commits.items()
    ]


def _what_to_do(explanation: Explanation) -> str:
    for_users = explanation.remedy or comparison_wording.use_the_good_side(explanation.comparison)
    unfixed = [
        f"Review or revert commit {commit.hash[:10]}."
        for name, commit in explanation.guilty_commits.items()
        if not (explanation.advice and name in explanation.advice.fixed)
    ]
    return " ".join([*unfixed, *_fixing_commits(explanation), for_users])


def _searches(explanation: Explanation) -> list[Bisection]:
    return [*explanation.releases.values(), *explanation.commits.values()]


def explanation_brief(explanation: Explanation) -> Brief:
    ends = comparison_wording.brief(explanation.comparison, explanation.followed)
    if explanation.verdict != "reproduced":
        return ends
    changes, searches = explanation.changes, _searches(explanation)
    place, sure = [], ends.sure
    # A search of the only culprit names it, so the changes need no sentence of their own.
    searched = {search.package for search in searches}
    if changes and not (searches and {change.name for change in changes.changes} <= searched):
        place.append(opening(changes.words.sentences, CHANGES_ROOM))
    place += map(_short_blame, searches)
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
