"""No script or test is handed over until its very bytes have run as its reader will run them.

Only this file sets a block's `smallest`, `shown` and `test`, so nothing unchecked gets out.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from workbook import progress
from workbook.errors import WorkbookError
from workbook.host import sandbox
from workbook.measure.errors import Errors
from workbook.measure.finding import Finding
from workbook.measure.sides import Sides
from workbook.measure.values.result import Values
from workbook.records.model import TEST
from workbook.subjects.hangs import HangLimit
from workbook.subjects.run import Run
from workbook.subjects.subject import Subject
from workbook.subjects.traces import LEAVE_CHANGED
from workbook.subjects.workload import Case, effects_of
from workbook.triage.answer import Answer, Block
from workbook.triage.check import symptoms
from workbook.triage.handover import by_hand, regression_test, showing
from workbook.triage.handover.discretion import Discretion
from workbook.triage.handover.luggage import FILE, Luggage
from workbook.triage.handover.showing import GAUGES, Showing
from workbook.triage.inquiry import Inquiry
from workbook.triage.shrink import flat
from workbook.triage.shrink.flat import Flat
from workbook.triage.shrink.same_fault import HANG_SECONDS

COST_TRIES, MAX_TRIES = 3, 30  # runs of the bad side, if one may not show the fault
SAY_NOTHING = Discretion(frozenset(), takes_input=True)
OF_A_FAILED_TEST = ("AssertionError", "TimeoutExpired")


class Objection(WorkbookError):
    """Why a file cannot be handed over, in words that can follow "since"."""


def check_files(inquiry: Inquiry, answer: Answer) -> None:
    with progress.step("Running what is handed over"):
        for block in answer.blocks:
            if block.cut:
                _check_the_cut(block, answer.fixed)
            if block.lead.measure == "score":  # no single run shows it
                continue
            if not block.smallest and block.closest.cases.bad.kind.has_own_lines:
                _check_the_whole(block, answer.fixed)


def _check_the_cut(block: Block, fixed: Subject | None) -> None:
    cut = block.cut
    assert cut
    script, fault = Flat(cut.source, cut.line), cut.confirmation or block.closest
    try:
        rehearsal = Rehearsal(block, fault, cut.cases.good, script.source, fixed)
    except WorkbookError as error:
        block.about_files.append(f"There is no smallest script or test, since {_reason(error)}.")
        return
    discretion = Discretion.of(block.closest, rehearsal.heard)
    if rehearsal.heard.kind.runs_tests:  # what they print is pytest's own report
        discretion = SAY_NOTHING
    try:
        block.shown = rehearsal.script(
            showing.drafts(script, fault, block.lead.measure), discretion
        )
        block.smallest = replace(cut, source=block.shown.source)
        progress.tell(block.smallest.sentence)
    except WorkbookError as error:
        block.about_files.append(f"There is no smallest script, since {_reason(error)}.")
    try:
        if not cut.confirmation:
            raise Objection("shrinking was interrupted")
        if rehearsal.heard.kind.runs_tests:  # whose smallest script is a test already
            if not (block.shown and isinstance(fault, Errors)):
                raise Objection("no test of the file was seen to fail")
            block.test = block.shown.source
        else:
            writer = regression_test.Writer(
                script, fault, rehearsal.heard, discretion, rehearsal.reader
            )
            block.test = rehearsal.test(writer.drafts(block.shown, block.lead.measure))
    except WorkbookError as error:
        block.about_files.append(f"There is no regression test, since {_reason(error)}.")
    if block.smallest or block.test:
        block.about_files += rehearsal.reader.luggage.sentences()


def _check_the_whole(block: Block, fixed: Subject | None) -> None:
    """The comment then shows the user's own script, or a plain program that does the same."""
    fault, measure, case = block.closest, block.lead.measure, block.closest.cases.good
    source = case.workload.source
    try:
        if case.kind.is_script and case.kind.is_any_python and measure not in GAUGES:
            rehearsal = Rehearsal(block, fault, case, source, fixed)
            with suppress(Objection):
                block.shown = rehearsal.script([source], SAY_NOTHING)
        if not block.shown:
            if reason := sandbox.why_unwatched():
                raise Objection(f"a rewritten one could harm your files: {reason}")
            script = flat.of(fault.cases.bad, fault)
            script = flat.moved(script, flat.tidied(script.source, source))
            kind, effects = case.kind.as_program(), effects_of(fault.cases)
            program = Case(case.workload.derived(script.source, kind, effects), case.subject)
            rehearsal = Rehearsal(block, fault, program, script.source, fixed)
            block.shown = rehearsal.script(showing.drafts(script, fault, measure), SAY_NOTHING)
    except WorkbookError as error:
        block.about_files.append(f"The comment shows no script, since {_reason(error)}.")
        return
    block.about_files += [
        one for one in rehearsal.reader.luggage.sentences() if one not in block.about_files
    ]


def _reason(error: WorkbookError) -> str:
    if isinstance(error, Objection):
        return str(error)
    return f"it could not be run ({error.headline.rstrip('.')})"


