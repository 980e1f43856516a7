"""What reaches a follower late is recorded as between two times, with a gap."""

import os
import signal
import time
from datetime import UTC, datetime

from tests.faults.staging import following
from tests.scheduling.store.recorder import evicted
from tests.support.builders import pod
from tests.support.proxy import watches


def edit_unseen(edits, seconds):
    """One taint comes and goes, and another stays."""
    began = datetime.now(UTC)
    brief = edits.add()
    time.sleep(seconds)
    edits.remove(brief)
    return began, edits.add(), datetime.now(UTC)


def assert_found_after_a_gap(site, edits, began, lasting, ended):
    site.wait_until(lambda: (edits.name, "added", lasting) in site.changes())
    [change] = site.rows("taintchange")
    assert change["after"] <= began < ended <= change["at"]
    assert (change["after"], change["at"]) in [(gap["start"], gap["end"]) for gap in site.rows("gap")]
    assert site.cluster()["failures"] == 0


def test_a_follower_that_is_stopped_and_continued(edits, proxy, deploy):
    site = deploy(proxy.kubeconfig)
    follower = following(site)
    site.wait_until(lambda: any(map(watches("nodes"), proxy.open_watches)))
    os.kill(follower.pid, signal.SIGSTOP)
    unseen = edit_unseen(edits, 4)
    os.kill(follower.pid, signal.SIGCONT)
    assert_found_after_a_gap(site, edits, *unseen)
    edits.add_and_await(site)
    assert site.rows("taintchange")[-1]["after"] is None


def test_a_connection_that_stalls_and_then_delivers_its_backlog(plane, edits, proxy, deploy):
    def stall(exchange):
        exchange.wait()
        exchange.forward()

    edits.add("NoExecute")
    lone = plane.path_of(plane.create(pod("lone", on=edits.name)))
    for resource in ("nodes", "pods"):
        proxy.cause(stall, on=watches(resource), times=1)
    site = deploy(proxy.kubeconfig, REDIS_URL="")
    following(site)
    site.wait_until(lambda: all(any(map(watches(each), proxy.requests)) for each in ("nodes", "pods")))
    evicted_at = datetime.now(UTC)
    plane.patch(f"{lone}/status", {"status": evicted(pod("lone", on=edits.name))["status"]})
    unseen = edit_unseen(edits, 8.5)
    proxy.heal()
    assert_found_after_a_gap(site, edits, *unseen)
    [eviction] = site.wait_until(lambda: [row for row in site.rows("consequence") if row["pod"] == "lone"])
    assert eviction["after"] < evicted_at < eviction["at"]
    assert {each.query["timeoutSeconds"] for each in filter(watches("nodes"), proxy.requests)} == {"5"}
