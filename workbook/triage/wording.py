"""The words for a search of releases or commits, and the four lines that open its report."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from workbook.measure.comparison import wording as comparison_wording
from workbook.measure.comparison.measures import MEASURES
from workbook.measure.comparison.wording import LINE_ROOM, STATEMENT
from workbook.measure.result import Brief, Listing, Words
from workbook.measure.runs import Unseen
from workbook.measure.wording import failure_headline
from workbook.text import abridged, format_ratio, listed, opening, plural
from workbook.triage.place import wording as place_wording

if TYPE_CHECKING:
    from workbook.environments.commit import Commit
    from workbook.triage.bisection import Bisection, Boundary, Candidate, Doubt
    from workbook.triage.going_back import Lookback

# How many of each a sentence, a table or the remarks name.
MAX_UNTRIED, MAX_SKIPPED, MAX_FILES = 10, 5, 8
# Characters for a commit's title, and for the parts of a first screen's "Where".
TITLE_ROOM, BLAME_ROOM = 80, 200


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
    sentences = [blame(bisection, onset)]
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


def blame(bisection: Bisection, onset: Boundary) -> str:
    blamed = f"{bisection.package} {_name(bisection, onset.after)}"
    if onset.between:
        untried = listed([_name(bisection, candidate) for candidate in onset.between[:MAX_UNTRIED]])
        blamed = f"either {blamed}, or one that could not be tried: {untried}"
    last_good = _name(bisection, onset.before)
    found = f"The first bad {bisection.noun} is {blamed}; the last good one is {last_good}."
    if not bisection.released:
        return found
    if not (commit := bisection.guilty_commit):
        return f"{found} The bad one came out on {bisection.released}."
    return f"{found} The bad one was committed on {commit.day}{pull_request(commit)}."


def pull_request(commit: Commit) -> str:
    return f", in pull request {commit.pull_request}" if commit.pull_request else ""


def _about_commit(commit: Commit) -> list[str]:
    files = [f"`{file}`" for file in commit.files]
    sentences = [f"It changes {abridged(files, MAX_FILES)}."] if files else []
    address = commit.pull_request_address or commit.address
    return [*sentences, f"See {address} for it."] if address else sentences


def _fix(bisection: Bisection) -> list[str]:
    recovery = bisection.recovery
    if not recovery:
        return _no_fix(bisection) if bisection.searched_for_fix else []
    if recovery.doubt:
        return [f"It seems mended {_between(bisection, recovery)}, but {_doubt(recovery.doubt)}."]
    if bisection.is_partly_fixed:
        return [partial_fix(bisection)]
    text = f"It is good again {_arrival(bisection, recovery)}{_remaining(bisection)}."
    return [text, *_other_differences(recovery)]


def partial_fix(bisection: Bisection) -> str:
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
    ends = bisection.ends.brief(bisection.measure)._replace(quoted_claim=None)
    onset = bisection.onset
    if not onset:
        return ends
    place = [short_blame(bisection)]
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


def short_blame(bisection: Bisection) -> str:
    if bisection.onset and bisection.onset.is_exact:
        return blame(bisection, bisection.onset)
    return opening(bisection.words.sentences, BLAME_ROOM)


def _advice(bisection: Bisection, onset: Boundary) -> str:
    package, recovery = bisection.package, bisection.recovery
    if bisection.is_partly_fixed:
        return f"Stay on {package} {onset.before.short}. {partial_fix(bisection)}"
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
