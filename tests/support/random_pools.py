"""Small clusters with a random NodePool and a waiting pod. Each keeps to a namespace, a label and zones of its own."""

from random import Random

from tests.support import builders as b
from tests.support.pools import NODE_POOL, TYPE

ARCH, CAPACITY_TYPE = "kubernetes.io/arch", "karpenter.sh/capacity-type"
EBS_ZONE = "topology.ebs.csi.aws.com/zone"
MACHINES = {
    "m5.large": {"cpu": "1930m", "memory": "7Gi", "arch": "amd64"},
    "m6g.xlarge": {"cpu": "3920m", "memory": "14Gi", "arch": "arm64"},
    "g5.2xlarge": {"cpu": "7910m", "memory": "30Gi", "arch": "amd64", "has": {"nvidia.com/gpu": "1"}},
}
_TAINTS = ["team=ml:NoSchedule", "spot:NoExecute", "old=yes:PreferNoSchedule"]
_TOLERATIONS = ["team=ml", "team=ML", "team:NoExecute", "spot", "*"]


class RandomPool:
    def __init__(self, seed):
        self.name = f"t{seed}"
        self._dice = dice = Random(seed)
        self._all_zones = [f"{self.name}-{letter}" for letter in "abc"]
        self._own = {"trial": self.name}
        self._zones = dice.sample(self._all_zones, dice.randint(1, 3))
        self._types = dice.sample(sorted(MACHINES), dice.randint(1, 3))
        self._capacity_types = dice.sample(["spot", "on-demand"], dice.randint(1, 2))
        self._taints = dice.sample(_TAINTS, dice.choice([0, 0, 1, 2]))
        self._labels = self._own | dice.choice([{}, {"tier": "gold"}])
        self.pod_key = f"{self.name}/app"
        self.node_pool = self._node_pool()
        self.objects = [b.namespace(self.name), *self._nodes(), *self._daemon_sets(), *self._pods()]

    def possible_node(self, name, instance_type=None, *taints):
        """Any that Karpenter could launch, worked out with none of podfit's code."""
        instance_type = instance_type or self._dice.choice(self._types)
        size = dict(MACHINES[instance_type])
        zone = self._dice.choice(self._zones)
        labels = self._labels | {NODE_POOL: self.name, TYPE: instance_type, ARCH: size.pop("arch"), EBS_ZONE: zone}
        labels[CAPACITY_TYPE] = self._dice.choice(self._capacity_types)
        return b.node(name, *self._taints, *taints, zone=zone, labels=labels, **size)

    def _node_pool(self):
        allowed = {b.ZONE: self._zones, TYPE: self._types, CAPACITY_TYPE: self._capacity_types}
        requirements = [f"{key} In {','.join(values)}" for key, values in allowed.items()]
        return b.node_pool(self.name, *self._taints, requirements=requirements, labels=self._labels)

    def _nodes(self):
        """Those of the pool only show their sizes."""
        zones = self._dice.sample(self._all_zones, self._dice.randint(1, 3))
        self._hosts = [f"{zone}-host" for zone in zones]
        for zone, name in zip(zones, self._hosts, strict=True):
            yield b.node(name, zone=zone, labels=self._own, cpu="1")
        for number, instance_type in enumerate(self._types):
            yield self.possible_node(f"{self.name}-old-{number}", instance_type, "karpenter.sh/disrupted:NoSchedule")

    def _daemon_sets(self):
        dice = self._dice
        for number in range(dice.randint(0, 3)):
            yield b.daemon_set(
                f"agent-{number}",
                *dice.sample(_TOLERATIONS, dice.randint(0, 2)),
                namespace=self.name,
                selector=self._own | dice.choice([{}, {}, {ARCH: "arm64"}, {"tier": "gold"}]),
                cpu=dice.choice(["100m", "600m"]),
                port=dice.choice([None, None, 9100 + number]),
            )

    def _pods(self):
        dice, place = self._dice, {"namespace": self.name}
        for number in range(dice.randint(0, 4)):
            app = dice.choice(["app", "app", "db"])
            avoids = b.apart_from("app", b.ZONE) if app == "db" and dice.random() < 0.3 else {}
            yield b.pod(
                f"other-{number}", "*", on=dice.choice(self._hosts), labels={"app": app}, affinity=avoids, **place
            )
        spec = {"selector": self._own | dice.choice([{}] * 6 + self._selections())}
        if dice.random() < 0.25:
            yield b.claim("data", f"{self.name}-disk", **place)
            yield b.volume(f"{self.name}-disk", f"{dice.choice([b.ZONE, EBS_ZONE])} In {dice.choice(self._all_zones)}")
            spec["claims"] = ["data"]
        yield b.pod(
            "app",
            *dice.sample(_TOLERATIONS, dice.randint(1, 3)),
            labels={"app": "app"},
            cpu=dice.choice(["1100m", "1500m", "1900m", "3500m"]),
            needs=dice.choice([{}] * 7 + [{"nvidia.com/gpu": "1"}]),
            port=dice.choice([None] * 5 + [9100]),
            **spec | place | dice.choice(self._rules()),
        )

    def _selections(self):
        zone = self._dice.choice(self._all_zones)
        return [{ARCH: "arm64"}, {"tier": "gold"}, {CAPACITY_TYPE: "spot"}, {b.ZONE: zone}, {TYPE: "g5.2xlarge"}]

    def _rules(self):
        zone = self._dice.choice(self._all_zones)
        policy = self._dice.choice([{}, {"nodeTaintsPolicy": "Honor"}, {"minDomains": 3}])
        return [
            {},
            {"topologySpreadConstraints": b.spread("app", **policy)},
            {"topologySpreadConstraints": b.spread("app") + b.spread("app", b.HOST)},
            {"affinity": b.near("db", b.ZONE)},
            {"affinity": b.apart_from("app", self._dice.choice([b.ZONE, b.HOST]))},
            {"affinity": b.node_affinity(f"{b.ZONE} NotIn {zone} and {ARCH} In amd64", "tier Exists")},
        ]