class Rehearsal:
    """Runs the drafts of one script, or of its test, until one does as it should on every side."""

    def __init__(
        self, block: Block, fault: Finding, good: Case, source: str, fixed: Subject | None
    ) -> None:
        self._fault, self._fixed, self._question = fault, fixed, block.lead.question
        self._sides, self._is_a_cost = block.closest.sides, block.lead.measure in GAUGES
        self._tries = COST_TRIES if self._is_a_cost else 1
        if (rate := block.closest.rate) and not rate.is_steady:
            self._tries = max(self._tries, min(rate.runs_to_see, MAX_TRIES))
        effort, is_hang = self._question.effort, isinstance(fault, Errors) and fault.is_hang
        timeout = HANG_SECONDS if is_hang else max(HANG_SECONDS, effort.timeout)
        limit = HangLimit.for_runs(timeout, effort.is_patient)
        self.heard, self._at_home = by_hand.among_the_users_files(good, source, limit)
        self.reader = by_hand.Reader(self.heard, Luggage.of(self.heard), limit)

    def script(self, drafts: Iterable[str], discretion: Discretion) -> Showing:
        file = self.reader.luggage.script
        command = self.heard.by_hand(file)
        objections = []
        for draft in drafts:
            try:
                return Showing(
                    draft, file, command, self._runs_of_script(draft, command), discretion
                )
            except Objection as objection:
                objections.append(objection)
        raise objections[0]

    def test(self, drafts: Iterable[str]) -> str:
        objections = []
        for draft in drafts:
            try:
                self._try_test(draft)
                return draft
            except Objection as objection:
                objections.append(objection)
        raise objections[0] if objections else Objection(regression_test.NO_DRAFT)

    def _runs_of_script(self, text: str, command: list[str]) -> Sides[Run]:
        def on(subject: Subject) -> Run:
            return self._run(text, FILE, command, subject)

        fault, (good_side, bad_side) = self._fault, self._sides
        good = [on(good_side.case.subject)]
        _require_success(good[0], good_side.label)
        is_as_at_home = showing.printed(good[0]) == showing.printed(self._at_home)
        has_files = any(output.kind == "file" for output in good[0].texts)
        if isinstance(fault, Values) and (has_files or not is_as_at_home):
            good.append(on(good_side.case.subject))  # to learn what varies by itself
        runs = (on(bad_side.case.subject) for _ in range(self._tries))
        bad = next((run for run in runs if symptoms.shows(fault, run, good)), None)
        if not bad:
            varies = showing.printed(good[0]) != showing.printed(good[-1])
            if varies:
                raise Objection("by hand it prints something else each time: give it a seed")
            raise Objection(f"by hand it does not show the fault on {bad_side.label}")
        if fixed := self._fixed:
            runs = (on(fixed) for _ in range(COST_TRIES if self._is_a_cost else 1))
            if not any(symptoms.is_mended(fault, run, good, bad, self._question) for run in runs):
                raise Objection(f"by hand it still goes wrong on {fixed.label}, which has the fix")
        return Sides(good[0], replace(bad, modules=self._modules()))

    def _try_test(self, text: str) -> None:
        luggage, (good, bad) = self.reader.luggage, self._sides
        command = ["pytest", luggage.name(luggage.home / TEST)]

        def on(subject: Subject) -> Run:
            return self._run(text, TEST, command, subject)

        _require_success(on(good.case.subject), good.label)
        if self._is_a_cost:  # a benchmark asserts nothing
            _require_success(on(bad.case.subject), bad.label)
        elif not any(self._fails_test(on(bad.case.subject)) for _ in range(self._tries)):
            raise Objection(f"under pytest it does not show the fault on {bad.label}")
        if self._fixed:
            _require_success(on(self._fixed), f"{self._fixed.label}, which has the fix")

    def _fails_test(self, run: Run) -> bool:
        """By the very error, or else by its own assertion."""
        first = self._fault.first if isinstance(self._fault, Errors) else None
        if first and symptoms.fails_like(first.failure, run):
            return True
        if first and first.failure.kind == "raised":
            return False
        has_failed = bool(run.failures) and "1 failed" in showing.printed(run)
        return has_failed and any(name in showing.printed(run) for name in OF_A_FAILED_TEST)

    def _run(self, text: str, file: str, command: list[str], subject: Subject) -> Run:
        run, traces = self.reader.run(text, file, command, subject)
        if file == TEST and traces.changes_its_folder:
            raise Objection("it would write among its reader's files")
        allowed = self.heard.workload.original_effects
        if allowed is None:  # the user's own code
            return run
        # In an empty folder its outputs are all new, so only a change to what was brought is harm.
        brought = {(LEAVE_CHANGED, str(path)) for path in self.reader.luggage.files}
        new = {one for one in traces.effects if one.is_in_copy and one[:2] not in brought}
        if excess := traces.beyond(allowed | new):
            raise Objection(f"by hand it tried to {excess.verb} `{excess.path}`")
        return run

    def _modules(self) -> dict[str, str]:
        """A bare run does not tell. These are the good side's, and any that only the bad has."""
        good, bad = self._sides.map(lambda side: side.case.subject)
        owners, had = bad.environment.modules(), good.packages
        return {name: "" for name in owners if owners[name] not in had} | {**self._at_home.modules}


def _require_success(run: Run, label: str) -> None:
    """Its message could hold the user's data, so only the exception is named."""
    for failure in run.failures.values():
        how = f" with {failure.exception}" if failure.exception else ""
        raise Objection(f"in an empty folder it fails{how} on {label}")
