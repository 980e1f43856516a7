"""Seeded random namespaces with quotas, limit ranges and defaults, and the real API server's word on pods for them."""

import json
import random
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from scheduling.engine.admission.quotas import used_of
from scheduling.engine.admission.refusals import admitted_shape, predicted_refusal
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.delta import Delta
from scheduling.sources.wire.refusals import to_refusal
from tests.support import admission_builders as a
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.kube_client import ApiError
from tests.support.processes import wait_until
from tests.support.questions import manifest

PODS_PER_NAMESPACE = 15
_GPU = "example.com/gpu"
_AMOUNTS = {
    "cpu": ["100m", "250m", "500m", "1", "2"],
    "memory": ["64Mi", "100M", "256Mi", "1Gi", "2Gi"],
    "ephemeral-storage": ["1Mi", "10Mi", "100Mi", "1Gi", "2Gi"],
}
_HARD = {
    **dict.fromkeys(("pods", "count/pods"), ("1", "3", "10")),
    **dict.fromkeys(("cpu", "requests.cpu", "limits.cpu"), ("500m", "2", "5")),
    **dict.fromkeys(("memory", "requests.memory", "limits.memory"), ("512Mi", "2Gi", "6Gi")),
    **dict.fromkeys(("requests.ephemeral-storage", "limits.ephemeral-storage"), ("10Mi", "2Gi")),
    f"requests.{_GPU}": ("0", "1", "2"),
}
_TOLERATIONS = ["spot", "spot:NoSchedule", "team=a:NoSchedule", "team=b", "*:NoExecute", "vm:NoExecute:30"]
_CLASSES = [
    a.priority_class("high", 1000),
    a.priority_class("polite", 50, preemptionPolicy="Never"),
    a.priority_class("usual", 10, globalDefault=True),
    a.runtime_class("vm", scheduling={"nodeSelector": {"tier": "vm"}}, overhead={"podFixed": {"cpu": "250m"}}),
]


def admission_plane():
    return ControlPlane(["--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction"])


def prepare(plane):
    """With one workload whose pod shows that the two plugins are on."""
    plane.create_all([b.node("n1"), *_CLASSES, a.annotated_namespace("witness", {a.NODE_SELECTOR: "tier=apps"})])
    plane.create_all(b.with_pods(b.stateful_set("witness", namespace="witness", cpu="1"), None))
    plane.start_controllers(["resourcequota"], ["--kube-api-qps=500", "--kube-api-burst=500"])


def compare(plane, seeds):
    """The disagreements, and how often each outcome was met."""
    names = {f"seed-{seed}": random.Random(seed) for seed in seeds}
    written = [each for name, chance in names.items() for each in _populate(plane, name, chance)]
    quotas = [each for each in written if each["kind"] == "ResourceQuota"]
    plane.create_all(quotas)
    wait_until(
        lambda: all(each["status"].get("used") for each in plane.items("v1", "ResourceQuota")), "the quotas' use"
    )
    # Limit ranges go in as they were written, so that podfit has to default them.
    live = [*plane.dump()["items"], *(each for each in written if each["kind"] == "LimitRange")]
    cluster = b.cluster(live, plane.items("v1", "ResourceQuota"))
    disagreements = list(_miscounts(cluster, b.cluster(live, quotas)))
    outcomes = Counter(quotas=len(quotas))
    for name, chance in names.items():
        for _ in range(PODS_PER_NAMESPACE):
            pod = _pod("probe", name, chance)
            real, expected = _dry_run(plane, pod), _prediction(cluster, pod)
            outcomes[f"{real.by} {real.problem}".strip() if isinstance(real, Refusal) else "admitted"] += 1
            if not _agree(cluster, pod, real, expected):
                disagreements.append(f"{json.dumps(pod['spec'])} in {name}:\n  real {real}\n  podfit {expected}")
    return disagreements, outcomes


def _miscounts(counted, uncounted):
    for key in uncounted.objects.quotas:
        own = used_of(uncounted, *key.split("/"))
        if own != counted.objects.quotas[key].used:
            yield f"{key}: real {counted.objects.quotas[key].used}, podfit {own}"


def _dry_run(plane, pod):
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All"
    try:
        [shape] = b.cluster(b.node("n1"), plane.request("POST", path, pod)).objects.shapes.values()
    except ApiError as error:
        # A prediction finds the containers in the template, and does not keep them.
        return replace(to_refusal(message_of(error)), containers=())
    return _comparable(shape)


def message_of(error):
    status, _ = json.JSONDecoder().raw_decode(str(error)[str(error).index("{") :])
    return status["message"]


def _prediction(cluster, pod):
    [controller] = manifest(pod).workloads
    return predicted_refusal(cluster, controller) or _comparable(admitted_shape(cluster, controller))


def _comparable(shape):
    return replace(shape, node_selector=set(shape.node_selector), pod_request_millis={})


def _agree(cluster, pod, real, expected):
    if not (isinstance(real, Refusal) and isinstance(expected, Refusal)):
        return real == expected
    if real.by == expected.by == "ResourceQuota" and real.name != expected.name:
        # The server takes quotas in no fixed order, so podfit must agree on the one that it named.
        key = f"{pod['metadata']['namespace']}/{real.name}"
        others = [other for other in cluster.objects.quotas if other != key]
        return real == _prediction(cluster.apply(Delta(gone={"quotas": others})), pod)
    if real.by == expected.by in ("LimitRange", "Validation"):
        return _bounds(real) == _bounds(expected)
    return real == expected


