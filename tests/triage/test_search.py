from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbook.triage import search
from workbook.triage.going_back import one_that_works


def asking(judge):
    return lambda candidates: map(judge, candidates)


@given(st.integers(1, 40), st.integers(0, 40), st.sets(st.integers(1, 39)))
def test_the_search_of_a_row_ends_on_the_change(first_bad, more, unjudged):
    ask = asking(lambda i: None if i in unjudged else i >= first_bad)
    end = first_bad + more
    suspects = search.boundary(search.row(end + 1), end, ask)
    assert first_bad in suspects and set(suspects[:-1]) <= unjudged


@given(st.integers(1, 40), st.integers(1, 40))
def test_the_search_for_a_fix_ends_on_it(fixed, count):
    found = search.boundary_ahead(0, count, asking(lambda i: i >= fixed))
    assert found == ([fixed] if fixed < count else [])


@given(st.data(), st.integers(2, 30))
def test_the_search_of_a_history_keeps_the_culprit_and_nothing_that_was_judged(data, size):
    parents, ancestors = [[]], [{0}]
    for i in range(1, size):
        parents.append(data.draw(st.lists(st.integers(0, i - 1), min_size=1, max_size=2)))
        ancestors.append({i}.union(*(ancestors[one] for one in parents[i])))
    culprit = data.draw(st.sampled_from(sorted(ancestors[-1] - {0})))
    unjudged = data.draw(st.sets(st.integers(1, size)))
    ask = asking(lambda i: None if i in unjudged else culprit in ancestors[i])
    found = search.boundary(parents, size - 1, ask)
    assert culprit in found and set(found[:-1]) <= unjudged


@given(st.sets(st.integers(0, 29), min_size=1, max_size=3))
def test_delta_debugging_finds_the_items_that_fail_only_together(needed):
    *_, found = search.smallest(tuple(range(30)), search.subsets, asking(needed.issubset))
    assert set(found) == needed


def test_no_candidate_is_run_after_the_one_that_decides():
    asked = []
    assert search.first(range(9), asking(lambda i: asked.append(i) or i == 2)) == 2
    assert asked == [0, 1, 2]


@pytest.mark.parametrize(
    ("outcomes", "found"),
    [
        ("aaawww", 3),
        ("aaaaaaaaaw", 9),
        ("aaaaawoooo", 5),
        ("aaaaaowoo", 6),
        ("aaaaaooooo", None),
        ("", None),
    ],
)
def test_going_back_finds_what_works_even_between_two_strides(outcomes, found):
    words = {"w": "works", "a": "fails alike", "o": "fails in another way"}
    assert one_that_works(len(outcomes), asking(lambda i: words[outcomes[i]])) == found


@given(st.integers(1, 40), st.integers(0, 40), st.integers(1, 4))
def test_each_round_was_expected_in_the_one_before(first_bad, more, width):
    rounds, end = [], first_bad + more
    ask = asking(lambda i: i >= first_bad)
    search.boundary(search.row(end + 1), end, ask, width, lambda *told: rounds.append(told))
    assert bool(rounds) == (end > 1)
    for (_, later), (now, _) in pairwise(rounds):
        assert set(now) <= set(later)
