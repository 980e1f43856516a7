"""The heartbeat stops when podfit's own work is stuck, and not when a cluster is."""

import sys
import time

import pytest

from tests.faults.staging import writer_held_at
from tests.support.proxy import hang, lists

PATIENCE_SECONDS = 3
IMPATIENT = f"""
import sys
from dashboard import celery, cli
from scheduling import liveness
liveness.TOUCH_SECONDS = 0.1
liveness._LONGEST_WORK_SECONDS = celery._LONGEST_TURN_SECONDS = {PATIENCE_SECONDS}
cli.main(["follow"]) if sys.argv[1] == "follower" else celery.app.start(["worker", "--without-mingle"])
"""


@pytest.mark.parametrize("role", ["follower", "worker"])
def test_the_heartbeat(role, edits, proxy, deploy):
    def is_beating():
        return heartbeat.exists() and time.time() - heartbeat.stat().st_mtime < 1

    def collecting(condition):
        site.wait_until(lambda: (role == "worker" and site.send("snapshot", site.name)) or condition(), interval=0.5)

    site = deploy(proxy.kubeconfig, PODFIT_API_TIMEOUT=60, PODFIT_LEASE_SECONDS=60)
    heartbeat = site.folder / "heartbeat"
    site.migrate()
    proxy.cause(hang(), on=lists("nodes"))
    process = site.start(role, [sys.executable, "-c", IMPATIENT, role], PODFIT_HEARTBEAT_FILE=heartbeat)
    collecting(lambda: any(map(lists("nodes"), proxy.requests)))
    time.sleep(PATIENCE_SECONDS + 1)
    assert (site.cluster()["head"], "overdue" in process.output) == (0, False)
    site.wait_until(is_beating)
    proxy.heal()
    collecting(lambda: site.cluster()["head"])

    with writer_held_at(site, "taintchange" if role == "follower" else "report"):
        edits.add()
        collecting(lambda: "overdue" in process.output and not is_beating())
    site.wait_until(is_beating)
