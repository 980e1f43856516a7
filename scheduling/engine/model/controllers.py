"""The objects that own pods, and what is said of them in Events."""

from typing import Literal

from msgspec import field

from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.objects import (
    ClaimUse,
    Owner,
    PodShape,
)
from scheduling.engine.model.records import Resource

# What it is to its nodes, going by the kubelet's folders that it mounts.
NodeAgent = Literal["", "device plugin", "CSI driver", "network plugin"]


class Controller(Resource, frozen=True):
    """A Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, CronJob or ReplicationController."""

    kind: str
    namespace: str
    name: str
    owner: Owner | None = None
    managed_by: str = ""  # such as "Helm release web"
    template: PodShape | None = None
    claims: tuple[ClaimUse, ...] = ()
    rollout: Literal["", "paused", "OnDelete"] = ""  # where a changed template does not replace the pods
    replicas: int | None = None  # None where it sets none, or the snapshot does not say
    created: int = 0
    # A Deployment's or ReplicaSet's number, a DaemonSet's template generation, or a StatefulSet's newest hash.
    revision: str = ""
    partition: int = 0  # a StatefulSet's pods below this ordinal keep their revision
    node_agent: NodeAgent = ""
    refusal: Refusal | None = None  # from its ReplicaFailure condition


class Event(Resource, frozen=True):
    """What an autoscaler said of a pod, a provisioner of a claim, or a controller of a pod that it could not make."""

    subject: str = field(name="pod")  # namespace/name
    reason: str
    message: str  # empty for a refusal, whose message can quote a spec
    at: int = 0
    kind: str = "Pod"  # the subject's
    refusal: Refusal | None = None
