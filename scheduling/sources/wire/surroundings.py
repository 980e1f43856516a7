"""Namespaces, autoscalers' Events, and what admission applies to new pods."""

from datetime import datetime

from msgspec import field

from scheduling.engine.model import objects
from scheduling.engine.model.selectors import from_labels
from scheduling.engine.model.taints import Toleration
from scheduling.sources.wire.common import Object, Quantities, Wire, epoch, to_millis

_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_LONGEST_MESSAGE = 1000


def to_namespace(item: Object) -> objects.Namespace:
    return objects.Namespace(item.metadata.uid, item.metadata.labels)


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
    return objects.Event(f"{pod.namespace}/{pod.name}", item.reason, item.message[:_LONGEST_MESSAGE], at)


class Scheduling(Wire):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class Overhead(Wire):
    pod_fixed: Quantities = {}


class RuntimeClass(Object):
    scheduling: Scheduling = field(default_factory=Scheduling)
    overhead: Overhead = field(default_factory=Overhead)


def to_runtime_class(item: RuntimeClass) -> objects.RuntimeClass:
    scheduling = item.scheduling
    return objects.RuntimeClass(
        from_labels(scheduling.node_selector), scheduling.tolerations, to_millis(item.overhead.pod_fixed)
    )


class WebhookRule(Wire):
    resources: tuple[str, ...] = ()


class Webhook(Wire):
    rules: tuple[WebhookRule, ...] = ()


class WebhookConfiguration(Object):
    webhooks: tuple[Webhook, ...] = ()


def to_webhook(item: WebhookConfiguration) -> objects.Webhook:
    resources = {resource for hook in item.webhooks for rule in hook.rules for resource in rule.resources}
    return objects.Webhook(mutates_pods=not resources.isdisjoint({"pods", "*", "*/*"}))
