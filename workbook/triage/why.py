"""From two subjects down to the change, the release, the commit and the line."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Unpack

from workbook import progress
from workbook.errors import InputError
from workbook.host import parallel
from workbook.measure.comparison.measures import ALL
from workbook.measure.comparison.result import Comparison
from workbook.measure.question import Question
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage.answer import Answer, Block
from workbook.triage.check import ends, files
from workbook.triage.inquiry import Inquiry
from workbook.triage.intake.scripts import trial
from workbook.triage.intake.scripts.given import Runnable, as_workload
from workbook.triage.intake.sides import matching
from workbook.triage.intake.sides.wanted import Words
from workbook.triage.oracle import Lead
from workbook.triage.steps import advice, cells, changes, commits, line, releases, results, script
from workbook.triage.telling import sentences
from workbook.triage.telling.explanation import Explanation

Steps = Sequence[Callable[[Inquiry, Answer], None]]

# Each takes the inquiry and the answer so far, and adds to the answer. A sentence that one puts in
# a block's `notes` reaches the terminal, the JSON, the page and the comment.
FIRST_STEPS = [  # which may confirm the fault too
    advice.guess_pins,
    changes.find_culprits,
    advice.offer_pins,
    releases.find_first_bad,
]
STEPS = [
    cells.draw_cells,
    cells.follow_each_result,
    advice.find_advice,
    commits.find_first_bad,
    line.find_line,
    releases.find_adapted,
    commits.find_fix,
    results.compare_results,
    script.find_smallest,
    files.check_files,
]


def why(
    workload: Runnable,
    good: Subject | Words = None,
    bad: Subject | Words = None,
    *,
    repo: str | Path | None = None,
    measure: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
    score: str | None = None,
    loss: str | None = None,
    margin: float | None = None,
    profile: bool = True,
    shrink: bool = True,
    jobs: int | None = None,
    **settings: Unpack[matching.Settings],
) -> Explanation:
    """Why does the workload behave worse on `bad`? `repo` is a checkout of the likely culprit.

    It takes a workload, a script's path, a command or a function. The sides are subjects, or the
    words for them that `matched_subjects` takes, with the command's options as `settings`.
    """
    question = Question.from_options(
        measure or ALL, threshold, budget, rtol, atol, score, loss, margin
    ).for_a_search()
    if not (good or bad or settings):
        raise InputError("Say what differs: give a good and a bad side, or good_env and bad_env.")
    frozen = as_workload(workload)

    def inquire() -> Inquiry:
        subjects = matching.as_subjects(good, bad, frozen, **settings)
        return Inquiry(frozen, subjects, question, Path(repo) if repo else None, profile, shrink)

    with parallel.at_most(jobs):
        inquiry, answer = find_fault(frozen, inquire)
        try:
            take_steps(inquiry, answer)
        except KeyboardInterrupt:
            if not answer.blocks[0].smallest:  # to interrupt shrinking is to say "small enough"
                raise
    return Explanation.of(answer)


def find_fault(workload: Workload, inquire: Callable[[], Inquiry]) -> tuple[Inquiry, Answer]:
    """`inquire` makes the subjects, and does so again if a run shows that they lack something."""

    def attempt() -> tuple[Inquiry, Answer]:
        inquiry = inquire()
        with progress.step("Looking for the fault"):
            return inquiry, answer_to(ends.first_look(inquiry.cases, inquiry.question), inquiry)

    return trial.only_if_needed(workload, attempt)


def answer_to(comparison: Comparison, inquiry: Inquiry) -> Answer:
    answer = Answer(comparison, [Block(comparison, Lead.of(comparison, inquiry.question))])
    if comparison.verdict == "reproduced":
        progress.tell("What is wrong:", sentences.wrong(answer))
    return answer


def take_steps(
    inquiry: Inquiry, answer: Answer, first_steps: Steps = FIRST_STEPS, steps: Steps = STEPS
) -> None:
    """If this is interrupted, the answer holds all that was found until then."""
    if answer.comparison.verdict != "reproduced":
        cells.draw_cells(inquiry, answer)
        return
    for step in first_steps:
        step(inquiry, answer)
    searches = [search for culprit in answer.culprits for search in culprit.searches]
    confirmed, stands = ends.confirmed(answer.comparison, searches, inquiry.cases, inquiry.question)
    if not stands:
        vars(answer).update(vars(answer_to(confirmed, inquiry)))
        take_steps(inquiry, answer, first_steps, steps)
        return
    answer.confirm(confirmed)
    for step in steps:
        step(inquiry, answer)
