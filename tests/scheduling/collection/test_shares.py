import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from scheduling.collection import shares
from scheduling.collection.shares import Membership
from scheduling.models import Follower

pytestmark = pytest.mark.django_db
FLEET = [f"cluster-{number}" for number in range(50)]


def settle(*members):
    """Each one's share, after some turns in any order. It must then stay as it is."""
    rng = random.Random(len(members))
    for _ in range(4):
        for member in rng.sample(members, len(members)):
            member.share()
    settled = [set(member.share()) for member in members]
    assert [set(member.share()) for member in members] == settled
    assert set(Counter(name for share in settled for name in share).values()) == {1}
    return settled


def test_one_that_joins_late_gets_an_even_share_and_no_other_cluster_moves():
    first, second, third = (Membership(FLEET) for _ in range(3))
    assert settle(first) == [set(FLEET)]
    halves = settle(first, second)
    assert list(map(len, halves)) == [25, 25]
    thirds = settle(first, second, third)
    assert sorted(map(len, thirds)) == [16, 17, 17]
    assert (thirds[0] < halves[0], thirds[1] < halves[1]) == (True, True)


def test_the_share_of_one_that_dies_or_leaves_is_divided():
    first, second, third = members = [Membership(FLEET) for _ in range(3)]
    thirds = settle(*members)
    Follower.objects.filter(pk=third._id).update(alive_until=datetime(2000, 1, 1, tzinfo=UTC))
    halves = settle(first, second)
    assert (list(map(len, halves)), thirds[0] < halves[0], thirds[1] < halves[1]) == ([25, 25], True, True)
    second.leave()
    assert settle(first) == [set(FLEET)]


def test_none_gets_a_cluster_that_it_is_not_set_up_for():
    assert settle(Membership(["a", "b", "c", "d"]), Membership(["a"])) == [{"b", "c", "d"}, {"a"}]


def test_a_cluster_that_one_cannot_reach_goes_to_another_but_not_back_and_forth(monkeypatch):
    monkeypatch.setattr(shares, "_FAILING_AFTER_SECONDS", 0)
    first, second = Membership(["a"]), Membership(["a"])
    settle(first)
    assert settle(first, second) == [{"a"}, set()]
    first.note_failure("a")
    assert settle(first, second) == [set(), {"a"}]
    second.note_failure("a")
    assert settle(first, second) == [set(), {"a"}]
