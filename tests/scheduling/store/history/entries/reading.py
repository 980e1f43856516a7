"""What a recorder has stored, in few words."""

from scheduling.models import Entry, Impact, TolerationSpan
from scheduling.store.history import timeline
from scheduling.store.history.entry_descriptions import describe
from tests.scheduling.store.recorder import START
from tests.support import builders as b

WEB = "Deployment/default/web"
PCI = "dedicated=pci:NoSchedule"
PAYMENTS = b.nodes("payments", 2, PCI)


def web(*tolerations, revision=1, on=("payments-1",), pods_tolerate=None, **more):
    """The Deployment, with pods that may be of an earlier template."""
    annotations = {"deployment.kubernetes.io/revision": str(revision)}
    more.setdefault("spec", {"replicas": len(on)})
    earlier = b.deployment("web", *(tolerations if pods_tolerate is None else pods_tolerate), **more)
    return [b.deployment("web", *tolerations, annotations=annotations, **more), *b.with_pods(earlier, *on)[1:]]


def seconds(time):
    return time and round((time - START).total_seconds())


def told(store):
    return [describe(entry) for entry in Entry.objects.filter(cluster=store.stored).order_by("at", "pk")]


def impacts(store):
    rows = Impact.objects.filter(cluster=store.stored).order_by("pk")
    return [(row.entry and row.entry.kind, row.kind, row.subject, row.fitted) for row in rows]


def tolerations(store):
    rows = TolerationSpan.objects.filter(cluster=store.stored)
    return sorted(((row.workload, row.key, seconds(row.start), seconds(row.end)) for row in rows), key=str)


def spells(store):
    return list(timeline.spells(store.stored, timeline.Selection(), None).reverse())
