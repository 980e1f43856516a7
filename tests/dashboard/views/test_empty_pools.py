import re

import pytest

from tests.support import builders as b
from tests.support import site
from tests.support.pages import words
from tests.support.pools import NODE_POOL, TYPE, made_by

TAINT = "team=ml:NoSchedule"


@pytest.fixture
def cluster(db):
    in_ml = {"selector": {NODE_POOL: "ml"}}
    site.store(
        made_by("full", "full-1", "m5.xlarge"),
        b.node_pool("full", limits={"cpu": 4}),
        b.node_pool("ml", TAINT, requirements=[f"{TYPE} In m5.xlarge"], limits={"cpu": 8}),
        *(b.pod("welcome", "team", **in_ml), b.pod("slip", "team=ML", **in_ml), b.pod("huge", "team", cpu="9")),
    )


def test_pools_lists_a_pool_with_no_nodes_and_how_far_each_can_grow(cluster, owner):
    page = words(owner.get("/c/prod/pools/"))
    assert "It has reached its limit of 4 cpu" in page
    assert "on each new node can grow Karpenter adds nodes, up to its limit of 8 cpu" in page
    assert "The size of its machines is not known" in owner.get("/c/prod/pools/ml/").text
    assert "/pools/ml/" in owner.get(f"/c/prod/taints/{TAINT}/").text


def test_the_matrix_has_a_column_for_its_next_node(cluster, owner):
    page = owner.get("/c/prod/matrix/?pool=ml").text
    cells = re.findall(r'aria-label="([^"]+)" href="([^"]*/(\w+)&amp;[^"]*)"', page)
    expected = {"welcome": "fits a new node", "slip": "the cause: taint", "huge": "blocked: cpu"}
    assert {name: label for label, _, name in cells} == expected
    panels = {name: owner.get(f"/c/prod/matrix/{link.replace('&amp;', '&')}").text for _, link, name in cells}
    assert "the value differs in case" in panels["slip"]
    assert "even an empty node here has only 3940m" in panels["huge"]


def test_a_changed_node_pool_is_previewed_on_the_manifest_page(cluster, owner):
    page = owner.post("/c/prod/manifest/", {"manifest": b.dump_text(b.node_pool("ml", "other:NoSchedule"))}).text
    assert "would shut out 1 workload" in page
    assert "default/welcome" in page


def test_a_pasted_plan_keeps_its_leave_to_grow(cluster, owner):
    pasted = {"paste": "", "yaml": "grow: true\nsteps: [uncordon: {pool: full}]"}
    address = owner.post("/c/prod/what-if/", pasted)["Location"]
    assert "1 new node in pool ml" in words(owner.get(address))
    assert "1 new node" not in words(owner.get(address.replace("grow=1", "")))
