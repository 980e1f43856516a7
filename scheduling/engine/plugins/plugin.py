"""What a scheduler plugin declares. Nothing else in podfit lists the plugins."""

from enum import Flag, auto
from typing import ClassVar

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.base import PASSES, Outcome, Rejection
from scheduling.engine.plugins.scores import Scores


class Reads(Flag):
    """What a plugin's answer rests on, beside the pod. When that changes or cannot be read, so does the answer."""

    NOTHING = 0
    TAINTS = auto()  # and cordons
    NODE_LABELS = auto()
    ALLOCATABLE = auto()
    OTHER_PODS = auto()  # what they hold on their nodes
    OTHER_PODS_LABELS = auto()  # and their namespaces'
    VOLUMES = auto()  # with their classes and drivers


class Plugin:
    """Subclass it in a module of `in_tree`, and the evaluation, the pages and the message reader all have it."""

    name: ClassVar[str]  # upstream's, and the `rule` in JSON
    title: ClassVar[str]  # the heading over the pods that it holds back
    word: ClassVar[str]  # what a cell of the matrix says where it blocks
    meaning: ClassVar[str]  # shown wherever its name is
    position: ClassVar[int]  # in the scheduler's order, which decides what its message says
    reads: ClassVar[Reads] = Reads.NOTHING
    spec_fields: ClassVar[tuple[str, ...]] = ()  # where in a pod's spec to look when it refuses, the likeliest first
    weight: ClassVar[int] = 0  # of its score in the default profile, if it has one
    runs_in_scheduler: ClassVar[bool] = True
    runs_in_kubelet: ClassVar[bool] = False  # so it also judges a pod with spec.nodeName
    # Where podfit sees all that the plugin does, a message that has these words and another count is out of date.
    verifiable_words: ClassVar[str] = ""

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        """It runs for every workload, so it must not loop over nodes: put that in a `@derived` function."""
        return PASSES

    @staticmethod
    def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> Scores:
        """From 0 to 100 for each of these nodes, and maybe for others, or nothing where it skips the pod."""
        return {}

    @staticmethod
    def merit(cluster: Cluster) -> str:
        """What a node that it scores higher has, such as "more free room"."""
        return ""

    @staticmethod
    def reserve(fork: Fork, incoming: IncomingPod, node: str) -> None:
        """Takes whatever the pod uses up on its way to this node, beyond its own place there."""

    @staticmethod
    def release(fork: Fork, pod: Pod) -> None:
        """Gives that back, once the pod is really gone."""

    @staticmethod
    def reported(cluster: Cluster, outcome: Outcome, nodes: NodeSet) -> list[Rejection]:
        """What the scheduler's message counts for these nodes. Most plugins give only a node's first reason."""
        first_reasons = []
        for reason, rejected in outcome.rejections:
            first_reasons.append((reason, rejected & nodes))
            nodes &= ~rejected
        return first_reasons


def every_reason(outcome: Outcome, nodes: NodeSet) -> list[Rejection]:
    return [(reason, rejected & nodes) for reason, rejected in outcome.rejections]
