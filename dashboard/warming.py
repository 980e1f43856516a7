"""Keeps the clusters that people are looking at loaded and indexed, so that a new snapshot costs no click."""

import gc
import logging
import sys
import threading
import time
from collections import deque
from contextlib import suppress

from django.db import Error, connection

from scheduling.engine import audience, matrix, node_index, pools
from scheduling.engine.workloads import workloads
from scheduling.models import StoredCluster
from scheduling.store import states

_ROWS_PREPARED = 50
_watched: deque[int] = deque(maxlen=3)

logger = logging.getLogger(__name__)


def note_visit(stored: StoredCluster) -> None:
    if stored.pk not in _watched:
        _watched.append(stored.pk)


def start() -> None:
    # A request that meets this thread should wait a millisecond for its turn, not five.
    sys.setswitchinterval(0.001)
    # A cluster is a great many small objects with no cycles, which frequent collections would only walk in vain.
    gc.freeze()
    gc.set_threshold(50_000, 20, 50)
    threading.Thread(target=_keep_warm, daemon=True).start()


def _keep_warm() -> None:
    with suppress(Error):
        _watched.extend(StoredCluster.objects.values_list("pk", flat=True)[: _watched.maxlen])
    warmed: dict[int, object] = {}
    while True:
        try:
            for stored in StoredCluster.objects.filter(pk__in=list(_watched), head__gt=0):
                if warmed.get(stored.pk) != (stored.lineage, stored.state):
                    warmed[stored.pk] = stored.lineage, stored.state
                    _warm(stored)
        except Error:
            connection.close()
        except Exception:
            logger.exception("Preparing a snapshot for the pages failed")
        time.sleep(1)


def _warm(stored: StoredCluster) -> None:
    cluster = states.newest_state(stored)
    known = workloads(cluster)
    daemon_sets = [key for key, workload in known.items() if workload.kind == "DaemonSet"]
    for key in [*states.newest_assessment(stored).trouble(), *known][:_ROWS_PREPARED] + daemon_sets[:_ROWS_PREPARED]:
        if key in known:
            matrix.workload_rows(cluster, key, False)
    for prepare in (
        matrix.group_columns,
        node_index.tainted,
        node_index.label_keys,
        pools.pools,
        audience.by_tolerations,
    ):
        prepare(cluster)
