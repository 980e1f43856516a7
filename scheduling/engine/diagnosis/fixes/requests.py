"""Edits that lower a container's request."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.edit import Cost, Edit, ShapeEdit, authored_shape
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Container, PodShape
from scheduling.engine.model.quantity import in_scheduler_units, readable
from scheduling.engine.model.resources import total_requests
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.node_resources_fit import most_free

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
    excess = shape.requests[resource] - most_free(evaluation.cluster, evaluation.incoming, resource, nodes)
    step = _REQUEST_STEPS[resource]
    lowered = (asked - excess) // step * step
    if lowered <= 0 or lowered < asked * _SMALLEST_SHARE:
        return
    amounts = f"from {readable(resource, asked)} to {readable(resource, lowered)}"
    yield Edit(
        f"lower the {resource} request of container {container.name} {amounts}",
        Cost.LOWER_REQUEST,
        _requesting(container.name, resource, lowered),
        note="Lower a request only if the container can really live with less.",
    )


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
