"""Seeded random clusters that are hard on every score."""

from .containers import container_spec
from .dice import Dice
from .neighbours import pod_affinity, pod_labels, spread_constraints
from .nodes import node, node_selector
from .taints import toleration
from .vocabulary import NAMESPACES, NODE_LABELS, POD_LABELS, manifest, set_requirement

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SOFT_TAINTS = [{"key": key, "effect": "PreferNoSchedule"} for key in ("spot", "old", "slow")]


def preferring_cluster(seed, version, *, nodes=20, placed=40, waiting=100):
    dice = Dice(seed, version)
    names = [f"n{number:02}" for number in range(nodes)]
    objects = [manifest("v1", "Namespace", name, {"labels": labels}) for name, labels in NAMESPACES.items()]
    objects += [_node(dice, name) for name in names]
    for key, value in (("app", "web"), ("app", "api"), ("tier", "back")):
        spec = {"selector": {key: value}, "clusterIP": "None"}
        objects.append(manifest("v1", "Service", value, {"namespace": "shop"}, spec=spec))
    objects += [_replica_set(app) for app in POD_LABELS["app"]]
    objects += [_pod(dice, f"placed-{number}", nodeName=dice.choice(names)) for number in range(placed)]
    return objects + [_pod(dice, f"waiting-{number}") for number in range(waiting)]


def _node(dice, name):
    made = node(dice, name)
    made["spec"]["taints"] = made["spec"].get("taints", []) + [each for each in _SOFT_TAINTS if dice.chance(0.2)]
    return made


def _replica_set(app):
    template = {"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "main", "image": "app"}]}}
    spec = {"selector": {"matchLabels": {"app": app}}, "template": template}
    return manifest("apps/v1", "ReplicaSet", app, {"namespace": "shop"}, spec=spec)


def _pod(dice, name, **spec):
    labels = pod_labels(dice)
    metadata = {"namespace": dice.pick("shop", "shop", *NAMESPACES), "labels": labels}
    if metadata["namespace"] == "shop" and "app" in labels and dice.chance(0.5):
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": labels["app"], "controller": True}
        metadata["ownerReferences"] = [owner]
    spec |= container_spec(dice, greed=0.05)
    spec |= dice.maybe(0.4, tolerations=dice.several(lambda: toleration(dice, _SOFT_TAINTS)))
    spec |= dice.maybe(0.1, nodeSelector=node_selector(dice))
    spec |= dice.maybe(0.4, topologySpreadConstraints=_mostly_soft_spread(dice, labels))
    spec["affinity"] = {
        **dice.maybe(0.4, nodeAffinity={_PREFERRED: dice.several(lambda: _node_preference(dice))}),
        **dice.maybe(0.2, podAffinity=_pod_preferences(dice, labels)),
        **dice.maybe(0.2, podAntiAffinity=_pod_preferences(dice, labels)),
    }
    if dice.chance(0.08):
        spec["affinity"]["podAffinity"] = pod_affinity(dice, labels)
    return manifest("v1", "Pod", name, metadata, spec=spec)


def _node_preference(dice):
    return {"weight": dice.randint(1, 100), "preference": {"matchExpressions": [set_requirement(dice, NODE_LABELS)]}}


def _pod_preferences(dice, labels):
    terms = pod_affinity(dice, labels).get(_REQUIRED, [])
    return {_PREFERRED: [{"weight": dice.randint(1, 100), "podAffinityTerm": term} for term in terms]}


def _mostly_soft_spread(dice, labels):
    constraints = spread_constraints(dice, labels)
    if dice.chance(0.15):
        return constraints
    soft = {"whenUnsatisfiable": "ScheduleAnyway", "minDomains": None}
    return list({each["topologyKey"]: each | soft for each in constraints}.values())
