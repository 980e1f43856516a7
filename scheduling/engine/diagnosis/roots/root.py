"""What a finder is given, what it gives back, and the few things that all of them need."""

from collections.abc import Callable

from msgspec import Struct

from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.indexes.pools import NO_POOL, describe_nodes, pools, pools_in
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.node_sets import NodeSet, is_one_node
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation

# For a `@derived` answer that rests on a whole evaluation.
EVERY_TABLE = Objects.__struct_fields__


class Root(Struct, frozen=True):
    cause: Cause  # it takes the place of the filters' own
    # They lead, and are worked out only when asked for: the Overview needs the cause alone.
    fixes: Callable[[], list[Fix]]
    keeps_other_fixes: bool = True
    # Where the filters pass and the pod still cannot run, this says so, and the verdict is "blocked".
    headline: str = ""
    outdated_advice: str = ""  # the filters' own, where the fixes say it better


# It is given the filters' own cause, if they reject the pod, and the time.
Finder = Callable[[Evaluation, Cause | None, float], Root | None]


def open_but_for(evaluation: Evaluation, is_excused: Callable[[Reason], bool]) -> NodeSet:
    """The nodes that no other reason closes to the pod."""
    return evaluation.cluster.everywhere & ~evaluation.rejected_for(lambda reason: not is_excused(reason))


def has_started(pod: Pod) -> bool:
    return pod.phase != "Pending"


def nodes_do(cluster: Cluster, nodes: NodeSet, plural: str, singular: str) -> str:
    """With the verb that agrees: "pool gpu offers", "3 nodes offer"."""
    is_one_pool = any(name != NO_POOL and pools(cluster)[name] == nodes for name in pools_in(cluster, nodes))
    verb = singular if is_one_pool or is_one_node(nodes) else plural
    return f"{describe_nodes(cluster, nodes)} {verb}"


def as_clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:].removesuffix(".")
