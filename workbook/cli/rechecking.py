"""`recheck`, and what `compare` and `why` keep for it."""

import shlex
from functools import partial
from pathlib import Path
from typing import NoReturn

from workbook import credentials, named_secrets, progress
from workbook.batch.plan import Plan
from workbook.cli import terminal
from workbook.cli.options import OUTPUTS, finish
from workbook.measure.comparison.result import Comparison
from workbook.measure.result import Measurement
from workbook.records.model import FORMAT
from workbook.records.privacy import scrub
from workbook.subjects import writable
from workbook.triage.intake.request import Request
from workbook.triage.recheck import checks, storage
from workbook.triage.recheck.baseline import baselines_of
from workbook.triage.telling.explanation import Explanation


def keep(found: Comparison, request: Request, plan: Plan) -> None:
    allowed, parameters = writable.checked(request.allow_write), plan.points[0].parameters
    try:
        baselines = baselines_of(found)
        last = storage.LastAnswer(
            plan.name, request.typed, Path.cwd(), allowed, parameters, baselines
        )
        storage.save(last, request.out)
    except OSError as error:
        progress.tell(f"This answer cannot be rechecked, since it could not be stored: {error}.")


def invitation(found: Measurement | None, out: Path) -> list[str]:
    if not (isinstance(found, Comparison | Explanation) and found.verdict == "reproduced"):
        return []
    option = "" if out == OUTPUTS else f" --out {shlex.quote(str(out))}"
    return [f"To check a fix in your own code: workbook recheck{option}"]


def recheck(out: Path, as_json: bool) -> NoReturn:
    last = storage.load(out)
    credentials.known.update(named_secrets.in_settings(last.parameters))
    writable.allow_write(*last.allow_write)
    with terminal.activity():
        found = checks.of_last_answer(last)
    summary = {
        "format": FORMAT,
        "verdict": found.verdict,
        "answer": last.typed,
        "sentence": found.sentence,
        "remarks": found.remarks,
        **found.record(),
    }
    lines = [f"Rechecked: {last.typed}", *found.words.sentences, *found.remarks]
    source = str(last.parameters["source"])
    shareable = partial(scrub, folder=last.working, public=source, settings=last.parameters)
    terminal.say(shareable("\n".join(lines)), to_stderr=as_json)
    finish(shareable(summary), True, as_json)
