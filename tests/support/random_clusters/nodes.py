"""Nodes, and the ways in which a pod chooses among them."""

from .taints import CORDON, taints
from .vocabulary import (
    BETA_REGION,
    BETA_ZONE,
    HOSTNAME,
    NODE_LABELS,
    REGION,
    ZONE,
    manifest,
    requirement,
    set_requirement,
)


def node(dice, name):
    spec = dice.maybe(0.3, taints=taints(dice))
    if dice.chance(0.1):
        spec["unschedulable"] = True
        if dice.chance(0.5):
            spec["taints"] = [*spec.get("taints", []), CORDON]
    allocatable = _allocatable(dice)
    status = {"allocatable": allocatable, "capacity": allocatable | {"cpu": "64", "memory": "1Ti"}}
    return manifest("v1", "Node", name, {"labels": _labels(dice, name)}, spec=spec, status=status)


def node_selector(dice):
    return {key: dice.choice(NODE_LABELS[key]) for key in dice.some(NODE_LABELS, dice.pick(1, 1, 2))}


def node_affinity(dice, node_names):
    if dice.chance(0.1):
        preference = {"weight": 10, "preference": {"matchExpressions": [_expression(dice)]}}
        return {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}
    make_term = _pinning_term if dice.chance(0.3) else node_term
    terms = dice.several(lambda: make_term(dice, node_names))
    return {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}


def node_term(dice, node_names):
    return {
        **dice.maybe(0.9, matchExpressions=[_expression(dice) for _ in range(dice.pick(1, 1, 2))]),
        **dice.maybe(0.15, matchFields=[_name_field(dice, dice.pick("In", "NotIn"), node_names)]),
    }


def _pinning_term(dice, node_names):
    """As on a DaemonSet's pod. Two names in one term contradict each other."""
    fields = [_name_field(dice, "In", node_names) for _ in range(2 if dice.chance(0.2) else 1)]
    return {"matchFields": fields, **dice.maybe(0.15, matchExpressions=[_expression(dice)])}


def _name_field(dice, operator, node_names):
    return requirement("metadata.name", operator, ["gone" if dice.chance(0.08) else dice.choice(node_names)])


def _expression(dice):
    if dice.chance(0.25):
        return requirement("generation", dice.pick("Gt", "Lt"), [dice.pick("3", "6", "7", "007", "10", "new")])
    return set_requirement(dice, NODE_LABELS)


def _labels(dice, name):
    labels = {key: dice.choice(values) for key, values in NODE_LABELS.items() if dice.chance(0.88)}
    if dice.chance(0.96):
        labels[HOSTNAME] = name if dice.chance(0.92) else "shared-hostname"
    if ZONE in labels:
        if dice.chance(0.8):
            labels[REGION] = "north"
        if dice.chance(0.3):
            labels |= {BETA_ZONE: labels[ZONE], BETA_REGION: "north"}
        if dice.chance(0.05):
            labels[BETA_ZONE] = labels.pop(ZONE)
    return labels


def _allocatable(dice):
    always = {
        "cpu": dice.pick("1", "2", "3920m", "4", "7.5", "16"),
        "memory": dice.pick("2Gi", "4G", "7901234Ki", "16Gi", "32e9"),
        "pods": dice.pick("3", "6", "110", "110", "110", "110", "110"),
    }
    sometimes = {
        "ephemeral-storage": (0.8, dice.pick("10Gi", "47233297124")),
        "example.com/gpu": (0.35, dice.pick("0", "1", "2", "8")),
        "hugepages-2Mi": (0.35, dice.pick("0", "64Mi", "1Gi")),
    }
    return always | {name: amount for name, (odds, amount) in sometimes.items() if dice.chance(odds)}
