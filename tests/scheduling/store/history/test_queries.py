import pytest

from scheduling.store.history import queries
from scheduling.store.history.queries import Filters
from tests.scheduling.store.recorder import Recorder
from tests.support.builders import node

FLAKY = "flaky:NoExecute"
SPOT = "spot:NoSchedule"


@pytest.mark.parametrize("few_actions", [0, 100], ids=["by time", "by action"])
@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (Filters(key="spot"), [("added", SPOT)]),
        (Filters(effect="NoSchedule"), [("added", SPOT)]),
        (Filters(change="removed"), [("removed", FLAKY), ("removed", FLAKY)]),
        (Filters(change="flapping"), [("added", FLAKY), ("removed", FLAKY)]),
        (Filters(change="lost"), []),
    ],
)
def test_a_filter_finds_the_clusters_own_changes(store, monkeypatch, few_actions, filters, expected):
    monkeypatch.setattr(queries, "_FEW_ACTIONS", few_actions)
    for recorder in (store, Recorder("other")):
        recorder.list(node("n"))
        recorder.watch([node("n", FLAKY)], [node("n")], [node("n", FLAKY)], [node("n", SPOT)])
    assert list(queries.changes(store.stored, filters).values_list("change", "taint")) == expected


def test_tainted_pools_include_those_that_are_gone(store):
    store.list(node("a", SPOT, pool="spot"), node("b", FLAKY, pool="gpu"), node("c", pool="general"))
    store.list(node("b", FLAKY, pool="gpu"), node("c", pool="general"))
    assert queries.tainted_pools(store.stored) == {"spot", "gpu"}
