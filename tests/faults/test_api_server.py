"""Each fault meets a follower and a worker at once. They store the same cluster under two names."""

import json

from tests.faults.staging import Account, first_snapshot, following
from tests.support.builders import node
from tests.support.control_plane import ControlPlane
from tests.support.deployment import merge_kubeconfigs
from tests.support.proxy import Proxy, anything, cut, fail, hang, lists, throttle, watches


def collectors(deploy, kubeconfig):
    sites = [deploy(kubeconfig, PODFIT_API_TIMEOUT=3) for _ in range(2)]
    sites[0].worker(), sites[0].beat()
    following(sites[1])
    first_snapshot(sites[0])
    return sites


def assert_failing(sites, problem, meanwhile=lambda: None):
    for site in sites:
        site.wait_until(lambda site=site: meanwhile() or problem in site.cluster()["error"], problem)


def assert_recovered(sites, edits):
    edits.add()
    for site in sites:
        edits.assert_all_stored(site)
        site.wait_until(lambda site=site: not site.cluster()["error"])
        assert {change for _, change, _ in site.changes()} == {"added"}


def test_hanging_throttling_and_cut_lists(edits, proxy, deploy):
    sites = collectors(deploy, proxy.kubeconfig)
    assert_recovered(sites, edits)
    for fault, on, problem in (
        (hang(), anything, "No answer in time"),
        (throttle(), anything, "overloaded (429)"),
        (cut(), lists("nodes"), "broke while reading nodes"),
        (cut(cleanly=True), lists("nodes"), "for nodes was cut short"),
    ):
        gaps = [len(site.rows("gap")) for site in sites]
        proxy.cause(fault, on)
        assert_failing(sites, problem, meanwhile=proxy.drop_watches)
        edits.add()
        proxy.heal()
        assert_recovered(sites, edits)
        assert all(len(site.rows("gap")) > earlier for site, earlier in zip(sites, gaps, strict=True))


def test_a_token_that_expires_and_rbac_that_is_withdrawn(plane, edits, deploy, tmp_path):
    account, token_file = Account(plane, "reader"), tmp_path / "token"
    token_file.write_text(account.token())
    kubeconfig = plane.kubeconfig_for("")
    users = [{"name": "test", "user": {"tokenFile": str(token_file)}}]
    kubeconfig.write_text(json.dumps(json.loads(kubeconfig.read_text()) | {"users": users}))
    sites = collectors(deploy, kubeconfig)
    assert_recovered(sites, edits)

    account.withdraw()
    assert_failing(sites, "(403)")
    edits.add()
    account.grant()
    assert_recovered(sites, edits)

    account.expire_tokens()
    assert_failing(sites, "(401)")
    edits.add()
    token_file.write_text(account.token())
    assert_recovered(sites, edits)


def test_a_recreated_cluster_starts_a_new_history_beside_the_old(plane, edits, deploy):
    with ControlPlane() as other, Proxy(plane) as proxy:
        other.create(node(edits.name))
        site = deploy(proxy.kubeconfig)
        follower = following(site)
        edits.add_and_await(site)
        site.wait_until(lambda: any(map(watches("nodes"), proxy.open_watches)))
        first, history = site.cluster()["id"], site.changes()

        # The next request is refused, and so the follower reads its kubeconfig again.
        merge_kubeconfigs(site.folder / "kubeconfig", {site.name: other.kubeconfig})
        proxy.cause(fail(401, "Unauthorized"), on=lists("nodes"))
        site.wait_until(lambda: proxy.drop_watches(watches("nodes")) or site.cluster()["id"] != first)
        site.wait_until(lambda: site.cluster()["was_followed"])
        assert site.changes() == site.rows("gap") == []
        assert follower.stop() == 0

    merge_kubeconfigs(site.folder / "kubeconfig", {site.name: plane.kubeconfig})
    listed = site.podfit("snapshot")
    assert f"Stored snapshot 1 of {site.name}:" in listed.stdout, listed.stderr
    rows = site.query("SELECT * FROM scheduling_storedcluster WHERE name LIKE %s ORDER BY id", f"{site.name} (until %")
    assert [(row["source"], row["error"]) for row in rows] == [("retired", "")] * 2
    assert (rows[0]["id"], site.changes(rows[0]["name"])) == (first, history)
