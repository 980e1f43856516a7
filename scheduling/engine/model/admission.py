"""The objects that decide whether a pod is admitted, and what it is given. Amounts are in thousandths."""

from typing import Literal

from scheduling.engine.model.records import Record, Resource
from scheduling.engine.model.selectors import Selector
from scheduling.engine.model.taints import Toleration

Millis = dict[str, int]
Refuser = Literal[
    "",
    "ResourceQuota",
    "LimitRange",
    "PodSecurity",
    "PodSecurityPolicy",
    "SecurityContextConstraints",
    "ValidatingAdmissionPolicy",
    "Webhook",
    "PriorityClass",
    "RuntimeClass",
    "ServiceAccount",
    "Validation",
    "NamespaceLifecycle",
    "PodNodeSelector",
    "PodTolerationRestriction",
]
Problem = Literal["", "exceeded", "unspecified", "uncounted", "missing", "conflict", "unreachable", "timeout"]


class Namespace(Resource, frozen=True):
    uid: str = ""
    labels: dict[str, str] = {}
    terminating: bool = False
    node_selector: Selector = ()  # for each of its pods
    selector_annotation: str = ""  # the annotation that sets it, even to nothing
    distribution: str = ""  # where its annotations show one that has a selector annotation of its own
    default_tolerations: tuple[Toleration, ...] = ()
    toleration_whitelist: tuple[Toleration, ...] = ()


class RuntimeClass(Resource, frozen=True):
    node_selector: Selector = ()
    tolerations: tuple[Toleration, ...] = ()
    overhead_millis: dict[str, int] = {}


class Reach(Record, frozen=True):
    """The new pods that a webhook or a policy is called for."""

    namespaces: Selector = ()
    pods: Selector = ()


class Hook(Record, frozen=True):
    name: str
    reach: Reach


class Webhook(Resource, frozen=True):
    """A MutatingWebhookConfiguration."""

    mutates_pods: bool = False
    hooks: tuple[Hook, ...] = ()  # those for new pods; empty also where the snapshot does not say
    created: int = 0


class MutatingPolicy(Resource, frozen=True):
    reach: Reach | None = None  # None where it is not for new pods
    created: int = 0


class PolicyBinding(Resource, frozen=True):
    policy: str = ""
    reach: Reach | None = None  # None where it is not for new pods
    created: int = 0


class Overrun(Record, frozen=True):
    """A resource of which a quota has too little left."""

    resource: str  # as the quota names it, such as requests.cpu
    requested: int  # by one pod
    used: int
    hard: int


class Breach(Record, frozen=True):
    """A bound that a request or a limit is outside of."""

    resource: str
    per: str  # Container or Pod
    bound: Literal["min", "max", "ratio", "limit"]  # the last is the container's own limit
    allowed: int
    of: Literal["request", "limit", "ratio"]
    actual: int | None = None  # None where it is not set


class Refusal(Record, frozen=True):
    """Why the API server refused a pod. Its message can quote a spec, so only what is known to be safe is kept."""

    by: Refuser = ""  # empty where the message is of no known form
    problem: Problem = ""
    name: str = ""  # of the quota, class, policy, webhook, account or Pod Security level
    details: tuple[str, ...] = ()  # the names of resources, checks or fields, or of the policy's binding
    overruns: tuple[Overrun, ...] = ()
    breaches: tuple[Breach, ...] = ()
    scopes: Selector = ()  # those that need a quota
    refused: str = "pod"  # or a StatefulSet's claim, or a CronJob's Job
    containers: tuple[str, ...] = ()  # those at fault
    service: str = ""  # namespace/name, of a webhook that cannot be reached

    @property
    def is_just_full(self) -> bool:
        """A quota that is not overdrawn admits a pod in the place of one that has gone."""
        return bool(self.overruns) and all(overrun.used <= overrun.hard for overrun in self.overruns)


class ResourceQuota(Resource, frozen=True):
    hard: Millis = {}
    used: Millis = {}  # as its controller counted, if it has
    scopes: Selector = ()  # each key is a scope's name


class Limits(Record, frozen=True):
    """One item of a LimitRange."""

    per: str  # Container or Pod
    min: Millis = {}
    max: Millis = {}
    ratio: Millis = {}
    default_limit: Millis = {}
    default_request: Millis = {}


class LimitRange(Resource, frozen=True):
    limits: tuple[Limits, ...] = ()


class PriorityClass(Resource, frozen=True):
    value: int = 0
    is_default: bool = False
    never_preempts: bool = False
