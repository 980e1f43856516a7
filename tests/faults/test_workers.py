"""The follower records and workers process, or workers do both. Either way each consequence is written once."""

import json

import pytest

from tests.faults.staging import following, writer_held_at
from tests.support.builders import HOST, deployment, pod
from tests.support.deployment import merge_kubeconfigs
from tests.support.witnesses import Webhook

WEBHOOK = {"PODFIT_WEBHOOK_URL": "http://127.0.0.1:1/"}  # nothing is sent, since nobody asks for `notify`


@pytest.fixture
def choosy(plane, edits):
    """The key of a workload that fits only the node that is edited."""
    plane.create(deployment(f"on-{edits.name}", selector={HOST: edits.name}))
    return f"Deployment/default/on-{edits.name}"


def turns(site, workload):
    return [(row["kind"], row["taint"]) for row in site.rows("consequence") if row["workload"] == workload]


def is_processed(site):
    cluster = site.cluster()
    return cluster["head"] and cluster["processed"] == cluster["head"]


def assert_each_told_once(site, workload, taint):
    assert turns(site, workload) == [("stranded", taint), ("unblocked", taint)]
    assert (len(site.rows("notification")), site.rows("unprocessed")) == (1, [])
    assert {action["unprocessed_count"] for action in site.rows("action")} == {0}


def test_with_a_follower_a_worker_is_killed_mid_task_and_tasks_come_twice(edits, choosy, deploy):
    site = deploy(PODFIT_LEASE_SECONDS=2, **WEBHOOK)
    following(site)
    taint = edits.add()
    edits.assert_all_stored(site)
    edits.remove(taint)
    edits.assert_all_stored(site)
    assert (site.cluster()["processed"], turns(site, choosy)) == (0, [])

    # The notification is written after the consequence, in the same transaction.
    with writer_held_at(site, "notification") as is_held:
        worker = site.worker()
        site.wait_until(lambda: site.send("process", site.cluster()["id"]) or is_held())
        worker.kill()
    assert turns(site, choosy) == []

    workers = [site.worker(), site.worker()]
    site.wait_until(lambda: site.worker_count() == 2)
    site.wait_until(lambda: site.send("process", site.cluster()["id"], times=4) or is_processed(site), interval=0.5)
    assert_each_told_once(site, choosy, taint)

    # There is no beat, so only the follower's nudge can have brought this about.
    another = edits.add()
    site.wait_until(lambda: ("stranded", another) in turns(site, choosy))
    assert not any("Traceback" in each.output for each in workers)


def test_with_no_follower_a_worker_is_killed_mid_task_and_tasks_come_twice(edits, choosy, deploy):
    def list_until(change_count):
        site.wait_until(
            lambda: site.send("snapshot", site.name, times=2) or len(site.changes()) == change_count, interval=0.5
        )

    site = deploy(PODFIT_LEASE_SECONDS=2, **WEBHOOK)
    worker = site.worker()
    site.send("snapshot", site.name, times=2)
    site.wait_until(lambda: is_processed(site))
    with writer_held_at(site, "notification") as is_held:
        taint = edits.add()
        list_until(1)
        site.wait_until(is_held)
        worker.kill()
    assert turns(site, choosy) == []

    edits.remove(taint)
    site.worker()
    list_until(2)
    site.wait_until(lambda: site.send("process_all", times=2) or is_processed(site), interval=0.5)
    assert_each_told_once(site, choosy, taint)
    assert [row["workload"] for row in site.rows("tolerationspan") if row["end"]] == []


def test_a_worker_announces_a_blocked_pod_and_its_recovery_once_each(plane, edits, deploy):
    def ask_until_told(change):
        def is_told():
            for task, args in (("snapshot", [site.name]), ("process_all", []), ("notify", [])):
                site.send(task, *args, times=2)
            return change in [message["change"] for message in webhook.seen]

        site.wait_until(is_told, f"the {change} message", interval=0.5)

    waiting = plane.create(pod("waiting", selector={"disk": edits.name}))
    with Webhook() as webhook:
        site = deploy(PODFIT_WEBHOOK_URL=webhook.url, PODFIT_WEBHOOK_FORMAT="json")
        site.worker(), site.worker()
        site.wait_until(lambda: site.send("snapshot", site.name) or site.rows("spell"), interval=0.5)
        earlier = "start = start - interval '1 hour', counts_from = counts_from - interval '1 hour'"
        site.query(f"UPDATE scheduling_spell SET {earlier} WHERE cluster_id = %s RETURNING id", site.cluster()["id"])
        ask_until_told("blocked")
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": "waiting"},
            "target": {"name": edits.name},
        }
        plane.kubectl("create", "--raw", f"{plane.path_of(waiting)}/binding", "-f", "-", stdin=json.dumps(binding))
        ask_until_told("recovered")
        site.wait_until(lambda: [row["due_at"] for row in site.rows("notification")] == [None, None])
    # Earlier tests' clusters are in the same database, with messages that had nowhere to go.
    own = [message for message in webhook.seen if message["cluster"] == site.name]
    told = [(message["change"], message["workloads"]) for message in own]
    assert told == [("blocked", ["Pod/default/waiting"]), ("recovered", ["Pod/default/waiting"])]
    assert f"No node has the label disk={edits.name}." in own[0]["text"]


def test_followers_share_evenly_when_one_joins_late_and_when_one_dies(plane, edits, deploy):
    site = deploy(PODFIT_CONTEXTS="*", PODFIT_INTERVAL=60)
    names = [f"{site.name}-{number}" for number in range(4)]
    merge_kubeconfigs(site.folder / "kubeconfig", dict.fromkeys(names, plane.kubeconfig))

    def shares():
        rows = site.query("SELECT share FROM scheduling_follower WHERE alive_until > now() AND offered ? %s", names[0])
        return sorted(len(row["share"]) for row in rows)

    def assert_every_cluster_is_watched():
        taint = edits.add()
        site.wait_until(lambda: all((edits.name, "added", taint) in site.changes(name) for name in names))

    first = site.follower()
    site.wait_until(lambda: shares() == [4] and all(site.cluster(name)["head"] for name in names))
    site.follower()
    site.wait_until(lambda: shares() == [2, 2] and sum(bool(site.rows("gap", name)) for name in names) == 2)
    assert_every_cluster_is_watched()
    first.kill()
    site.wait_until(lambda: shares() == [4])
    assert_every_cluster_is_watched()
