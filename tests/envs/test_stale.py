from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from explore_envs.stale import StaleScore, stale_share


def scores(walk):
    stale = StaleScore(walk[0])
    values = [stale.value]
    for place in walk[1:]:
        assert stale.move(place) == (stale.value > values[-1])
        values.append(stale.value)
    return values


@pytest.mark.parametrize(
    ("walk", "expected"),
    [("ABCBA", "00000"), ("ABCBABC", "0000023"), ("ABCDABCDA", "000011112"), ("MUMDMUMD", "00001245")],
)
def test_worked_examples(walk, expected):
    assert scores(walk) == list(map(int, expected))


@given(st.text("ABCDE", min_size=1, max_size=40))
def test_equals_the_formula(walk):
    edges, visits = Counter(map(frozenset, pairwise(walk))), Counter(walk)
    excess = sum(max(count - 2, 0) for count in [*edges.values(), *visits.values()])
    assert scores(walk)[-1] == len(edges) - len(visits) + 1 + excess


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ("", None),
        ("AAA", None),
        ("ABCD", 0),
        ("ABABAB", 2 / 5),
        ("AABBABAAB", 2 / 5),  # staying is not a move
        ("ABABCBAB", 0),  # reaching C wipes the slate
        ("ABCABC", 1 / 5),  # one loop closed
    ],
)
def test_stale_share(places, expected):
    assert stale_share(iter(places)) == expected
