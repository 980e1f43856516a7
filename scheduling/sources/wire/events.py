"""The Events that say why a pod has no node or no volume, was never made, or was preempted."""

from datetime import datetime

from msgspec import field

from scheduling.engine.model import controllers as controllers_model
from scheduling.engine.model.references import ObjectRef
from scheduling.sources.wire.common import Object, Wire, epoch
from scheduling.sources.wire.refusals import to_refusal

_AUTOSCALERS = ("cluster-autoscaler", "karpenter", "eks-auto-mode/compute")

_BINDING_REASONS = ("ProvisioningFailed", "ExternalProvisioning", "FailedBinding", "VolumeMismatch")
_LONGEST_MESSAGE = 1000
# A field selector cannot say "or", so it leaves out the commonest of the others.
FIELD_SELECTOR = (
    "involvedObject.kind!=Node,source!=kubelet,reason!=Scheduled,reason!=FailedScheduling,"
    "reason!=SuccessfulCreate,reason!=SuccessfulDelete,reason!=ScalingReplicaSet,"
    "reason!=Completed,reason!=SawCompletedJob"
)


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


def to_event(item: Event) -> controllers_model.Event | None:
    about = item.involved_object
    subject = ObjectRef(about.namespace, about.name).key
    at = epoch(item.last_timestamp or item.event_time or item.metadata.creation_timestamp)
    if item.reason == "FailedCreate":
        return controllers_model.Event(subject, item.reason, "", at, about.kind, to_refusal(item.message))
    if item.reason == controllers_model.PREEMPTED and about.kind == "Pod":
        return controllers_model.Event(subject, item.reason, "", at, about.kind)
    is_from_autoscaler = about.kind == "Pod" and (item.source.component or item.reporting_component) in _AUTOSCALERS
    is_about_binding = about.kind == "PersistentVolumeClaim" and item.reason in _BINDING_REASONS
    if is_from_autoscaler or is_about_binding:
        return controllers_model.Event(subject, item.reason, item.message[:_LONGEST_MESSAGE], at, about.kind)
    return None
