"""The comment to post: on the user's own project for its suite, and else on the guilty one."""

import platform
import shlex

from workbook.credentials import hidden_in_text
from workbook.errors import INSTALLED_AT
from workbook.measure.comparison.measures import ERROR
from workbook.notebook import display
from workbook.notebook.markup import fenced, sentence
from workbook.report import comment
from workbook.triage.answer import Answer
from workbook.triage.telling import bug_report, sentences


def of(answer: Answer) -> str:
    parts = _on_the_project(answer) if answer.comparison.survey else bug_report.parts(answer)
    return hidden_in_text(INSTALLED_AT.sub("", comment.fitted(parts)))


def _on_the_project(answer: Answer) -> list[str]:
    """Its readers have the tests, and want to know what to change."""
    side = answer.comparison.sides.bad
    suffer = "fail" if answer.comparison.lead == ERROR.name else "do worse"
    python = side.case.subject.environment.python_version
    return [
        f"### This project's tests {suffer} with {sentence(side.label)}",
        *display.first_screen(sentences.brief(answer)),
        f"They were run with Python {python} ({platform.system()} {platform.machine()}):",
        fenced(shlex.join(side.case.kind.command), "sh"),
    ]
