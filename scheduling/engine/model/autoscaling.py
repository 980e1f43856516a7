"""What is known of nodes that do not exist: those that an autoscaler took away, and those that it could add."""

from msgspec import Struct

from scheduling.engine.model.objects import Node, Resources
from scheduling.engine.model.records import Record
from scheduling.engine.model.taints import Taint

ZONE = "topology.kubernetes.io/zone"
# Cluster Autoscaler sets these on a node before it takes the node away.
SCALE_DOWN_KEYS = ("ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler")


class LastNode(Record, frozen=True):
    """The last node that a pool had in a zone. The store keeps it: no cluster or dump has such an object."""

    pool: str
    node: Node
    left_at: int
    was_scaled_down: bool = False  # Cluster Autoscaler had marked it, so it did not go with a deleted pool


class DeclaredPool(Struct, frozen=True):
    """One of Cluster Autoscaler's node groups, as a team's settings describe it."""

    name: str
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] | None = None  # None leaves it to the pool's nodes
    allocatable: Resources = {}
    zones: tuple[str, ...] = ()
    max_nodes: int | None = None


class TemplateNode(Node, frozen=True, kw_only=True):
    """A node as a pool would make it, once it has started. Never stored."""

    pool: str
    like: str = ""  # a node whose static pods it has
    # Set where no machine is known. `allocatable` is then an upper bound, `capacity` a lower, and this can be expected.
    likely: Resources | None = None
    caveat: str = ""  # a clause: what else is not known of it
