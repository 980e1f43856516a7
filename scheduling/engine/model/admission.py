"""The objects that decide whether a pod is admitted, and what it is given."""

from scheduling.engine.model.records import Record, Resource
from scheduling.engine.model.selectors import Selector
from scheduling.engine.model.taints import Toleration


class Namespace(Resource, frozen=True):
    uid: str = ""
    labels: dict[str, str] = {}


class RuntimeClass(Resource, frozen=True):
    node_selector: Selector = ()
    tolerations: tuple[Toleration, ...] = ()
    overhead_millis: dict[str, int] = {}


class Webhook(Resource, frozen=True):
    mutates_pods: bool = False


class Refusal(Record, frozen=True):
    """Why the API server refused a pod. Its message can quote a spec, so only what is known to be safe is kept."""

    by: str = ""  # such as ResourceQuota; empty where the message is of no known form


class ResourceQuota(Resource, frozen=True):
    pass


class LimitRange(Resource, frozen=True):
    pass


class PriorityClass(Resource, frozen=True):
    value: int = 0
    is_default: bool = False
    never_preempts: bool = False
