"""Kubernetes' terms, as the pages explain them in place."""

from scheduling.engine.plugins.registry import PLUGINS

GLOSSARY = {
    "taint": "A mark on a node that repels every pod which does not tolerate it.",
    "toleration": "A pod's permission to ignore a taint. It permits, and does not attract.",
    "cordoned": "Marked unschedulable, usually for maintenance. Pods already there stay.",
    "stranded": "Running now, but a replacement would fit on no node.",
    "preemption": "The scheduler evicts pods of lower priority to make room for a pod that fits no node.",
    "pool": "Nodes that are made alike, named by a provider's label or else by their role.",
    "unchecked": "Something that decides this pod's node and that podfit could not evaluate.",
    "not now": "A node could take it once it has room, has started, or is back in service.",
    "no current node": "No node could take it even when empty: waiting will not help.",
    "last list writer": "The client that last wrote the node's list of taints. It does not prove who set this one.",
    "NoSchedule": "NoSchedule keeps new pods off, and leaves running ones alone.",
    "PreferNoSchedule": "PreferNoSchedule lowers a node's score, and never blocks.",
    "NoExecute": "NoExecute keeps new pods off, and evicts running ones.",
    **{plugin.name: plugin.meaning for plugin in PLUGINS},
    "Autoscaler": "No node fits, so it depends on a pool that Karpenter or Cluster Autoscaler can grow.",
    "Unreadable": "podfit could not read an object that decides this, so the answer is unknown.",
}
