"""Seeded random clusters that are hard on every default scheduler filter."""

from .dice import Dice
from .nodes import node
from .pods import POD_CLASSES, Pods
from .storage import Storage
from .vocabulary import NAMESPACES, manifest


def random_cluster(seed, version, *, nodes=25, placed=100, nominated=6, waiting=294):
    """Objects for ControlPlane.create_all, valid on a server of that version, such as (1, 34, 3)."""
    dice = Dice(seed, version)
    node_names = [f"n{number:02}" for number in range(nodes)]
    node_objects = [node(dice, name) for name in node_names]
    storage = Storage(dice, node_names)
    pods = Pods(dice, node_objects, storage)
    pod_objects = [
        *(pods.placed(f"placed-{number}") for number in range(placed)),
        *(pods.nominated(f"nominated-{number}") for number in range(nominated)),
        *(pods.waiting(f"waiting-{number}") for number in range(waiting)),
    ]
    namespaces = [manifest("v1", "Namespace", name, {"labels": labels}) for name, labels in NAMESPACES.items()]
    return [*namespaces, *POD_CLASSES, *node_objects, *storage.objects, *pod_objects]
