"""A pod's or a workload's diagnosis, live."""

from heapq import nsmallest

from django import forms
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse

from dashboard.services import succession
from dashboard.services.diagnosing import find_exactly, full_diagnoses, narrowed
from dashboard.services.markdown import markdown
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.common import shows_all, waiting_first
from dashboard.views.forms import Flag, ListForm, Name, PageForm
from dashboard.views.history import workload_timeline
from scheduling.engine.audit.finding import Finding
from scheduling.engine.diagnosis.revisions import revision_of
from scheduling.engine.model import features
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.workloads.grouping import Workload, pods_of
from scheduling.models import Consequence

_MOST_PODS = 20
_EVICTIONS_IN_A_PAGE = 10
_MOST_GROUPS = 8
_MOST_GROUPS_ON_REQUEST = 150
_YOUNG_FOR_SECONDS = 1800


class PodForm(PageForm):
    own = Flag()  # its own diagnosis, even where it has been replaced
    # What a copied link knows of the pod that it was about.
    node = Name()
    created = forms.IntegerField(required=False)


@cluster_page
def pod(request: HttpRequest, scoped: ScopedCluster, subject: str) -> HttpResponse:
    return _page(request, scoped, "Pod", subject)


@cluster_page
def workload(request: HttpRequest, scoped: ScopedCluster, key: str) -> HttpResponse:
    kind, _, subject = key.partition("/")
    return _page(request, scoped, kind, subject)


def group_limit(request: HttpRequest) -> int:
    return _MOST_GROUPS_ON_REQUEST if shows_all(request) else _MOST_GROUPS


def _page(request: HttpRequest, scoped: ScopedCluster, kind: str, subject: str) -> HttpResponse:
    query = PodForm.read(request.GET)
    evictions = _evictions(request, scoped, kind, subject)
    context: dict[str, object] = {"kind": kind, "subject": subject, "evictions": evictions}
    pod_or_workload = find_exactly(scoped, kind, subject)
    reference = ObjectRef.parse(subject)

    replaced = None
    if kind == "Pod" and not pod_or_workload:
        last_node = evictions[0].node if evictions else query["node"]
        replaced = succession.of_gone_pod(scoped, reference, last_node)
    elif isinstance(pod_or_workload, Pod) and not query["own"]:
        replaced = succession.of_present_pod(scoped, pod_or_workload)
    if replaced:
        return render_page(request, scoped, "replaced.html", context | {"succession": replaced})
    if not pod_or_workload:
        context["stem"] = reference.name.rpartition("-")[0] or reference.name
        return render_page(request, scoped, "gone.html", context, status=200 if evictions else 404)

    diagnoses = narrowed(scoped, full_diagnoses(scoped, pod_or_workload))
    context |= {
        "diagnoses": diagnoses,
        "caveats": features.caveats_of(scoped.cluster.version),
        "markdown": markdown(diagnoses, scoped.stored.name, scoped.now),
        "most": group_limit(request),
        "now": scoped.now,
        "findings": list(map(scoped.with_pod_names, beside_diagnosis(scoped.findings(), diagnoses[0].workload))),
        "timeline": workload_timeline(scoped, diagnoses[0].workload),
    }
    if isinstance(pod_or_workload, Workload):
        pods = pods_of(scoped.cluster, pod_or_workload)
        context |= {"pods": nsmallest(_MOST_PODS, pods, key=waiting_first), "pod_count": len(pods)}
    elif _may_have_replaced_a_namesake(scoped, pod_or_workload, query["created"]):
        context["pod_standing"] = succession.standing_of(pod_or_workload)
        return render_page(request, scoped, "replaced/namesake.html", context)
    return render_page(request, scoped, "diagnosis.html", context)


def _may_have_replaced_a_namesake(scoped: ScopedCluster, pod: Pod, created_then: int | None) -> bool:
    """A copied link knows when its pod was made. Without one, any StatefulSet's young pod may have."""
    if created_then:
        return pod.created > created_then
    revision = revision_of(scoped.cluster, pod)
    if revision and not revision.is_newest:
        return False
    owner = scoped.cluster.shape_of(pod).owner
    is_young = 0 <= scoped.now - pod.created < _YOUNG_FOR_SECONDS
    return is_young and owner is not None and owner.kind == "StatefulSet"


def _evictions(request: HttpRequest, scoped: ScopedCluster, kind: str, subject: str) -> Page[Consequence]:
    until = scoped.at or scoped.taken_at
    rows = Consequence.objects.filter(cluster=scoped.stored, kind=Consequence.Kind.EVICTED, at__lte=until)
    if kind == "Pod":
        reference = ObjectRef.parse(subject)
        rows = rows.filter(namespace=reference.namespace, pod=reference.name)
    else:
        rows = rows.filter(workload=f"{kind}/{subject}")
    newest_first = scoped.scope.narrow(rows).order_by("-at", "-pk")
    return Paginator(newest_first, _EVICTIONS_IN_A_PAGE).get_page(ListForm.read(request.GET)["page"])


def beside_diagnosis(findings: list[Finding], workload_key: str) -> list[Finding]:
    """The diagnosis itself says whether it is stranded."""
    return [finding for finding in findings if finding.is_about(workload_key) and finding.id != "stranded"]
