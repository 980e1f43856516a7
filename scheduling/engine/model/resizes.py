"""What a pod holds on its node during an in-place resize: the most of what it asks for, was given and has."""

from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.objects import Container, PodShape, Resources
from scheduling.engine.model.resources import container_millis, largest, total_requests

Millis = dict[str, int]


class Reported(Struct, frozen=True):
    """What the kubelet says of a container, or of a whole pod."""

    allocated: Millis = {}
    actuated: Millis | None = None  # None where the status has no `resources`

    @property
    def most(self) -> Millis:
        if not self.actuated or self.actuated == self.allocated:
            return self.allocated
        return largest(self.allocated, self.actuated)


class Resize(Struct, frozen=True):
    shape: PodShape
    containers: Mapping[str, Reported]
    whole: Reported
    is_infeasible: bool  # so what it asks for does not count

    @property
    def is_as_requested(self) -> bool:
        """A quick test that most pods pass."""
        if self.is_infeasible:
            return False
        if (
            self.whole.most
            and self.whole.most != container_millis(self.shape.containers) | self.shape.pod_request_millis
        ):
            return False
        return all(
            self.containers[container.name].most == container.request_millis
            for container in self.shape.containers
            if container.name in self.containers
        )

    def held_by_containers(self) -> Resources:
        """Each container counts with its own largest amounts."""
        containers = self._with_requests(self._most_of)
        pod_millis = {name: millis for name, millis in self._of_pod().items() if name in self.shape.pod_request_millis}
        return total_requests(containers, pod_millis, self.shape.overhead_millis)

    def held_by_totals(self) -> Resources:
        """The largest of three totals counts, so moving an amount between containers takes no more room."""
        if self.whole.allocated and self.whole.actuated:
            reported = self.whole.most
        else:
            allocated = container_millis(self._with_requests(self._allocated_to))
            actuated = container_millis(self._with_requests(self._actuated_for))
            reported = largest(allocated, actuated)
        total = largest(self._if_feasible(container_millis(self.shape.containers)), reported)
        return total_requests([Container("", request_millis=total)], self._of_pod(), self.shape.overhead_millis)

    def _of_pod(self) -> Millis:
        asked = self.shape.pod_request_millis
        if not asked or self.whole.actuated is None:
            return asked
        return largest(self._if_feasible(asked), self.whole.most)

    def _with_requests(self, requests_of: Callable[[Container, Reported], Millis]) -> list[Container]:
        return [
            replace(container, request_millis=requests_of(container, self.containers.get(container.name, Reported())))
            for container in self.shape.containers
        ]

    def _most_of(self, container: Container, reported: Reported) -> Millis:
        if reported.actuated is None or container.role == "init":
            return container.request_millis
        return largest(self._if_feasible(container.request_millis), reported.most)

    def _allocated_to(self, container: Container, reported: Reported) -> Millis:
        return reported.allocated or self._if_feasible(container.request_millis)

    def _actuated_for(self, container: Container, reported: Reported) -> Millis:
        return reported.actuated or self._allocated_to(container, reported)

    def _if_feasible(self, asked: Millis) -> Millis:
        return {} if self.is_infeasible else asked
