from itertools import count
from types import SimpleNamespace

import pytest

from scheduling.models import Backfill, Entry, TolerationSpan
from scheduling.store import recording
from scheduling.store.history.entries import backfill
from tests.scheduling.store.history.entries.reading import PAYMENTS, PCI, told, tolerations, web
from tests.support import builders as b

STEADY = b.daemon_set("agent", "*")
STATES = [
    [web(PCI, revision=1)],
    [web(PCI, revision=1)],
    [web(PCI, "a", revision=2), b.deployment("passing", "b")],
    [web("a", revision=3), b.deployment("passing", "b")],
    [web("a", revision=3)],
    [web(PCI, "a", revision=4)],
    [web(PCI, "a", revision=4), b.pod("bare", "c")],
    [web(PCI, revision=5), b.pod("bare", "c")],
]


@pytest.fixture(params=[1, 25, 5000], ids=["all whole", "some whole", "one whole"])
def expected(request, store, monkeypatch):
    """Leaves the store as the migration would, and gives what had been recorded as it happened."""
    monkeypatch.setattr(recording, "_LEAST_COST_FOR_A_WHOLE_SNAPSHOT", request.param)
    for objects in STATES:
        store.list(PAYMENTS, STEADY, objects)
    recorded = tolerations(store), told(store)
    assert (len(recorded[0]), len(recorded[1])) == (6, 4)
    Entry.objects.all().delete()
    TolerationSpan.objects.all().delete()
    Backfill.objects.create(cluster=store.stored, number=store.stored.head)
    return recorded


def test_old_snapshots_give_the_rows_that_recording_would_have(store, expected):
    backfill.run()
    assert (tolerations(store), told(store)) == expected
    assert not Backfill.objects.exists()


def test_it_goes_on_after_a_crash_in_each_stretch(store, expected, monkeypatch):
    write = backfill._Stretch.write
    crashes = iter([True, False] * 20)

    def write_and_crash(stretch):
        write(stretch)
        if next(crashes):
            raise KeyboardInterrupt

    monkeypatch.setattr(backfill._Stretch, "write", write_and_crash)
    with pytest.raises(KeyboardInterrupt):
        backfill.run()
    while Backfill.objects.exists():
        try:
            backfill.run()
        except KeyboardInterrupt:
            continue
    assert (tolerations(store), told(store)) == expected


def test_new_snapshots_do_not_wait_for_it(store, expected):
    store.list(PAYMENTS, STATES[-1])
    assert ("DaemonSet/default/agent", "", 420, 480) in tolerations(store)
    backfill.run()
    assert tolerations(store) == [("DaemonSet/default/agent", "", 0, 480), *expected[0][1:]]


def test_start_up_leaves_the_rest_for_later_when_its_time_is_up(store, expected, monkeypatch):
    ticks = count()
    with monkeypatch.context() as patched:
        patched.setattr(backfill, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
        backfill.run(seconds=3.5)
    assert {start for _, _, start, _ in tolerations(store)} == {420}
    backfill.run()
    assert (tolerations(store), told(store)) == expected
