"""A made-up cluster with a week of history, fed through the same pipeline as a real one."""

import io
import json
from datetime import timedelta

from django.utils import timezone

from scheduling.collection.demo.story import story
from scheduling.collection.snapshots import held
from scheduling.engine.model.delta import Facts
from scheduling.models import StoredCluster
from scheduling.sources.files.dumps import Dump
from scheduling.store import recording
from scheduling.store.snapshots import clusters, states
from scheduling.store.snapshots.step import Step

NAME = "demo"
_KEPT_FOR = timedelta(hours=1)


def load_demo() -> StoredCluster:
    """Its story ends now, so one that has grown old is told again."""
    stored = clusters.named(NAME, StoredCluster.Source.DEMO)
    now = timezone.now()
    with held(stored) as lease:
        stored.refresh_from_db()
        if stored.taken_at and now - stored.taken_at < _KEPT_FOR:
            return stored
        clusters.clear(stored)
        for scene in story(now):
            dump = Dump()
            dump.add_file(NAME, io.BytesIO(json.dumps({"items": scene.items}).encode()))
            delta = states.newest_state(stored).delta_to(dump.objects, Facts("v1.34.3"))
            stored = recording.record(lease, [Step(scene.at, delta, lists_nodes=scene.is_listed)], scene.at)
    return stored
