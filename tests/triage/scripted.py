"""A world in which each side gives a run that is written down. No process starts."""

from dataclasses import replace

import pytest

from tests.measure.built import runs
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import MEASURES
from workbook.measure.comparison.result import Comparison
from workbook.measure.sides import Side


@pytest.fixture
def world(monkeypatch):
    """Call it with a function from a subject to its run. It lists the subjects asked about."""

    def scripted(run_of):
        asked = []

        def finding_of(cases, question):
            asked.append(cases.bad.subject)
            collected = runs(*(run_of(case.subject) for case in cases))
            sides = cases.map(lambda case: Side(case.subject.label, case))
            return MEASURES[question.measure].judge(replace(collected, sides=sides), question)

        def comparison_of(cases, question):
            found = finding_of(cases, question)
            results = {question.measure: found}
            return Comparison(
                sides=found.sides, question=question, results=results, runs=6, modules=None
            )

        monkeypatch.setattr(compare, "finding_of", finding_of)
        monkeypatch.setattr(compare, "comparison_of", comparison_of)
        return asked

    return scripted
