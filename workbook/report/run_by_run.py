"""A report's section on its history: each series, and then the list of runs."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from workbook.notebook.markup import escape, sentence
from workbook.report import history_plots
from workbook.report.history import FINE, History, Run, Series
from workbook.report.matrix import Matrix
from workbook.report.rows import Picture, measured
from workbook.text import listed, shortened

MAX_PLOTS, MAX_SERIES, MAX_RUNS = 8, 40, 30
MAX_NAMED = 4  # changes of a series, or claims of a run
REASON_ROOM = 300  # characters


def blocks(matrix: Matrix, out: Path) -> Iterator[str | Picture]:
    histories = _histories(matrix)
    every = [(series, history) for history in histories for series in history.series]
    every.sort(key=lambda pair: (not pair[0].changes, -pair[0].latest.number))
    for number, (series, history) in enumerate(every[:MAX_SERIES]):
        yield escape(_sentence(series, history))
        if number < MAX_PLOTS and (plot := history_plots.figure_of(series, history)):
            yield plot
    for history in histories[:MAX_PLOTS]:
        yield "\n".join(_line(run, history, out) for run in reversed(history.runs[-MAX_RUNS:]))


def news(matrix: Matrix) -> Iterator[str]:
    """The claims whose verdict has changed, and stays so."""
    for history in _histories(matrix):
        for series in history.series:
            first, *_, last = series.states.values()
            if series.latest is history.runs[-1] and first.words != last.words:
                yield _sentence(series, history)


def _histories(matrix: Matrix) -> list[History]:
    return [History(runs, matrix.axes) for runs in matrix.found.history]


def _sentence(series: Series, history: History) -> str:
    states, name = series.states, series.name
    if series.earlier_names:
        name += f" (earlier {listed(series.earlier_names)})"
    first = next(iter(states.values())).words
    if not series.changes:
        which = " that measured it" if len(states) < len(history.runs) else ""
        count = f"all {len(states)} runs" if len(states) > 1 else "the one run"
        return f"{name}: {first} in {count}{which}."
    if unnamed := series.changes[:-MAX_NAMED]:
        opening = f"{states[unnamed[-1]].words} from {unnamed[-1].date}, after earlier changes"
    else:
        opening = f"{first} at first"
    later = []
    for run in series.changes[-MAX_NAMED:]:
        baseline = " against a new baseline" if run in history.new_baselines else ""
        later.append(f"{states[run].words}{baseline} from {run.date}")
    return f"{name}: {opening}, then {', then '.join(later)}."


def _line(run: Run, history: History, out: Path) -> str:
    title = run.date or f"Run {run.number}"
    page = run.notebook.parent.with_name(f"{run.record['investigation']}.html")
    if page.is_file() and page.resolve().is_relative_to(out.resolve().parent):
        title = f"[{title}]({quote(os.path.relpath(page, out))})"
    facts = [f"- **{title}**"]
    if checkout := run.checkout:
        short, address = f"`{run.commit}`", checkout["address"]
        commit = f"[{short}]({quote(address, safe=':/')})" if address else short
        facts.append(f"commit {commit}{' with edits' if checkout['has_edits'] else ''}")
    if run.baseline and run in (*history.ran[:1], *history.new_baselines):
        facts.append(escape(f"against {run.baseline.name}"))
    return f"{', '.join(facts)}. {sentence(_outcome(run, history))}"


def _outcome(run: Run, history: History) -> str:
    if run.has_failed:
        return f"It failed: {shortened(run.record['reason'] or '', REASON_ROOM)}"
    states = {one.name: one.states[run] for one in history.series if run in one.states}
    if history.is_of_compare:
        notable = [
            f"{name}: {state.words}." for name, state in states.items() if state.look != FINE
        ]
        return " ".join(notable) or "Nothing is worse."
    verdicts = [
        f"`{state.claim['id']}` {state.words} {measured(state.claim)}".strip()
        for state in list(states.values())[:MAX_NAMED]
    ]
    return f"{listed(verdicts)}." if verdicts else ""
