"""Taking one snapshot."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.db import Error
from django.utils import timezone
from msgspec.structs import replace

from scheduling import environment, liveness
from scheduling.engine.errors import Conflict, InputError
from scheduling.models import StoredCluster
from scheduling.sources.files.dumps import Dump
from scheduling.sources.kube.api import WATCH_SECONDS, Api
from scheduling.sources.kube.lists import CacheUse
from scheduling.sources.kube.live import list_cluster
from scheduling.sources.kube.target import IN_CLUSTER, ClusterError, Target
from scheduling.sources.wire.intake import Progress
from scheduling.store import dumps, processing, recording
from scheduling.store.lease import Lease, followed
from scheduling.store.snapshots import clusters


def configured_targets(chosen: Target | None = None) -> list[Target]:
    """The contexts that PODFIT_CONTEXTS names, or else the current one, if there is one."""
    chosen = chosen or Target()
    names = [] if chosen.context else list(settings.PODFIT_CONTEXTS)
    if "*" in names:
        names = [name for name in names if name != "*"]
        names += chosen.context_names()
    if not names:
        names = [chosen.context_name()]
    return [replace(chosen, context=name) for name in dict.fromkeys(names) if name]


def register(chosen: Target, name: str = "") -> dict[StoredCluster, Target]:
    """Gives each configured cluster its place in the store, so that pages can tell of it before its first snapshot."""
    targets = configured_targets(chosen)
    if name and len(targets) > 1:
        raise InputError("--cluster names one cluster, but PODFIT_CONTEXTS lists several: pass --context as well.")
    return {clusters.named(name or target.context, StoredCluster.Source.LIVE): target for target in targets}


def context_for_commands(target: Target) -> str:
    """Pages are read far from the shell whose current context was meant, so their commands name it."""
    return "" if target.context == IN_CLUSTER else target.context


def cache_use_for(stored: StoredCluster) -> CacheUse:
    """A cache that is behind what is stored would move the history backwards."""
    return CacheUse.ONCE_CURRENT if stored.head else CacheUse.AS_IT_IS


@contextmanager
def reporting_failure(lease: Lease) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        with suppress(Error):
            recording.record_failure(lease, _for_pages(error))
        raise


def _for_pages(error: Exception) -> str:
    """Only podfit's own sentences are shown: other text can quote what a viewer may not see."""
    if isinstance(error, ClusterError | InputError | Conflict):
        return str(error)
    if isinstance(error, Error):
        return "The database refused a snapshot: check its health and its disk, and the collector's log."
    return f"Collecting failed unexpectedly ({type(error).__name__}): see the collector's log, and please report it."


def take_snapshot(
    target: Target, name: str = "", *, wait: bool = False, progress: Progress = lambda text: None
) -> StoredCluster | None:
    """Lists the cluster, unless a follower keeps it current. None: another process is collecting it just now.

    With `wait` it waits for that process, and for the snapshot to be processed. Otherwise the caller sees to that.
    """
    stored = _list_or_confirm(target, name, progress, wait=wait)
    if not (stored and wait):
        return stored
    progress("Evaluating")
    return processing.catch_up(stored)


def _list_or_confirm(target: Target, name: str, progress: Progress, *, wait: bool) -> StoredCluster | None:
    while True:
        # Looked up each time, since the name passes to a new row when a cluster is recreated.
        stored = clusters.named(name or target.context, StoredCluster.Source.LIVE)
        lease = Lease(stored, "lister")
        if lease.acquire():
            with lease.kept(), reporting_failure(lease):
                try:
                    return _list_and_record(target, lease, progress)
                except clusters.Recreated:
                    clusters.retire(lease)
                    continue
        with liveness.working():
            if confirmed := recording.confirm(stored, timezone.now() - timedelta(seconds=2 * WATCH_SECONDS)):
                return confirmed
        if not wait:
            return None
        if error := followed(stored).exclude(error="").values_list("error", flat=True).first():
            raise ClusterError(error)
        progress("Waiting for another podfit that is collecting this cluster")
        time.sleep(0.5)


def _list_and_record(target: Target, lease: Lease, progress: Progress) -> StoredCluster:
    api = Api(target, environment.api_timeout())
    began = timezone.now()
    objects, facts = list_cluster(api, context_for_commands(target), progress, cache_use_for(lease.refreshed()))
    progress("Storing")
    with liveness.working():
        return recording.record_listing(lease, objects, facts, timezone.now(), began, defer=True)


def import_dump(dump: Dump, name: str = "") -> StoredCluster:
    contents = dumps.Contents(dump.objects, dump.facts(), dump.versions())
    stored = clusters.named(name, StoredCluster.Source.FILES) if name else dumps.place_for_unnamed(contents)
    with held(stored) as lease:
        return dumps.record(lease, contents, timezone.now())


@contextmanager
def held(stored: StoredCluster) -> Iterator[Lease]:
    """Waits for the lease of a cluster that has no follower."""
    lease = Lease(stored, "importer")
    while not lease.acquire():
        time.sleep(0.2)
    with lease.kept():
        yield lease
