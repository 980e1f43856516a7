"""Small random clusters, each with what runs there and a release to apply. Many can share one control plane."""

from random import Random
from typing import NamedTuple

from tests.support import admission_builders as a
from tests.support import builders as b

LAB = "lab"
URGENT = a.priority_class("urgent", 1000)
_KINDS = ["Deployment"] * 5 + ["StatefulSet"] * 2 + ["DaemonSet"] * 2 + ["Job"]
_REQUESTS = ("100m", "250m", "500m", "750m", "1", "1500m")
_STRATEGIES = (
    {},
    {},
    {"type": "Recreate"},
    {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
    {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
    {"rollingUpdate": {"maxSurge": "50%", "maxUnavailable": "50%"}},
)
_DAEMON_STRATEGIES = (
    {},
    {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
    {"rollingUpdate": {"maxUnavailable": "50%"}},
)


class Case(NamedTuple):
    name: str  # of its namespace, and the value of its nodes' label
    surroundings: list[dict]
    running: list[dict]
    release: list[dict]


def random_case(seed):
    dice, name = Random(seed), f"lab{seed}"
    nodes = [_node(dice, name, number) for number in range(dice.randint(2, 4))]
    surroundings = [b.namespace(name), *nodes]
    if dice.random() < 0.2:
        hard = dice.choice(({"requests.cpu": str(dice.randint(2, 6))}, {"pods": str(dice.randint(3, 9))}))
        surroundings.append(b.resource("v1", "ResourceQuota", "team", name, spec={"hard": hard}))
    apps = ["web", "db", "cache"][: dice.choice((1, 2, 2, 3))]
    running, release = [], []
    for app in apps:
        before, after = _versions(dice, name, app, apps)
        running += before
        release.append(after)
    if any("volumeClaimTemplates" in each["spec"] for each in release):
        surroundings += _storage(dice, name, nodes)
    if dice.random() < 0.3:
        # Often more than there is room for, so that some are Pending when the release comes.
        spec = {"replicas": dice.randint(2, 5)}
        running.append(b.deployment("other", cpu=dice.choice(("500m", "1500m")), spec=spec, **_confined(name)))
    dice.shuffle(release)
    return Case(name, surroundings, running, release)


def _node(dice, name, number):
    taints = ["dedicated=yes:NoSchedule"] if dice.random() < 0.1 else []
    zone = f"{name}-z{number % 2}"
    return b.node(f"{name}-n{number}", *taints, zone=zone, labels={LAB: name}, cpu=dice.choice(("2", "3", "4")))


def _storage(dice, name, nodes):
    objects = [b.storage_class(name, provisioner="kubernetes.io/no-provisioner")]
    for number in range(dice.randint(2, 6)):
        host = dice.choice(nodes)["metadata"]["name"]
        objects.append(b.volume(f"{name}-v{number}", f"{b.HOST} In {host}", phase="Available", storageClassName=name))
    return objects


def _confined(name):
    return {"namespace": name, "selector": {LAB: name}, "terminationGracePeriodSeconds": 0}


def _versions(dice, name, app, apps):
    """The workload as it runs, if it does, and as it is released."""
    kind = dice.choice(_KINDS)
    spec = _spec(dice, kind, name)
    pod = {"cpu": dice.choice(_REQUESTS), **_rules(dice, kind, app, apps)}
    first = _workload(kind, name, app, spec, pod, image="app:1")
    if kind == "Job" or dice.random() < 0.45:
        return [], first
    if "replicas" in spec and dice.random() < 0.35:
        spec = spec | {"replicas": dice.randint(1, 6)}
    if dice.random() < 0.2:
        return [first], _workload(kind, name, app, spec, pod, image="app:1")
    if dice.random() < 0.5:
        pod = pod | {"cpu": dice.choice(_REQUESTS)}
    return [first], _workload(kind, name, app, spec, pod, image="app:2")


def _workload(kind, name, app, spec, pod, image):
    workload = b.workload(kind, app, spec=spec, **pod, **_confined(name))
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return workload


def _spec(dice, kind, name):
    if kind == "Job":
        return {"parallelism": dice.randint(1, 5), "completions": dice.randint(1, 5)}
    if kind == "DaemonSet":
        return {"updateStrategy": dice.choice(_DAEMON_STRATEGIES)}
    spec = {"replicas": dice.randint(1, 5)}
    if kind == "Deployment":
        return spec | {"strategy": dice.choice(_STRATEGIES)}
    if dice.random() < 0.5:
        claim = b.claim("data", storageClassName=name)["spec"]
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    if dice.random() < 0.4:
        spec["updateStrategy"] = {"rollingUpdate": {"maxUnavailable": dice.choice((2, "60%"))}}
    return spec | {"podManagementPolicy": dice.choice(("OrderedReady", "Parallel"))}


def _rules(dice, kind, app, apps):
    choices = [{}, {}, {}, {"port": 8080}, {"priorityClassName": "urgent"}]
    if kind != "DaemonSet":
        choices += [
            {"affinity": b.apart_from(app)},
            {"affinity": b.apart_from(dice.choice(apps), dice.choice((b.HOST, b.ZONE)))},
            {"affinity": b.near(dice.choice(apps), dice.choice((b.HOST, b.ZONE)))},
            {"topologySpreadConstraints": b.spread(app, dice.choice((b.HOST, b.ZONE)))},
            {"topologySpreadConstraints": b.spread(app, b.HOST, matchLabelKeys=["pod-template-hash"])},
        ]
    return dice.choice(choices)
