"""The objects that own pods, and what is said of them in Events."""

from typing import Literal

from msgspec import field

from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.objects import (
    ClaimUse,
    Owner,
    PodShape,
)
from scheduling.engine.model.records import Record, Resource
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.selectors import Selector

# What it is to its nodes, going by the kubelet's folders that it mounts.
NodeAgent = Literal["", "device plugin", "CSI driver", "network plugin"]
# Whether each of a DaemonSet's nodes has its newest pod. Empty where the snapshot does not say.
DaemonStatus = Literal["", "settled", "updating"]
# The strictest Pod Security level that a template surely meets.
SecurityLevel = Literal["", "baseline", "restricted"]

# The reason of the scheduler's Event about a victim. It outlasts the victim, whom a poll may never see marked.
PREEMPTED = "Preempted"


class Strategy(Record, frozen=True):
    """How a Deployment, DaemonSet or StatefulSet replaces its pods."""

    max_unavailable: int | str | None = None  # None for its kind's default
    max_surge: int | str | None = None
    recreates: bool = False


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
    # Of a Job, the pods that it should have just now. None where it sets none, or the snapshot does not say.
    replicas: int | None = None
    created: int = 0
    # A Deployment's or ReplicaSet's number, a DaemonSet's template generation, or a StatefulSet's newest hash.
    revision: str = ""
    partition: int = 0  # a StatefulSet's pods below this ordinal keep their revision
    node_agent: NodeAgent = ""
    refusal: Refusal | None = None  # from its ReplicaFailure condition
    is_unobserved: bool = False  # its controller has not acted on its newest spec
    in_order: bool = False  # a StatefulSet that makes a pod only once those before it are ready
    daemon_status: DaemonStatus = ""
    suspended: bool = False
    queue: str = ""  # the LocalQueue that its label names
    run_by: str = ""  # a Job's managedBy, where that is not Kubernetes' own controller
    images: str = ""  # a digest of its template's, where the snapshot has it
    annotation_keys: tuple[str, ...] = ()  # of its template; read only from a manifest
    security_level: SecurityLevel = ""  # read only from a manifest
    selector: Selector | None = None  # of the kinds whose pods the scheduler spreads by default
    outline: str = ""  # a digest of its template's settings without their values, where the snapshot has it
    values: str = ""  # a digest of those values, under a key that no other process has; never stored
    immutable: dict[str, str] = {}  # by path, a digest of each field that an update may not change
    retries: int | None = None  # a Job's pods that may yet be evicted before it fails; None for any number, or unknown
    strategy: Strategy | None = None  # None where its kind has none, or the snapshot does not say

    @property
    def key(self) -> str:
        return WorkloadRef(self.kind, self.namespace, self.name).key

    @property
    def is_a_link(self) -> bool:
        """A Deployment's ReplicaSets and a CronJob's Jobs are many, and mostly link pods to their owner."""
        return self.owner is not None and self.owner.kind in ("Deployment", "CronJob")


class Event(Resource, frozen=True):
    """What was said of a pod, of a claim, or of a controller that could not make a pod."""

    subject: str = field(name="pod")  # namespace/name
    reason: str
    message: str  # empty for a refusal, whose message can quote a spec
    at: int = 0
    kind: str = "Pod"  # the subject's
    refusal: Refusal | None = None
