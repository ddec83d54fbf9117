"""Each claim over several runs: what is wrong now, since when, and at which commit."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

from workbook.notebook.markup import escape, fenced, look, sentence
from workbook.records.archive import Stored
from workbook.records.model import CheckoutEntry, ClaimEntry, Record
from workbook.report import plots
from workbook.report.gather import is_comparison
from workbook.report.matrix import Matrix, Picture, measured
from workbook.text import listed, shortened, shown

MAX_PLOTS, MAX_SERIES, MAX_RUNS = 8, 40, 30
MAX_NAMED_CHANGES = 4
REASON_ROOM = 300  # characters


@dataclass(frozen=True)
class Series:
    name: str
    records: list[Record]  # of every run, whether it made this claim or not
    claims: dict[int, ClaimEntry]  # by the run's number, from 1

    @property
    def changes(self) -> list[tuple[int, int]]:
        """Each two runs between which the verdict changed."""
        return [(a, b) for a, b in pairwise(self.claims) if self.word(a) != self.word(b)]

    @property
    def is_news(self) -> bool:
        """Whether it has changed, and stays so. A fault that has been mended is no news."""
        latest = self.claims.get(len(self.records))
        if not (latest and self.changes):
            return False
        if is_comparison(self.records[-1]):
            fine = "not_reproduced" if latest["role"] == "symptom" else "reproduced"
            return latest["verdict"] not in (fine, "skipped")
        return latest["verdict"] != self.claims[min(self.claims)]["verdict"]

    def word(self, run: int) -> str:
        return look(self.claims[run]["verdict"], self.claims[run]["role"]).word

    @property
    def sentence(self) -> str:
        first = self.word(min(self.claims))
        if not self.changes:
            which = " that measured it" if len(self.claims) < len(self.records) else ""
            return f"{self.name}: {first} in all {len(self.claims)} runs{which}."
        later = [
            f"{self.word(run)} from run {run} ({_when(self.records[run - 1])})"
            for _, run in self.changes[-MAX_NAMED_CHANGES:]
        ]
        return f"{self.name}: {first} at first, then {', then '.join(later)}."

    @property
    def bisection(self) -> str | None:
        """The command that finds the commit with which it last began to reproduce."""
        good: CheckoutEntry | None = None
        ends = None
        for run, claim in self.claims.items():
            if not (checkout := _checkout(self.records[run - 1])):
                continue
            if claim["verdict"] == "not_reproduced":
                good = checkout
            elif claim["verdict"] == "reproduced" and good:
                ends = good, checkout, self.records[run - 1]
                good = None
        if not ends or ends[0]["commit"] == ends[1]["commit"]:
            return None
        return _bisect_command(*ends)


def series(matrix: Matrix) -> list[Series]:
    """What is news comes first, and then what has changed."""
    all_series: list[Series] = []
    for runs in matrix.found.history:
        all_series += _series_of_point([run.record for run in runs], matrix.axes)
    return sorted(all_series, key=lambda series: (not series.is_news, not series.changes))


def news(matrix: Matrix) -> Iterator[str]:
    for one in series(matrix):
        if one.is_news and one.bisection:
            yield f"{one.sentence} To find the commit, run `{one.bisection}`."
        elif one.is_news:
            yield one.sentence


def _series_of_point(records: list[Record], axes: list[str]) -> list[Series]:
    values = records[-1]["parameters"]
    at = ", ".join(
        f"{axis} {shortened(shown(values[axis]), 40)}" for axis in axes if axis in values
    )
    by_claim: dict[str, Series] = {}
    for run, record in enumerate(records, 1):
        for claim in record["claims"]:
            id = claim["id"]
            series = by_claim.setdefault(id, Series(f"{id} at {at}" if at else id, records, {}))
            series.claims[run] = claim
    if is_comparison(records[-1]) and len(by_claim) > 1:
        by_claim.pop("worse", None)  # which only repeats the worst of the others
    return [series for series in by_claim.values() if len(series.claims) > 1]


def blocks(matrix: Matrix, out: Path) -> Iterator[str | Picture]:
    for number, one in enumerate(series(matrix)[:MAX_SERIES]):
        yield escape(one.sentence)
        if one.bisection:
            yield fenced(one.bisection, "sh")
        if number < MAX_PLOTS:
            plot = plots.run_by_run(one.name, one.claims, len(one.records), _marks(one.records))
            yield from filter(None, [plot])
    for runs in matrix.found.history[:MAX_PLOTS]:
        new_baselines = _marks([run.record for run in runs])["new baseline"]
        lines = [
            _line(number, run, number in (1, *new_baselines), out)
            for number, run in enumerate(runs, 1)
        ]
        yield "\n".join(reversed(lines[-MAX_RUNS:]))


def _marks(records: list[Record]) -> dict[str, list[int]]:
    """The runs at which something happened that is no claim's."""
    failed = [run for run, record in enumerate(records, 1) if record["status"] == "error"]
    new_baselines = [
        run
        for run, (before, now) in enumerate(pairwise(records), 2)
        if is_comparison(now) and before["parameters"]["good"] != now["parameters"]["good"]
    ]
    return {"the run failed": failed, "new baseline": new_baselines}


