"""Taints, and tolerations that match them or nearly do."""

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_EFFECTS = ["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]
_VALUES = {
    "dedicated": ["pci", "PCI", "batch", ""],
    "example.com/gpu": ["true", ""],
    "node-role.kubernetes.io/control-plane": [""],
    "node.kubernetes.io/not-ready": [""],
}


def taints(dice):
    return list({(each["key"], each["effect"]): each for each in dice.several(lambda: _taint(dice))}.values())


def toleration(dice, present):
    """Starts from one of the taints present in the cluster, then loosens or spoils it."""
    taint = dice.choice(present) if dice.chance(0.8) else _taint(dice)
    key, value, effect = taint["key"], taint.get("value", ""), taint["effect"]
    match = dice.pick(
        {"key": key, "value": value},
        {"key": key, "operator": "Equal", "value": value},
        {"key": key, "operator": "Equal", "value": value.swapcase()},
        {"key": key, "operator": "Exists"},
        {"key": key},
        {"operator": "Exists"},
    )
    effect = dice.pick(effect, effect, effect, "", dice.choice(_EFFECTS))
    seconds = dice.maybe(0.4, tolerationSeconds=dice.pick(-1, 0, 60)) if effect == "NoExecute" else {}
    return {**match, "effect": effect, **seconds}


def _taint(dice):
    key = dice.choice(list(_VALUES))
    return {"key": key, "value": dice.choice(_VALUES[key]), "effect": dice.choice(_EFFECTS)}
