import csv
import re
from html import unescape

import pytest

from tests.scheduling.engine.diagnosis.test_unmade_pods import failed_create
from tests.support import builders as b
from tests.support import devices as d
from tests.support import rollouts as r
from tests.support import site
from tests.support.pools import NODE_POOL
from tests.support.site import TAINT, fragment, text_of


def table(client, query=""):
    header, *rows = csv.reader(text_of(client.get(f"/c/prod/matrix.csv?{query}")).removeprefix("\ufeff").splitlines())
    return {row[2]: dict(zip(header[4:-1], row[4:-1], strict=True)) for row in reversed(rows)}


def test_a_small_cluster_shows_every_pod_and_node_with_each_kind_of_cell(owner):
    site.store(
        b.node("a-home"),
        b.node("b-free"),
        b.node("c-soft", "old:PreferNoSchedule"),
        b.node("d-timed", "spot:NoExecute"),
        b.node("e-tainted", "gpu:NoSchedule"),
        b.node("f-small", cpu="1"),
        b.pod("web", "spot:NoExecute:60", on="a-home", cpu="2"),
        b.pod("other", schedulerName="volcano"),
    )
    cells = table(owner)
    assert cells["web"] == {
        "a-home": "runs here",
        "b-free": "fits",
        "c-soft": "fits but avoided",
        "d-timed": "fits for 60 s",
        "e-tainted": "blocked by a taint",
        "f-small": "blocked by another rule",
    }
    assert cells["other"]["b-free"] == "unknown"
    assert table(owner, "lens=taints")["web"]["f-small"] == "fits"


@pytest.fixture
def large(db):
    many = [b.with_pods(b.deployment(f"app-{n:02}"), "big-1", "big-2", "big-3") for n in range(50)]
    stuck = b.with_pods(b.deployment("zz-stuck", pool="nowhere"), None)
    heavy = b.with_pods(b.deployment("heavy", cpu="3"), "big-1", "big-2", "big-3")
    site.store(b.nodes("big", 20), b.nodes("gpu", 6, "gpu:NoSchedule"), many, stuck, heavy)


def test_a_large_cluster_folds_with_trouble_first(large, owner):
    cells = table(owner)
    assert cells["heavy"] == {"big (20)": "18 of 20 fit, runs here", "gpu gpu:NoSchedule (6)": "blocked by a taint"}
    page = owner.get("/c/prod/matrix/").text
    assert page.index("zz-stuck") < page.index("app-00")
    assert "Rows 1–40 of 52" in page


def test_with_more_groups_than_a_page_holds_those_that_the_rows_need_come_first(db, owner):
    teams = [b.node(f"n{n}", f"team=t{n}:NoSchedule", pool=f"t{n:02}") for n in range(40)]
    stuck = b.with_pods(b.deployment("stuck", pool="t39"), None)
    site.store(teams, stuck, b.with_pods(b.deployment("runs", "team=t30"), "n30"))

    def pools(query):
        return re.findall(r'title="Pool (\w+)"', owner.get(f"/c/prod/matrix/?{query}").text)

    assert pools("")[:3] == ["t30", "t39", "t00"]
    assert pools("q=stuck")[:2] == ["t39", "t00"]
    assert len(set(pools("") + pools("columns=2"))) == 40


def test_rows_and_columns_unfold_through_their_own_links(large, owner):
    page = owner.get("/c/prod/matrix/").text
    unfold = unescape(re.search(r'href="(\?unfold=\w+)"[^>]*>\s*6 nodes', page)[1])
    page = fragment(owner, f"/c/prod/matrix/{unfold}", "grid").text
    assert "<html" not in page
    assert "gpu-6" in page
    opened = unescape(re.search(r'href="([^"]*open=Deployment/default/app-00)"', page)[1])
    assert {"app-00-2", "gpu-6"} <= set(re.findall(r">([\w-]+)</", owner.get(f"/c/prod/matrix/{opened}").text))


@pytest.mark.parametrize(
    ("query", "rows", "columns"),
    [
        ("ns=shop&q=checkout-1", {"checkout-1"}, 5),
        ("q=proxy&label=topology.kubernetes.io/zone in (a,b)", {"proxy"}, 2),
        ("q=proxy&taint=PCI", {"proxy"}, 2),
        ("q=proxy&pool=gpu", {"proxy"}, 1),
        ("problems=1&fold=1", {"checkout", "proxy", "private-ledger", "private-agent"}, 3),
    ],
)
def test_filters_narrow_rows_and_columns(prod, owner, query, rows, columns):
    cells = table(owner, query)
    assert set(cells) == rows
    assert {len(row) for row in cells.values()} == {columns}


