"""Which stored cluster some objects belong to. One cluster's history never mixes with another's."""

from hashlib import blake2b
from itertools import count
from uuid import uuid4

from django.db import transaction
from django.utils.text import slugify

from scheduling.engine.errors import InputError
from scheduling.engine.model.delta import Objects
from scheduling.models import (
    Action,
    Consequence,
    Gap,
    Notification,
    Report,
    Snapshot,
    StoredCluster,
    TaintChange,
    TaintSpan,
)
from scheduling.store.states import newest_state

_LONGEST_NAME = 253
_SOURCES = {"live": "a live cluster", "files": "imported from files", "demo": "the demo"}


def identity(objects: Objects) -> str:
    namespace = objects.namespaces.get("kube-system")
    return namespace.uid[:64] if namespace else ""


def named(name: str, source: str) -> StoredCluster:
    if not 0 < len(name.strip()) <= _LONGEST_NAME or not name.isprintable():
        raise InputError(f"A cluster's name must have 1 to {_LONGEST_NAME} printable characters.")
    slug = slugify(name)[-60:].strip("-")
    if slug != name:
        slug = f"{slug}-{blake2b(name.encode(), digest_size=3).hexdigest()}".strip("-")
    stored, _ = StoredCluster.objects.get_or_create(name=name, defaults={"slug": slug, "source": source})
    if stored.source != source:
        raise InputError(f"The name {name} is taken by another cluster ({_SOURCES[stored.source]}): choose another.")
    return stored


def for_unnamed_dump(objects: Objects) -> StoredCluster:
    """The earlier unnamed dump of the same cluster, or else a new name: dump, dump-2 and so on."""
    for number in count(1):
        name = "dump" if number == 1 else f"dump-{number}"
        stored = StoredCluster.objects.filter(name=name).first()
        if stored is None or (stored.source == StoredCluster.Source.FILES and _is_same(stored, objects)):
            return named(name, StoredCluster.Source.FILES)
    raise AssertionError


def _is_same(stored: StoredCluster, objects: Objects) -> bool:
    if stored.uid and identity(objects):
        return stored.uid == identity(objects)
    nodes = newest_state(stored).objects.nodes
    return not nodes or any(name in nodes and nodes[name].uid == node.uid for name, node in objects.nodes.items())


def check_identity(stored: StoredCluster, objects: Objects) -> None:
    if stored.uid and identity(objects) not in ("", stored.uid):
        raise InputError(
            f"This is not the cluster that is stored as {stored.name}: its kube-system namespace has another UID. "
            "Store it under another name with --cluster, or drop the old history with podfit forget."
        )


@transaction.atomic
def clear(stored: StoredCluster) -> None:
    """Drops its snapshots and history."""
    # First, since it waits for a snapshot that is being written.
    StoredCluster.objects.filter(pk=stored.pk).update(
        lineage=uuid4(), uid="", head=0, state=0, taken_at=None, seen_at=None, was_followed=False, error=""
    )
    for model in (Notification, Consequence, TaintSpan, TaintChange, Action, Gap, Snapshot, Report):
        model._default_manager.filter(cluster=stored).delete()
    stored.refresh_from_db()
