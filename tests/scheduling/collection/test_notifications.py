import json
import logging
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.urls import resolve
from django.utils import timezone

from scheduling.collection import notifications
from scheduling.models import Action, Notification
from tests.scheduling.store.recorder import Recorder, evicted, with_uid
from tests.support.builders import HOUR, deployment, node, nodes, pod, taint
from tests.support.processes import free_port

PCI, DRAIN = "dedicated=pci:NoSchedule", "drain=now:NoExecute"
SECRET_PATH = "/services/hush-hush"

pytestmark = pytest.mark.django_db


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.messages, server.statuses = [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.PODFIT_WEBHOOK_URL = f"http://127.0.0.1:{server.server_port}{SECRET_PATH}"
        settings.PODFIT_WEBHOOK_FORMAT = "json"
        yield server
        server.shutdown()


def send_when_due():
    Notification.objects.exclude(due_at=None).update(due_at=timezone.now())
    notifications.send_due()


def strand(name="prod"):
    store = Recorder(name)
    store.list(node("n1"), deployment("web"))
    store.watch([node("n1", PCI), deployment("web")])
    return store


def test_the_webhook_is_reached_through_the_environments_proxy(hook, settings, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{hook.server_port}")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    settings.PODFIT_WEBHOOK_URL = f"http://127.0.0.1:{free_port()}/"
    strand()
    send_when_due()
    assert [message["stranded"] for message in hook.messages] == [["Deployment/default/web"]]


def test_nothing_is_queued_until_a_url_is_set():
    assert strand().consequences()
    assert not Notification.objects.exists()


def test_a_stranding_as_json(hook):
    strand()
    send_when_due()
    send_when_due()
    path = f"/c/prod/history/{Action.objects.get().pk}/"
    assert resolve(path).url_name == "action"
    assert hook.messages == [
        {
            "id": Notification.objects.get().pk,
            "cluster": "prod",
            "text": f"In prod, {PCI} was added to node n1. It left 1 workload with no node: Deployment/default/web.",
            "link": f"http://127.0.0.1:8000{path}",
            "change": "added",
            "taint": PCI,
            "on_devices": False,
            "stranded": ["Deployment/default/web"],
            "evicted": [],
            "gone": [],
            "workloads": [],
        }
    ]


def test_text_stays_text_in_slack(hook, settings):
    settings.PODFIT_WEBHOOK_FORMAT = "slack"
    store = strand("<!channel> & *co*")
    send_when_due()
    [message] = hook.messages
    assert message["mrkdwn"] is False
    assert message["text"].startswith("In &lt;!channel&gt; &amp; *co*, ")
    assert message["text"].endswith(f" http://127.0.0.1:8000/c/{store.stored.slug}/history/{Action.objects.get().pk}/")


def test_one_action_is_one_message_whatever_it_does(hook):
    store, plain, tainted = Recorder(), nodes("pay", 3), nodes("pay", 3, DRAIN)
    pods = [pod(f"p{n}", on=f"pay-{n}") for n in (1, 2, 3)]
    store.list(plain, pods, deployment("web"))
    for done in (1, 2, 3):
        store.watch([tainted[:done], plain[done:], list(map(evicted, pods[:done])), pods[done:], deployment("web")])
    send_when_due()
    [message] = hook.messages
    assert message["evicted"] == ["default/p1", "default/p2", "default/p3"]
    assert "Deployment/default/web" in message["stranded"]


def test_later_evictions_are_gathered_in_another_message_that_names_each_pod_once(hook):
    store, pods = Recorder(), [pod(f"p{n}", on="n1") for n in (1, 2, 3)]
    store.list(node("n1"), node("n2"), pods)

    def evict(number):
        store.watch([node("n1", DRAIN), node("n2"), list(map(evicted, pods[:number])), pods[number:]])

    evict(1)
    hook.statuses.append(500)
    send_when_due()
    evict(2)
    evict(3)
    send_when_due()
    send_when_due()
    refused, first, second = hook.messages
    assert refused == first
    assert (first["evicted"], second["evicted"]) == (["default/p1"], ["default/p2", "default/p3"])
    assert first["id"] != second["id"]
    assert second["text"].endswith("It evicted 2 more pods: default/p2 and default/p3.")


def test_a_pod_found_gone_is_not_said_to_be_evicted(hook):
    store = Recorder()
    store.list(node("n1"), pod("lone", on="n1"))
    store.list(node("n1", DRAIN), after=HOUR)
    send_when_due()
    [message] = hook.messages
    assert (message["evicted"], message["gone"]) == ([], ["default/lone"])
    assert f"{DRAIN} was added to node n1, some time between " in message["text"]
    assert message["text"].endswith(". 1 pod is gone, and may have been evicted: default/lone.")


@pytest.mark.parametrize(("flips", "state"), [(3, "It is on n1 now."), (4, "It is off now.")])
def test_a_flapping_taint_is_said_to_be_on_or_off_and_told_once(hook, flips, state):
    store = Recorder()
    store.list(node("n1"), deployment("web"))
    for flip in range(1, flips + 5):
        store.watch([node("n1", PCI) if flip % 2 else node("n1"), deployment("web")])
        if flip >= flips:
            send_when_due()
    [message] = [each for each in hook.messages if each["change"] == "flapping"]
    assert state in message["text"]


def test_a_harmless_change_sends_nothing(hook):
    store = Recorder()
    store.list(node("n1"), node("n2"), deployment("web"))
    store.list(node("n1", PCI), node("n2"), deployment("web"))
    send_when_due()
    assert (len(store.changes()), hook.messages) == (1, [])


def test_a_lost_taint(hook):
    store = Recorder()
    store.list(with_uid(node("n1", PCI), "1"))
    store.watch([with_uid(node("n1"), "2")])
    send_when_due()
    assert [each["text"] for each in hook.messages] == [f"In prod, node n1 came up without {PCI}."]


def test_a_stuck_taint_is_told_once(hook):
    store, pool = Recorder(), nodes("pay", 2, taint("node.kubernetes.io/disk-pressure:NoSchedule", age=0), age=0)
    store.list(pool)
    assert not Notification.objects.exists()
    store.list(pool, after=2 * HOUR)
    store.list(pool, after=2 * HOUR)
    send_when_due()
    [message] = hook.messages
    assert message["text"] == "prod: The taint node.kubernetes.io/disk-pressure is stuck on pay-1 and pay-2."
    assert (message["change"], message["link"]) == ("stuck", "http://127.0.0.1:8000/c/prod/audit/")


def test_a_refusal_is_tried_again_later_under_the_same_id(hook):
    hook.statuses += [500, 307, 429]
    strand()
    send_when_due()
    assert Notification.objects.get().due_at is not None
    for _ in range(5):
        send_when_due()
    assert hook.messages == hook.messages[:1] * 4
    assert Notification.objects.values_list("due_at", "attempts").get() == (None, 4)


def test_a_message_is_not_sent_before_it_is_due(hook):
    strand()
    Notification.objects.update(due_at=timezone.now() + timedelta(hours=1))
    notifications.send_due()
    assert hook.messages == []


def test_it_is_given_up_in_the_end(hook, caplog):
    hook.statuses += [500] * 40
    strand()
    for _ in range(40):
        send_when_due()
    assert len(hook.messages) == 30
    assert "given up after 30 attempts" in caplog.text


@pytest.mark.parametrize("address", ["http://127.0.0.1:{port}", "http://127.0.0.1:no-port", "ftp://127.0.0.1:{port}"])
def test_the_url_is_never_logged(settings, caplog, address):
    settings.PODFIT_WEBHOOK_URL = address.format(port=free_port()) + SECRET_PATH
    caplog.set_level(logging.DEBUG)
    strand()
    send_when_due()
    assert "The webhook cannot be reached" in caplog.text
    assert SECRET_PATH not in caplog.text
