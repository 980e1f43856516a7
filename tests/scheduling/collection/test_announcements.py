"""The messages about workloads that stay blocked."""

from datetime import timedelta

import pytest
from django.db.models import F

from scheduling.collection.announcements import announce_spells
from scheduling.collection.messages import payload
from scheduling.models import Notification
from tests.scheduling.store.recorder import Recorder
from tests.support import builders as b

pytestmark = pytest.mark.django_db
SSD = {"disk": "ssd"}


@pytest.fixture(autouse=True)
def webhook(settings):
    settings.PODFIT_WEBHOOK_URL, settings.PODFIT_WEBHOOK_FORMAT = "http://127.0.0.1:9/never-called", "json"


def apps(how_many, on=None):
    objects = b.flatten(b.with_pods(b.deployment(f"app{n}", selector=SSD), on) for n in range(how_many))
    for each in objects:
        each["metadata"]["creationTimestamp"] = b.ago(-1)
    return objects


def block(how_many):
    store = Recorder()
    store.list(b.node("n1", labels=SSD), apps(how_many, on="n1"))
    store.watch([b.node("n1"), apps(how_many)])
    return store


def messages():
    """Asks twice, as two workers or a restart would."""
    announce_spells()
    announce_spells()
    return [payload(row) for row in Notification.objects.filter(spells__isnull=False).order_by("pk")]


def test_a_blocked_workload_and_its_recovery_are_each_told_once():
    store = block(1)
    store.watch([b.node("n1"), apps(1)], after=290)
    assert messages() == []
    store.watch([b.node("n1"), apps(1)], after=20)
    [blocked] = messages()
    assert (blocked["change"], blocked["workloads"]) == ("blocked", ["Deployment/default/app0"])
    assert blocked["link"].endswith("/c/prod/workloads/Deployment/default/app0/")
    assert "That began after the label disk=ssd was removed from node n1." in blocked["text"]
    store.watch([b.node("n1", labels=SSD), apps(1, on="n1")], after=60)
    Notification.objects.update(created_at=F("created_at") - timedelta(hours=1))
    _, recovered = messages()
    assert recovered["text"].endswith("has recovered after 6 min, when the label disk=ssd was added to node n1.")


def test_a_short_spell_is_not_told_at_either_end():
    block(1).watch([b.node("n1", labels=SSD), apps(1, on="n1")], after=120)
    assert messages() == []


def test_deleting_a_workload_is_no_recovery():
    store = block(1)
    store.watch([b.node("n1"), apps(1)], after=600)
    messages()
    store.watch([b.node("n1")])
    assert [message["change"] for message in messages()] == ["blocked", "ended"]


def test_hundreds_are_one_message_and_stragglers_wait_for_the_next():
    store = block(200)
    store.watch([b.node("n1"), apps(200)], after=600)
    [folded] = messages()
    assert folded["text"].startswith("prod: 200 workloads have been blocked for 5 min or more.")
    assert (len(folded["workloads"]), len(folded["text"]) < 600) == (200, True)
    store.watch([b.node("n1"), apps(202)])
    assert len(messages()) == 1
    Notification.objects.update(created_at=F("created_at") - timedelta(minutes=2))
    assert [len(message["workloads"]) for message in messages()] == [200, 2]


def test_zero_minutes_turns_it_off(settings):
    settings.PODFIT_WEBHOOK_BLOCKED_MINUTES = 0
    block(1).watch([b.node("n1"), apps(1)], after=600)
    assert messages() == []
