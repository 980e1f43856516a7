from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.collection import periodic
from scheduling.models import Lookahead
from scheduling.store.snapshots import forecasts
from tests.support import builders as b
from tests.support import site
from tests.support.drain_builders import app, budget

pytestmark = pytest.mark.django_db
NODES = b.nodes("n", 2)
HELD = [
    [app(name, "n-1", namespace=namespace), budget(name, namespace=namespace, minAvailable=1)]
    for name, namespace in (("web", "shop"), ("private-ledger", "private-team"))
]
AUDIT = "/c/prod/audit/"


def test_the_headline_is_green_only_once_the_task_has_run(owner):
    site.store(NODES, app("web", "n-1"))
    assert not Lookahead.objects.exists()
    assert "drains, rollouts and zones have not been checked yet" in owner.get(AUDIT).text
    periodic.look_ahead_where_due()
    assert "✓</span> No findings" in owner.get(AUDIT).text


def test_its_findings_reach_the_page_the_api_and_the_metrics(owner, shopper, settings):
    site.store(NODES, HELD)
    periodic.look_ahead_where_due()
    page = shopper.get(AUDIT).text
    assert "Budget shop/web never allows a disruption" in page
    assert "What if n-1 is drained?" in page
    assert "private" not in page
    assert "would hang" in (node_page := shopper.get("/c/prod/nodes/n-1/").text)
    assert "private" not in node_page
    [finding] = shopper.get("/api/v1/clusters/prod/audit").json()["findings"]
    assert (finding["id"], finding["nodes"]) == ("undrainable", ["n-1"])

    owner.post(f"{AUDIT}mute/", {"finding": "undrainable PodDisruptionBudget/shop/web", "note": "meant"})
    settings.PODFIT_METRICS_TOKEN = "token"
    metrics = owner.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert 'podfit_findings{cluster="prod",id="undrainable",severity="medium"} 1.0' in metrics


def test_a_live_cluster_is_looked_at_every_few_minutes_and_an_old_look_is_owned_up_to(owner):
    stored = site.store(NODES, HELD, minutes_ago=30)
    now = timezone.now()
    forecasts.renew_if_due(stored, now)
    stored = site.store(NODES)
    assert "were last checked 30 min ago" in owner.get(AUDIT).text
    assert not forecasts.is_due(stored, now + timedelta(minutes=4))
    forecasts.renew_if_due(stored, now + timedelta(minutes=5))
    assert "✓</span> No findings" in owner.get(AUDIT).text


def test_a_new_dump_is_due_at_once_and_has_none_of_the_last_ones_findings():
    site.store(NODES, HELD, source="files")
    periodic.look_ahead_where_due()
    assert periodic.due_for_look_ahead() == []
    stored = site.store(NODES, source="files")
    assert (forecasts.newest_forecast(stored), periodic.due_for_look_ahead()) == (None, [stored.pk])


def test_one_that_another_version_wrote_is_made_again():
    stored = site.store(NODES, HELD)
    periodic.look_ahead_where_due()
    Lookahead.objects.update(forecast=b"\0 of another version")
    assert forecasts.newest_forecast(stored) is None
    forecasts.renew_if_due(stored, timezone.now() + timedelta(minutes=5))
    assert len(forecasts.newest_forecast(stored).forecast.findings) == 2
