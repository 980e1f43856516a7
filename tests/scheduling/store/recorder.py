"""Feeds the store with states of a cluster, as a lister or a follower would."""

from datetime import UTC, datetime, timedelta

from scheduling.models import Action, Consequence, Gap, TaintChange, TaintSpan
from scheduling.store import recording
from scheduling.store.lease import Lease
from scheduling.store.snapshots import clusters, states
from scheduling.store.snapshots.step import Step
from tests.support.builders import NOW, cluster

START = datetime.fromtimestamp(NOW, UTC)


def second(number):
    return START + timedelta(seconds=number)


def with_uid(obj, uid):
    return {**obj, "metadata": {**obj["metadata"], "uid": uid}}


def evicted(pod):
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}
    return {**pod, "status": {**pod["status"], "conditions": [condition]}}


class Recorder:
    def __init__(self, name="prod", role="lister", defer=False):
        self.defer = defer
        self.stored = clusters.named(name, "live")
        self.lease = Lease(clusters.named(name, "live"), role)
        assert self.lease.acquire()
        self.now = START

    def list(self, *objects, after=60, **facts):
        self.now += timedelta(seconds=after if self.stored.head else 0)
        state = cluster(*objects, **facts)
        self.stored = recording.record_listing(self.lease, state.objects, state.facts, self.now, defer=self.defer)

    def watch(self, *seen, after=1):
        """One snapshot, with a step for each state."""
        steps, known = [], states.newest_state(self.stored)
        for objects in seen:
            self.now += timedelta(seconds=after)
            state = cluster(objects)
            steps.append(Step(self.now, known.delta_to(state.objects, state.facts)))
            known = state
        self.stored = recording.record(self.lease, steps, self.now, defer=self.defer)

    def changes(self):
        return self._rows(TaintChange, "node", "change", "taint")

    def actions(self):
        return self._rows(Action, "change", "taint", "node_count", "change_count")

    def gaps(self):
        return self._rows(Gap, "start", "end")

    def spans(self):
        return set(self._rows(TaintSpan, "pool", "node", "start", "end"))

    def consequences(self):
        return self._rows(Consequence, "kind", "workload", "taint")

    def _rows(self, model, *columns):
        return [*model.objects.filter(cluster=self.stored).order_by("pk").values_list(*columns)]
