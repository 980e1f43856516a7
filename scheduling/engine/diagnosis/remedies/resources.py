"""The remedies for a quota and for a limit range."""

from collections import defaultdict

import yaml
from msgspec.structs import replace

from scheduling.engine.admission.amounts import ONE, quantity
from scheduling.engine.admission.quotas import exceeded_quotas, quotas_in, unspecified_by_container
from scheduling.engine.admission.refusals import predicted_refusal
from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.patches import ONE_POD_SHORT, rolling_without_surge
from scheduling.engine.diagnosis.fixes.pod_spec import Json
from scheduling.engine.diagnosis.remedies.refused import Refused
from scheduling.engine.model.admission import Breach, Millis, Overrun
from scheduling.engine.model.objects import Container, Owner
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.grouping import pods_of, workloads

_PODS_IN_A_NEW_QUOTA = 1000
_STARTING_AMOUNTS = {"cpu": 100, "memory": 128 * 2**20 * ONE}
_RETRY = "Its controller tries again by itself, which can take 17 minutes."

# By container, then "requests" or "limits".
_Amounts = dict[str, dict[str, Millis]]


def for_quota(refused: Refused) -> list[Fix]:
    problem = refused.refusal.problem
    if problem == "missing":
        return [_create_quota(refused)]
    if problem == "unspecified":
        return [_specify(refused)]
    show = refused.in_namespace("describe", "resourcequota", refused.refusal.name)
    if problem == "uncounted":
        return [Fix("If this lasts more than a minute, check that kube-controller-manager is running.", [show])]
    make_room = Fix(f"Make room in {refused.namespace}: ask for less, or remove what is not needed.", [show])
    fixes = [_raise_quotas(refused), make_room] if refused.refusal.overruns else [make_room]
    return [_make_way(refused), *fixes] if _refuses_only_the_surge(refused) else fixes


def _refuses_only_the_surge(refused: Refused) -> bool:
    """A Deployment that has all its replicas makes another pod only for a rollout."""
    controller = refused.controller
    if not (refused.applied and controller.kind == "Deployment" and controller.replicas):
        return False
    return _present_pods(refused) >= controller.replicas


def _make_way(refused: Refused) -> Fix:
    target = Owner(refused.controller.kind, refused.controller.name)
    command = commands.patch(refused.cluster, refused.namespace, target, rolling_without_surge(target))
    text = "Change the strategy to maxSurge 0 and maxUnavailable 1, so that a rollout needs no room for an extra pod."
    return Fix(text, [command], notes=[ONE_POD_SHORT])


def _raise_quotas(refused: Refused) -> Fix:
    pods = _missing_pods(refused)
    changes = []
    patches = []
    for name, overruns in _overruns_by_quota(refused, pods).items():
        hard = {each.resource: quantity(each.resource, each.used + pods * each.requested) for each in overruns}
        raised = [
            f"{each.resource} from {quantity(each.resource, each.hard)} to {hard[each.resource]}" for each in overruns
        ]
        changes.append(f"{listing(raised, len(raised))} in the quota {name}")
        target = Owner("ResourceQuota", name)
        patches.append(commands.patch(refused.cluster, refused.namespace, target, {"spec": {"hard": hard}}))
    room = count(pods, f"more {refused.refusal.refused}")
    if not changes:
        return Fix(f"The quota has since gained room for {room}. {_RETRY}")
    notes = [_RETRY if refused.applied else "If the manifest has the quota, make this edit there."]
    if refused.controller.kind == "Deployment" and not _refuses_only_the_surge(refused):
        notes.append("A rollout needs room for its extra pods on top of that.")
    return Fix(f"Raise {', and '.join(changes)}, to make room for {room}.", patches, notes=notes)


def _overruns_by_quota(refused: Refused, pods: int) -> dict[str, tuple[Overrun, ...]]:
    """Kubernetes names only what stopped the first pod. The later ones can meet other limits."""
    refusal = refused.refusal
    shape = refused.shape
    if not shape or refusal.refused != "pod":
        return {refusal.name: refusal.overruns}
    by_quota = {each.name: each.overruns for each in exceeded_quotas(refused.cluster, shape, pods)}
    # Its figures count what a webhook adds, so they win for as long as the quota stands as it did.
    quota = quotas_in(refused.cluster, refused.namespace).get(refusal.name)
    stated = [each for each in refusal.overruns if not quota or quota.hard.get(each.resource) == each.hard]
    if by_resource := {each.resource: each for each in (*by_quota.get(refusal.name, ()), *stated)}:
        by_quota[refusal.name] = tuple(by_resource.values())
    return by_quota


def _missing_pods(refused: Refused) -> int:
    if refused.missing:
        return refused.missing
    return max(1, (refused.controller.replicas or 1) - _present_pods(refused))


def _present_pods(refused: Refused) -> int:
    workload = workloads(refused.cluster).get(refused.controller.key)
    return len(pods_of(refused.cluster, workload)) if workload else 0


