"""Services, of which the scheduler reads only the selector."""

from msgspec import field

from scheduling.engine.model import objects
from scheduling.engine.model.selectors import from_labels
from scheduling.sources.wire.common import Object, Wire


class ServiceSpec(Wire):
    selector: dict[str, str] = {}


class Service(Object):
    spec: ServiceSpec = field(default_factory=ServiceSpec)


def to_service(item: Service) -> objects.Service:
    return objects.Service(from_labels(item.spec.selector))
