"""The names that objects share. There are few of each, so that random choices collide."""

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
POD_NAME = "statefulset.kubernetes.io/pod-name"

ZONES = ["a", "b", "c"]
NODE_LABELS = {
    ZONE: ZONES,
    "pool": ["general", "batch", "gpu"],
    "disk": ["ssd", "hdd", ""],
    "rack": ["r1", "r2", "r3", "r4", "r5"],
    "generation": ["3", "7", "007", "10", "new"],
}
POD_LABELS = {
    "app": ["web", "api", "db", "cache", "queue", "cron"],
    "tier": ["front", "back"],
    "revision": ["1", "2"],
}
NAMESPACES = {"shop": {"team": "retail", "env": "prod"}, "pay": {"team": "money", "env": "prod"}, "lab": {}}


def manifest(api_version, kind, name, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def requirement(key, operator, values=None):
    return {"key": key, "operator": operator} | ({"values": values} if values else {})


def set_requirement(dice, labels):
    """A requirement on one of these labels, with an operator that both node and label selectors know."""
    key = dice.choice(list(labels))
    operator = dice.pick("In", "In", "In", "NotIn", "Exists", "DoesNotExist")
    return requirement(key, operator, dice.some(labels[key]) if operator.endswith("In") else None)