def _line(number: int, run: Stored, names_baseline: bool, out: Path) -> str:
    record = run.record
    title = f"Run {number}"
    page = run.notebook.parent.with_name(f"{record['investigation']}.html")
    if page.is_file() and page.resolve().is_relative_to(out.resolve().parent):
        title = f"[{title}]({quote(os.path.relpath(page, out))})"
    facts = [f"- **{title}**", f"{_date(record)} UTC"]
    if checkout := _checkout(record):
        short, address = f"`{checkout['commit'][:10]}`", checkout["address"]
        commit = f"[{short}]({quote(address, safe=':/')})" if address else short
        facts.append(f"commit {commit}{' with edits' if checkout['has_edits'] else ''}")
    if names_baseline and is_comparison(record) and (good := record["parameters"]["good"]):
        words = good if isinstance(good, list) else [good]
        facts.append(escape(f"against {' '.join(map(str, words))}"))
    return f"{', '.join(facts)}. {sentence(_outcome(record))}"


def _outcome(record: Record) -> str:
    if record["status"] == "error":
        return f"It failed: {shortened(record['reason'] or '', REASON_ROOM)}"
    summary = record.get("summary")
    if summary and is_comparison(record):
        return shortened(summary["wrong"], REASON_ROOM)
    verdicts = [
        f"`{claim['id']}` {look(claim['verdict'], claim['role']).word} {measured(claim)}".strip()
        for claim in record["claims"][:MAX_NAMED_CHANGES]
    ]
    return f"{listed(verdicts)}." if verdicts else ""


def _checkout(record: Record) -> CheckoutEntry | None:
    """The bad side's, if that was built from git."""
    if not (is_comparison(record) and record["reproduction"]):
        return None
    bad = record["subjects"].get(record["reproduction"]["sides"][-1]["subject"])
    return bad.get("checkout") if bad else None


def _bisect_command(good: CheckoutEntry, bad: CheckoutEntry, record: Record) -> str:
    values = record["defaults"] | record["parameters"]
    script = [os.path.normpath(str(values["script"]))] if values["script"] else []
    words = ["workbook", "bisect", *script, bad["folder"]]
    words += ["--good", good["commit"][:10], "--bad", bad["commit"][:10]]
    for name in ("measure", "threshold", "rtol", "atol", "score", "loss", "margin", "python"):
        if values.get(name):
            words += [f"--{name}", str(values[name])]
    requirements, variables, command = map(values.get, ("requirements", "env", "command"))
    if isinstance(requirements, list):
        words += [f"--with={requirement}" for requirement in requirements]
    if isinstance(variables, dict):
        words += [f"--env={name}={value}" for name, value in variables.items()]
    if isinstance(command, list) and command:
        words += ["--", *command]
    return shlex.join(words)


def _when(record: Record) -> str:
    checkout = _checkout(record)
    return f"{_date(record)}, commit {checkout['commit'][:10]}" if checkout else _date(record)


def _date(record: Record) -> str:
    return record.get("finished", "")[: len("YYYY-MM-DDThh:mm")].replace("T", " ")