def test_a_cell_opens_the_taint_and_the_nearest_toleration(prod, owner):
    address = "/c/prod/matrix/?row=Pod/shop/checkout-1&col=payments-1"
    panel = fragment(owner, address, "panel").text
    assert "The cause: taint" in panel
    assert re.findall(r'class="differs">\s*<span class="value">(\w+)', panel) == ["pci", "PCI"]
    assert panel.strip() in owner.get(address).text


def test_every_cell_of_the_page_reads_as_its_panel_does(prod, owner):
    for query in ("", "?fold=1", "?lens=taints"):
        cells = re.findall(r'aria-label="([^"]+)" href="(\?[^"]*col=[^"]+)"', owner.get(f"/c/prod/matrix/{query}").text)
        assert len(cells) > 20
        for words, address in cells:
            assert (
                f"<strong>{words.capitalize()}</strong>"
                in fragment(owner, f"/c/prod/matrix/{unescape(address)}", "panel").text
            )


def test_the_matrix_of_a_past_time_has_the_taints_of_then(prod, owner):
    earlier = prod.snapshots.get(number=1).taken_at.strftime("%FT%T.%fZ")
    assert TAINT in owner.get("/c/prod/matrix/").text
    page = owner.get(f"/c/prod/matrix/?at={earlier}").text
    assert TAINT not in page
    assert "Looking back." in page


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ("at=yesterday", 400, "is not a time"),
        ("at=2001-01-01T00:00:00Z", 404, "No snapshot is that old"),
        ("q=%00", 400, "NUL"),
        ("q=nothing-like-it", 200, "No pod or workload matches"),
        ("page=x&columns=-1&open=y&unfold=z", 200, "Rows 1"),
    ],
)
def test_a_bad_address_gets_a_sentence_in_the_page_and_in_the_fragment(prod, owner, query, status, words):
    for response in (owner.get(f"/c/prod/matrix/?{query}"), fragment(owner, f"/c/prod/matrix/?{query}", "grid")):
        assert (response.status_code, words in response.text) == (status, True)


def test_a_rollouts_rows_are_labelled_on_the_page_in_the_panel_and_in_the_csv(owner):
    revisions = [r.deployment(2, cpu="9"), r.replica_set("old", 1), r.replica_set("new", 2)]
    site.store(b.node("n1"), revisions, r.web_pod("old", on="n1", cpu="1"), r.web_pod("new", cpu="9"))
    assert 'title="old revision 1">old<' in owner.get("/c/prod/matrix/").text
    panel = fragment(owner, "/c/prod/matrix/?row=Deployment/default/web&col=n1", "panel").text
    assert "new revision 2" in panel
    assert "requests cpu 9 instead of 1" in panel
    header, *rows = csv.reader(text_of(owner.get("/c/prod/matrix.csv")).splitlines())
    assert header[3:] == ["pods", "n1", "revision"]
    assert [row[-1] for row in rows] == ["new revision 2", "old revision 1"]


def labels(client, query=""):
    """What each cell says, by the name of its row and then by its column."""
    found = re.findall(r'aria-label="([^"]+)" href="\?[^"]*/([^"/]+)&amp;col=([^"]+)"', page_of(client, query))
    rows = {}
    for words, name, column in found:
        rows.setdefault(name, {})[column] = words
    return rows


def page_of(client, query=""):
    return client.get(f"/c/prod/matrix/?{query}").text


def blockers(client, query=""):
    return re.findall(r'class="blocker \w+"[^>]*>([^<]+)<', page_of(client, query))


def test_the_cause_stands_out_and_a_taint_that_works_as_intended_recedes(owner):
    nodes = [b.node("plain", pool="general"), b.node("pci", TAINT, pool="payments")]
    slip = b.pod("slip", "dedicated=PCI:NoSchedule", pool="payments")
    site.store(nodes, slip, b.pod("huge", cpu="9"), b.pod("well", on="plain"))
    assert labels(owner) == {
        "huge": {"plain": "the cause: cpu", "pci": "not meant for it: taint"},
        "slip": {"plain": "not meant for it: selector", "pci": "the cause: taint"},
        "well": {"plain": "runs here", "pci": "not meant for it: taint"},
    }
    assert sorted(blockers(owner)) == ["✕ cpu", "✕ taint"]
    assert blockers(owner, "lens=taints&q=huge") == []


