"""Kueue's objects, which decide when a suspended Job or a gated pod may start."""

from scheduling.engine.model.objects import Owner
from scheduling.engine.model.records import Record, Resource
from scheduling.engine.model.taints import Taint, Toleration

GROUP = "kueue.x-k8s.io"
QUEUE_LABEL = f"{GROUP}/queue-name"
ADMISSION_GATE = f"{GROUP}/admission"


class QueueEntry(Resource, frozen=True):
    """What Kueue calls a Workload: one Job, or one group of pods, in a queue."""

    owners: tuple[Owner, ...] = ()
    queue: str = ""
    deactivated: bool = False
    admitted: bool = False
    evicted_for: str = ""  # such as Preempted
    pending_checks: tuple[str, ...] = ()  # the admission checks that are not ready
    message: str = ""  # why it has no quota
    is_inadmissible: bool = False  # waiting will not get it any
    untolerated: tuple[Taint, ...] = ()  # the flavors' taints that the message names


class LocalQueue(Resource, frozen=True):
    cluster_queue: str = ""
    stopped: bool = False


class ResourceGroup(Record, frozen=True):
    """A pod gets all of these resources from one of these flavors."""

    resources: tuple[str, ...] = ()
    flavors: tuple[str, ...] = ()


class ClusterQueue(Resource, frozen=True):
    groups: tuple[ResourceGroup, ...] = ()
    stopped: bool = False


class ResourceFlavor(Resource, frozen=True):
    name: str
    labels: dict[str, str] = {}  # added to the node selector of each pod that it admits
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()  # added likewise
