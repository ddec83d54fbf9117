"""What `%sides` and `%%sides` take, and what they refuse."""

from pathlib import Path

import pytest

import workbook as wb
from workbook.errors import InputError
from workbook.live import arguments
from workbook.live.session import workload_of


def subjects(line, **variables):
    return arguments.subjects(line, variables, workload_of("pass", Path.cwd()))


def test_a_side_is_packages_variables_and_a_device(index):
    index("tally", {"1.0": "", "2.0": "", "3.0": ""})
    index("extra", {"1.0": ""})
    line = "tally==$old 'tally==2.0 MODE=fast cpu' --with extra $last --env ALL=1  # a remark"
    made = subjects(line, old="1.0", last=["tally==3.0", "MODE=a b"])
    assert [(one.packages, one.env, one.device) for one in made] == [
        ({"tally": "1.0", "extra": "1.0"}, {"ALL": "1"}, None),
        ({"tally": "2.0", "extra": "1.0"}, {"ALL": "1", "MODE": "fast"}, "cpu"),
        ({"tally": "3.0", "extra": "1.0"}, {"ALL": "1", "MODE": "a b"}, None),
    ]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("a==1", "two sides"),
        ("a==1 $missing", "missing"),
        ("a=1.0 a=2.0", "two equals signs"),
        ("a==1 'a==2", "quotes"),
        ("a==1 a==2 --time", "--time"),
        ("$subject a==1", "every side"),
        ("$subject $subject --with a", "--with"),
        ("a==1 $subjects", "one side"),
        ("1.0 2.0", "names no package"),
    ],
)
def test_bad_sides_are_refused(line, cause):
    with pytest.raises(InputError, match=cause):
        subjects(line, subject=wb.Subject(), subjects=[wb.Subject()])


@pytest.mark.parametrize(
    "line",
    ["--time --why", "--budget 3", "--time --rtol 1", "--time f(x)", "x = 1", "--time --budget a"],
)
def test_bad_options_of_a_cell_are_refused(line):
    with pytest.raises(InputError):
        arguments.of_cell(line, {})
