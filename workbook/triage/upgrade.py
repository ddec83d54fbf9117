"""The newest lock on which a command still passes: lock, run, hold back the culprits, and again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from workbook import progress
from workbook.errors import InputError, Unsolvable, option
from workbook.host import parallel
from workbook.measure.comparison import measures
from workbook.measure.comparison.measures import ALL, ERROR, VALUE
from workbook.measure.comparison.result import Comparison
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects import stored
from workbook.subjects.workload import Workload
from workbook.text import listed
from workbook.triage import why
from workbook.triage.answer import Answer
from workbook.triage.check import advice, nothing, passing
from workbook.triage.holds import UNFINISHED, Hold, Outcome
from workbook.triage.inquiry import Inquiry
from workbook.triage.intake.scripts.given import Runnable, as_workload
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.locking import sides
from workbook.triage.locking.lockfile import Lockfile
from workbook.triage.oracle import compare_ends
from workbook.triage.steps import changes, holds, line, releases
from workbook.triage.telling import sentences
from workbook.triage.telling.upgrades import Upgrade


def _find_line(inquiry: Inquiry, answer: Answer) -> None:
    """The whole run of a suite has shown its lines already."""
    if not all(block.broken for block in answer.blocks):
        line.find_line(inquiry, answer)


FIRST_STEPS: why.Steps = [changes.find_culprits, partial(releases.find_first_bad, find_fix=False)]
STEPS = [_find_line]
RETRY = "If that is flaky, run this again, or leave that test out."
NOTHING_TO_HOLD = "No release was found to hold back. Give both locks to `workbook why`."


def upgrade(
    workload: Runnable,
    *,
    base: str | None = None,
    write: bool = False,
    lock: str | Path | None = None,
    measure: str | None = None,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
    device: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
    score: str | None = None,
    loss: str | None = None,
    margin: float | None = None,
    profile: bool = True,
    jobs: int | None = None,
) -> Upgrade:
    """Move the working folder's lock as far as the workload allows. Only `write` changes it.

    With `base`, that revision's lock is the good one, and the working folder's is the most wanted.
    """
    question = Question.from_options(measure, threshold, budget, rtol, atol, score, loss, margin)
    frozen, shared = as_workload(workload), Shared(python, requirements, env, device=device)
    outcome = take_in(Lockfile(lock, python), base)
    with parallel.at_most(jobs):
        Upgrader(frozen, shared, question, profile, outcome).run()
    if write:
        write_lock(outcome)
    return Upgrade.of(outcome)


def take_in(lock: Lockfile, base: str | None) -> Outcome:
    old = lock.at(base) if base else lock.text
    lock.require_current()
    outcome = Outcome(lock, old, base)
    outcome.newest = outcome.locked_with()
    return outcome


def write_lock(outcome: Outcome) -> None:
    if outcome.passed and outcome.moves(outcome.lock.text, outcome.passed):
        outcome.lock.replace(outcome.passed)
        outcome.is_written = True


@dataclass
class Upgrader:
    """If it is interrupted, the outcome holds all that was found until then."""

    workload: Workload
    shared: Shared
    question: Question
    profile: bool
    outcome: Outcome

    def run(self) -> None:
        outcome, text = self.outcome, self.outcome.newest
        self.question = self.question.for_a_search()
        if not outcome.moves(outcome.old, text):
            outcome.passed, outcome.doubt = outcome.lock.text, ""
            return
        while new := self._holds_for(text):
            outcome.holds += new
            outcome.doubt = UNFINISHED
            bounds = [hold.bound for hold in outcome.tightest]
            progress.tell(f"Locking again with {listed(bounds)}.")
            try:
                text = outcome.locked_with()
            except Unsolvable as error:
                outcome.doubt = f"{outcome.lock.source} does not allow {listed(bounds)}. {error}"
                return

    @property
    def _measures(self) -> list[str]:
        """A failure always counts, and so does a job's changed result if no measure is named."""
        asked = self.question.measure
        if self.question.score_name:  # whose comparison tells of a failure too
            return [ALL]
        if not asked and not self.workload.kind.runs_tests:
            asked = VALUE.name
        return list(dict.fromkeys([ERROR.name, asked or ERROR.name]))

    def _holds_for(self, text: str) -> list[Hold]:
        """Try a lock. If there is nothing more to hold back, the outcome says whether it passed."""
        outcome, texts = self.outcome, Sides(self.outcome.old, text)
        subjects = sides.subjects_of(outcome.lock, texts, self.workload, self.shared)
        outcome.wanted = outcome.wanted or subjects.bad
        if new := self._new(holds.for_uninstallable(subjects, outcome.lock.versions(text))):
            return new
        for measure in self._measures:
            question = replace(self.question, measure=measure)
            inquiry = Inquiry(self.workload.frozen(), subjects, question, profile=self.profile)
            found = _look(inquiry)
            if measure == self._measures[0]:
                outcome.last, failures = found, passing.failures(found)
                if failures.good or (failures.bad and found.verdict != "reproduced"):
                    stored.forget()  # it may be flaky, so the next command must really run
                if failures.good and (failures.bad or not outcome.base):
                    raise InputError(_fails_already(failures.good, found))
                if failures.good:  # its code has been adapted, so there is nothing to compare with
                    outcome.remarks.append(f"The command fails on the old lock. {failures.good}")
                    break
            elif found.results[found.lead].is_empty and not self.question.measure:
                break  # it shows no result, so to pass is all that it can do
            if found.verdict == "reproduced" and self._counts(found):
                return self._search(inquiry, why.answer_to(found, inquiry))
            if found.verdict == "reproduced":
                outcome.remarks.append(f"Something small differs. {found.words.sentences[0]}")
            elif doubt := _doubt(found, failures.bad):
                outcome.doubt = doubt
                return self._new(holds.for_dropped(found, outcome))
        outcome.passed, outcome.doubt = text, ""
        return []

    def _counts(self, found: Comparison) -> bool:
        """Nothing is held for rounding, or for what the command does not show, unless asked."""
        is_asked = self.question.measure or found.lead != VALUE.name
        return bool(is_asked) or advice.is_grave(found.results[found.lead], found)

    def _search(self, inquiry: Inquiry, answer: Answer) -> list[Hold]:
        why.take_steps(inquiry, answer, FIRST_STEPS, STEPS)
        self.outcome.remarks += answer.remarks
        new = self._new(holds.for_faults(answer, inquiry.subjects, self.outcome))
        if not new:
            blame = answer.changes.sentence if answer.changes else "It does not come steadily."
            self.outcome.doubt = f"{sentences.wrong(answer)} {blame} {NOTHING_TO_HOLD}"
        return new

    def _new(self, found: Iterable[Hold]) -> list[Hold]:
        known = {hold.bound for hold in self.outcome.holds}
        return [hold for hold in found if hold.bound not in known]


def _look(inquiry: Inquiry) -> Comparison:
    """One run of each lock tells whether it fails or gives another result."""
    question = inquiry.question.with_effort(steady_runs=1)
    if question.measure != ALL and not measures.named(str(question.measure)).is_noisy:
        question = question.for_one_pair()
    with progress.step("Running the command on the new lock"):
        return compare_ends(inquiry.cases, question)


def _doubt(found: Comparison, failure: str) -> str:
    if failure:
        return f"The command failed on the new lock, and no release is to blame. {failure} {RETRY}"
    # Python and pytest surely run in the lock's packages. Another program may have its own.
    found = nothing.checked(found, needs_loading=bool(found.cases.bad.kind.program))
    return "" if found.verdict == "not_reproduced" else found.sentence


def _fails_already(failure: str, found: Comparison) -> str:
    way_out = ", or leave those tests out with pytest's --deselect" if found.survey else ""
    return (
        f"The command fails before any upgrade. {failure} Mend that first{way_out}. If it needs a"
        f" package from another group or extra, name that with {option('--with')}."
    )
