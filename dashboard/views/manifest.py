import io

from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_post_parameters

from dashboard.services import caveats
from dashboard.services.diagnosing import narrowed
from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.errors import InputError
from scheduling.engine.release import Judgement, diagnose_manifest, first_mistakes
from scheduling.engine.wording import count
from scheduling.sources.files.manifests import read_manifests

_MOST_WORKLOADS = 100


@sensitive_post_parameters()
@cluster_page
def manifest(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """A manifest can hold Secrets, so it comes by POST and is kept nowhere."""
    usual = min(scoped.scope.namespaces) if scoped.scope.namespaces and not scoped.scope.sees("default") else "default"
    text, namespace = request.POST.get("manifest", ""), request.POST.get("namespace", "").strip() or usual
    context: dict[str, object] = {"text": text, "namespace": namespace, "most": 4, "now": scoped.now}
    if request.method != "POST":
        return scoped.render(request, "manifest.html", context)
    context["skipped"] = skipped = list[str]()
    try:
        found = read_manifests([("the manifest", io.BytesIO(text.encode(errors="replace")))], namespace, skipped.append)
        if len(found.workloads) > _MOST_WORKLOADS:
            raise InputError(f"That is more than {_MOST_WORKLOADS} workloads: use podfit explain -f for so many.")
        # Judging a pod in a namespace tells of the claims and pods there.
        if not all(scoped.scope.sees(each.namespace) for each in found.workloads):
            raise InputError("The manifest has a workload outside your namespaces.")
        judgement = diagnose_manifest(scoped.cluster, found)
    except InputError as error:
        return scoped.render(request, "manifest.html", context | {"errors": str(error).splitlines()}, 400)
    diagnoses = narrowed(scoped, judgement.diagnoses)
    diagnoses.sort(key=_worst_first)
    context["diagnoses"] = diagnoses
    context["errors"] = first_mistakes(judgement.mistakes)
    context["troubles"] = _troubles(judgement)
    context["caveats"] = _caveats(scoped, judgement, skipped)
    return scoped.render(request, "manifest.html", context, 400 if judgement.mistakes else 200)


def _worst_first(diagnosis: Diagnosis) -> tuple[bool, ...]:
    verdict = diagnosis.verdict
    return verdict != "blocked", not diagnosis.replicas_left_over, diagnosis.cause is None, verdict == "fits"


def _troubles(judgement: Judgement) -> list[str]:
    """The heading's clauses for what is known to be wrong."""
    clauses, judged = [], count(len(judgement.diagnoses), "workload")
    if judgement.mistakes:
        clauses.append(f"the manifest has {count(len(judgement.mistakes), 'mistake')}, so part of it is not judged")
    if blocked := sum(each.verdict == "blocked" for each in judgement.diagnoses):
        clauses.append(f"{blocked} of {judged} would fit on no node")
    if short := sum(each.replicas_left_over > 0 for each in judgement.diagnoses):
        clauses.append(f"{short} of {judged} would have replicas left Pending")
    return clauses


def _caveats(scoped: ScopedCluster, judgement: Judgement, skipped: list[str]) -> list[str]:
    """The heading's clauses for what it does not cover."""
    clauses = caveats.of_snapshot(scoped)
    if unknown := sum(each.verdict == "unknown" for each in judgement.diagnoses):
        clauses.append(f"{count(unknown, 'workload')} could not be fully checked")
    if skipped:
        clauses.append(f"{count(len(skipped), 'workload')} of an unknown kind could not be judged")
    return clauses
