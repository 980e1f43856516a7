"""The toleration that comes closest to matching a taint, and what keeps it from doing so."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from scheduling.engine.indexes.node_index import is_lasting, nodes_by_taint, nodes_with_any_taint, taints_by_key
from scheduling.engine.model.catalogue import CONTROL_PLANE_KEYS, look_up
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.default_tolerations import is_added_by_kubernetes
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.taints import Taint, Toleration

Field = Literal["key", "value", "effect"]

_DIGITS = re.compile("[0-9]+")
_WAYS_TO_SAY_YES = {"true", "yes", "1", "present", "enabled", "exists"}
_WAYS_TO_SAY_ANY = {"*", "all", "any", "exists"}
# What documentation writes where the reader's own key belongs.
_PLACEHOLDER = re.compile(r"((my|your|some|example)[-_]?)?(taint[-_]?)?key[-_]?([0-9]|name)?|<.*>|foo", re.IGNORECASE)


class NearMiss(Struct, frozen=True):
    toleration: Toleration
    field: Field
    difference: str
    is_slip: bool  # it looks like a mistake, not like a toleration for some other taint
    is_placeholder: bool = False  # its key stands for no taint in particular


def looks_like(one: str, other: str) -> bool:
    """Whether two words differ by no more than a slip of the keyboard."""
    one, other = one.lower(), other.lower()
    if abs(len(one) - len(other)) > 2 or _DIGITS.findall(one) != _DIGITS.findall(other):
        return False
    # Siblings such as team-a and team-b are not typos of each other, so a shared beginning counts for nothing.
    stem, _, end = one.rpartition("-")
    other_stem, _, other_end = other.rpartition("-")
    if stem == other_stem:
        one, other = end, other_end
    return sorted(one) == sorted(other) or SequenceMatcher(None, one, other).ratio() >= 0.8


def key_difference(written: str, actual: str) -> str:
    """How a label or taint key was mistyped, or "" where it is simply another key."""
    prefix, _, name = written.rpartition("/")
    actual_prefix, _, actual_name = actual.rpartition("/")
    if {written, actual} <= CONTROL_PLANE_KEYS:
        return f"the key says {name} where the taint says {actual_name}"
    if written.lower() == actual.lower():
        return "the key differs in case"
    if name == actual_name and not (prefix and actual_prefix):
        return "the key's prefix is missing" if actual_prefix else "the key has an extra prefix"
    if name == actual_name and prefix.endswith("kubernetes.io") and actual_prefix.endswith("kubernetes.io"):
        return "the key's prefix differs"
    is_typo_in_name = prefix == actual_prefix and looks_like(name, actual_name)
    is_typo_in_prefix = name == actual_name and looks_like(prefix, actual_prefix)
    return "the key looks like a typo" if is_typo_in_name or is_typo_in_prefix else ""


@derived("nodes", "node_pools")
def near_miss(cluster: Cluster, tolerations: tuple[Toleration, ...], taint: Taint) -> NearMiss | None:
    misses = [
        miss
        for toleration in _written_by_author(cluster, tolerations)
        if (miss := _compare(cluster, toleration, taint))
    ]
    return min(misses, key=lambda miss: (not miss.is_slip, miss.is_placeholder, miss.field == "key"), default=None)


@derived()
def _written_by_author(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> list[Toleration]:
    return [toleration for toleration in tolerations if not is_added_by_kubernetes(toleration)]


def _compare(cluster: Cluster, toleration: Toleration, taint: Taint) -> NearMiss | None:
    if toleration.key not in ("", taint.key):
        difference = _mistyped_key(cluster, toleration.key, taint.key)
        if difference:
            return NearMiss(toleration, "key", difference, is_slip=True)
        return _as_placeholder(cluster, toleration, taint)
    is_idle = bool(toleration.key) and not _has_other_use(cluster, toleration, taint)
    if not toleration.covers_value(taint):
        difference, is_slip = _value_difference(toleration, taint)
        also = "" if toleration.covers_effect(taint) else ", and so does the effect"
        return NearMiss(toleration, "value", difference + also, is_slip=is_slip and is_idle)
    if not toleration.covers_effect(taint):
        return NearMiss(toleration, "effect", "the effect differs", is_slip=is_idle)
    return None


def _as_placeholder(cluster: Cluster, toleration: Toleration, taint: Taint) -> NearMiss | None:
    """A key that was copied from documentation, or meant as a wildcard, is taken literally."""
    key = toleration.key
    is_pattern = "*" in key and fnmatchcase(taint.key, key)
    if not (is_pattern or _stands_for_any_key(key)):
        return None
    if _is_real_key(cluster, key) or not is_lasting(cluster, taint):
        return None
    difference = f'that is no wildcard, and matches only a taint named "{key}"'
    # With a value too, it is an example left in place, and says nothing of where the pod should go.
    was_meant_for_any = toleration.operator == "Exists" or is_pattern
    return NearMiss(toleration, "key", difference, is_slip=was_meant_for_any, is_placeholder=True)


def _stands_for_any_key(key: str) -> bool:
    return key.lower() in _WAYS_TO_SAY_ANY or _PLACEHOLDER.fullmatch(key) is not None


def _has_other_use(cluster: Cluster, toleration: Toleration, taint: Taint) -> bool:
    """Whether it matches a taint of some other node, or of a pool that may be scaled to zero."""
    if _nodes_matched(cluster, toleration) & ~nodes_by_taint(cluster).get(taint, NO_NODES):
        return True
    other_pools = [taints for taints in _taints_by_pool(cluster) if taint not in taints]
    return any(toleration.tolerates(other) for taints in other_pools for other in taints)


@derived("nodes", "node_pools")
def _taints_by_pool(cluster: Cluster) -> list[tuple[Taint, ...]]:
    """Of the pools that are known apart from their nodes."""
    objects = cluster.objects
    return [
        *(pool.taints for pool in objects.node_pools.values()),
        *(pool.taints or () for pool in cluster.policy.declared_pools),
        *(last.node.taints for last in objects.last_nodes.values()),
    ]


@derived("nodes")
def _nodes_matched(cluster: Cluster, toleration: Toleration) -> NodeSet:
    return nodes_with_any_taint(cluster, filter(toleration.tolerates, taints_by_key(cluster).get(toleration.key, ())))


@derived("nodes")
def slip_suspects(cluster: Cluster, toleration: Toleration) -> Collection[Taint]:
    """The taints that it may be a slip for. One that is in use can be so only for a taint of its own nodes."""
    if is_added_by_kubernetes(toleration) or not toleration.key:
        return ()
    nodes = _nodes_matched(cluster, toleration)
    if not nodes and _stands_for_any_key(toleration.key):
        return ()  # it points to no taint in particular
    if nodes and toleration.key not in CONTROL_PLANE_KEYS:
        return cluster.first_in(nodes).taints
    return nodes_by_taint(cluster)


@derived("nodes", "node_pools")
def _mistyped_key(cluster: Cluster, written: str, actual: str) -> str:
    if _is_real_key(cluster, written) and not {written, actual} <= CONTROL_PLANE_KEYS:
        return ""
    return key_difference(written, actual)


def _is_real_key(cluster: Cluster, key: str) -> bool:
    return (
        key in taints_by_key(cluster)
        or any(taint.key == key for taints in _taints_by_pool(cluster) for taint in taints)
        or look_up(Taint(key), cluster.policy.known_taints) is not None
    )


def _value_difference(toleration: Toleration, taint: Taint) -> tuple[str, bool]:
    """How the values differ, and whether that looks like a slip."""
    if toleration.operator in ("Gt", "Lt"):
        side = "greater" if toleration.operator == "Gt" else "less"
        return f"the taint's value is not a whole number {side} than {toleration.value}", False
    if not toleration.value:
        how = "with operator Equal and no value" if toleration.operator else "with no operator and no value"
        return f"{how} it matches only an empty value (Exists would match any)", True
    if toleration.value.lower() in _WAYS_TO_SAY_ANY:
        return (
            f'that is no wildcard, and matches only the value "{toleration.value}" (operator Exists matches any)',
            True,
        )
    if not taint.value:
        return "the taint has no value", True
    if toleration.value.lower() == taint.value.lower():
        return "the value differs in case", True
    if {toleration.value.lower(), taint.value.lower()} <= _WAYS_TO_SAY_YES:
        return "the value differs", True
    if looks_like(toleration.value, taint.value):
        return "the value looks like a typo", True
    return "the value differs", False
