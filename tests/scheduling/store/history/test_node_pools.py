from scheduling.models import Action, Consequence
from scheduling.store.history import queries
from scheduling.store.history.descriptions import describe
from tests.support.builders import deployment, node, node_pool
from tests.support.pools import NODE_POOL


def test_a_node_pools_taints_enter_the_history_apart_from_the_nodes(store):
    store.list(node("n1"), node_pool("ml", "team=ml:NoSchedule"))
    store.list(node("n1", "x:NoSchedule"), node_pool("ml", "team=ai:NoSchedule"), node_pool("new", "y:NoSchedule"))
    store.watch([node("n1", "x:NoSchedule"), node_pool("ml")])

    on_pools = list(queries.records(queries.pool_changes(store.stored, queries.EVERYTHING)))
    assert [(each.pool, each.change, each.taint, each.previous, bool(each.after)) for each in on_pools] == [
        ("ml", "changed", "team=ai:NoSchedule", "team=ml:NoSchedule", True),
        ("ml", "removed", "team=ai:NoSchedule", None, False),
    ]
    assert [each.node for each in queries.changes(store.stored, queries.EVERYTHING)] == ["n1"]
    newest, _ = queries.actions(store.stored, queries.Filters(pool="ml"))
    assert describe(newest) == "team=ai:NoSchedule was removed from NodePool ml"
    assert Action.objects.count() == 3


def test_a_change_names_whom_it_left_with_no_node_to_wait_for(store):
    in_ml = {"selector": {NODE_POOL: "ml"}}
    rest = [node("n1"), deployment("train", **in_ml), deployment("tolerant", "team", **in_ml), deployment("web")]
    store.list(*rest, node_pool("ml"))
    store.watch([*rest, node_pool("ml", "soft:PreferNoSchedule", "team=ml:NoSchedule")])
    store.watch([*rest, node_pool("ml")])

    assert list(
        Consequence.objects.order_by("pk").values_list("kind", "workload", "action__key", "action__change")
    ) == [
        ("stranded", "Deployment/default/train", "team", "added"),
        ("unblocked", "Deployment/default/train", "team", "removed"),
    ]
