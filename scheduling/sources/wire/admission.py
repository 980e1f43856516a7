"""Namespaces, and what admission applies to new pods."""

from msgspec import field

from scheduling.engine.model import admission as admission_model
from scheduling.engine.model.selectors import from_labels
from scheduling.engine.model.taints import Toleration
from scheduling.sources.wire.common import Object, Quantities, Wire, to_millis


def to_namespace(item: Object) -> admission_model.Namespace:
    return admission_model.Namespace(item.metadata.uid, item.metadata.labels)


class Scheduling(Wire):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class Overhead(Wire):
    pod_fixed: Quantities = {}


class RuntimeClass(Object):
    scheduling: Scheduling = field(default_factory=Scheduling)
    overhead: Overhead = field(default_factory=Overhead)


def to_runtime_class(item: RuntimeClass) -> admission_model.RuntimeClass:
    scheduling = item.scheduling
    return admission_model.RuntimeClass(
        from_labels(scheduling.node_selector), scheduling.tolerations, to_millis(item.overhead.pod_fixed)
    )


class WebhookRule(Wire):
    resources: tuple[str, ...] = ()


class Webhook(Wire):
    rules: tuple[WebhookRule, ...] = ()


class WebhookConfiguration(Object):
    webhooks: tuple[Webhook, ...] = ()


def to_webhook(item: WebhookConfiguration) -> admission_model.Webhook:
    resources = {resource for hook in item.webhooks for rule in hook.rules for resource in rule.resources}
    return admission_model.Webhook(mutates_pods=not resources.isdisjoint({"pods", "*", "*/*"}))