def test_a_device_taint_is_named_as_the_cause(owner):
    gpus = d.gpus("gpu-1", 1, "example.com/unhealthy:NoSchedule")
    site.store(b.node("gpu-1"), d.device_class(), gpus, d.claim("c"), b.pod("render", **d.using("c")))
    assert labels(owner) == {"render": {"gpu-1": "the cause: device taint"}}


def test_a_pod_for_a_pool_with_no_nodes_is_not_blamed_on_the_nodes_that_exist(owner):
    in_ml = {"selector": {NODE_POOL: "ml"}}
    site.store(b.node("n1"), b.node_pool("ml", "team=ml:NoSchedule"), b.pod("slip", "team=ML", **in_ml))
    assert list(labels(owner)["slip"].values()) == ["not meant for it: selector", "the cause: taint"]


def test_a_suspended_job_and_a_refused_workload_have_rows_that_are_not_green(owner):
    nightly = b.job("nightly", namespace="batch", spec={"suspend": True})
    site.store(b.node("n1"), nightly, b.job("payroll"), failed_create("Job/payroll"))
    assert labels(owner) == {name: {"n1": "would fit, but is held back"} for name in ("payroll", "nightly")}
    assert blockers(owner) == ["✕ refused", "▲ suspended"]
    assert set(table(owner, "ns=batch&q=night")) == {"nightly"}
    assert "until someone resumes it" in page_of(owner, "row=Job/batch/nightly&col=n1")
    assert "batch" not in page_of(site.viewer("default"), "row=Job/default/payroll&col=n1")


def test_groups_stand_under_their_pool_with_their_free_room(owner):
    nodes = [b.nodes("big", 2), b.node("big-old", "old:NoSchedule", pool="big", has={"nvidia.com/gpu": "2"})]
    site.store(nodes, b.pod("a", on="big-1", cpu="1500m", memory="4Gi"), b.pod("over", on="big-2", cpu="5"))
    page = page_of(owner)
    assert re.findall(r'class="pool" colspan="(\d)"', page) == ["3"]
    assert re.findall(r'on one node">([^<,]+)', page) == ["2.5 cpu", "28 Gi free", "4 cpu", "16 Gi", "2 gpu free"]


def test_every_suggestion_matches_some_node(prod, owner):
    for field, listed in re.findall(r'<datalist id="(\w+)s">(.*?)</datalist>', page_of(owner)):
        values = re.findall(r'value="([^"]+)"', listed)
        assert values
        assert all(table(owner, f"{field}={value}")["proxy"] for value in values)


@pytest.mark.parametrize(("field", "typed"), [("label", "a===b"), ("pool", "gone"), ("ns", "gone"), ("node", "gone")])
def test_a_mistake_stands_beside_its_field_and_the_form_is_kept(prod, owner, field, typed):
    address = f"/c/prod/matrix/?q=proxy&{field}={typed}"
    page = owner.get(address)
    assert (page.status_code, 'value="proxy"' in page.text) == (400, True)
    for text in (page.text, fragment(owner, address, "grid").text):
        assert re.search(rf'id="{field}-mistake"[^>]*>\s*<span>[^<]*{typed}', text)
    assert owner.get(address.replace("matrix/", "matrix.csv")).status_code == 400


def test_the_csv_has_every_pod_of_an_unfolded_workload(owner):
    site.store(b.node("n1"), b.with_pods(b.deployment("web"), *["n1"] * 25))
    assert len(table(owner, "fold=1&open=Deployment/default/web")) == 1 + 25


def test_the_csv_has_every_row_of_a_workload(owner):
    site.store(b.node("n1"), [b.pod(f"run-{n}", owner="Workflow/run", cpu=str(n)) for n in range(1, 7)])
    assert text_of(owner.get("/c/prod/matrix.csv?fold=1")).count("Workflow") == 6


def test_the_panel_of_a_pruned_snapshot_says_so(prod, owner):
    panel = fragment(owner, "/c/prod/matrix/?row=Pod/shop/proxy&col=gpu-1&snapshot=99", "panel")
    assert (panel.status_code, "has been pruned" in panel.text) == (404, True)
