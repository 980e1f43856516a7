"""Which stored cluster some objects belong to. One cluster's history never mixes with another's."""

import logging
from datetime import UTC
from hashlib import blake2b
from itertools import count
from uuid import uuid4

from django.db import transaction
from django.utils import timezone
from django.utils.text import slugify

from scheduling import models
from scheduling.engine.errors import InputError
from scheduling.engine.model.delta import Objects
from scheduling.models import StoredCluster
from scheduling.store.lease import Lease
from scheduling.store.snapshots.states import newest_state

_LONGEST_NAME = 253
_SOURCES = {"live": "a live cluster", "files": "imported from files", "demo": "the demo", "retired": "a retired one"}
# Rows come before those that they refer to.
_WHAT_IS_STORED = (
    *(models.Spell, models.Impact, models.NodeChange, models.Entry, models.TolerationSpan),
    *(models.Notification, models.Consequence, models.TaintSpan, models.TaintChange, models.Action, models.Gap),
    *(models.Snapshot, models.Unprocessed, models.Report, models.Lookahead, models.Nowhere, models.Backfill),
)

logger = logging.getLogger(__name__)


class Recreated(InputError):
    """Another cluster answers in the context of the stored one."""


def identity(objects: Objects) -> str:
    namespace = objects.namespaces.get("kube-system")
    return namespace.uid[:64] if namespace else ""


def named(name: str, source: str) -> StoredCluster:
    if not 0 < len(name.strip()) <= _LONGEST_NAME or not name.isprintable():
        raise InputError(f"A cluster's name must have 1 to {_LONGEST_NAME} printable characters.")
    stored, _ = StoredCluster.objects.get_or_create(name=name, defaults={"slug": _slug(name), "source": source})
    if stored.source != source:
        raise InputError(f"The name {name} is taken by another cluster ({_SOURCES[stored.source]}): choose another.")
    return stored


def _slug(name: str) -> str:
    slug = slugify(name)[-60:].strip("-")
    if slug == name:
        return slug
    return f"{slug}-{blake2b(name.encode(), digest_size=3).hexdigest()}".strip("-")


def is_another(stored: StoredCluster, objects: Objects) -> bool:
    return bool(stored.uid) and identity(objects) not in ("", stored.uid)


def check_identity(stored: StoredCluster, objects: Objects, context: str) -> None:
    """`context` is the one through which the objects were read."""
    if not is_another(stored, objects):
        return
    problem = (
        f"This is not the cluster that is stored as {stored.name}: its kube-system namespace has another UID. "
        "Store it under another name with --cluster, or drop the old history with podfit forget."
    )
    if context == newest_state(stored).facts.context:
        raise Recreated(problem)
    # Through any other context, it is more likely a slip of --cluster.
    raise InputError(problem)


@transaction.atomic
def retire(lease: Lease) -> StoredCluster:
    """Hands a live cluster's name to a new, empty row, which is returned. All that was stored stays with the old."""
    old = lease.lock()
    name = old.name
    old.name = _name_in_retirement(old)
    old.slug = _slug(old.name)
    old.source = StoredCluster.Source.RETIRED
    old.error = ""
    old.lease_holder = ""
    old.lease_until = None
    old.save()
    logger.warning("%s is a new cluster. The history of the old one is kept as %s.", name, old.name)
    return named(name, StoredCluster.Source.LIVE)


def _name_in_retirement(stored: StoredCluster) -> str:
    day = (stored.taken_at or timezone.now()).astimezone(UTC).date()
    for number in count(1):
        ending = f" (until {day})" if number == 1 else f" (until {day}, {number})"
        name = stored.name[: _LONGEST_NAME - len(ending)] + ending
        if not StoredCluster.objects.filter(name=name).exists():
            return name
    raise AssertionError


@transaction.atomic
def clear(stored: StoredCluster) -> None:
    """Drops its snapshots and history."""
    # First, since it waits for a snapshot that is being written.
    StoredCluster.objects.filter(pk=stored.pk).update(
        lineage=uuid4(),
        uid="",
        head=0,
        state=0,
        taken_at=None,
        seen_at=None,
        was_followed=False,
        error="",
        processed=0,
        processed_state=0,
        unprocessed_since=None,
    )
    for model in _WHAT_IS_STORED:
        model._default_manager.filter(cluster=stored).delete()
    stored.refresh_from_db()


@transaction.atomic
def forget(stored: StoredCluster) -> None:
    """With its links, mutes and grants."""
    clear(stored)
    stored.delete()
