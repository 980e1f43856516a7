"""Shapes in which every pod bears on every other, at two sizes: python -m benchmarks.scaling"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.bulk import Json
from benchmarks.measuring import report, run
from benchmarks.shapes import PODS_PER_NODE
from tests.support import builders as b
from tests.support.processes import PODFIT

_COMMANDS = (["audit"], ["explain", "-A"], ["what-if", "drain", "node-1"])


def _apart_from(pods: list[str], namespaces: list[str]) -> Json:
    term = {
        "topologyKey": b.HOST,
        "labelSelector": {"matchExpressions": [b.expression(text) for text in pods]},
        "namespaceSelector": {"matchExpressions": [b.expression(text) for text in namespaces]},
    }
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def _tenant_a_node(number: int) -> Iterator[Json]:
    tenant = f"tenant-{number}"
    affinity = _apart_from(["tenant Exists", f"tenant NotIn {tenant}"], [])
    yield b.namespace(tenant)
    for replica in range(PODS_PER_NODE):
        app = f"app-{replica % 5}"
        more = {"namespace": tenant, "owner": f"ReplicaSet/{app}", "affinity": affinity}
        yield b.pod(f"{app}-{replica}", on=f"node-{number}", labels={"tenant": tenant, "app": app}, **more)


def _namespace_a_pod(avoided: Callable[[str, str], Json]) -> Callable[[int], Iterator[Json]]:
    """Each team has a pod on each of three nodes."""

    def on_node(number: int) -> Iterator[Json]:
        for position in range(PODS_PER_NODE):
            name, team = f"user-{number}-{position}", f"team-{number // 3}-{position}"
            more = {"namespace": name, "owner": "ReplicaSet/desk", "affinity": avoided(name, team)}
            yield b.namespace(name, {"team": team, "tier": "desks"})
            yield b.pod(
                "desk", on=f"node-{number}", labels={"app": "desk", "team": team, "slot": str(position)}, **more
            )

    return on_node


SHAPES = {
    "a tenant a node": _tenant_a_node,
    "a namespace a pod, apart by pods' labels": _namespace_a_pod(
        lambda name, team: _apart_from(["app In desk", f"team In {team}"], ["tier In desks"])
    ),
    "a namespace a pod, apart by namespaces' labels": _namespace_a_pod(
        lambda name, team: _apart_from(["app In desk"], ["tier In desks", f"team In {team}"])
    ),
    "a namespace a pod, apart from all other namespaces": _namespace_a_pod(
        lambda name, team: _apart_from(
            [f"slot In {name.rpartition('-')[2]}"], ["tier In desks", f"kubernetes.io/metadata.name NotIn {name}"]
        )
    ),
}


def write_dump(shape: str, size: int, path: Path) -> None:
    nodes = [b.node(f"node-{number}", zone=f"zone-{number % 3}") for number in range(size + 1)]
    path.write_text(b.dump_text(nodes, [list(SHAPES[shape](number)) for number in range(size)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100, help="the smaller cluster's nodes")
    size = parser.parse_args().size
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.json"), Path(folder, "large.json")
        for shape in SHAPES:
            print(f"{shape}: {size:,} nodes, and {size * 10:,}")
            write_dump(shape, size, small)
            write_dump(shape, size * 10, large)
            for command in _COMMANDS:
                first, second = (run([*PODFIT, *command, "--from", path], os.environ) for path in (small, large))
                report(" ".join(command), f"{first}; {second}", f"{second.seconds / first.seconds:.1f} times")


if __name__ == "__main__":
    main()
