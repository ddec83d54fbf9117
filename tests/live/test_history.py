"""Which statements of the earlier cells a later one gets."""

import pytest

from workbook.live import history
from workbook.subjects.live import Outcome

FINE, SHOWN = Outcome([], None, None), Outcome([{"output_type": "execute_result"}], None, None)


def needed(cells, code):
    ran = []
    for number, cell in enumerate(cells):
        outcome = SHOWN if cell.endswith("# shown") else FINE
        ran += history.statements(number, cell, {"a": outcome})
    return list(history.as_cells(history.needed(ran, code)).values())


def test_a_name_inside_a_text_is_needed_too():
    assert needed(["limit = 2", "other = 3"], "query('a > @limit')") == ["limit = 2"]


def test_a_statement_counts_on_the_sides_that_finished_it():
    code = "a = 1; b = (\n  2)\n@cache\ndef f():\n    pass\n%env A=1\nf()\nc = 3"
    outcomes = {"old": Outcome([], None, 7), "new": Outcome([], None, 3)}
    assert [(one.code, one.sides) for one in history.statements(1, code, outcomes)] == [
        ("a = 1; b = (\n  2)", {"old", "new"}),
        ("@cache\ndef f():\n    pass", {"old"}),
        ("%env A=1", {"old"}),
    ]


def test_a_statement_keeps_its_line():
    assert needed(["y = 1\nz = 2\nx = 3"], "x") == ["\n\nx = 3"]


@pytest.mark.parametrize(
    "code, can",
    [
        ("df.plot()", True),
        ("import os\ndf = pd.read_csv('a')\ndf['b'] = 1\ndf.dropna(inplace=True)\ndf.plot()", True),
        ("df = df[1:]\ndf.plot()", False),
        ("old = n\nn = 2\ndf.plot()", False),
        ("for x in xs:\n    found.append(x)\n    x.plot()", False),
        ("open('log', 'a').write('x')\ndf.plot()", False),
    ],
)  # fmt: skip
def test_a_cell_is_repeated_only_if_it_starts_from_the_same(code, can):
    assert history.can_repeat(code, code.count("\n") + 1) == can


@pytest.mark.parametrize(
    "cells, kept",
    [
        (["x = [1]\ny = 2\nx.count(1)  # shown", "print(x)"], ["x = [1]"]),
        (["x = [1]", "x.append(2)", "x[0] = 5"], ["x = [1]", "x.append(2)", "x[0] = 5"]),
        (["x = old", "n = 2", "x = n", "x += 1"], ["n = 2", "x = n", "x += 1"]),
        (["import os, random", "random.seed(0)\nz = 1", "x = random.random()"], ["import os, random", "random.seed(0)", "x = random.random()"]),
    ],
)  # fmt: skip
def test_a_cell_needs_what_makes_or_changes_its_names(cells, kept):
    assert needed(cells, "len(x)") == kept
