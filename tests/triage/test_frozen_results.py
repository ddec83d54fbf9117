"""`why` works when it is called, and its result is of the code that it was given."""

import dataclasses

import pytest

import workbook as wb
from workbook.subjects.child import Child


def test_nothing_that_happens_after_the_call_changes_the_answer(monkeypatch):
    workload = wb.Workload(source="import os\nassert os.environ['K'] == '1', 'old code'")
    stamp = workload.stamp
    cause = wb.why(workload, *(wb.Subject(env={"K": k}) for k in "12"), measure="error", budget=1)
    workload.become(wb.Workload(source="x = 1\ny = 2"))

    monkeypatch.setattr(Child, "start", lambda *_: pytest.fail("a process was started"))
    for name in dir(cause):  # as completion with the Tab key does
        getattr(cause, name)
    assert cause.made_by == stamp != workload.stamp
    assert [culprit["variable"] for culprit in cause.culprits] == ["K"]
    assert "line 2 (`assert os.environ" in cause.divergence.sentence
    assert "old code" in cause.comparison.cases.bad.workload.source
    for result in (cause, cause.changes, cause.divergence, cause.comparison):
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.made_by = {}
