"""Replicas beyond those that are worth placing one at a time."""

from msgspec.structs import replace

from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.plugins.in_tree.node_resources_fit import free_on_each
from scheduling.engine.release.applied import Applied
from scheduling.engine.release.stage import Stage

_MOST_FOLLOWED = 5000
_MOST_FOLLOWED_FOR_RESOURCES = 500


def followed_replicas(workload: Applied) -> int:
    """How many are placed one at a time."""
    if workload.controller.kind == "DaemonSet":
        return workload.wanted
    most = _MOST_FOLLOWED_FOR_RESOURCES if workload.only_takes_resources else _MOST_FOLLOWED
    return min(workload.wanted, max(most, len(workload.old_pods)))


def place_in_bulk(stage: Stage, workload: Applied, incoming: IncomingPod, pods: int) -> int:
    """Returns how many have room. That is exact if they only take resources, and otherwise the most that may fit."""
    evaluation = evaluate(stage.fork, incoming)
    if not (evaluation.fits and pods):
        return 0
    nodes = evaluation.fits
    if incoming.shape.spread:
        nodes = stage.fork.everywhere & ~evaluation.rejected_even_empty
    needs = {"pods": 1} | {resource: amount for resource, amount in incoming.shape.requests.items() if amount}
    by_resource = [
        [max(0, free // amount) for free in free_on_each(stage.fork, incoming, resource, nodes)]
        for resource, amount in needs.items()
    ]
    rooms = [min(room_by_resource) for room_by_resource in zip(*by_resource, strict=True)]
    room_left = sum(rooms)
    placed = to_place = min(pods, room_left)
    for node, room in zip(stage.fork.names_in(nodes), rooms, strict=True):
        share = to_place * room // room_left if room else 0
        to_place -= share
        room_left -= room
        if share:
            # One pod stands for all of them on the node. Its own place is counted apart.
            held = {resource: amount * share for resource, amount in needs.items()} | {"pods": share - 1}
            name = f"{workload.controller.name}-on-{node}"
            stage.fork.add_pod(replace(incoming.pod, name=name, node=node, phase="Running", held=held))
    return placed
