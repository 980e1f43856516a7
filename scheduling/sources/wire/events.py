"""Autoscalers' Events."""

from datetime import datetime

from msgspec import field

from scheduling.engine.model import objects
from scheduling.engine.model.references import ObjectRef
from scheduling.sources.wire.common import Object, Wire, epoch

_AUTOSCALERS = ("cluster-autoscaler", "karpenter")

_LONGEST_MESSAGE = 1000


class Involved(Wire):
    kind: str = ""
    namespace: str = ""
    name: str = ""


class EventSource(Wire):
    component: str = ""


class Event(Object):
    involved_object: Involved = field(default_factory=Involved)
    source: EventSource = field(default_factory=EventSource)
    reporting_component: str = ""
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None
    event_time: datetime | None = None


def to_event(item: Event) -> objects.Event | None:
    pod = item.involved_object
    if pod.kind != "Pod" or (item.source.component or item.reporting_component) not in _AUTOSCALERS:
        return None
    at = epoch(item.last_timestamp or item.event_time or item.metadata.creation_timestamp)
    return objects.Event(ObjectRef(pod.namespace, pod.name).key, item.reason, item.message[:_LONGEST_MESSAGE], at)
