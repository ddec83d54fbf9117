"""Phrases for a whole comparison, and for the four lines that open its report."""

import re
from collections.abc import Mapping, Sequence

from workbook.errors import Site
from workbook.measure.result import Verdict
from workbook.subjects.kinds import TIMED_LINE
from workbook.subjects.workload import Case
from workbook.text import abridged, listed, shortened

STATEMENT = "{bad} behaves worse than {good}"
LINE_ROOM = 300  # characters of a line that a phone's first screen has room for
CODE_ROOM = 60
MAX_OTHER_PACKAGES = 12
MISSED_CHANCE = 0.05  # of a fault that is as frequent as the remark says
FUNCTION_HEAD = re.compile(r"^\s*(def \w+\(\): )?(return )?")  # as put before a %timeit line


def title(benchmark: str, case: Case) -> str:
    if not benchmark.startswith(TIMED_LINE):
        return f"The {benchmark}" if benchmark == case.kind.name else benchmark
    last_line = case.workload.source.strip().split("\n")[-1]
    code = shortened(FUNCTION_HEAD.sub("", last_line), CODE_ROOM)
    line = case.kind.line_words(int(benchmark.removeprefix(TIMED_LINE)))
    return f"{line.capitalize()} (`{code}`)"


def without_baseline(benchmarks: Sequence[str], good: str) -> list[str]:
    if not benchmarks:
        return []
    return [f"There is no baseline for {listed(benchmarks)}, which {good} cannot run."]


def rare_faults(runs: int) -> str:
    rarest = 1 - MISSED_CHANCE ** (1 / runs)
    return (
        f"Errors and values were compared in {runs} runs of each side, so a fault that comes in"
        f" under {rarest:.0%} of runs may have been missed."
    )


def versions(packages: Mapping[str, tuple[str, str]]) -> list[str]:
    return [f"{name} ({good} and {bad})" for name, (good, bad) in packages.items()]


def other_differences(packages: Mapping[str, tuple[str, str]]) -> str:
    named = abridged(versions(packages), MAX_OTHER_PACKAGES)
    return f"These differ too, and may play a part: {named}."


def arises_at(site: Site) -> str:
    file, line, function = site
    _, _, name = file.rpartition("-packages/" if "-packages/" in file else "/")
    if function.startswith("<"):  # such as <module>
        return f"It arises at `{name}` line {line}."
    return f"It arises in `{function}`, at `{name}` line {line}."


def other_verdicts(others: Mapping[str, Verdict], verdict: Verdict) -> list[str]:
    """Of the measures or benchmarks beside the one that gave the verdict, the gravest first."""
    beyond = "Beyond this fault, the" if verdict == "reproduced" else "This"
    openings: dict[Verdict, str] = {
        "reproduced": "It is also worse in",
        "inconclusive": f"{beyond} run could not judge",
        "not_reproduced": "It is no worse in",
    }
    sentences = []
    for their_verdict, words in openings.items():
        if names := [name for name in others if others[name] == their_verdict]:
            sentences.append(f"{words} {listed(names)}.")
    return sentences
