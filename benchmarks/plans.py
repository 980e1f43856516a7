"""Times plans on a made-up cluster, in which half of the Deployments have a disruption budget."""

import tempfile
import time
from pathlib import Path
from statistics import median

import click

from benchmarks.from_files import write_dump
from benchmarks.measuring import report
from scheduling.engine.indexes.node_index import nodes_by_label_value
from scheduling.engine.indexes.pools import pools
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.budgets import Budget, BudgetSpec
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.selectors import from_labels
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.runner import run_plan
from scheduling.engine.plans.steps import AddNodes, Drain, Fail, SetTaints, Step
from scheduling.engine.simulation.allowance import is_healthy
from scheduling.engine.workloads.grouping import Workload, pods_of, workloads
from scheduling.sources.files.dumps import Dump
from scheduling.tuning import collect_garbage_rarely

_NODES_DRAINED_ALONE = 9


@click.command(help=__doc__)
@click.option("--nodes", type=click.IntRange(min=100), default=5000, show_default=True)
def main(nodes: int) -> None:
    time_plans(_cluster(nodes))


def time_plans(cluster: Cluster) -> None:
    cold, *warm = cluster.names_in(pools(cluster)["general"])[: 1 + _NODES_DRAINED_ALONE]
    zone = f"{ZONE}={min(nodes_by_label_value(cluster, ZONE))}"
    print(f"{len(cluster.names):,} nodes and {len(cluster.objects.pods):,} pods, in seconds of CPU")
    _report(cluster, "one node's drain, the first on a snapshot", Drain(nodes=(cold,)))
    seconds = median(_timed(cluster, Drain(nodes=(name,)))[0] for name in warm)
    report("one node's drain, later ones", f"{seconds:.3f} s", "target 0.1 s")
    _report(cluster, "a zone's drain", Drain(selector=zone), "target 10 s")
    _report(cluster, "a zone fails", Fail(selector=zone))
    _report(cluster, "NoExecute on the largest pool", SetTaints(pool="general", taints=("x:NoExecute",)), "target 1 s")
    _report(cluster, "100 new nodes", AddNodes(like="general", count=100))


def _report(cluster: Cluster, title: str, step: Step, target: str = "") -> None:
    seconds, preview = _timed(cluster, step)
    report(title, f"{seconds:.2f} s, {len(preview.evicted):,} evicted, {preview.outcome}", target)


def _timed(cluster: Cluster, step: Step) -> tuple[float, Preview]:
    began = time.process_time()
    preview = run_plan(cluster, Plan((step,)))
    return time.process_time() - began, preview


def _cluster(nodes: int) -> Cluster:
    dump = Dump()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dump.json")
        write_dump("mixed", nodes, path, seed=1)
        with path.open("rb") as file:
            dump.add_file(path.name, file)
    cluster = Cluster.of(dump.objects, dump.facts())
    deployments = [each for each in workloads(cluster).values() if each.kind == "Deployment" and each.shapes]
    budgets = {each.subject: _one_at_a_time(cluster, each) for each in deployments[::2]}
    cluster = cluster.apply(Delta(Objects(budgets=budgets)))
    collect_garbage_rarely()  # as the server does
    return cluster


def _one_at_a_time(cluster: Cluster, workload: Workload) -> Budget:
    ready = sum(map(is_healthy, pods_of(cluster, workload)))
    selector = from_labels(cluster.objects.shapes[workload.shapes[0]].labels)
    return Budget(selector=selector, spec=BudgetSpec(min_available=max(0, ready - 1)), sync="current")


if __name__ == "__main__":
    main()
