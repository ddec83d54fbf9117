from hypothesis import given
from hypothesis import strategies as st

from workbook.triage import strategies


@given(st.integers(1, 40), st.integers(0, 40), st.sets(st.integers(1, 39)))
def test_the_search_ends_on_the_change(first_bad, more, unjudged):
    def judge(i):
        return None if i in unjudged else i >= first_bad

    low, high = strategies.narrow(0, first_bad + more, judge, high_is_bad=True)
    assert low < first_bad <= high and set(range(low + 1, high)) <= unjudged


@given(st.integers(1, 40), st.integers(1, 40))
def test_the_search_for_a_fix_ends_on_it(fixed, count):
    found = strategies.first_good_after(0, count, lambda i: i < fixed)
    assert found == ((fixed - 1, fixed) if fixed < count else None)


@given(st.data(), st.integers(2, 30))
def test_the_search_of_a_history_keeps_the_culprit_and_nothing_that_was_judged(data, size):
    parents, ancestors = [[]], [{0}]
    for i in range(1, size):
        parents.append(data.draw(st.lists(st.integers(0, i - 1), min_size=1, max_size=2)))
        ancestors.append({i}.union(*(ancestors[one] for one in parents[i])))
    culprit = data.draw(st.sampled_from(sorted(ancestors[-1] - {0})))
    unjudged = data.draw(st.sets(st.integers(1, size)))
    found = strategies.narrow_graph(
        parents, size - 1, lambda i: None if i in unjudged else culprit in ancestors[i]
    )
    assert culprit in found and set(found[:-1]) <= unjudged


@given(st.sets(st.integers(0, 29), min_size=1, max_size=3))
def test_delta_debugging_finds_the_items_that_fail_only_together(needed):
    assert set(strategies.smallest(range(30), lambda chosen: needed <= set(chosen))) == needed
