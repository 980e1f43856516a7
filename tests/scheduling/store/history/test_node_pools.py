from scheduling.models import Action
from scheduling.store.history import queries
from scheduling.store.history.descriptions import describe
from tests.support.builders import node, node_pool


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
