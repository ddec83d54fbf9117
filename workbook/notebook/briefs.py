"""The four lines of a first screen, for the results that can write their own."""

import re
import sys
from typing import NamedTuple

from workbook.measure.comparison import Comparison
from workbook.measure.failures import Errors
from workbook.subjects.workload import labels
from workbook.text import listed
from workbook.triage.bisection import Bisection
from workbook.triage.why import Explanation

NOUNS = {
    "error": "errors",
    "value": "results",
    "memory": "memory",
    "time": "time",
    "warning": "warnings",
}
ROOM = 300  # characters of a line that a phone's first screen has room for


class Brief(NamedTuple):
    title: str | None = None
    wrong: str = ""
    where: str = ""
    do: str = ""
    sure: str = ""


def of(found: Comparison | Bisection | Explanation) -> Brief:
    if isinstance(found, Explanation):
        return _of_explanation(found)
    return _of_bisection(found) if isinstance(found, Bisection) else _of_comparison(found)


def opening(text: str, room: int = ROOM) -> str:
    """As many whole sentences as fit, and at least one."""
    kept, *others = re.split(r"(?<=[.?!]) (?=[A-Z`a-z])", " ".join(text.split()))
    for sentence in others:
        if len(kept) + len(sentence) > room and kept.count("`") % 2 == 0:
            break
        kept += f" {sentence}"
    return kept if len(kept) < 1.5 * room else f"{kept[:room]}…"


def _of_comparison(found: Comparison, measure: str | None = None) -> Brief:
    good, bad = found.trial.labels
    lead, sure = measure or found.lead, _other_measures(found, measure or found.lead)
    sentence = opening(found.sentence if found.benchmarks else found.results[lead].sentence)
    if found.verdict == "not_reproduced":
        asked = listed([NOUNS[name] for name in found.results])
        wrong = f"Nothing was found: {bad} is no worse than {good} in {asked}."
        return Brief(
            f"{bad} is no worse than {good}",
            wrong if len(found.results) > 1 else f"{wrong} {sentence}",
            "There is no fault to place.",
            "If it fails for someone else, ask for their `pip freeze`, variables and device, and"
            " compare with those.",
            opening(" ".join(found.remarks)),
        )
    if found.verdict != "reproduced":
        return Brief(
            f"Not settled: {bad} against {good}",
            f"This is not settled. {sentence}",
            "No fault was shown, and none was ruled out.",
            "Do not close the report on this run. Mend what is named above, or give a larger"
            " `--budget`.",
            sure,
        )
    return Brief(
        found.statement(lead),
        sentence,
        f"{_place(found, lead)} The change lies between {good} and {bad}.".strip(),
        f"Use {_whole_good_side(found)} for now. `workbook why`, with the same arguments, finds"
        " the release and the line.",
        sure,
    )


def _whole_good_side(found: Comparison) -> str:
    return labels(found.cases, room=sys.maxsize)[0]


def _place(found: Comparison, lead: str) -> str:
    if lead == "time" and found.profiles and (blamed := found.profiles[-1].blamed):
        return f"The time goes to `{blamed[0].function}`."
    if isinstance(errors := found.results[lead], Errors) and errors.fault:
        for file, line, function in errors.fault[1].frames[-1:]:
            name = file.rpartition("-packages/")[2] if "-packages/" in file else file.split("/")[-1]
            return f"It arises in `{function}`, at `{name}` line {line}."
    return ""


def _other_measures(found: Comparison, lead: str) -> str:
    words = {
        "reproduced": "It is also worse in",
        "inconclusive": "Apart from that, this run could not judge",
        "not_reproduced": "It is no worse in",
    }
    others = {name: verdict for name, verdict in found.measures.items() if name != lead}
    named = {NOUNS[name]: verdict for name, verdict in others.items()}
    if found.benchmarks:
        named = {
            x: one.verdict for x, one in found.benchmarks.items() if one.verdict != found.verdict
        }
    groups = {word: [x for x in named if named[x] == verdict] for verdict, word in words.items()}
    return " ".join(f"{word} {listed(names)}." for word, names in groups.items() if names)


def _blame(found: Bisection) -> str:
    if not (found.onset and found.first_bad):
        return opening(found.sentence, 200)
    bad, good = (found.candidates.describe(i) for i in (found.onset.after, found.onset.before))
    noun, package = found.candidates.noun, found.candidates.package
    return f"The first bad {noun} is {package} {bad}; the last good one is {good}."


def _of_bisection(found: Bisection) -> Brief:
    ends = _of_comparison(found.oracle.comparison, found.measure)
    if not found.onset:
        return ends
    package, onset = found.candidates.package, found.onset
    where = f"{_blame(found)} {''.join(one.place for one in found.divergences[-1:])}"
    if not (found.first_bad and onset.confirmation):
        return ends._replace(where=where, do="Try the candidates in that range by hand.")
    short = found.candidates.short
    if found.first_fixed:
        do = f"Upgrade to {package} {short(found.first_fixed)}, which is good again."
    elif found.candidates.noun == "commit":
        do = f"Review or revert commit {short(found.first_bad)}. The one before it is good."
    else:
        later = "No later release that was tried is good." if found.searched_for_fix else ""
        do = (
            f"Stay on {package} {found.last_good}. {later or '`--find-fix` looks for a later fix.'}"
        )
    others = f" They also differ in {listed(list(onset.others))}." if onset.others else ""
    sure = f"The two neighbours were measured against each other.{others} {ends.sure}"
    return Brief(found.statement, opening(onset.confirmation.sentence), where, do, sure)


def _of_explanation(found: Explanation) -> Brief:
    ends = _of_comparison(found.comparison, found.followed)
    if found.verdict != "reproduced":
        return ends
    changes, searches = found.changes, [*found.releases.values(), *found.commits.values()]
    alone = changes and searches and len(changes.changes) == 1
    where = [opening(changes.sentence, 120)] if changes and not alone else []
    where += [*map(_blame, searches), found.divergence.place if found.divergence else ""]
    confirmed = changes and changes.verdict == "reproduced"
    count = len(changes.mixes.changes) if changes else 0
    among = (
        f"Of {count} differences, undoing this alone cures it. " if confirmed and count > 1 else ""
    )
    return ends._replace(
        where=opening(" ".join(where), 380) or ends.where,
        do=found.remedy or f"Use {_whole_good_side(found.comparison)} for now.",
        sure=f"{among}{ends.sure}",
    )
