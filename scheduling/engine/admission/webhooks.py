"""Which mutating webhooks and admission policies may be called for a template's pods.

Their matchConditions are CEL, which podfit does not evaluate, so each is taken to hold.
"""

from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.model import features
from scheduling.engine.model.admission import PolicyBinding, Reach
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import IDENTITY_LABELS, PodShape
from scheduling.engine.model.selectors import Selector, matches
from scheduling.engine.wording import listing

WEBHOOK = "mutating webhook"
POLICY = "MutatingAdmissionPolicy"
_BINDING = "MutatingAdmissionPolicyBinding"
_NAME_LABEL = "kubernetes.io/metadata.name"
_JOB_LABELS = ("job-name", "controller-uid", "batch.kubernetes.io/job-name", "batch.kubernetes.io/controller-uid")
# What each kind's controller adds to the labels of its template.
_GENERATED_LABELS = {
    "Deployment": {"pod-template-hash"},
    "StatefulSet": {"controller-revision-hash", *IDENTITY_LABELS},
    "DaemonSet": {"controller-revision-hash", "pod-template-generation"},
    "Job": {*_JOB_LABELS, *IDENTITY_LABELS},
    "CronJob": {*_JOB_LABELS, *IDENTITY_LABELS},
}
# Cloud providers' own webhooks that select nearly every pod, and add nothing that the scheduler reads.
_HARMLESS_HOOKS = (
    "pod-ready.common-webhooks.networking.gke.io",  # a readiness gate
    "mpod.elbv2.k8s.aws",  # a readiness gate
    "iam-for-pods.amazonaws.com",  # variables and a projected token
)


class Mutator(Struct, frozen=True):
    """One webhook of a configuration, or a policy under one of its bindings."""

    noun: str
    name: str  # of the object, as kubectl takes it
    reach: Reach
    created: int
    hook: str = ""

    @property
    def needs_a_namespace_label(self) -> bool:
        """Whether namespaces opt in to it."""
        return any(entry.key != _NAME_LABEL and not entry.accepts(None) for entry in self.reach.namespaces)


def mutators_of(cluster: Cluster, kind: str, template: PodShape) -> list[Mutator]:
    return [
        mutator
        for mutator in _mutators(cluster)
        if _may_select_namespace(cluster, mutator.reach.namespaces, template.namespace)
        and _may_select_pods(mutator.reach.pods, kind, template)
    ]


def named(mutators: list[Mutator], conjunction: str = "and") -> str:
    names_by_noun: dict[str, set[str]] = {}
    for mutator in mutators:
        names_by_noun.setdefault(mutator.noun, set()).add(mutator.name)
    return f" {conjunction} the ".join(
        f"{noun} {listing(sorted(names), conjunction=conjunction)}" for noun, names in names_by_noun.items()
    )


def unread_mutators(cluster: Cluster) -> dict[str, str]:
    """For each sort that the cluster may have unseen, why it was not read."""
    unknown = cluster.facts.unknown
    unread = {}
    if why := unknown.get("MutatingWebhookConfiguration"):
        unread[WEBHOOK] = why
    if features.MUTATING_ADMISSION_POLICY.is_on(cluster.version) and (why := unknown.get(POLICY)):
        unread[POLICY] = why
    return unread


@derived("webhooks", "mutating_policies", "policy_bindings")
def _mutators(cluster: Cluster) -> list[Mutator]:
    return [*_webhooks(cluster), *_policies(cluster)]


def _webhooks(cluster: Cluster) -> Iterator[Mutator]:
    for name, webhook in sorted(cluster.objects.webhooks.items()):
        if webhook.flaw or (webhook.mutates_pods and not webhook.hooks):
            yield Mutator(WEBHOOK, name, Reach(), webhook.created)
            continue
        for hook in webhook.hooks:
            if hook.name not in _HARMLESS_HOOKS:
                yield Mutator(WEBHOOK, name, hook.reach, webhook.created, hook.name)


def _policies(cluster: Cluster) -> Iterator[Mutator]:
    """A policy does nothing until it is bound, and then applies where both select."""
    for name, policy in sorted(cluster.objects.mutating_policies.items()):
        own = Reach() if policy.flaw else policy.reach
        for binding in _bindings_of(cluster, name):
            bound = Reach() if binding.flaw else binding.reach
            if own is not None and bound is not None:
                reach = Reach(own.namespaces + bound.namespaces, own.pods + bound.pods)
                yield Mutator(POLICY, name, reach, max(policy.created, binding.created))


def _bindings_of(cluster: Cluster, policy: str) -> list[PolicyBinding]:
    if _BINDING in cluster.facts.unknown:
        return [PolicyBinding(policy, Reach())]
    bindings = cluster.objects.policy_bindings.values()
    return [binding for binding in bindings if binding.policy == policy or (binding.flaw and not binding.policy)]


def _may_select_namespace(cluster: Cluster, selector: Selector, name: str) -> bool:
    """One that does not exist yet is taken to be made with no labels of its own."""
    namespace = cluster.objects.namespaces.get(name)
    are_labels_unknown = namespace.flaw is not None if namespace else "Namespace" in cluster.facts.unknown
    if are_labels_unknown:
        selector = tuple(entry for entry in selector if entry.key == _NAME_LABEL)
    labels = namespace.labels if namespace else {}
    return matches(selector, labels | {_NAME_LABEL: name})


def _may_select_pods(selector: Selector, kind: str, template: PodShape) -> bool:
    generated = _GENERATED_LABELS.get(kind, set())
    return matches(tuple(entry for entry in selector if entry.key not in generated), template.labels)
