"""Times diagnoses and placements where every node has eight GPUs, each with a serial number, given by claim."""

import time
from collections.abc import Callable

import click
from msgspec.structs import replace

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.workloads.incoming import incoming_for_template
from tests.support import builders as b
from tests.support import devices as d

_GPUS = 8
_HELD = 3
_PLACED = 1000


@click.command(help=__doc__)
@click.option("--nodes", type=click.IntRange(min=1), default=5000, show_default=True)
def main(nodes: int) -> None:
    cluster = b.cluster(
        d.device_class(),
        d.template("gpu", d.ask(f"{d.ATTRIBUTES}.model == 'h100'")),
        d.template("whole", d.ask(count=_GPUS)),
        b.deployment("serve", **d.from_template()),
        b.pod("train", **d.from_template("whole")),
        [_node(f"gpu-{number}") for number in range(nodes)],
        version="v1.36.0",
    )
    blocked = [cluster.objects.pods["default/train"]]
    template = incoming_for_template(cluster, cluster.objects.controllers["Deployment/default/serve"])
    replicas = [replace(template, pod=replace(template.pod, name=f"new-{number}")) for number in range(_PLACED)]
    _report("the first diagnosis", lambda: diagnose_pods(cluster, blocked, b.NOW))
    _report("a later one", lambda: diagnose_pods(cluster, blocked, b.NOW))
    _report(f"placing {_PLACED:,} pods", lambda: Simulator(cluster).place_all(replicas))


def _node(name: str) -> list[object]:
    devices = [d.device(f"gpu-{number}", model="h100", uuid=f"{name}-{number}") for number in range(_GPUS)]
    objects = [b.node(name), d.resource_slice(name, *devices)]
    for number in range(_HELD):
        pod = f"on-{name}-{number}"
        objects += [b.pod(pod, on=name, **d.from_template()), d.holding(pod, name, f"gpu-{number}")]
    return objects


def _report(what: str, work: Callable[[], object]) -> None:
    start = time.process_time()
    work()
    click.echo(f"{what}: {(time.process_time() - start) * 1000:,.0f} ms of CPU")


if __name__ == "__main__":
    main()
