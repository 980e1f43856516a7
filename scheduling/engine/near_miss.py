"""The toleration that comes closest to matching a taint, and what keeps it from doing so."""

from difflib import SequenceMatcher
from typing import Literal

from msgspec import Struct

from scheduling.engine.admission import is_added_by_kubernetes
from scheduling.engine.catalogue import CONTROL_PLANE_KEYS, look_up
from scheduling.engine.cluster import Cluster, derived
from scheduling.engine.node_index import taints_by_key
from scheduling.engine.taints import Taint, Toleration

Field = Literal["key", "value", "effect"]


class NearMiss(Struct, frozen=True):
    toleration: Toleration
    field: Field
    difference: str
    is_slip: bool  # it looks like a mistake, not like a toleration for some other taint


def looks_like(one: str, other: str) -> bool:
    """Whether two words differ by no more than a slip of the keyboard."""
    one, other = one.lower(), other.lower()
    if sorted(one) == sorted(other):
        return True
    # Siblings such as team-a and team-b are not typos of each other.
    if abs(len(one) - len(other)) > 2 or one.rpartition("-")[0] == other.rpartition("-")[0] != "":
        return False
    return one.rstrip("0123456789") != other.rstrip("0123456789") and SequenceMatcher(None, one, other).ratio() >= 0.8


def key_difference(written: str, wanted: str) -> str:
    """How a label or taint key was mistyped, or "" where it is simply another key."""
    (prefix, _, name), (wanted_prefix, _, wanted_name) = written.rpartition("/"), wanted.rpartition("/")
    if written.lower() == wanted.lower():
        return "the key differs in case"
    if name == wanted_name and not (prefix and wanted_prefix):
        return "the key's prefix is missing" if wanted_prefix else "the key has an extra prefix"
    if (prefix == wanted_prefix and looks_like(name, wanted_name)) or (
        name == wanted_name and looks_like(prefix, wanted_prefix)
    ):
        return "the key looks like a typo"
    return ""


@derived("nodes")
def near_miss(cluster: Cluster, tolerations: tuple[Toleration, ...], taint: Taint) -> NearMiss | None:
    misses = [miss for toleration in _written(cluster, tolerations) if (miss := _compare(cluster, toleration, taint))]
    return min(misses, key=lambda miss: (not miss.is_slip, miss.field == "key"), default=None)


@derived()
def _written(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> list[Toleration]:
    return [toleration for toleration in tolerations if not is_added_by_kubernetes(toleration)]


def _compare(cluster: Cluster, toleration: Toleration, taint: Taint) -> NearMiss | None:
    if toleration.key not in ("", taint.key):
        difference = _other_key(cluster, toleration.key, taint.key)
        return NearMiss(toleration, "key", difference, True) if difference else None
    is_idle = bool(toleration.key) and not any(map(toleration.tolerates, taints_by_key(cluster).get(taint.key, ())))
    if not toleration.covers_value(taint):
        difference, is_slip = _value_difference(toleration, taint)
        also = "" if toleration.covers_effect(taint) else ", and so does the effect"
        return NearMiss(toleration, "value", difference + also, is_slip and is_idle)
    if not toleration.covers_effect(taint):
        return NearMiss(toleration, "effect", "the effect differs", is_idle)
    return None


@derived("nodes")
def _other_key(cluster: Cluster, written: str, wanted: str) -> str:
    if {written, wanted} <= CONTROL_PLANE_KEYS:
        return f"the key says {written.rpartition('/')[2]} where the taint says {wanted.rpartition('/')[2]}"
    is_real_key = written in taints_by_key(cluster) or look_up(Taint(written), cluster.policy.known_taints)
    return "" if is_real_key else key_difference(written, wanted)


def _value_difference(toleration: Toleration, taint: Taint) -> tuple[str, bool]:
    if toleration.operator in ("Gt", "Lt"):
        side = "greater" if toleration.operator == "Gt" else "less"
        return f"the taint's value is not a whole number {side} than {toleration.value}", False
    if not toleration.value:
        how = "with operator Equal and no value" if toleration.operator else "with no operator and no value"
        return f"{how} it matches only an empty value (Exists would match any)", True
    if not taint.value:
        return "the taint has no value", True
    if toleration.value.lower() == taint.value.lower():
        return "the value differs in case", True
    if looks_like(toleration.value, taint.value):
        return "the value looks like a typo", True
    return "the value differs", False
