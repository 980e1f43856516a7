import pytest

from scheduling.engine.matrix.columns import group_columns
from scheduling.engine.model.cluster import derived
from scheduling.engine.model.delta import Delta, Objects
from tests.support import builders as b


def test_keyword_arguments_are_part_of_a_cached_answers_key():
    @derived()
    def named(cluster, *, prefix):
        return [prefix + name for name in cluster.names]

    cluster = b.cluster(b.node("n1"))
    assert (named(cluster, prefix="a"), named(cluster, prefix="b")) == (["an1"], ["bn1"])


def test_a_table_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="no table nodepools"):
        derived("nodepools")


def test_the_matrixs_columns_are_worked_out_again_when_a_node_pool_changes():
    before = b.cluster(b.node("n1"))
    node_pools = b.cluster(b.node("n1"), b.node_pool("gpu")).objects.node_pools
    columns = group_columns(before)
    assert group_columns(before.apply(Delta(Objects(node_pools=node_pools)))) is not columns
