"""The first screen of a history of `compare` runs: what is wrong now, and since when."""

import shlex
from collections.abc import Iterator
from itertools import takewhile

from workbook.measure.comparison.result import UNPROVEN
from workbook.measure.comparison.wording import LINE_ROOM, without_baseline
from workbook.measure.result import Brief, ToldFault
from workbook.notebook.markup import Look
from workbook.records.model import HEADINGS
from workbook.report import standing
from workbook.report.history import FINE, NO_BASELINE, UNSETTLED, History, Run, State, fault_look
from workbook.report.matrix import Matrix
from workbook.report.standing import Spell
from workbook.text import abridged, as_sentence, plural, shortened

MAX_NAMED = 8
SINCE = "Since"


def history_of(matrix: Matrix) -> History | None:
    """If the report is of several runs of `compare`, or of one that failed."""
    runs = matrix.found.history[0] if matrix.found.history else matrix.found.points
    history = History(runs) if runs else None
    if history and history.is_of_compare and (len(runs) > 1 or not history.ran):
        return history
    return None


def brief(history: History, unread: int) -> Brief:
    """`unread` counts the damaged files."""
    latest, faults = history.runs[-1], standing.faults(history)
    blocks = [_of_fault(spell, history) for spell in faults]
    if latest.has_failed:
        blocks.insert(0, _of_failure(history))
    lost = (
        f"{plural(unread, 'file')} could not be read, and may hold a later run." if unread else ""
    )
    return Brief(
        title=_title(history, faults, unread),
        wrong=" ".join([*_wrong(history, faults), lost]).strip(),
        do=_do(history, faults),
        sure=" ".join(_ended_unmended(history)),
        faults=blocks,
        links=_links(latest),
    )


def _now(history: History) -> dict[str, State]:
    latest = history.runs[-1]
    return {one.name: one.states[latest] for one in history.series if latest in one.states}


def _names(history: History, look: Look) -> list[str]:
    return [name for name, state in _now(history).items() if state.look == look]


def _title(history: History, faults: list[Spell], unread: int) -> str:
    latest = history.runs[-1]
    if latest.has_failed:
        also = f", after {plural(len(faults), 'fault')} that may still stand" if faults else ""
        return f"The run of {latest.date} failed{also}"
    if len(faults) == 1:
        return _dated(faults[0])
    if faults:
        return f"{len(faults)} faults stand on {latest.date}"
    if unread or _names(history, UNSETTLED):
        return f"Not settled on {latest.date}"
    return f"Nothing is worse than {_baseline(latest)} on {latest.date}"


def _wrong(history: History, faults: list[Spell]) -> Iterator[str]:
    latest = history.runs[-1]
    if latest.has_failed:
        yield f"The latest run, of {_when(latest)}, failed, so it judged nothing."
    else:
        yield f"The latest run, of {_when(latest)}, was compared with {_baseline(latest)}."
    yield from (f"{_dated(spell)}." for spell in faults)  # a phone shows few of the blocks
    if unsettled := _names(history, UNSETTLED):
        sentence = _now(history)[unsettled[0]].claim["sentence"].removeprefix(UNPROVEN).strip()
        yield f"Not settled: {abridged(unsettled, MAX_NAMED)}. {_told(sentence, latest)}"
    yield from without_baseline(_names(history, NO_BASELINE), _baseline(latest))
    if fine := _names(history, FINE):
        yield f"Nothing was found in {abridged(fine, MAX_NAMED)}."


def _do(history: History, faults: list[Spell]) -> str:
    if history.runs[-1].has_failed:
        return "Mend what stops the run. Until then nothing is compared."
    if _names(history, UNSETTLED):
        return "For what is not settled, mend what is named above, or give a larger `--budget`."
    if faults:
        return "Where a change is meant, move the baseline past it."
    return ""


