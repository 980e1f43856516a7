"""The nodes as they stand at one step of the history, counted by pool."""

from collections import Counter, defaultdict

from msgspec import Struct, field

from scheduling.engine.indexes.pools import pool_of
from scheduling.engine.model.objects import Node
from scheduling.engine.model.policy import Policy
from scheduling.engine.model.taints import Taint


class Tally(Struct):
    """How many nodes a pool has, and how many of them carry each taint."""

    size: int = 0
    carriers: Counter[Taint] = field(default_factory=Counter)

    def add(self, node: Node) -> None:
        self.size += 1
        self.carriers.update(set(node.taints))

    def remove(self, node: Node) -> None:
        self.size -= 1
        self.carriers.subtract(set(node.taints))


class Roster:
    def __init__(self, nodes: dict[str, Node], policy: Policy) -> None:
        self.nodes = dict(nodes)
        self._policy = policy
        self._pools: dict[str, str] = {}  # by node name, for those that have been asked about
        self._tallies: dict[str, Tally] | None = None

    def pool(self, node: Node) -> str:
        return pool_of(node, self._policy).name

    def pool_by_name(self, name: str) -> str:
        if name not in self._pools:
            self._pools[name] = self.pool(self.nodes[name])
        return self._pools[name]

    def tally(self, pool: str) -> Tally:
        if self._tallies is None:
            self._tallies = defaultdict(Tally)
            for node in self.nodes.values():
                self._tallies[self.pool(node)].add(node)
        return self._tallies[pool]

    def add(self, node: Node) -> None:
        self.nodes[node.name] = node
        if self._tallies is not None:
            self._tallies[self.pool(node)].add(node)

    def remove(self, node: Node) -> None:
        del self.nodes[node.name]
        self._pools.pop(node.name, None)
        if self._tallies is not None:
            self._tallies[self.pool(node)].remove(node)

    def update(self, old: Node, new: Node) -> None:
        self.nodes[new.name] = new
        self._pools.pop(new.name, None)
        if self._tallies is not None:
            self._tallies[self.pool(old)].remove(old)
            self._tallies[self.pool(new)].add(new)
