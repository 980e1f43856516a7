import pytest

from dashboard.models import Mute
from scheduling.store.snapshots import assessments
from tests.scheduling.store.recorder import with_uid
from tests.support import builders as b
from tests.support import site
from tests.support.pages import follow, words


def sides(page):
    admitted, _, repelled = page.partition("Who can land here")[2].partition("Who is repelled")
    return admitted, repelled.partition("Its history")[0]


def test_a_pool_shows_who_can_land_on_it_and_who_should_not(owner):
    gpu = "nvidia.com/gpu"
    site.store(
        b.nodes("gpu", 2, f"{gpu}=present:NoSchedule", has={gpu: "2"}),
        b.node("plain"),
        b.with_pods(b.deployment("trainer", gpu, needs={gpu: "1"}), "gpu-1"),
        b.with_pods(b.deployment("notebook", gpu), "gpu-2"),
        b.with_pods(b.deployment("anywhere", "*"), "plain"),
        b.with_pods(b.deployment("stray"), "gpu-2"),
        b.with_pods(b.deployment("web"), "plain"),
    )
    admitted, repelled = sides(owner.get("/c/prod/pools/gpu/").text)
    assert "3 workloads tolerate" in admitted
    assert f'default/notebook</a> <span class="tag warn">▲ requests no {gpu}' in admitted
    assert 'default/anywhere</a> <span class="tag warn">▲ gets in by a blanket' in admitted
    assert "default/trainer</a></div>" in admitted
    assert 'default/stray</a> <span class="tag warn">▲ runs here without' in repelled
    assert "default/web</a></div>" in repelled


def test_a_taints_page_shows_its_nodes_its_near_misses_and_its_history(prod, owner):
    page = owner.get(f"/c/prod/taints/{site.TAINT}/").text
    assert "On 2 nodes of" in page
    assert "the value differs in case" in sides(page)[1]
    assert "on 2 nodes of pool payments" in page


def test_a_taint_with_a_slash_has_its_catalogue_entry_on_the_node_and_on_its_own_page(owner):
    site.store(b.node("n1", "node.kubernetes.io/disk-pressure:NoSchedule", conditions={"DiskPressure": "True"}))
    for path in ("nodes/n1/", "taints/node.kubernetes.io/disk-pressure:NoSchedule/"):
        assert "Set by the node lifecycle controller, automatic and transient" in owner.get(f"/c/prod/{path}").text


def test_a_node_that_has_left_keeps_its_history(prod, owner):
    site.store(b.node("other"))
    assert "patching:NoExecute" in owner.get("/c/prod/nodes/general-2/").text
    assert owner.get("/c/prod/nodes/never/").status_code == 404


def test_the_list_of_pools_leads_with_a_taint_that_an_upgrade_lost(owner):
    site.store(b.nodes("gpu", 3, "gpu:NoSchedule"), minutes_ago=1)
    assert "In every pool, the nodes carry the same" in owner.get("/c/prod/pools/").text
    site.store(b.nodes("gpu", 2, "gpu:NoSchedule"), b.node("gpu-new", pool="gpu"))
    page = owner.get("/c/prod/pools/").text
    assert "In 1 pool, the nodes" in page
    assert "on node gpu-new of pool gpu" in page.partition("Taints that new nodes came up without")[2]


def test_a_pool_that_lost_a_taint_from_every_node_is_flagged_until_it_is_back(owner):
    site.store(with_uid(b.node("db-1", site.TAINT, pool="db"), "old"), minutes_ago=3)
    site.store(with_uid(b.node("db-1", pool="db"), "new"), minutes_ago=2)
    page = owner.get("/c/prod/pools/").text
    assert "1 pool has lost a taint from every node" in page
    assert "still missing" in page
    site.store(with_uid(b.node("db-1", site.TAINT, pool="db"), "new"), minutes_ago=1)
    assert "In every pool, the nodes carry the same" in owner.get("/c/prod/pools/").text


