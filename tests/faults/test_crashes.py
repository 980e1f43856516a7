import json
import os
import random
import signal
import socket
import threading
from http.client import parse_headers

from tests.faults.staging import first_snapshot, following, writer_held_at
from tests.support.builders import HOST, pod
from tests.support.proxy import lists

WRITTEN_IN_ORDER = ["snapshot", "action", "taintchange", "taintspan"]


def assert_numbered_without_holes(site):
    numbers = [row["number"] for row in site.rows("snapshot")]
    assert numbers == list(range(1, len(numbers) + 1))


def test_followers_killed_at_random_points_are_replaced(edits, deploy):
    site, rng = deploy(PODFIT_LEASE_SECONDS=2), random.Random(1)
    follower = following(site)
    for model in (None, *rng.sample(WRITTEN_IN_ORDER, 2)):
        standby = site.follower()
        for _ in range(rng.randrange(20, 60)):
            edits.at_random()
        if model:
            with writer_held_at(site, model) as is_held:
                edits.add()
                site.wait_until(is_held)
                follower.kill()
        follower.kill()
        edits.at_random()
        edits.add_and_await(site)
        follower = standby
    edits.assert_nothing_false_doubled_or_silently_missing(site)
    assert_numbered_without_holes(site)


def test_a_follower_frozen_in_mid_write_is_replaced_and_cannot_write_when_it_thaws(edits, deploy):
    site = deploy(PODFIT_LEASE_SECONDS=1.5)
    frozen = following(site)
    with writer_held_at(site, "taintspan") as is_held:
        edits.add()
        site.wait_until(is_held)
        os.kill(frozen.pid, signal.SIGSTOP)
    site.follower(PODFIT_LEASE_SECONDS=60)
    site.wait_until(lambda: site.rows("gap"))
    edits.add()
    edits.assert_all_stored(site)
    os.kill(frozen.pid, signal.SIGCONT)
    frozen.wait_until(lambda: f"Following {site.name}: " in frozen.output)
    edits.assert_nothing_false_doubled_or_silently_missing(site)
    assert site.cluster()["error"] == ""


def test_a_follower_that_lost_its_lease_while_idle_writes_none_of_what_it_then_hears(edits, deploy):
    site = deploy(PODFIT_LEASE_SECONDS=1.5)
    frozen = following(site)
    os.kill(frozen.pid, signal.SIGSTOP)
    site.follower(PODFIT_LEASE_SECONDS=60)
    site.wait_until(lambda: site.rows("gap"))
    edits.remove(edits.add())
    edits.assert_all_stored(site)
    os.kill(frozen.pid, signal.SIGCONT)
    frozen.wait_until(lambda: f"Following {site.name}: " in frozen.output)
    edits.add()
    edits.assert_all_stored(site)
    assert site.cluster()["failures"] == 0


def test_workers_killed_at_random_points_in_a_snapshot(edits, proxy, deploy):
    site = deploy(proxy.kubeconfig, PODFIT_LEASE_SECONDS=2)
    worker, _ = site.worker(), site.beat()
    first_snapshot(site)
    for model in random.Random(2).sample(WRITTEN_IN_ORDER[1:], 2):
        with writer_held_at(site, model) as is_held:
            edits.add()
            site.wait_until(is_held)
            worker.kill()
        worker = site.worker()
        edits.assert_all_stored(site)
    is_listing = threading.Event()
    proxy.cause(lambda exchange: is_listing.set() or exchange.wait(), on=lists("pods"))
    site.wait_until(is_listing.is_set)
    edits.add()
    worker.kill()
    proxy.heal()
    site.worker()
    edits.assert_all_stored(site)
    assert_numbered_without_holes(site)


def test_two_workers_given_one_cluster_and_every_task_several_times(edits, deploy):
    site = deploy(PODFIT_LEASE_SECONDS=60)
    workers = [site.worker(), site.worker()]
    site.wait_until(lambda: site.worker_count() == 2)
    site.send("snapshot", site.name, times=8)
    first_snapshot(site)
    for _ in range(5):
        edits.add()
        site.wait_until(lambda: site.send("snapshot", site.name, times=4) or len(site.changes()) >= len(edits.truth))
    edits.assert_all_stored(site)
    assert_numbered_without_holes(site)
    assert site.cluster()["failures"] == 0
    assert not any("Traceback" in each.output for each in workers)


def test_a_worker_killed_while_it_sends_a_notification_loses_none(plane, edits, deploy):
    def message_to_a_new_worker():
        worker = site.worker()
        site.send("process_all")
        site.wait_until(lambda: site.rows("notification"))
        site.query("UPDATE scheduling_notification SET due_at = now() WHERE due_at IS NOT NULL RETURNING id")
        site.send("notify")
        connection, _ = receiver.accept()
        with connection, connection.makefile("rb") as request:
            request.readline()
            body = request.read(int(parse_headers(request)["Content-Length"]))
            worker.kill()
        return json.loads(body)

    plane.create(pod("choosy", selector={HOST: edits.name}))
    with socket.create_server(("127.0.0.1", 0)) as receiver:
        receiver.settimeout(90)
        url = f"http://127.0.0.1:{receiver.getsockname()[1]}"
        site = deploy(PODFIT_WEBHOOK_URL=url, PODFIT_WEBHOOK_FORMAT="json")
        follower = following(site)
        edits.add()
        edits.assert_all_stored(site)
        follower.kill()
        first = message_to_a_new_worker()
        assert first["stranded"] == ["Pod/default/choosy"]
        assert message_to_a_new_worker() == first
