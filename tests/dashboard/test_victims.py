"""A preemption's victims are named everywhere, but only to those who may see them."""

import gc
import json

import pytest
from click.testing import CliRunner
from django.test import Client

from dashboard.cli import main
from tests.dashboard.api.test_endpoints import BASE
from tests.support import builders as b
from tests.support import site
from tests.support.preemption_builders import budget, running

CROWDED = [
    b.node("n1"),
    running("cart", "n1", namespace="shop", owner="ReplicaSet/cart"),
    running("private-job", "n1", namespace="private-team"),
    budget("private-job", namespace="private-team"),
    b.pod("urgent", namespace="shop", cpu="4", priority=1000),
]


def everywhere(client):
    pinned = site.pin(client, "shop/urgent", snapshot=1)
    paths = ["/c/prod/pods/shop/urgent/", f"{BASE}/explain?name=urgent&namespace=shop", pinned]
    return [site.text_of(client.get(path)) for path in paths]


def test_an_administrator_is_told_every_victim_and_budget(owner):
    site.store(CROWDED)
    for text in everywhere(owner):
        assert "shop/cart" in text
        assert "violates the PodDisruptionBudget private-team/private-job" in text


def test_the_markdown_lists_them(owner):
    site.store(CROWDED)
    assert "- shop/cart (priority 0): Its replacement fits no node" in owner.get("/c/prod/pods/shop/urgent/").text


def test_a_limited_viewer_and_a_guest_are_told_only_how_many_others(shopper, settings):
    settings.PODFIT_GUEST_LINKS = True
    site.store(CROWDED)
    guest_link = site.link_in(shopper.post(f"{site.pin(shopper, 'shop/urgent', snapshot=1)}guest-link/").text)
    for text in [*everywhere(shopper), Client().get(guest_link).text]:
        assert "shop/cart" in text
        assert "1 pod outside your namespaces" in text
        assert "private" not in text


def test_a_manifest_names_no_victim_of_another_namespace(shopper):
    site.store(CROWDED[:-1], b.resource("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=1000))
    wanted = b.deployment("api", namespace="shop", cpu="4", priorityClassName="urgent")
    text = shopper.post("/c/prod/manifest/", {"manifest": json.dumps(wanted)}).text
    assert "shop/cart" in text
    assert "private" not in text


@pytest.fixture
def explain(tmp_path):
    (tmp_path / "dump.json").write_text(b.dump_text(CROWDED))
    yield lambda *flags: CliRunner().invoke(main, ["explain", "urgent", "--from", str(tmp_path / "dump.json"), *flags])
    gc.enable()


def test_the_command_names_them(explain):
    assert "It would evict 2 pods from n1: private-team/private-job (priority 0)" in " ".join(explain().stdout.split())
    [diagnosis] = json.loads(explain("-o", "json").stdout)["diagnoses"]
    assert diagnosis["preemption"]["victims"] == ["private-team/private-job", "shop/cart"]
