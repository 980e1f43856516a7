"""Keeps the clusters that people are looking at loaded and indexed, so that a new snapshot costs no click."""

import logging
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from django.db import Error, connection
from django.template import engines
from django.template.loader import get_template
from django.urls import get_resolver

from scheduling.engine import who_tolerates
from scheduling.engine.diagnosis.standing import short_workloads
from scheduling.engine.indexes import node_index, pools
from scheduling.engine.matrix.columns import group_columns
from scheduling.engine.matrix.rows import workload_rows
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins import scoring
from scheduling.engine.simulation import preemption_shortlist
from scheduling.engine.workloads.grouping import workloads
from scheduling.models import StoredCluster
from scheduling.store.snapshots import assessments, states
from scheduling.tuning import collect_garbage_rarely

_ROWS_PREPARED = 50
_watched: deque[int] = deque(maxlen=3)

logger = logging.getLogger(__name__)


def note_visit(stored: StoredCluster) -> None:
    if stored.pk not in _watched:
        _watched.append(stored.pk)


def load_code() -> None:
    """Imports every view and compiles every template before the workers fork, not during someone's first click."""
    get_resolver().reverse_dict  # noqa: B018
    for folder in map(Path, engines["django"].dirs):
        for path in folder.rglob("*.html"):
            get_template(str(path.relative_to(folder)))


def start() -> None:
    # A request that meets this thread should wait a millisecond for its turn, not five.
    sys.setswitchinterval(0.001)
    collect_garbage_rarely()
    threading.Thread(target=_keep_loaded, daemon=True).start()


def _keep_loaded() -> None:
    with suppress(Error):
        _watched.extend(StoredCluster.objects.values_list("pk", flat=True)[: _watched.maxlen])
    loaded: dict[int, object] = {}
    while True:
        try:
            for stored in StoredCluster.objects.filter(pk__in=list(_watched), head__gt=0):
                if loaded.get(stored.pk) != (stored.lineage, stored.state):
                    loaded[stored.pk] = stored.lineage, stored.state
                    _load(stored)
            states.cache.trim()
        except Error:
            connection.close()
        except Exception:
            logger.exception("Preparing a snapshot for the pages failed")
        time.sleep(1)


def _load(stored: StoredCluster) -> None:
    cluster = states.newest_state(stored)
    by_key = workloads(cluster)
    first_rows = [*assessments.newest_assessment(stored).trouble(), *by_key][:_ROWS_PREPARED]
    # DaemonSets have the most pods, and StatefulSets bring in the indexes of volumes.
    for kind in ("DaemonSet", "StatefulSet"):
        of_kind = [key for key, workload in by_key.items() if workload.kind == kind]
        first_rows += of_kind[:_ROWS_PREPARED]
    if cluster.objects.resource_slices:
        first_rows += _claiming_devices(cluster)[:_ROWS_PREPARED]
    for key in first_rows:
        if key in by_key:
            workload_rows(cluster, key, taints_only=False)
    for prepare in (
        group_columns,
        node_index.nodes_by_taint,
        node_index.label_keys,
        pools.pools,
        preemption_shortlist.prepare,
        short_workloads,
        who_tolerates.by_tolerations,
        who_tolerates.workload_of_shape,
    ):
        prepare(cluster)
    # Scoring any one pod builds the indexes that all scores share.
    pod = next(iter(cluster.objects.pods.values()), None)
    if pod and cluster.everywhere:
        scoring.score(cluster, IncomingPod(pod, cluster.shape_of(pod)), cluster.everywhere)


def _claiming_devices(cluster: Cluster) -> list[str]:
    """Judging one lays out every node's devices."""
    shapes = cluster.objects.shapes
    return [
        key
        for key, workload in workloads(cluster).items()
        if any(shapes[each].device_claims for each in workload.shapes)
    ]
