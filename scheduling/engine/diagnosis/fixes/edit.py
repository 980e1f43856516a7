"""One change to a pod or to nodes, and what it costs."""

from collections.abc import Callable
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.commands import nameable
from scheduling.engine.indexes.owners import template_of
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, PodShape
from scheduling.engine.model.taints import Taint
from scheduling.engine.plugins.evaluation import Evaluation

ShapeEdit = Callable[[PodShape], PodShape]


class Cost(IntEnum):
    """Lower is smaller, safer and likelier to be what was meant. A plan costs the sum of its edits."""

    CORRECT_A_SLIP = 1
    STEER = 1
    UNCORDON = 2
    REMOVE_FORGOTTEN_TAINT = 2
    TOLERATE = 3
    COUNT_USABLE_DOMAINS = 3
    WAIT_OR_REPAIR = 3
    LOWER_REQUEST = 5
    LOOSEN_SPREAD = 5
    REMOVE_TAINT = 6
    DROP_REQUIREMENT = 7
    TOLERATE_SYSTEM_OR_FORGOTTEN_TAINT = 8
    REDEFINE_POOL = 9


class Edit(Struct, frozen=True):
    text: str
    cost: Cost
    edit_shape: ShapeEdit | None = None
    edit_node: Callable[[Node], Node] | None = None
    node_command: tuple[str, ...] = ()  # kubectl's verb, and what follows the nodes
    by_hand: bool = False  # no command makes this change, so it can only be advice
    tolerates: Taint | None = None
    note: str = ""
    gives_up: str = ""  # what the pod or the cluster then goes without; such an edit never leads
    # For an edit of other objects than the pod and its nodes.
    edit_cluster: Callable[[Cluster], Cluster] | None = None
    commands: tuple[str, ...] = ()
    snippet: str = ""
    names_the_pod: bool = False


# One edit for each blocker, so that several blockers get one combined fix.
Plan = tuple[Edit, ...]


def cost_of(plan: Plan) -> int:
    """An edit that lifts several reasons is paid for once."""
    costs = {edit.text: edit.cost for edit in plan}
    return sum(costs.values())


def sacrifices(plan: Plan) -> list[str]:
    return list(dict.fromkeys(edit.gives_up for edit in plan if edit.gives_up))


def authored_shape(evaluation: Evaluation) -> PodShape:
    """What an edit of the workload can reach: not what a webhook or a RuntimeClass adds to each pod."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    shape = live_template(cluster, incoming) or incoming.shape
    runtime_class = cluster.objects.runtime_classes.get(shape.runtime_class)
    imposed = runtime_class.node_selector if runtime_class else ()
    return replace(shape, node_selector=tuple(entry for entry in shape.node_selector if entry not in imposed))


def live_template(cluster: Cluster, incoming: IncomingPod) -> PodShape | None:
    """The template that a patch would go to. A manifest that is not applied has none."""
    return template_of(cluster, incoming.shape) if incoming.applied else None


def describe_targets(cluster: Cluster, nodes: NodeSet) -> str:
    """Those of the nodes that an edit's command will name."""
    return describe_nodes(cluster, nameable(cluster, nodes))
