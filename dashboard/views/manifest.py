import io

from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_post_parameters

from dashboard.services import caveats
from dashboard.services.diagnosing import narrowed
from dashboard.services.releases import report_on
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.forms import ManifestForm
from scheduling.engine.errors import InputError
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.release import diagnose_manifest, first_mistakes
from scheduling.sources.files.manifest_contents import ManifestContents
from scheduling.sources.files.manifests import read_manifests

_MOST_WORKLOADS = 100
_MOST_GROUPS = 4


@sensitive_post_parameters()
@cluster_page
def manifest(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """A manifest can hold Secrets, so it comes by POST and is kept nowhere."""
    form = ManifestForm.read(request.POST)
    text = form["manifest"] or ""
    namespace = form["namespace"] or _usual_namespace(scoped)
    context: dict[str, object] = {"text": text, "namespace": namespace, "most": _MOST_GROUPS, "now": scoped.now}
    if request.method != "POST":
        return render_page(request, scoped, "manifest.html", context)
    try:
        contents = _read(scoped, text, namespace)
        judgement = diagnose_manifest(scoped.cluster, contents, scoped.now)
    except InputError as error:
        return render_page(request, scoped, "manifest.html", context | {"errors": str(error).splitlines()}, status=400)
    losses = [loss for loss in judgement.pool_losses if scoped.scope.sees(ObjectRef.parse(loss.subject).namespace)]
    remarks = caveats.of_snapshot(scoped)
    if contents.supporting.node_pools and not scoped.scope.is_whole:
        remarks = [*remarks, "what its NodePools do outside your namespaces is not shown"]
    context |= {
        "report": report_on(contents, narrowed(scoped, judgement.diagnoses), remarks, losses),
        "errors": first_mistakes(judgement.mistakes),
    }
    return render_page(request, scoped, "manifest.html", context, status=400 if judgement.mistakes else 200)


def _usual_namespace(scoped: ScopedCluster) -> str:
    if scoped.scope.namespaces and not scoped.scope.sees("default"):
        return min(scoped.scope.namespaces)
    return "default"


def _read(scoped: ScopedCluster, text: str, namespace: str) -> ManifestContents:
    file = io.BytesIO(text.encode(errors="replace"))
    contents = read_manifests([("the manifest", file)], namespace)
    workloads = [*contents.workloads, *(borrower.workload for borrower in contents.borrowers)]
    if len(workloads) > _MOST_WORKLOADS:
        raise InputError(f"That is more than {_MOST_WORKLOADS} workloads: use podfit explain -f for so many.")
    # Judging a pod in a namespace tells of the claims and pods there.
    if not all(scoped.scope.sees(workload.namespace) for workload in workloads):
        raise InputError("The manifest has a workload outside your namespaces.")
    contents.lend_templates(scoped.cluster.objects.controllers)
    return contents
