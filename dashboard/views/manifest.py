import io

from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_post_parameters

from dashboard.diagnosing import narrowed
from dashboard.viewpoint import Viewpoint, cluster_page
from scheduling.engine.errors import InputError
from scheduling.engine.manifest import diagnose_manifest
from scheduling.sources.manifests import read_manifests

_MOST_WORKLOADS = 100


@sensitive_post_parameters()
@cluster_page
def manifest(request: HttpRequest, v: Viewpoint) -> HttpResponse:
    """A manifest can hold Secrets, so it comes by POST and is kept nowhere."""
    usual = min(v.scope.namespaces) if v.scope.namespaces and not v.scope.sees("default") else "default"
    text, namespace = request.POST.get("manifest", ""), request.POST.get("namespace", "").strip() or usual
    context: dict[str, object] = {"text": text, "namespace": namespace, "most": 4, "now": v.now}
    if request.method != "POST":
        return v.render(request, "manifest.html", context)
    context["skipped"] = skipped = list[str]()
    try:
        found = read_manifests([("the manifest", io.BytesIO(text.encode(errors="replace")))], namespace, skipped.append)
        if len(found.workloads) > _MOST_WORKLOADS:
            raise InputError(f"That is more than {_MOST_WORKLOADS} workloads: use podfit explain -f for so many.")
        # Judging a pod in a namespace tells of the claims and pods there.
        if not all(v.scope.sees(each.namespace) for each in found.workloads):
            raise InputError("The manifest has a workload outside your namespaces.")
        diagnoses = narrowed(v, diagnose_manifest(v.cluster, found))
    except InputError as error:
        return v.render(request, "manifest.html", context | {"errors": str(error).splitlines()}, 400)
    diagnoses.sort(key=lambda each: (each.verdict != "blocked", not each.replicas_left_over, each.cause is None))
    blocked = sum(each.verdict == "blocked" for each in diagnoses)
    short = sum(each.replicas_left_over > 0 for each in diagnoses)
    return v.render(request, "manifest.html", context | {"diagnoses": diagnoses, "blocked": blocked, "short": short})
