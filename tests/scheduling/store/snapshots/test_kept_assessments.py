import pytest
from msgspec.structs import replace

from scheduling.models import Snapshot
from scheduling.store.snapshots import assessments, kept_assessments, states
from tests.support import builders as b


@pytest.fixture
def large(store, monkeypatch):
    """Each of five snapshots has one more stranded pod. The first and the fourth are bases."""
    monkeypatch.setattr(kept_assessments, "_LEAST_WORKLOADS", 1)
    monkeypatch.setattr(kept_assessments, "_SNAPSHOTS_WITH_ONE_BASE", 2)
    for count in range(1, 6):
        store.list(b.node("n1", "a:NoSchedule"), [b.pod(f"app-{number}", on="n1") for number in range(count)])
    return store.stored


def kept(stored):
    return [kept_assessments.find(stored, snapshot) for snapshot in stored.snapshots.order_by("number")]


def worked_out(stored, number):
    snapshot = stored.snapshots.get(number=number)
    return assessments.assess_at(stored, states.state_of(stored, number, snapshot.state), snapshot.taken_at)


def test_each_is_what_assessing_its_snapshot_gives(large):
    assert list(large.snapshots.order_by("number").values_list("assessment_base", flat=True)) == [1, 1, 1, 4, 4]
    assert kept(large) == [worked_out(large, number) for number in range(1, 6)]
    assert [len(assessment.trouble()) for assessment in kept(large)] == [1, 2, 3, 4, 5]


def test_a_past_assessment_then_needs_no_cluster(large, monkeypatch):
    monkeypatch.setattr(states, "state_of", lambda *_: pytest.fail("It loaded the cluster."))
    assert len(assessments.past_assessment(large, large.snapshots.get(number=2)).trouble()) == 2


def test_one_whose_base_is_pruned_is_not_found(large):
    Snapshot.objects.filter(number=1).delete()
    assert [bool(assessment) for assessment in kept(large)] == [False, False, True, True]


def test_one_that_another_version_wrote_is_worked_out_again(large):
    Snapshot.objects.filter(number=1).update(assessment=b"\0of another version")
    assert assessments.past_assessment(large, large.snapshots.get(number=2)) == worked_out(large, 2)


def test_none_outlives_the_policy_that_it_was_made_under(large, settings):
    settings.PODFIT_POLICY = replace(settings.PODFIT_POLICY, reserved_pools=("gpu",))
    assert kept(large) == [None] * 5


def test_a_small_cluster_keeps_none(store):
    store.list(b.node("n1"), b.pod("app", on="n1"))
    assert Snapshot.objects.get().assessment is None
