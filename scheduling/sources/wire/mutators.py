"""Mutating webhooks and admission policies. Only whom they select is read: no address, certificate or expression."""

from msgspec import field

from scheduling.engine.model import admission as admission_model
from scheduling.sources.wire.common import LabelSelector, Object, Wire, epoch, to_selector

_ALL = ("*",)


class Rule(Wire):
    """The API server requires these lists. A hand-written file that leaves one out is taken to mean all."""

    operations: tuple[str, ...] = _ALL
    api_groups: tuple[str, ...] = _ALL
    api_versions: tuple[str, ...] = _ALL
    resources: tuple[str, ...] = ()
    resource_names: tuple[str, ...] = ()
    scope: str = "*"

    @property
    def covers_new_pods(self) -> bool:
        return (
            _lists(self.operations, "CREATE")
            and _lists(self.api_groups, "")
            and _lists(self.api_versions, "v1")
            and self.scope != "Cluster"
            and any(map(_is_the_pod_itself, self.resources))
        )


def _lists(values: tuple[str, ...], wanted: str) -> bool:
    return wanted in values or "*" in values


def _is_the_pod_itself(resource: str) -> bool:
    """A * for the subresource covers the lack of one too."""
    name, _, subresource = resource.partition("/")
    return name in ("pods", "*") and subresource in ("", "*")


class Selecting(Wire):
    namespace_selector: LabelSelector | None = None
    object_selector: LabelSelector | None = None


class Webhook(Selecting):
    name: str = ""
    rules: tuple[Rule, ...] = ()


class WebhookConfiguration(Object):
    webhooks: tuple[Webhook, ...] = ()


class MatchResources(Selecting):
    resource_rules: tuple[Rule, ...] = ()
    exclude_resource_rules: tuple[Rule, ...] = ()


class PolicySpec(Wire):
    match_constraints: MatchResources = field(default_factory=MatchResources)


class Policy(Object):
    spec: PolicySpec = field(default_factory=PolicySpec)


class BindingSpec(Wire):
    policy_name: str = ""
    match_resources: MatchResources = field(default_factory=MatchResources)


class Binding(Object):
    spec: BindingSpec = field(default_factory=BindingSpec)


def to_webhook(item: WebhookConfiguration) -> admission_model.Webhook:
    for_pods = [hook for hook in item.webhooks if any(rule.covers_new_pods for rule in hook.rules)]
    return admission_model.Webhook(
        mutates_pods=bool(for_pods),
        hooks=tuple(admission_model.Hook(hook.name, _reach(hook)) for hook in for_pods),
        created=epoch(item.metadata.creation_timestamp),
    )


def to_policy(item: Policy) -> admission_model.MutatingPolicy:
    reach = _reach_over_pods(item.spec.match_constraints)
    return admission_model.MutatingPolicy(reach, epoch(item.metadata.creation_timestamp))


def to_binding(item: Binding) -> admission_model.PolicyBinding:
    reach = _reach_over_pods(item.spec.match_resources)
    return admission_model.PolicyBinding(item.spec.policy_name, reach, epoch(item.metadata.creation_timestamp))


def _reach_over_pods(match: MatchResources) -> admission_model.Reach | None:
    """No rules mean every resource. A rule for certain names may cover a pod, but does not surely exclude one."""
    if any(rule.covers_new_pods and not rule.resource_names for rule in match.exclude_resource_rules):
        return None
    if match.resource_rules and not any(rule.covers_new_pods for rule in match.resource_rules):
        return None
    return _reach(match)


def _reach(selecting: Selecting) -> admission_model.Reach:
    namespaces = to_selector(selecting.namespace_selector) or ()
    pods = to_selector(selecting.object_selector) or ()
    return admission_model.Reach(namespaces, pods)
