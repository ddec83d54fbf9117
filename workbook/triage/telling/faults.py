"""One fault in words: its heading, its own tests or outputs, its release and its place."""

from dataclasses import replace

from workbook.measure.comparison.suite_wording import named
from workbook.measure.comparison.wording import LINE_ROOM
from workbook.measure.result import ToldFault
from workbook.text import listed, opening
from workbook.triage.answer import Answer, Block, BrokenTests, Culprit
from workbook.triage.guilty import Guilty
from workbook.triage.place.divergence import NOT_KNOWN

MAX_OTHER_WAYS = 4
EFFECTS = {
    "value": "changes this result",
    "score": "changes this score",
    "time": "makes this slower",
    "memory": "makes this use more memory",
    "error": "makes this fail",
    "warning": "adds a warning",
}


def heading(block: Block) -> str:
    """It names one release or commit only if the search came down to that one."""
    if not block.culprits:
        return block.ends.brief(block.lead.measure).title or ""
    effect = EFFECTS.get(block.lead.measure, "makes this worse")
    if block.tests:
        effect = effect.replace("this result", "a test's result")
        effect = effect.replace("this", "tests" if len(block.tests) > 1 else "a test")
    if block.divergence and block.divergence.cells:
        effect = effect.replace("this result", f"the result of cell {block.divergence.cells[0]}")
    users = [f" with {as_bisected(one.adapted[0], block)}" for one in block.culprits if one.adapted]
    return f"{blamed(block)} {effect}{''.join(users)}"


def blamed(block: Block) -> str:
    return " together with ".join(map(_narrowest, block.culprits))


def _narrowest(culprit: Culprit) -> str:
    search = culprit.releases
    if search and search.first_bad:
        return f"{culprit.name} {search.first_bad}"
    if culprit.guilty_commit:
        return f"{culprit.name} commit {culprit.guilty_commit.hash[:10]}"
    if search and search.range:
        return str(replace(culprit.change, good=search.last_good, bad=search.range[-1]))
    return str(culprit.change)


def as_bisected(name: str, block: Block) -> str:
    """The search of releases may have had another version of it than the bad side has."""
    return f"{name} {block.closest.cases.bad.subject.packages[name]}"


def told(block: Block, answer: Answer, with_unknown: bool = True) -> ToldFault:
    place = block.place
    where = place.in_short() if place else []
    lines = {
        "What is wrong": _wrong(block),
        "The cause": cause(block, answer),
        "Where": [one for one in where if with_unknown or not one.startswith(NOT_KNOWN)],
        "The warning": place.announced() if place else [],
        "Other tests": _other_tests(block),
        "Also": block.notes,
    }
    return ToldFault(heading(block), {name: " ".join(one) for name, one in lines.items() if one})


def _wrong(block: Block) -> list[str]:
    if block.broken:
        return [_failure(block.broken[0])]
    return [opening(block.closest.words.sentences, LINE_ROOM)]


def _failure(broken: BrokenTests) -> str:
    return f"{named(broken.names)} {broken.failure.summary.rstrip('.')}."


def cause(block: Block, answer: Answer) -> list[str]:
    """Each search names its culprit, so the change may need no sentence of its own."""
    sentences = []
    if block.culprits and (len(block.culprits) > 1 or not block.culprits[0].searches):
        group = tuple(culprit.change for culprit in block.culprits)
        sentences.append(f"{Guilty(group, block.ends, block.lead).brings} a fault.")
    for culprit in block.culprits:
        is_advised = answer.advice and culprit.name in answer.advice.fixed
        for search in culprit.searches:
            sentences += [search.blame, *search.about_later_changes()]
            if len(answer.faults) > 1 or not is_advised:  # or the advice opens with it
                sentences += search.about_the_fix()
    return sentences


def _other_tests(block: Block) -> list[str]:
    """The releases were not tried on these, so only the package is blamed for them."""
    others = block.broken[1:]
    if not others:
        return []
    names = listed([culprit.name for culprit in block.culprits])
    sentences = [f"These failures end too once the change of {names} is undone."]
    for broken in others[:MAX_OTHER_WAYS]:
        sentences += [_failure(broken), *broken.place.at_own_line(), *broken.place.announced()]
    if rest := [name for broken in others[MAX_OTHER_WAYS:] for name in broken.names]:
        sentences.append(f"So do those of {named(rest)}.")
    return sentences


def links(block: Block) -> dict[str, str]:
    addresses = {}
    for culprit in block.culprits:
        if culprit.notes:
            addresses[f"Release notes of {culprit.name}"] = culprit.notes
        for search in culprit.searches:
            addresses |= search.links
    return addresses
