"""An answer in words: the whole of it, and the four lines that open its report.

Each step's result words itself, as `Bisection.blame` does. This puts those sentences in order.
"""

from dataclasses import replace

from workbook.measure.comparison import suite_wording
from workbook.measure.result import Brief, Listing, Result, Words
from workbook.measure.wording import gone_warnings
from workbook.text import listed, shortened
from workbook.triage.answer import Answer
from workbook.triage.remedy import Remedy
from workbook.triage.telling import faults

MAX_TESTS = 200  # rows of the table


def whole(answer: Answer) -> Words:
    sentences: list[str] = []
    remarks = list(answer.remarks)

    def add(result: Result | None) -> None:
        if result:
            sentences.extend(result.words.sentences)
            remarks.extend(result.remarks)

    add(answer.comparison)
    add(answer.changes)
    announced = []
    for block in answer.blocks + answer.earlier:
        for culprit in block.culprits:
            add(culprit.releases)
            add(culprit.commits)
        add(block.divergence)
        sentences += block.notes
        remarks += block.about_files
        if block.divergence:
            announced += gone_warnings(block.ends.sides, list(block.divergence.announcements))
    sentences += _fixing_commits(answer)
    add(answer.advice)
    remarks = [remark for remark in dict.fromkeys(remarks) if remark not in announced]
    return Words([*dict.fromkeys(sentences), *_adapted(answer)], remarks)


def tests_by_cause(answer: Answer) -> Listing | None:
    rows = [
        (
            f"`{name}`",
            listed([str(culprit.change) for culprit in block.culprits]),
            shortened(broken.failure.summary, suite_wording.FAILURE_ROOM),
        )
        for block in answer.faults
        for broken in block.broken
        for name in broken.names
    ]
    if len(rows) > MAX_TESTS:
        rows[MAX_TESTS:] = [(f"{len(rows) - MAX_TESTS:,} more, which `--json` lists", "", "")]
    return Listing(["Test", "Cause", "How it fails"], rows) if rows else None


def wrong(answer: Answer) -> str:
    """How a suite's tests fail is told under each cause."""
    ends = answer.comparison
    if ends.survey and ends.survey.confirmed:
        return ends.words.sentences[0]
    return ends.brief(answer.blocks[0].lead.measure).wrong


def brief(answer: Answer) -> Brief:
    leading = answer.blocks[0]
    ends = answer.comparison.brief(leading.lead.measure)
    if answer.comparison.verdict != "reproduced":
        return ends
    told = ends._replace(
        title=_title(answer),
        do=_what_to_do(answer),
        sure=f"{_how_sure(answer)} {ends.sure}".strip(),
        script=leading.smallest.source if leading.smallest else "",
        diff=leading.divergence.details if leading.divergence else "",
        links={words: one for block in answer.faults for words, one in faults.links(block).items()},
    )
    if answer.is_told_in_blocks:
        blocks = [faults.told(block, answer) for block in answer.faults]
        overall = f"{ends.title}, for {len(blocks)} separate reasons."
        if answer.comparison.survey:
            overall = wrong(answer)
        return told._replace(wrong=overall, where="", faults=blocks)
    where = faults.cause(leading, answer)
    if answer.changes and not answer.changes.guilty:
        where.append(answer.changes.sentence)
    if leading.divergence:
        where += [*leading.divergence.in_short(), *leading.divergence.announced()]
    return told._replace(where=" ".join([*(where or [ends.where]), *leading.notes]))


def _title(answer: Answer) -> str:
    blamed = list(dict.fromkeys(map(faults.blamed, answer.faults)))
    if len(blamed) > 1:
        return f"{listed(blamed)} each bring a fault"
    if len(answer.faults) > 1:
        return f"{blamed[0]} brings {len(answer.faults)} faults"
    return faults.heading(answer.blocks[0])


def _how_sure(answer: Answer) -> str:
    changes = answer.changes
    if changes and changes.guilty and changes.doubt:
        return f"There may be more to it: {changes.doubt}."
    if answer.comparison.survey and answer.advice:
        outcome = "" if answer.advice.notes else ", and no test newly fails"
        return f"With this advice the whole suite was run{outcome}."
    if changes and not changes.doubt and len(changes.differences) > 1:
        blamed = "these" if len(changes.changes) > 1 else "this"
        return f"Of {len(changes.differences)} differences, undoing {blamed} alone cures it."
    return ""


def _what_to_do(answer: Answer) -> str:
    sentences = []
    for culprit in answer.culprits:
        is_fixed = answer.advice and culprit.name in answer.advice.fixed
        if culprit.guilty_commit and not is_fixed:
            sentences.append(f"Review or revert commit {culprit.guilty_commit.hash[:10]}.")
    sentences += _fixing_commits(answer)
    if answer.advice:
        sentences.append(advised(answer.advice, with_fixes=len(answer.faults) == 1))
    elif answer.changes and not answer.changes.doubt:  # the good side may be yanked
        sentences.append("This run found no release that it can advise.")
    else:
        sentences.append(answer.comparison.use_the_good_side())
    return " ".join([*sentences, *_adapted(answer)])


def advised(advice: Remedy, with_fixes: bool) -> str:
    """Without the releases that each fault has named already."""
    fixed = advice.fixed if with_fixes else []
    releases = {name: advice.releases[name] for name in fixed}
    return replace(advice, fixed=fixed, releases=releases).sentence


def _adapted(answer: Answer) -> list[str]:
    return [
        f"Upgrading to {' '.join(one.adapted)} cures it too, with {one.name} {one.change.bad}."
        for one in answer.culprits
        if one.adapted
    ]


def _fixing_commits(answer: Answer) -> list[str]:
    sentences = []
    for culprit in answer.culprits:
        if commit := culprit.fixing_commit:
            request = f", in pull request {commit.pull_request}" if commit.pull_request else ""
            sentences.append(f"The fix is commit {commit.hash[:10]} of {culprit.name}{request}.")
    return sentences
