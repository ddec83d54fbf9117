"""An answer in words: the whole of it, and the four lines that open its report.

Each step's result words itself, as `Bisection.blame` does. This puts those sentences in order.
"""

from workbook.measure.result import Brief, Result, Words
from workbook.text import listed, opening
from workbook.triage.answer import Answer, Block

CHANGES_ROOM, WHERE_ROOM = 120, 380  # characters for the parts of a first screen's "Where"


def whole(answer: Answer) -> Words:
    sentences: list[str] = []
    remarks = list(answer.remarks)

    def add(result: Result | None) -> None:
        if result:
            sentences.extend(result.words.sentences)
            remarks.extend(result.remarks)

    add(answer.comparison)
    add(answer.changes)
    for block in answer.blocks:
        for culprit in block.culprits:
            add(culprit.releases)
            add(culprit.commits)
        add(block.divergence)
        sentences += block.notes
    sentences += [*earlier_faults(answer), *_fixing_commits(answer)]
    add(answer.advice)
    return Words([*sentences, *_adapted(answer)], list(dict.fromkeys(remarks)))


def brief(answer: Answer) -> Brief:
    leading, changes = answer.blocks[0], answer.changes
    ends = answer.comparison.brief(leading.lead.measure)
    if answer.comparison.verdict != "reproduced":
        return ends
    where = _where(leading)
    for block in answer.blocks[1:]:
        where += [another_cause(block, leading), *_where(block)]
    # A search names its culprit, so the changes may need no sentence of their own.
    are_named = all(len(one.culprits) == 1 and one.culprits[0].searches for one in answer.blocks)
    if changes and not are_named:
        where.insert(0, opening(changes.words.sentences, CHANGES_ROOM))
    sure = ends.sure
    if changes and changes.guilty and changes.doubt:
        sure = f"There may be more to it: {changes.doubt}. {sure}"
    elif answer.comparison.survey and answer.advice:
        sure = f"With this advice the whole suite was run, and no test newly fails. {sure}"
    elif changes and not changes.doubt and len(changes.differences) > 1:
        blamed = "these" if len(answer.culprits) > 1 else "this"
        sure = f"Of {len(changes.differences)} differences, undoing {blamed} alone cures it. {sure}"
    return ends._replace(
        where=" ".join([*(where or [ends.where]), *earlier_faults(answer)]),
        do=_what_to_do(answer),
        script=leading.smallest.source if leading.smallest else "",
        diff=leading.divergence.details if leading.divergence else "",
        sure=sure,
    )


def _where(block: Block) -> list[str]:
    blames = []
    for search in (search for culprit in block.culprits for search in culprit.searches):
        blames += [search.blame, *search.about_later_changes()]
    if not block.divergence:
        return blames + block.notes
    room = WHERE_ROOM * max(1, len(blames))
    place = opening([*blames, *block.divergence.in_short()], room)
    return [place, *block.divergence.announced(), *block.notes]


def another_cause(block: Block, leading: Block) -> str:
    if block.ends is leading.ends:
        return "Another change brings it too."
    return f"There is another fault: {block.closest.words.sentences[0]}"


def _what_to_do(answer: Answer) -> str:
    sentences = []
    for culprit in answer.culprits:
        is_fixed = answer.advice and culprit.name in answer.advice.fixed
        if culprit.guilty_commit and not is_fixed:
            sentences.append(f"Review or revert commit {culprit.guilty_commit.hash[:10]}.")
    sentences += _fixing_commits(answer)
    if answer.advice:
        sentences.append(answer.advice.sentence)
    else:
        sentences.append(answer.comparison.use_the_good_side())
    return " ".join([*sentences, *_adapted(answer)])


def earlier_faults(answer: Answer) -> list[str]:
    causes = []
    for block in answer.earlier:
        for search in (culprit.releases for culprit in block.culprits):
            if search and search.first_bad:
                day = f" ({search.released})" if search.released else ""
                causes.append(f"{search.package} {search.first_bad}{day}")
    if not causes:
        return []
    measure = answer.earlier[0].lead.measure
    suffer = "fail" if measure == "error" else f"do worse in {measure}"
    return [f"Other tests already {suffer} with {listed(causes)}."]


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