def _of_failure(history: History) -> ToldFault:
    latest, *earlier = takewhile(lambda run: run.has_failed, reversed(history.runs))
    first = earlier[-1] if earlier else latest
    lines = {HEADINGS["wrong"]: shortened(latest.record["reason"] or "", 2 * LINE_ROOM)}
    if history.ran:
        before = history.ran[-1]
        lines[SINCE] = f"{_when(first)}. The last that ran is of {_when(before)}."
        if first.checkout and before.checkout and first.commit != before.commit:
            folder, commits = first.checkout["folder"], f"{before.commit}..{first.commit}"
            command = shlex.join(["git", "-C", folder, "log", "--oneline", commits])
            lines[HEADINGS["do"]] = f"To list the commits between the two, run `{command}`"
    title = f"The last {len(earlier) + 1} runs failed" if earlier else "The run failed"
    return ToldFault(title, lines)


def _of_fault(spell: Spell, history: History) -> ToldFault:
    first, last = spell.runs[0], spell.runs[-1]
    since = [f"{_when(first)}."]
    if spell.before:
        since.append(f"It was free of this on {_when(spell.before)}.")
    else:
        since.append("No earlier run could tell.")
    if last is not history.runs[-1]:
        since.append(f"No run after {last.date} could tell whether it is mended.")
    if spell.series.earlier_names:
        since.append(f"It was called {spell.series.earlier_names[-1]} before.")
    lines = {
        HEADINGS["wrong"]: _told(spell.state.faults[spell.measure], last),
        SINCE: " ".join(since),
        HEADINGS["do"]: _advice(spell),
    }
    return ToldFault(_heading(spell), lines)


def _heading(spell: Spell) -> str:
    return f"{spell.series.name} {fault_look(spell.measure).word}"


def _dated(spell: Spell) -> str:
    return f"{_heading(spell)} since {spell.runs[0].date}"


def _advice(spell: Spell) -> str:
    if spell.is_the_scripts_own:
        return "Mend the benchmark, or what it needs. Until then it guards nothing."
    if spell.bisection:
        return f"To find the commit, run `{spell.bisection}`"
    if spell.good_revision == spell.bad.commit and spell.bad.checkout:
        return " ".join(["No commit brought it.", *_other_changes(spell)])
    return "To find the cause, give `workbook why` the same script and sides."


def _other_changes(spell: Spell) -> Iterator[str]:
    if spell.bad.checkout and spell.bad.checkout["has_edits"]:
        yield "The folder had edits that were not committed."
    if spell.good:
        then, now = (run.sides[-1]["packages"] for run in (spell.good, spell.bad))
        moved = [f"{name} {now[name]}" for name in now if then.get(name) != now[name]]
        if moved:
            yield f"These were new in that run: {abridged(moved, MAX_NAMED)}."


def _ended_unmended(history: History) -> Iterator[str]:
    """The faults that went from sight, since the baseline that is now in use came in."""
    start = history.new_baselines[-1].number if history.new_baselines else 0
    for spell in standing.spells(history):
        heading, last = _heading(spell), spell.runs[-1]
        if spell.after and spell.after.baseline != last.baseline and spell.after.number >= start:
            yield (
                f"Until {last.date}, {heading} against {_baseline(last)}. Then the baseline moved,"
                " so that was never seen to be mended."
            )
        elif (
            not spell.after and spell.series.latest is not history.ran[-1] and last.number >= start
        ):
            yield f"Until {last.date}, {heading}. Then it left the script, unmended."


def _links(run: Run) -> dict[str, str]:
    address = run.checkout["address"] if run.checkout else None
    return {f"Commit {run.commit}": address} if address else {}


def _told(sentence: str, run: Run) -> str:
    if run.baseline:
        sentence = sentence.replace(run.baseline.label, run.baseline.name)
    return shortened(as_sentence(sentence), 2 * LINE_ROOM)


def _baseline(run: Run) -> str:
    return run.baseline.name if run.baseline else "the baseline"


def _when(run: Run) -> str:
    if not run.checkout:
        return run.date
    return f"{run.date} at commit {run.commit}{' with edits' if run.checkout['has_edits'] else ''}"
