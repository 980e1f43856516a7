"""Edits that lower a container's request."""

from bisect import bisect_left
from collections.abc import Iterator
from heapq import nlargest

from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.edit import Cost, Edit, ShapeEdit, authored_shape
from scheduling.engine.diagnosis.siblings import waiting_alike, waiting_pods
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Container, PodShape
from scheduling.engine.model.quantity import in_scheduler_units, readable
from scheduling.engine.model.resources import total_requests
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.node_resources_fit import free_on_each, most_free

# Requests are lowered to round figures, and never to less than this share of what the author asked for.
_REQUEST_STEPS = {"cpu": 10, "memory": 2**20, "ephemeral-storage": 2**20}
_SMALLEST_SHARE = 0.25


def edits_for_request(evaluation: Evaluation, resource: str, nodes: NodeSet) -> Iterator[Edit]:
    shape = evaluation.incoming.shape
    if resource not in _REQUEST_STEPS or resource in shape.pod_request_millis:
        return
    container = _largest_authored_container(evaluation, resource)
    if not container:
        return
    asked = in_scheduler_units(resource, container.request_millis.get(resource, 0))
    beside_it = shape.requests[resource] - asked
    step = _REQUEST_STEPS[resource]
    for room, note in _rooms_to_aim_for(evaluation, resource, nodes):
        lowered = (room - beside_it) // step * step
        if lowered > 0 and lowered >= asked * _SMALLEST_SHARE:
            amounts = f"from {readable(resource, asked)} to {readable(resource, lowered)}"
            yield Edit(
                f"lower the {resource} request of container {container.name} {amounts}",
                Cost.LOWER_REQUEST,
                _requesting(container.name, resource, lowered),
                note=note,
                gives_up=f"{readable(resource, asked - lowered)} {resource} that it may need",
            )
            return


def _rooms_to_aim_for(evaluation: Evaluation, resource: str, nodes: NodeSet) -> Iterator[tuple[int, str]]:
    """The request at which all the pods fit. Failing that, the one at which one does, with a note that says so."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    if is_daemon(incoming.shape):
        waiting_on = cluster.node_set(pod.pin for pod in waiting_pods(cluster, incoming.shape))
        yield min(free_on_each(cluster, incoming, resource, nodes | waiting_on)), ""
        note = "That is still too much for some of its nodes."
    else:
        pods = len(waiting_alike(cluster, incoming))
        if pods > 1:
            yield _largest_share(free_on_each(cluster, incoming, resource, nodes), pods), ""
        note = f"That makes room for only some of the {pods:,} pods that wait." if pods > 1 else ""
    yield most_free(cluster, incoming, resource, nodes), note


def _largest_share(free: list[int], pods: int) -> int:
    """The largest request of which nodes with so much room hold this many."""
    roomiest = nlargest(pods, (max(0, amount) for amount in free))

    def is_too_large(request: int) -> bool:
        return sum(amount // request for amount in roomiest) < pods

    return bisect_left(range(1, roomiest[0] + 1), True, key=is_too_large)


def _largest_authored_container(evaluation: Evaluation, resource: str) -> Container | None:
    authored = {container.name for container in authored_shape(evaluation).containers}
    editable = [container for container in evaluation.incoming.shape.containers if container.name in authored]
    return max(editable, key=lambda container: container.request_millis.get(resource, 0), default=None)


def _requesting(container_name: str, resource: str, amount: int) -> ShapeEdit:
    millis = amount if resource == "cpu" else amount * 1000

    def edit_container(container: Container) -> Container:
        if container.name != container_name:
            return container
        return replace(container, request_millis=container.request_millis | {resource: millis})

    def edit_shape(shape: PodShape) -> PodShape:
        containers = tuple(map(edit_container, shape.containers))
        requests = total_requests(containers, shape.pod_request_millis, shape.overhead_millis)
        return replace(shape, containers=containers, requests=requests)

    return edit_shape
