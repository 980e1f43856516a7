"""A manifest's HorizontalPodAutoscalers and KEDA's ScaledObjects, which overrule a workload's replicas."""

from typing import NamedTuple

from msgspec import field

from scheduling.engine.errors import InputError
from scheduling.engine.model.references import WorkloadRef
from scheduling.sources.files.custom_kinds import Parsed
from scheduling.sources.wire.common import Int32, Object, OwnerReference, Wire, group_of, to_owner
from scheduling.sources.wire.decoding import decode_parsed

_HORIZONTAL = ("autoscaling", "HorizontalPodAutoscaler")
_KEDA = ("keda.sh", "ScaledObject")


class _Target(Wire):
    name: str = ""
    kind: str = "Deployment"
    api_version: str = ""


class _Spec(Wire):
    scale_target_ref: _Target = field(default_factory=_Target)
    min_replicas: Int32 = 1
    max_replicas: Int32 = 2**31 - 1
    min_replica_count: Int32 = 0
    max_replica_count: Int32 = 100


class _Autoscaler(Object):
    spec: _Spec = field(default_factory=_Spec)


class Autoscaler(NamedTuple):
    target: str  # a workload's key
    fewest: int
    most: int


def autoscaler_in(item: Parsed, usual_namespace: str) -> Autoscaler | None:
    sort = (group_of(str(item.get("apiVersion") or "autoscaling/v2")), item["kind"])
    if sort not in (_HORIZONTAL, _KEDA):
        return None
    wire = decode_parsed(_Autoscaler, item)
    spec, target = wire.spec, wire.spec.scale_target_ref
    owner = to_owner(OwnerReference(target.kind, target.name, target.api_version))
    assert owner
    key = WorkloadRef(owner.kind, wire.metadata.namespace or usual_namespace, owner.name).key
    if sort == _KEDA:
        autoscaler = Autoscaler(key, spec.min_replica_count, spec.max_replica_count)
    else:
        autoscaler = Autoscaler(key, spec.min_replicas, spec.max_replicas)
    if not 0 <= autoscaler.fewest <= autoscaler.most:
        raise InputError("its fewest replicas must be from 0 to its most")
    return autoscaler
