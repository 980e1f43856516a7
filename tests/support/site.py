"""A stored cluster with two teams and a little history, for the tests of pages and the API.

Everything of the other team has "private" in its name, so that a leak is one search of the response.
"""

import io
import re
from datetime import timedelta

from django.contrib.auth.models import Group, User
from django.test import Client
from django.utils import timezone

from dashboard.models import Grant
from scheduling.collection.snapshots import held
from scheduling.engine.model.delta import Facts
from scheduling.models import StoredCluster
from scheduling.sources.files.dumps import Dump
from scheduling.store import recording
from scheduling.store.snapshots import clusters, states
from scheduling.store.snapshots.step import Step
from tests.support import builders as b

PASSWORD = "correct-horse-battery"
TAINT = "dedicated=pci:NoSchedule"
EVICTED = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}]}


def store(*objects, name="prod", source="live", minutes_ago=0):
    """Adds a snapshot, as a watch would."""
    stored, at = clusters.named(name, source), timezone.now() - timedelta(minutes=minutes_ago)
    dump = Dump()
    dump.add_file("dump.json", io.BytesIO(b.dump_text(*objects).encode()))
    with held(stored) as lease:
        delta = states.newest_state(stored).delta_to(dump.objects, Facts("v1.34.3"))
        return recording.record(lease, [Step(at, delta, lists_nodes=not stored.head)], at)


def two_teams(*, tainted, evicting=False):
    status = EVICTED if evicting else None
    victims = [
        b.pod("victim", on="general-2", namespace="shop", status=status),
        b.pod("private-victim", on="general-2", namespace="private-team", status=status),
    ]
    checkout = b.deployment("checkout", "dedicated=PCI:NoSchedule", namespace="shop", pool="payments")
    return [
        b.nodes("payments", 2, *[TAINT] * tainted),
        b.node("general-1", pool="general", zone="a"),
        b.node("general-2", *["patching:NoExecute"] * evicting, pool="general", zone="b"),
        b.node("gpu-1", pool="gpu", has={"nvidia.com/gpu": "1"}),
        b.with_pods(checkout, "payments-1", *[None] * tainted),
        b.pod("proxy", namespace="shop", port=443, pool="gpu"),
        b.pod("private-holder", on="gpu-1", namespace="private-team", port=443),
        b.with_pods(b.deployment("private-ledger", namespace="private-team", pool="payments"), "payments-2", None),
        b.with_pods(b.daemon_set("private-agent", namespace="private-team"), "general-1"),
        b.with_pods(b.deployment("private-tools", "*", namespace="private-team"), "general-1"),
        victims if evicting or not tainted else [],
    ]


def store_two_teams():
    """An hour ago all was well. Then two pods were evicted, and pool payments was tainted."""
    store(two_teams(tainted=False), minutes_ago=60)
    store(two_teams(tainted=False, evicting=True), minutes_ago=30)
    return store(two_teams(tainted=True), minutes_ago=1)


def signed_in(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    client.user = user
    return client


def administrator():
    return signed_in(User.objects.create_superuser("root", password=PASSWORD))


def viewer(namespaces="shop", cluster="prod", name="viewer"):
    user, group = User.objects.create_user(name, password=PASSWORD), Group.objects.create(name=f"{name}s")
    user.groups.add(group)
    if namespaces:
        grant(group.name, cluster, namespaces)
    return signed_in(user)


def grant(group, cluster, namespaces):
    """A cluster that is not stored yet is given its place, as a live one."""
    if cluster == Grant.EVERY:
        return Grant.objects.create(group=group, every_cluster=True, namespaces=namespaces)
    stored = StoredCluster.objects.filter(name=cluster).first() or clusters.named(cluster, "live")
    return Grant.objects.create(group=group, cluster=stored, namespaces=namespaces)


def text_of(response):
    return (b"".join(response.streaming_content) if response.streaming else response.content).decode()


def fragment(client, path, target):
    return client.get(path, headers={"HX-Request": "true", "HX-Target": target})


def pin(client, subject, kind="Pod", slug="prod", snapshot=3):
    """The path of the link that Copy link gives."""
    page = client.post(f"/c/{slug}/pin/", {"kind": kind, "subject": subject, "snapshot": snapshot}).text
    return link_in(page)


def link_in(page):
    return page.partition('value="http://testserver')[2].partition('"')[0]


def form_on(client, path):
    """The hidden field that a browser would send with a form of this page."""
    return {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)[1]}