def test_a_taint_that_went_with_its_pool_is_shown_unless_a_newer_pool_has_it(owner):
    site.store(b.nodes("edge-v1", 1, "edge:NoSchedule"), b.nodes("db-v1", 1, site.TAINT), minutes_ago=2)
    site.store(b.nodes("edge-v2", 1), b.nodes("db-v2", 1, site.TAINT), minutes_ago=1)
    page = owner.get("/c/prod/pools/").text
    assert ("edge-v1</a> had" in page, "db-v1" in page) == (True, False)


def test_anyone_can_land_on_a_pools_node_that_lacks_its_taint(owner):
    site.store(b.nodes("gpu", 2, "gpu:NoSchedule"), b.node("gpu-3", pool="gpu"))
    assert "gpu-3</a>, which lacks" in sides(owner.get("/c/prod/pools/gpu/").text)[0]


@pytest.mark.parametrize("path", ["nodes/db-1/", "pools/db/"])
def test_what_left_with_no_change_leads_to_how_it_last_was(owner, path):
    site.store(b.nodes("db", 1, site.TAINT), b.node("other"), minutes_ago=2)
    site.store(b.node("other"))
    page = owner.get(f"/c/prod/{path}")
    assert (page.status_code, "is not in this snapshot" in page.text) == (200, True)
    assert site.TAINT in words(follow(owner, page, "See it as it was"))


def test_a_node_that_the_history_never_had_still_leads_on(prod, owner):
    assert "gpu-1" in follow(owner, owner.get("/c/prod/nodes/gpu/"), "Search for it").text


def heading(client):
    page = client.get("/c/prod/pools/").text
    return " ".join(page.partition("<h1>")[2].partition("</h1>")[0].split())


def mute_everything(stored, client):
    for finding in assessments.newest_assessment(stored).findings:
        client.post("/c/prod/audit/mute/", {"finding": finding.key, "note": "known"})
    assert Mute.objects.exists()


@pytest.mark.parametrize(
    ("pool", "taint", "said"),
    [
        ("a", "node.kubernetes.io/disk-pressure:NoSchedule", "some nodes carry a transient taint"),
        (None, site.TAINT, "the nodes' taints differ"),
    ],
)
def test_the_heading_agrees_with_the_rows_where_the_audit_finds_no_drift(owner, pool, taint, said):
    site.store(b.node("n1", taint, pool=pool), b.node("n2", taint, pool=pool), b.node("n3", pool=pool))
    assert "on 2 of 3" in owner.get("/c/prod/pools/").text
    assert said in heading(owner)


def test_muting_drift_does_not_make_the_taints_the_same(owner):
    mute_everything(site.store(b.nodes("a", 2, site.TAINT), b.node("a-3", pool="a")), owner)
    assert "In 1 pool, the nodes' taints differ" in heading(owner)


def test_the_heading_is_not_green_over_a_muted_finding(owner):
    mute_everything(site.store(b.node("gpu-1", pool="gpu", has={"nvidia.com/gpu": "1"}), b.node("n1")), owner)
    assert "▲</span> The audit has 1 muted finding" in heading(owner)


def test_the_heading_is_not_green_over_a_stale_snapshot(owner):
    site.store(b.nodes("a", 2), minutes_ago=60)
    assert "▲</span> When last seen" in heading(owner)


def test_a_pools_cut_list_of_findings_leads_to_the_rest(owner):
    site.store(b.node("a-1", *(f"k{n}:NoSchedule" for n in range(12)), pool="a"), b.node("a-2", pool="a"))
    everything = follow(owner, owner.get("/c/prod/pools/a/"), "Show 2 more findings")
    assert everything.text.count("is on 1 of its 2 nodes") == 12


def test_a_pools_cut_list_of_nodes_leads_to_the_rest(owner):
    site.store(b.nodes("a", 15))
    page = owner.get("/c/prod/pools/a/")
    assert (page.text.count(">a-"), follow(owner, page, "Show every node").text.count(">a-")) == (12, 15)
