"""Small random clusters, each with disruption budgets and nodes to drain. Many can share one control plane."""

from random import Random
from typing import NamedTuple

from tests.support import builders as b
from tests.support.random_releases import LAB

NEVER_READY = {"ready": "never"}
_KINDS = ["Deployment"] * 7 + ["StatefulSet"] * 3 + ["ReplicaSet"]
_REQUESTS = ("100m", "250m", "500m", "500m", "750m", "1", "1500m")
_LIMITS = [
    *[{"maxUnavailable": amount} for amount in (1, 1, 1, 1, 1, 2, 0, "20%", "34%", "50%", "100%")],
    *[{"minAvailable": amount} for amount in (1, 1, 1, 2, 3, 0, "30%", "50%", "67%", "100%")],
    {},
]


class Case(NamedTuple):
    name: str  # of its namespace, and the value of its nodes' label
    surroundings: list[dict]
    running: list[dict]
    drained: list[str]
    at_a_time: int


def random_case(seed):
    dice, name = Random(seed), f"lab{seed}"
    nodes = [_node(dice, name, number) for number in range(dice.randint(3, 6))]
    names = [node["metadata"]["name"] for node in nodes]
    apps = ["web", "db", "cache", "api"][: dice.randint(1, 4)]
    running = [_workload(dice, name, app, apps) for app in apps]
    budgets = [budget for app in apps for budget in _budgets(dice, name, app, apps)]
    if dice.random() < 0.2:
        running.append(b.daemon_set("agent", cpu="100m", **_confined(name)))
    if dice.random() < 0.2:
        labels = {"app": dice.choice([*apps, "bare"]), "bare": "yes"}
        running.append(b.pod("bare", labels=labels, cpu="100m", **_scratch(dice), **_confined(name)))
    surroundings = [b.namespace(name), *nodes, *budgets]
    if any("volumeClaimTemplates" in each["spec"] for each in running):
        surroundings += _storage(dice, name, nodes)
    drained = sorted(dice.sample(names, dice.randint(1, min(3, len(names) - 1))))
    return Case(name, surroundings, running, drained, at_a_time=dice.choice((0, 0, 1, 2)))


def _node(dice, name, number):
    taints = ["dedicated=yes:NoSchedule"] if dice.random() < 0.1 else []
    labels = {LAB: name, "disk": dice.choice(("ssd", "ssd", "hdd"))}
    return b.node(f"{name}-n{number}", *taints, zone=f"{name}-z{number % 3}", labels=labels, cpu=dice.choice("234"))


def _storage(dice, name, nodes):
    objects = [b.storage_class(name, provisioner="kubernetes.io/no-provisioner")]
    for number in range(8):
        zone = dice.choice(nodes)["metadata"]["labels"][b.ZONE]
        objects.append(b.volume(f"{name}-v{number}", f"{b.ZONE} In {zone}", phase="Available", storageClassName=name))
    return objects


def _confined(name, **selector):
    return {"namespace": name, "selector": {LAB: name, **selector}, "terminationGracePeriodSeconds": 0}


def _scratch(dice):
    return {"volumes": [{"name": "scratch", "emptyDir": {}}]} if dice.random() < 0.2 else {}


def _workload(dice, name, app, apps):
    kind = dice.choice(_KINDS)
    spec = {"replicas": dice.randint(1, 5)}
    if kind == "StatefulSet":
        spec["podManagementPolicy"] = dice.choice(("OrderedReady", "Parallel"))
    if kind == "StatefulSet" and dice.random() < 0.6:
        claim = b.claim("data", storageClassName=name)["spec"]
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    confined = _confined(name, **({"disk": "ssd"} if dice.random() < 0.15 else {}))
    pod = {"cpu": dice.choice(_REQUESTS), **_rules(dice, app, apps), **_scratch(dice), **confined}
    workload = b.workload(kind, app, spec=spec, **pod)
    # A bare pod with the same app must not be adopted.
    workload["spec"]["selector"]["matchExpressions"] = [b.expression("bare DoesNotExist")]
    if dice.random() < 0.15:
        workload["spec"]["template"]["metadata"]["labels"] |= NEVER_READY
    return workload


def _rules(dice, app, apps):
    return dice.choice(
        [
            *[{}] * 6,
            {"port": 8080},
            {"priorityClassName": "urgent"},
            {"tolerations": [b.toleration(dice.choice(("*", "dedicated")))]},
            {"affinity": b.apart_from(app)},
            {"affinity": b.apart_from(dice.choice(apps), dice.choice((b.HOST, b.ZONE)))},
            {"affinity": b.near(dice.choice(apps), dice.choice((b.HOST, b.ZONE)))},
            {"topologySpreadConstraints": b.spread(app, dice.choice((b.HOST, b.ZONE)))},
        ]
    )


def _budgets(dice, name, app, apps):
    for number in range(dice.choices((0, 1, 2), (25, 70, 5))[0]):
        several = {"matchExpressions": [b.expression(f"app In {app},{dice.choice(apps)}")]}
        [selector] = dice.choices(({"matchLabels": {"app": app}}, several, {}, None), (85, 7, 5, 3))
        spec = {"selector": selector, **dice.choice(_LIMITS)}
        if policy := dice.choice((None, None, "AlwaysAllow", "IfHealthyBudget")):
            spec["unhealthyPodEvictionPolicy"] = policy
        yield b.resource("policy/v1", "PodDisruptionBudget", f"{app}-{number}", name, spec=spec)
