"""A pod's or a workload's diagnosis, live."""

from heapq import nsmallest

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from dashboard.services.diagnosing import find_exactly, full_diagnoses, narrowed
from dashboard.services.exports import markdown
from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from scheduling.engine.workloads.grouping import Workload, pods_of
from scheduling.models import Consequence

_MOST_PODS, _MOST_EVICTIONS = 20, 10


@cluster_page
def pod(request: HttpRequest, scoped: ScopedCluster, subject: str) -> HttpResponse:
    return _page(request, scoped, "Pod", subject)


@cluster_page
def workload(request: HttpRequest, scoped: ScopedCluster, key: str) -> HttpResponse:
    kind, _, subject = key.partition("/")
    return _page(request, scoped, kind, subject)


def group_limit(request: HttpRequest) -> int:
    return 150 if request.GET.get("all") else 8


def _page(request: HttpRequest, scoped: ScopedCluster, kind: str, subject: str) -> HttpResponse:
    namespace, _, name = subject.partition("/")
    evicted = scoped.scope.narrow(
        Consequence.objects.filter(cluster=scoped.stored, kind="evicted", at__lte=scoped.at or scoped.taken_at)
    )
    evicted = (
        evicted.filter(namespace=namespace, pod=name) if kind == "Pod" else evicted.filter(workload=f"{kind}/{subject}")
    )
    evictions = Paginator(evicted.order_by("-at", "-pk"), _MOST_EVICTIONS).get_page(request.GET.get("page"))
    context: dict[str, object] = {"kind": kind, "subject": subject, "evictions": evictions}
    if not (found := find_exactly(scoped, kind, subject)):
        return scoped.render(
            request, "gone.html", context | {"stem": name.rpartition("-")[0] or name}, 200 if evictions else 404
        )
    diagnoses = narrowed(scoped, full_diagnoses(scoped, found))
    key = diagnoses[0].workload
    context |= {
        "diagnoses": diagnoses,
        "markdown": markdown(diagnoses, scoped.stored.name, scoped.now),
        "most": group_limit(request),
        "now": scoped.now,
        "findings": [
            scoped.with_pod_names(each)
            for each in scoped.findings()
            if f"{each.kind}/{each.subject}" == key and each.id != "stranded"
        ],
    }
    if isinstance(found, Workload):
        pods = pods_of(scoped.cluster, found)
        context |= {
            "pods": nsmallest(_MOST_PODS, pods, key=lambda pod: (bool(pod.node), pod.name)),
            "pod_count": len(pods),
        }
    return scoped.render(request, "diagnosis.html", context)
