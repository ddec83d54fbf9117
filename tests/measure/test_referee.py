"""No verdict contradicts what a person sees who runs both sides by hand."""

import pytest

from benchmarks import referee


def check(form, parts, is_planted):
    differ, verdict, sentence = referee.verdicts(form, parts)
    assert differ == is_planted and not referee.contradicts(differ, verdict), sentence
    assert is_planted or verdict == "not_reproduced", sentence


@pytest.mark.parametrize("seed", range(4))
def test_scripts(seed):
    check("script", *referee.pieces(seed))


@pytest.mark.parametrize("piece", referee.FROM_THE_CLOCK)
def test_values_that_come_from_the_clock(piece):
    check("script", [referee.HARMLESS[0], piece], is_planted=True)


@pytest.mark.heavy
@pytest.mark.parametrize("seed", [4, 5])
@pytest.mark.parametrize("form", referee.FORMS[1:])
def test_notebooks_suites_commands_and_locks(form, seed):
    check(form, *referee.pieces(seed, referee.IN_SUITES if form == "suite" else referee.PLANTED))


@pytest.mark.heavy
def test_a_time_that_a_command_prints_is_no_result():
    check("command", [referee.HARMLESS[0]], is_planted=False)
