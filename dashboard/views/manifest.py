import io

from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_post_parameters

from dashboard.services import caveats
from dashboard.services.questions.manifest import admit, judge
from dashboard.services.questions.stored_vantage import StoredVantage
from dashboard.services.releases import Report
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.forms import ManifestForm
from scheduling.engine.errors import InputError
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
        report, mistakes = _judge(scoped, text, namespace)
    except InputError as error:
        return render_page(request, scoped, "manifest.html", context | {"errors": str(error).splitlines()}, status=400)
    context |= {"report": report, "errors": mistakes}
    return render_page(request, scoped, "manifest.html", context, status=400 if mistakes else 200)


def _usual_namespace(scoped: ScopedCluster) -> str:
    if scoped.scope.namespaces and not scoped.scope.sees("default"):
        return min(scoped.scope.namespaces)
    return "default"


def _judge(scoped: ScopedCluster, text: str, namespace: str) -> tuple[Report, list[str]]:
    file = io.BytesIO(text.encode(errors="replace"))
    contents = read_manifests([("the manifest", file)], namespace)
    if len(contents.workloads) + len(contents.borrowers) > _MOST_WORKLOADS:
        raise InputError(f"That is more than {_MOST_WORKLOADS} workloads: use podfit explain -f for so many.")
    vantage = StoredVantage(scoped)
    admit(contents, vantage)
    return judge(contents, vantage, caveats.of_snapshot(scoped))
