"""What follows `podfit what-if`, checked before the cluster is read and then made into a step."""

from dataclasses import dataclass

lazy from dashboard.services import subjects
lazy from dashboard.services.plan_words import parse_labels
lazy from scheduling.engine.model.cluster import Cluster
lazy from scheduling.engine.plans import steps

_ON_NODES = ("taint", "cordon", "uncordon", "drain", "fail", "label", "remove-nodes", "taint-devices")
ACTIONS = (*_ON_NODES, "tolerate", "plan", "dedicate", "replace")
_ACTIONS_OF_FLAG = {
    "selector": _ON_NODES,
    "pool": (*_ON_NODES, "dedicate", "replace"),
    "at_a_time": ("drain", "replace"),
    "device": ("taint-devices",),
    "new_pool": ("replace",),
    "cpu": ("replace",),
    "memory": ("replace",),
}
_NODE_WORDS = ("node", "nodes", "no")


@dataclass(frozen=True)
class Arguments:
    action: str
    words: tuple[str, ...] = ()
    selector: str = ""
    pool: str = ""
    at_a_time: int | None = None
    device: tuple[str, ...] = ()
    new_pool: str = ""
    cpu: str = ""
    memory: str = ""
    grow: bool = False

    @property
    def is_written_by_podfit(self) -> bool:
        return self.action in ("dedicate", "replace")

    @property
    def changes(self) -> tuple[str, ...]:
        """Taints or labels, to add or to remove."""
        return tuple(word for word in self.words if "=" in word or ":" in word or word.endswith("-"))

    @property
    def names(self) -> list[str]:
        changes = self.changes
        return [word for word in self.words if word not in changes]

    @property
    def mistake(self) -> str:
        if self.action not in ACTIONS:
            return f"The action must be one of {', '.join(ACTIONS)}."
        if self.at_a_time is not None and self.at_a_time < 1:
            return "Drain at least one node at a time."
        if mistake := self._mistake_in_words():
            return mistake
        if self.grow and self.is_written_by_podfit:
            return f"{self.action} counts on no autoscaler: rehearse its --only plan with --grow."
        for name, actions in _ACTIONS_OF_FLAG.items():
            if getattr(self, name) and self.action not in actions:
                return f"{self.action} does not take --{name.replace('_', '-')}."
        return ""

    def _mistake_in_words(self) -> str:
        match self.action:
            case "plan" if len(self.words) != 1:
                return "plan takes one file, or - for standard input."
            case "replace" if self.words or not (self.pool and self.new_pool):
                return "replace takes --pool and --new-pool, and no names."
            case "dedicate" if not (self.pool and len(self.changes) == 1 and self.names):
                return "dedicate takes --pool, one taint, and the workloads that stay."
            case "taint" | "tolerate" | "taint-devices" if not self.changes:
                return f"{self.action} takes a taint: key=value:Effect."
            case "tolerate" if len(subjects.with_kinds(self.names)) != 1:
                return "tolerate takes one workload, and the taint that it would tolerate."
            case "label" if not self.changes:
                return "label takes a label: key=value, or key- to remove one."
            case "cordon" | "uncordon" | "drain" | "fail" | "remove-nodes" if self.changes:
                return f"{self.action} takes nodes, not a taint."
        return ""

    def step(self, cluster: Cluster, workloads: tuple[str, ...]) -> steps.Step:
        if self.action == "tolerate":
            return steps.Tolerate(workloads=workloads, taints=self.changes)
        nodes = self._nodes(cluster)
        if self.action == "taint":
            return steps.SetTaints(nodes=nodes, selector=self.selector, pool=self.pool, taints=self.changes)
        if self.action == "taint-devices":
            return steps.TaintDevices(
                nodes=nodes, selector=self.selector, pool=self.pool, devices=self.device, taints=self.changes
            )
        if self.action == "label":
            labels = parse_labels(self.changes)
            return steps.SetLabels(nodes=nodes, selector=self.selector, pool=self.pool, labels=labels)
        if self.action == "drain":
            return steps.Drain(nodes=nodes, selector=self.selector, pool=self.pool, at_a_time=self.at_a_time)
        kind = steps.STEP_KINDS[self.action]
        assert issubclass(kind, steps.OnNodes)
        return kind(nodes=nodes, selector=self.selector, pool=self.pool)

    def _nodes(self, cluster: Cluster) -> tuple[str, ...]:
        """kubectl wants "nodes NAME" or "node/NAME", and habit brings those here."""
        names = [word for word in self.names if word in cluster.objects.nodes or word not in _NODE_WORDS]
        return tuple(_without_node_prefix(name) for name in names)


def _without_node_prefix(name: str) -> str:
    prefix, slash, rest = name.partition("/")
    return rest if slash and prefix in _NODE_WORDS else name
