import pytest

from scheduling.engine.diagnosis.cause import find_cause
from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.diagnosis.node_groups import fitting_nodes, rejected_nodes
from scheduling.engine.matrix.cells import cell
from scheduling.engine.matrix.columns import group_columns, node_columns
from scheduling.engine.matrix.marks import Marker
from scheduling.engine.matrix.rows import pod_row
from scheduling.engine.plugins.registry import PLUGINS
from tests.support import builders as b
from tests.support.random_clusters import random_cluster

FITTING = {"fit", "avoided", "timed", "unknown"}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_cell_always_agrees_with_its_drill_down_and_with_the_diagnosis(seed):
    cluster = b.cluster(random_cluster(seed, (1, 34, 3), nodes=12, placed=30, waiting=60))
    pods = [pod for pod in cluster.objects.pods.values() if pod.unscheduled]
    states = set()
    for pod, diagnosis in zip(pods, diagnose_pods(cluster, pods, b.NOW), strict=True):
        row = pod_row(cluster, pod, taints_only=False)
        marker, cause = Marker(row), None if diagnosis.fits else find_cause(row.evaluation)
        assert not cause or marker.of_row.blocker.rule == cause.rule
        for group in group_columns(cluster):
            assert cell(row, group).fits == len(set(diagnosis.fits) & set(cluster.names_in(group.nodes)))
            for column in node_columns(cluster, group):
                state = cell(row, column).state
                rules = {
                    reason.rule for each in rejected_nodes(row.evaluation, column.nodes) for reason in each.reasons
                }
                assert (state in FITTING) == (column.node in diagnosis.fits) == (not rules)
                assert (state in FITTING) == bool(fitting_nodes(row.evaluation, column.nodes))
                assert (state == "repelled") == ("TaintToleration" in rules)
                mark = marker.of_cell(column)
                assert mark.blocker.rule in rules if mark else not rules
                states.add(state)
    assert states >= {"fit", "repelled", "refused"}


def test_autoscaler_timestamps_do_not_split_a_node_group():
    nodes = [b.node(f"n{n}", f"ToBeDeletedByClusterAutoscaler=170000000{n}:NoSchedule", pool="spot") for n in range(3)]
    assert [column.nodes.bit_count() for column in group_columns(b.cluster(nodes))] == [3]


def test_a_groups_id_is_the_same_after_other_nodes_come():
    def ids(*nodes):
        return {column.group.pool: column.id for column in group_columns(b.cluster(*nodes))}

    assert (
        ids(b.nodes("gpu", 1, "a:NoSchedule"))["gpu"]
        == ids(b.nodes("cpu", 2), b.nodes("gpu", 3, "a:NoSchedule"))["gpu"]
    )


def test_every_plugin_has_a_word_that_fits_in_a_cell():
    assert [plugin.name for plugin in PLUGINS if not 0 < len(plugin.word) <= 12] == []
