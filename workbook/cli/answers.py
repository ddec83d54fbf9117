"""How `compare`, `bisect` and `why` end: they print what they found, and write it down."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn, TypeVar, cast

from typer import Exit

from workbook import credentials, named_secrets
from workbook.batch.plan import Plan
from workbook.cli import rechecking, running, shell, terminal
from workbook.errors import WorkbookError, WrongName
from workbook.host import memory, parallel
from workbook.measure.comparison.result import Comparison
from workbook.measure.result import Figures, Measurement
from workbook.notebook import markup
from workbook.records import archive, owned
from workbook.records.model import FORMAT, SMALLEST, TEST, CheckoutEntry, jsonable
from workbook.records.privacy import scrub
from workbook.report import publish
from workbook.subjects import stored
from workbook.subjects.writable import allow_write
from workbook.text import plural
from workbook.triage.bisection import Bisection
from workbook.triage.intake.request import Request
from workbook.triage.telling import written_notebooks
from workbook.triage.telling.conclusion import remarks_on
from workbook.triage.telling.explanation import Explanation
from workbook.triage.telling.upgrades import Upgrade

T = TypeVar("T")
HEADINGS = {
    "comment": "Comment to post",
    "script": "Smallest script",
    "test": "Regression test",
    "lock": "The lock that passed",
}
NOT_FOR_SHARING = (
    "Those hold your script's private text, as they ran. To share them, take the copies whose names"
    " end in -shared.py, which have not been run."
)
STORED = (
    "This rests on {} that the same command stored earlier today. To make every run afresh, give"
    " `--force`."
)


@dataclass
class Work:
    """One call of the library, and how it went."""

    request: Request
    plan: Plan
    found: Measurement | None = None  # all that is known so far
    error: BaseException | None = None  # that ended it early
    has_begun: bool = False  # whether the input was taken in, so that runs could start
    is_history: bool = False  # whether even a failure to begin is worth a record
    is_night: bool = False  # whether an interruption is too, or a history would miss it
    checkout: CheckoutEntry | None = None  # of the bad side, which may never get built
    remarks: list[str] = field(default_factory=list)  # on the command itself
    began: float = field(default_factory=time.monotonic)

    def shareable(self, value: T) -> T:
        """A log is often public, so it gets what a report would."""
        parameters = self.plan.points[0].parameters
        return scrub(value, self.plan.folder, str(parameters["source"]), settings=parameters)


@contextmanager
def working(request: Request, plan: Plan) -> Iterator[Work]:
    """Whatever stops the work is kept, for `finish` to tell of beside what was found."""
    with owned.locked(request.out):  # which also refuses a folder that cannot be written
        publish.check_names([plan.name], request.out)
    memory.limit()  # which checks its variable
    parallel.jobs()  # likewise
    allow_write(*request.allow_write)
    credentials.known.update(named_secrets.in_settings(plan.points[0].parameters))
    work = Work(request, plan)
    try:
        with terminal.activity():
            yield work
    except (Exception, KeyboardInterrupt) as error:
        work.error = error
        if isinstance(error, WrongName):  # a slip in the command, which no history should hold
            work.has_begun = work.is_history = False


@contextmanager
def searching(request: Request, plan: Plan) -> Iterator[Work]:
    """Work that goes on from the runs which the same command has stored."""
    command = [str(plan.folder), plan.name, plan.points[0].parameters]
    with (
        working(request, plan) as work,
        stored.for_command(command, owned.reports_in(request.out), request.force) as store,
    ):
        try:
            yield work
            if not work.found or work.found.verdict != "reproduced":
                store.forget()  # whoever asks again wants another try
        finally:
            if store.used:
                work.remarks.append(STORED.format(plural(len(store.used), "run")))


def finish(
    work: Work,
    figures: Callable[[Measurement | None], Figures],
    expected: str | None = None,
    has_failed: bool = False,
) -> NoReturn:
    found, error, as_json = work.found, work.error, work.request.as_json
    verdict = found.verdict if found else "inconclusive"
    summary = {
        "format": FORMAT,
        "verdict": verdict,
        **figures(found),
        "sentence": found.sentence if found else None,
        "remarks": [*remarks_on(found), *work.remarks] if found else [],
        "status": "error",
        "reason": str(error) or "it was interrupted",
    }
    is_interrupted = isinstance(error, KeyboardInterrupt)
    is_refused = isinstance(error, WorkbookError) and not work.has_begun
    paths: Figures = {"notebook": None, "report": None}
    paths["files"] = dict.fromkeys(["report", *_handed_over(work)])
    keeps_earlier_report = is_interrupted or (is_refused and not work.is_history)
    if found or work.is_night or not keeps_earlier_report:
        for text in [*_details(found), *work.remarks]:
            if news := terminal.news(text, as_json):
                terminal.say(f"\n{work.shareable(news)}", to_stderr=as_json)
        paths = _write(work, quiet=as_json)
    if as_json:
        print(json.dumps(work.shareable(cast(Figures, jsonable(summary))) | paths))
    if error and (is_interrupted or is_refused):
        raise error
    if expected not in (None, verdict):
        terminal.say(f"Expected {expected}, and got {verdict}.", to_stderr=True)
    went_well = paths["status"] != "error" and expected in (None, verdict) and not has_failed
    raise Exit(0 if went_well else 1)


def _handed_over(work: Work) -> list[str]:
    is_upgrade = work.plan.name.startswith("upgrade-")
    return ["comment", "lock"] if is_upgrade else ["comment", "script", "test"]


def _details(found: Measurement | None) -> list[str]:
    """What the first screen, which is printed after them, has no room for."""
    if not found:
        return []
    brief = found.brief()
    first_screen = " ".join([brief.wrong, brief.where, brief.do, brief.sure]) if brief else ""

    def beyond(sentences: Sequence[str]) -> list[str]:
        return [sentence for sentence in sentences if sentence not in first_screen]

    texts = []
    if isinstance(found, Comparison):
        for _, statement, evidence in found.questions():
            is_news = evidence.verdict == found.verdict != "not_reproduced"
            if is_news and (more := beyond(evidence.words.sentences)):
                text = " ".join(more)
                if text == evidence.sentence:  # the first screen is of another finding
                    text = f"{statement}: {markup.look(evidence.verdict).word}.\n{text}"
                texts.append(text)
        texts += [profile.sentence for profile in found.profiles]
    elif isinstance(found, Bisection):
        texts.append(" ".join(beyond(found.words.sentences)))
    texts.append("\n".join(beyond(remarks_on(found))))
    return list(filter(None, texts))


def _write(work: Work, quiet: bool) -> Figures:
    """The record, the report, the files to hand over and the notebook to carry on in.

    Every page is made from a record, and every record from a notebook's outputs. So the result
    first becomes such outputs, through `conclude`. Publishing also prints the first screen.
    """
    plan, out = work.plan, work.request.out
    seconds = time.monotonic() - work.began
    executed = written_notebooks.executed(
        plan, work.found, work.error, seconds, work.remarks, work.checkout
    )
    with terminal.activity():  # which tells of any edited file that is set aside
        saved = archive.save(out / plan.name, plan.points[0].id, executed)
    record = saved.record
    if record["failure"] and "\n" in record["failure"]["output"]:  # one line is only the reason
        terminal.say(record["failure"]["output"], to_stderr=quiet)
    (page,) = running.publish_own([plan], out, quiet)

    # The report's copies are fit to share. The user's own are the very bytes that ran.
    texts = work.found.files if isinstance(work.found, Explanation) else {}
    files: dict[str, Path | None] = {"report": page, "comment": page.with_suffix(".md")}
    left = out / f"{plan.name}.ipynb"
    own = {left: json.dumps(written_notebooks.to_carry_on_in(executed, plan, out), indent=1)}
    files = dict.fromkeys(_handed_over(work)) | files
    if isinstance(work.found, Upgrade) and work.found.lock:
        lock = work.found.outcome.lock.path
        if not work.found.outcome.is_written:
            lock = out / publish.name_beside(plan.name, lock.name)
            own[lock] = work.found.lock
        files["lock"] = lock
    for key, name in (("script", SMALLEST), ("test", TEST)):
        if name in texts:
            path = files[key] = out / publish.name_beside(plan.name, name)
            own[path] = texts[name]
    with terminal.activity(), owned.locked(out):
        owned.replace(out, own)

    lines = [f"{heading}: {files[key]}" for key, heading in HEADINGS.items() if files.get(key)]
    altered = {file["path"] for file in record.get("attachments", []) if file.get("is_altered")}
    if altered & {SMALLEST, TEST}:
        lines.append(NOT_FOR_SHARING)
    lines += [
        f"Notebook to carry on in: {left}",
        *shell.commands_for(record, plan.points[0].parameters, work.found),
        *rechecking.invitation(work.found, out),
    ]
    terminal.say("\n".join(lines), to_stderr=quiet)
    return {
        "status": record["status"],
        "reason": record["reason"],
        "notebook": str(saved.notebook.absolute()),
        "report": str(page.absolute()),
        "files": {key: str(path.absolute()) if path else None for key, path in files.items()},
    }
