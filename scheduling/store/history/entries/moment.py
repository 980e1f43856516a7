"""Whose history is being written, and as of when."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec import Struct

from scheduling.engine.history.steering import steering_of
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.references import WorkloadRef
from scheduling.models import Entry, Impact, StoredCluster
from scheduling.store.snapshots.step import Step

BATCH = 500


class Moment(Struct, frozen=True):
    stored: StoredCluster
    at: datetime
    since: datetime | None = None  # where it was not watched: all happened between this and `at`
    # By table and key: each time that a watch showed the object, and how. None is gone.
    sightings: dict[tuple[str, str], list[tuple[datetime, Any]]] = {}

    @classmethod
    def of(cls, stored: StoredCluster, steps: list[Step]) -> Moment:
        at = max(step.at for step in steps)
        last_seen = [step.pods_last_seen for step in steps]
        last_seen += [step.last_seen or stored.seen_at for step in steps if step.lists_nodes]
        if since := min(filter(None, last_seen), default=None):
            return cls(stored, at, min(since, at))
        sightings = defaultdict(list)
        for step in steps if stored.head else ():
            for table in ("nodes", "controllers"):
                seen = dict.fromkeys(step.delta.gone.get(table, ())) | step.delta.put.table(table)
                for key, item in seen.items():
                    sightings[table, key].append((step.at, item))
        return cls(stored, at, None, sightings)

    def when(self, table: str, key: str, has_changed: Callable[[Any], bool]) -> Moment:
        """Since when the object has been so. A large cluster's snapshot can come a minute later."""
        at = self.at
        for seen_at, item in reversed(self.sightings.get((table, key), ())):
            if not has_changed(item):
                break
            at = seen_at
        return Moment(self.stored, at, self.since)

    def of_template(self, workload: str, now: Controller | None) -> Moment:
        steering = now and now.template and steering_of(now.template)
        return self.when(
            "controllers", workload, lambda seen: (seen and seen.template and steering_of(seen.template)) == steering
        )

    @property
    def earliest(self) -> datetime:
        return self.since or self.at

    def entry(self, kind: str, **fields: object) -> Entry:
        return Entry(cluster=self.stored, kind=kind, at=self.at, last_at=self.at, after=self.since, **fields)

    def impact(self, entry: Entry | None, kind: str, workload: str, **fields: object) -> Impact:
        return Impact(
            cluster=self.stored,
            entry=entry,
            kind=kind,
            at=self.at,
            after=self.since,
            namespace=WorkloadRef.parse(workload).namespace,
            workload=workload,
            **fields,
        )