def _bounds(refusal):
    """Kubernetes prints a ratio rounded, where podfit rounds it up."""
    return {replace(each, actual=None) if each.of == "ratio" else each for each in refusal.breaches}


def _populate(plane, name, chance):
    """Creates a namespace, its pods and then its limit range. Returns that, and the quotas to create."""
    plane.create(a.annotated_namespace(name, _annotations(chance)))
    for number in range(chance.randint(0, 3)):
        pod = _pod(f"old-{number}", name, chance) | {"status": {"phase": chance.choice(["Running"] * 3 + ["Failed"])}}
        if pod["spec"].get("priorityClassName") == "absent":  # the client would wait for it to appear
            continue
        with suppress(ApiError):
            plane.create(pod)
    limit_ranges = [_limit_range(name, chance)] if chance.random() < 0.6 else []
    plane.create_all(limit_ranges)
    return limit_ranges + [_quota(f"quota-{number}", name, chance) for number in range(chance.randint(0, 3))]


def _annotations(chance):
    annotations = {}
    if chance.random() < 0.2:
        annotations[a.NODE_SELECTOR] = chance.choice(["tier=apps", "tier=vm,disk=ssd", ""])
    if chance.random() < 0.2:
        annotations[a.DEFAULT_TOLERATIONS] = json.dumps(_tolerations(chance, 2))
    if chance.random() < 0.15:
        usual = [b.toleration("*:NoExecute"), b.toleration("node.kubernetes.io/memory-pressure")]
        annotations[a.WHITELIST] = json.dumps(usual + _tolerations(chance, 3))
    return annotations


def _tolerations(chance, most):
    return [b.toleration(text) for text in chance.sample(_TOLERATIONS, chance.randint(0, most))]


def _limit_range(namespace, chance):
    per = chance.choice(["Container", "Container", "Pod"])
    fields = ["min", "defaultRequest", "default", "max"] if per == "Container" else ["min", "max"]
    limits = {field: {} for field in [*fields, "maxLimitRequestRatio"]}
    for resource in chance.sample(sorted(_AMOUNTS), chance.randint(1, 2)):
        for field, position in zip(fields, sorted(chance.sample(range(5), len(fields))), strict=True):
            if chance.random() < 0.5:
                limits[field][resource] = _AMOUNTS[resource][position]
        if chance.random() < 0.2:
            limits["maxLimitRequestRatio"][resource] = "2"
    return a.limit_range("bounds", namespace, per, **limits)


def _quota(name, namespace, chance):
    scope = chance.choice(
        [None] * 4 + ["Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "CrossNamespacePodAffinity"]
    )
    resources = sorted(_HARD)
    spec = {"scopes": [scope]} if scope else {}
    if chance.random() < 0.3:
        operator = chance.choice(["In", "NotIn", "Exists", "DoesNotExist"])
        values = chance.sample(["high", "usual", "polite"], 2) if "In" in operator else []
        expression = {"scopeName": "PriorityClass", "operator": operator, "values": values}
        spec["scopeSelector"] = {"matchExpressions": [expression]}
    if spec:
        resources = [each for each in resources if "ephemeral" not in each]
    chosen = ["pods"] if scope == "BestEffort" else chance.sample(resources, chance.randint(1, 3))
    return a.quota(name, {resource: chance.choice(_HARD[resource]) for resource in chosen}, namespace=namespace, **spec)


def _container(name, chance, **more):
    requests, limits = {}, {}
    thoroughness = chance.choice([0, 0.6, 1])
    for resource, amounts in _AMOUNTS.items():
        low, high = sorted(chance.choices(range(4), k=2))
        if chance.random() < thoroughness:
            requests[resource] = amounts[low]
        if chance.random() < thoroughness:
            limits[resource] = amounts[high]
    if chance.random() < 0.15:
        limits[_GPU] = "1"
    return a.sized(name, requests, limits, **more)


def _pod(name, namespace, chance):
    term = {"topologyKey": b.HOST, "namespaceSelector": {}}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
    options = {
        "initContainers": [_container("init", chance, **chance.choice([{}, {"restartPolicy": "Always"}]))],
        "activeDeadlineSeconds": 60,
        "priorityClassName": chance.choice(["high", "high", "polite", "system-node-critical", "absent"]),
        "runtimeClassName": chance.choice(["vm", "vm", "vm", "absent"]),
        "selector": {"tier": chance.choice(["apps", "vm"])},
        "affinity": chance.choice([{"podAntiAffinity": preferred}, b.near("db", namespaces=["a"]), b.near("db")]),
    }
    spec = {field: value for field, value in options.items() if chance.random() < 0.2}
    if chance.random() < 0.1:
        spec["resources"] = chance.choice([{"limits": {"cpu": "4"}}, {"requests": {"cpu": "3", "memory": "3Gi"}}])
    containers = [_container(f"app-{number}", chance) for number in range(chance.choice([1, 1, 2]))]
    return b.pod(name, *_tolerations(chance, 2), namespace=namespace, containers=containers, **spec)