def _create_quota(refused: Refused) -> Fix:
    refusal = refused.refusal
    if not refusal.scopes:
        return Fix(f"Add a ResourceQuota to {refused.namespace} that covers a pod {refused.needs_quota_for}.")
    scopes = [
        {"scopeName": each.key, "operator": each.operator, "values": list(each.values)} for each in refusal.scopes
    ]
    pods = max(_PODS_IN_A_NEW_QUOTA, 10 * len(refused.cluster.names))
    body = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": f"{refusal.scopes[0].key.lower()}-pods", "namespace": refused.namespace},
        "spec": {"hard": {"pods": str(pods)}, "scopeSelector": {"matchExpressions": scopes}},
    }
    return Fix(
        f"Add a ResourceQuota to {refused.namespace}, scoped to pods {refused.needs_quota_for}.",
        [refused.create(body)],
        snippet=yaml.safe_dump(body, sort_keys=False),
        notes=[_RETRY],
    )


def _specify(refused: Refused) -> Fix:
    text = f"Set {listing(refused.refusal.details, 6) or 'requests and limits'} in every container."
    shape = refused.shape
    if not shape or not (lacking := unspecified_by_container(shape, refused.refusal.details)):
        return Fix(f"{text} A LimitRange with defaults does that for injected containers too.")
    amounts: _Amounts = defaultdict(lambda: defaultdict(dict))
    for container in shape.containers:
        for name in lacking.get(container.name, ()):
            field, _, resource = name.rpartition(".")
            millis = container.request_millis.get(resource) or _STARTING_AMOUNTS[resource]
            amounts[container.name][field or "requests"][resource] = millis
    fix = _edit_resources(refused, text, amounts)
    fix.notes.insert(0, "The amounts are only a start: set what each container really needs.")
    return fix


def for_bounds(refused: Refused) -> list[Fix]:
    """For a LimitRange's bounds, and for a request above its limit."""
    fixes = [_meet_bounds(refused)]
    if name := refused.limit_range_name:
        fixes.append(Fix(f"Change the LimitRange {name}.", [refused.in_namespace("edit", "limitrange", name)]))
    elif refused.refusal.by == "LimitRange":
        fixes.append(Fix("Change the LimitRange.", [refused.in_namespace("describe", "limitrange")]))
    return fixes


def _meet_bounds(refused: Refused) -> Fix:
    text = "Bring its requests and limits within those bounds."
    if refused.refusal.by == "Validation":
        text = "Give the container a limit that is at least its request."
    shape = refused.shape
    breaches = refused.refusal.breaches
    if not shape or any(breach.per != "Container" for breach in breaches):
        return Fix(text)
    amounts: _Amounts = defaultdict(lambda: defaultdict(dict))
    for container in shape.containers:
        for breach in breaches:
            for field, millis in _within(breach, container).items():
                amounts[container.name][field][breach.resource] = millis
    if not amounts:
        return Fix(text)
    fix = _edit_resources(refused, text, amounts)
    if any(breach.bound == "max" for breach in breaches):
        fix.notes.insert(0, "The container then gets less than it asks for today.")
    return fix


def _within(breach: Breach, container: Container) -> dict[str, int]:
    """The least change to its request and its limit that meets the bound."""
    present = {
        "requests": container.request_millis.get(breach.resource, 0),
        "limits": (container.limit_millis or {}).get(breach.resource, 0),
    }
    request, limit = present.values()
    if breach.bound == "min":
        return {field: breach.allowed for field, millis in present.items() if 0 < millis < breach.allowed}
    if breach.bound == "max":
        return {field: breach.allowed for field, millis in present.items() if millis > breach.allowed}
    if breach.bound == "limit":
        return {"limits": request} if request > limit > 0 else {}
    if request and not limit:
        return {"limits": request}
    if limit * ONE > request * breach.allowed > 0:
        step = 1 if breach.resource == "cpu" else 2**20 * ONE
        steps = -(-limit * ONE // (breach.allowed * step))
        return {"requests": min(limit, steps * step)}
    return {}


def _edit_resources(refused: Refused, text: str, amounts: _Amounts) -> Fix:
    """It also says so where the edited pod would meet another refusal."""
    template = refused.controller.template
    assert template
    spec: Json = {}
    containers = []
    for container in template.containers:
        changes = amounts.get(container.name, {})
        containers.append(_edited(container, changes))
        if changes:
            resources = {field: _as_quantities(millis) for field, millis in changes.items()}
            field = "containers" if container.role == "app" else "initContainers"
            spec.setdefault(field, []).append({"name": container.name, "resources": resources})
    fix = refused.edit(text, spec)
    edited = replace(refused.controller, template=replace(template, containers=tuple(containers)))
    if further := predicted_refusal(refused.cluster, edited):
        fix.notes.append(f"That alone is not enough: {f'{further.by} {further.name}'.strip()} would then refuse it.")
    return fix


def _edited(container: Container, changes: dict[str, Millis]) -> Container:
    limits = changes.get("limits", {})
    requests = limits | container.request_millis | changes.get("requests", {})  # a limit stands in for a request
    return replace(container, request_millis=requests, limit_millis=(container.limit_millis or {}) | limits)


def _as_quantities(amounts: Millis) -> dict[str, str]:
    return {resource: quantity(resource, millis) for resource, millis in amounts.items()}
