"""The poll against a plain count."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from nad_agent.incidents.majority import Majority


@given(st.lists(st.integers(0, 3) | st.just(0), min_size=1))
def test_a_few_values_are_counted_exactly(values):
    poll, counts = Majority(), Counter(values)
    for value in values:
        poll.add(value)
    most = max(counts.values())
    assert (poll.counts, poll.total, counts[poll.leader]) == (counts, len(values), most)
    assert poll.is_settled == (most >= 0.9 * len(values))


def test_a_steady_value_outlasts_endless_strays():
    poll = Majority()
    for stray in range(1000):
        poll.add(stray)
        poll.add("steady")
    assert (poll.leader, poll.counts["steady"]) == ("steady", 1000)
    assert len(poll.counts) <= 64
