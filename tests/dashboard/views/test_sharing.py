import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from dashboard.models import Grant, GuestLink, PinnedDiagnosis
from scheduling.store import retention
from tests.support import builders as b
from tests.support import site
from tests.support.site import link_in, pin


def test_a_copied_link_outlives_the_pod_and_pruning_and_leads_to_now(prod, owner, shopper):
    link = pin(owner, "shop/checkout-1")
    stored = site.store(b.node("n1"), b.deployment("checkout", namespace="shop"))
    retention.prune(stored, timezone.now() + timedelta(days=500))
    assert stored.snapshots.count() == 1
    page = shopper.get(link).text
    assert "the value differs in case" in page
    assert "It fitted 2 nodes until" in page
    assert '<a href="/c/prod/workloads/Deployment/shop/checkout/">See it now</a>' in page


def test_the_link_is_of_the_snapshot_that_the_page_showed(prod, owner):
    site.store(site.two_teams(tainted=False))
    assert "No node fits." in owner.get(pin(owner, "shop/checkout-1", snapshot=3)).text
    assert pin(owner, "shop/checkout-1") == pin(owner, "shop/checkout-1")


def test_a_link_copied_through_a_port_forward_has_the_public_address(prod, owner, settings):
    settings.PODFIT_URL = "https://podfit.example.com"
    form = {"kind": "Pod", "subject": "shop/checkout-1", "snapshot": prod.head}
    assert "https://podfit.example.com/d/" in owner.post("/c/prod/pin/", form).text


def test_each_reader_of_a_link_sees_only_their_own_namespaces(prod, owner, shopper):
    link = pin(shopper, "shop/proxy")
    assert "private-holder" in owner.get(link).text
    assert "private" not in shopper.get(link).text
    assert shopper.get(pin(owner, "private-team/private-holder")).status_code == 404
    assert pin(shopper, "private-team/private-holder") == ""


def test_guest_links_are_off_by_default(prod, owner):
    link = pin(owner, "shop/proxy")
    assert "guest link" not in owner.get(link).text
    assert owner.post(f"{link}guest-link/").status_code == 404


@pytest.fixture
def guest_link(prod, shopper, settings):
    settings.PODFIT_GUEST_LINKS = True
    return link_in(shopper.post(f"{pin(shopper, 'shop/proxy')}guest-link/").text)


def test_a_guest_sees_one_diagnosis_that_leads_nowhere(guest_link, owner):
    response = Client().get(guest_link)
    assert "Host port 443/TCP is taken" in response.text
    assert "private" not in response.text
    assert {
        each for each in re.findall(r'(?:href|action|hx-\w+)="([^"#]+)"', response.text) if "/static/" not in each
    } == set()
    assert (response.headers["X-Robots-Tag"], response.headers["Referrer-Policy"]) == (
        "noindex, nofollow",
        "no-referrer",
    )
    stored = GuestLink.objects.get()
    assert round((stored.expires_at - stored.created_at) / timedelta(days=1)) == 7
    assert guest_link.split("/")[2] not in stored.digest
    assert "made by viewer" in owner.get("/account/").text


@pytest.mark.parametrize("ending", ["expiry", "revocation", "setting", "grant", "account"])
def test_a_guest_link_ends(guest_link, ending, shopper, owner, settings):
    assert Client().get(guest_link).status_code == 200
    match ending:
        case "expiry":
            GuestLink.objects.update(expires_at=timezone.now())
        case "revocation":
            shopper.post(f"/account/guest-links/{GuestLink.objects.get().pk}/revoke/")
        case "setting":
            settings.PODFIT_GUEST_LINKS = False
        case "grant":
            Grant.objects.all().delete()
        case "account":
            owner.post(f"/access/users/{shopper.user.pk}/disable/")
    response = Client().get(guest_link)
    assert (response.status_code, "has expired or was revoked" in response.text) == (404, True)


def test_a_copied_link_keeps_the_findings_of_its_snapshot(prod, owner, settings):
    settings.PODFIT_GUEST_LINKS = True
    site.store(b.node("n1"), b.with_pods(b.deployment("private-tools", namespace="private-team"), "n1"))
    link = pin(owner, "private-team/private-tools", "Deployment", snapshot=3)
    guest_link = link_in(owner.post(f"{link}guest-link/").text)
    assert "Tolerates every taint" not in owner.get("/c/prod/workloads/Deployment/private-team/private-tools/").text
    assert "Tolerates every taint" in owner.get(link).text
    assert "Tolerates every taint" in Client().get(guest_link).text
    PinnedDiagnosis.objects.update(findings=None)
    assert "private-tools" in owner.get(link).text
