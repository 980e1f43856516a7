import json
import zlib

import redis

from scheduling.store import codec
from tests.faults.staging import Account, first_snapshot, following
from tests.support.builders import container, deployment, pod
from tests.support.proxy import expire, fail, lists, watches


def count(proxy, which):
    return sum(map(which, proxy.requests))


def test_a_brief_taint_is_recorded_with_its_list_writer(plane, edits, deploy):
    site = deploy()
    following(site)
    edits.remove(edits.add())
    edits.assert_all_stored(site)
    plane.kubectl("taint", "node", edits.name, "by=hand:NoSchedule")
    row = site.wait_until(lambda: site.rows("taintchange")[2])
    assert (row["taint"], row["list_writer"], row["after"]) == ("by=hand:NoSchedule", "kubectl-taint", None)
    assert site.rows("gap") == []


def test_200_rapid_edits_across_a_restart(edits, deploy):
    site = deploy()
    follower = following(site)
    for _ in range(80):
        edits.at_random()
    edits.assert_all_stored(site)
    for number in range(80):
        edits.at_random()
        if number == 20:
            assert follower.stop() == 0
        if number == 40:
            site.follower()
    site.wait_until(lambda: site.rows("gap"))
    for _ in range(40):
        edits.at_random()
    edits.assert_nothing_false_doubled_or_silently_missing(site)
    assert len(site.rows("gap")) == 1
    assert [row["taint"] for row in site.rows("taintchange")[-41:]] == [text for _, text, _ in edits.truth][-41:]


def test_a_real_eviction_is_tied_to_its_taint_although_that_is_soon_gone(plane, edits, deploy):
    victim = plane.path_of(plane.create(pod("victim", on=edits.name)))
    plane.create(pod("survivor", "*", on=edits.name))
    controllers = plane.start_controllers(["taint-eviction-controller", "node-lifecycle-controller"])
    site = deploy(REDIS_URL="")
    following(site)
    taint = edits.add("NoExecute")
    controllers.wait_until(lambda: plane.get(victim)["metadata"].get("deletionTimestamp"), "the eviction")
    edits.remove(taint)
    controllers.kill()
    plane.delete(f"{victim}?gracePeriodSeconds=0")
    edits.assert_all_stored(site)
    [row] = site.wait_until(lambda: [row for row in site.rows("consequence") if row["kind"] == "evicted"])
    assert (row["pod"], row["node"], row["taint"], row["confirmed"]) == ("victim", edits.name, taint, True)
    assert row["action_id"] == site.rows("taintchange")[0]["action_id"]


def test_a_dropped_or_expired_watch_relists_its_own_kind_and_records_nothing_twice(edits, proxy, deploy):
    site = deploy(proxy.kubeconfig)
    following(site)
    edits.add()
    edits.assert_all_stored(site)
    proxy.cause(expire(), on=watches("nodes"), times=1)
    site.wait_until(lambda: proxy.drop_watches(watches("nodes")) or count(proxy, lists("nodes")) > 1)
    edits.add()
    site.wait_until(lambda: len(site.rows("gap")) >= 2)
    edits.assert_nothing_false_doubled_or_silently_missing(site)
    edits.assert_all_stored(site)
    assert (count(proxy, lists("pods")), site.cluster()["failures"]) == (1, 0)


def test_where_watches_never_work_lists_go_on(edits, proxy, deploy):
    proxy.cause(fail(), on=watches("nodes"))
    site = deploy(proxy.kubeconfig)
    following(site)
    edits.add()
    edits.assert_all_stored(site)


def test_a_relist_from_time_to_time(edits, proxy, deploy):
    site = deploy(proxy.kubeconfig, PODFIT_RELIST_HOURS=1 / 3600, PODFIT_API_TIMEOUT=3)
    following(site)
    edits.add()
    site.wait_until(lambda: count(proxy, lists("nodes")) > 1 and site.rows("gap"))
    edits.assert_all_stored(site)


def test_list_only_rbac(plane, edits, deploy):
    site = deploy(plane.kubeconfig_for(Account(plane, "lister", ["list"]).token()))
    following(site)
    edits.add()
    edits.assert_all_stored(site)
    assert site.rows("taintchange")[0]["after"]
    assert site.cluster()["error"] == ""


def test_workers_list_until_there_is_a_follower_and_keep_nothing_private(plane, edits, proxy, deploy, redis_server):
    private = {"containers": [container(env=[{"name": "A", "value": "hush-env"}], command=["hush-command"])]}
    notes = {"annotations": {"note": "hush-annotation"}}
    plane.create_all([pod("listed-pod", **private, **notes), deployment("listed-app", **private, **notes)])
    site = deploy(proxy.kubeconfig, PODFIT_LEASE_SECONDS=60)
    with redis.Redis.from_url(redis_server.url) as client, client.monitor() as monitor:
        processes = [site.worker(), site.beat()]
        first_snapshot(site)
        edits.add()
        edits.assert_all_stored(site)
        assert (count(proxy, watches()), site.cluster()["was_followed"]) == (0, False)

        processes.append(following(site))
        listed, head = count(proxy, lists("nodes")), site.cluster()["head"]
        plane.create(pod("watched-pod", **private, **notes))
        site.wait_until(lambda: site.cluster()["head"] > head + 3 and b"watched-pod" in stored_bytes(site))
        assert count(proxy, lists("nodes")) == listed

        client.echo("the end")
        brokered = json.dumps(list(iter(lambda: monitor.next_command()["command"], "ECHO the end")))
    assert "scheduling.tasks.snapshot" in brokered
    assert b"listed-app" in stored_bytes(site)
    assert b"hush" not in stored_bytes(site)
    assert "hush" not in brokered + "".join(each.output for each in processes)


def stored_bytes(site):
    tables = site.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    values = [value for each in tables for row in site.query(f"TABLE {each['tablename']}") for value in row.values()]
    return b" ".join(inflated(value) if isinstance(value, bytes) else str(value).encode() for value in values)


def inflated(body):
    """After the format's byte, a cached result has an 8-byte stamp."""
    header_size = 1 if body[0] == codec.FORMAT else 9
    return zlib.decompress(body[header_size:])
