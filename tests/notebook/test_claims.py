import pytest

import workbook as wb
from tests.support import investigation, run_points
from workbook.notebook import markup


def test_lazy_evidence_is_fetched_only_without_a_reason_to_skip():
    fetched = []

    def evidence():
        fetched.append(wb.finding(True, "It holds."))
        return fetched[-1]

    skipped = wb.claim("a", "A", evidence, skipped="no GPU")
    assert (skipped.verdict, skipped.evidence, fetched) == ("skipped", None, [])
    checked = wb.claim("a", "A", evidence, skipped=None)
    assert checked.reproduced and [checked.evidence] == fetched
    assert [one.say("yes", "no", "unsure") for one in (checked, skipped)] == ["yes", "unsure"]


@pytest.mark.parametrize(
    ("parts", "verdict"),
    [
        ([True, True], "reproduced"),
        ([True, None], "inconclusive"),
        ([None, False], "not_reproduced"),
    ],
)
def test_a_finding_of_several_measurements_needs_them_all(parts, verdict):
    assert wb.finding([wb.finding(one, "") for one in parts], "All hold.").verdict == verdict


@pytest.mark.heavy
def test_loosely_typed_options_still_make_a_record_that_reads():
    cell = """
        import workbook as wb
        side = wb.Workload(source="def case(): return 1").on(wb.Subject())
        wb.claim("a", "A", wb.compare_values(side.named(1), side.named(2)), stand_in=n > 1 and "CPU")
        wb.claim("b", "B", wb.finding(True, "", value=1, unit=None), reported=float("inf"))
    """
    investigation(cell)
    run_points()
    assert wb.load("outputs").claim.tolist() == ["a", "b"]


def test_a_note_reaches_the_terminal_as_it_was_written():
    said = "Times were left out of `began`, and of 2*x_1 [s]."
    assert markup.to_text(markup.sentence(said)) == said
