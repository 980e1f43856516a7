import io
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_post_parameters

from dashboard.services import caveats
from dashboard.services.diagnosing import narrowed
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.forms import ManifestForm
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.errors import InputError
from scheduling.engine.release import Judgement, diagnose_manifest, first_mistakes
from scheduling.engine.wording import count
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
    skipped: list[str] = []
    context["skipped"] = skipped
    try:
        judgement = _judge(scoped, text, namespace, skipped.append)
    except InputError as error:
        return render_page(request, scoped, "manifest.html", context | {"errors": str(error).splitlines()}, status=400)
    context |= {
        "diagnoses": sorted(narrowed(scoped, judgement.diagnoses), key=_worst_first),
        "errors": first_mistakes(judgement.mistakes),
        "troubles": _troubles(judgement),
        "caveats": _caveats(scoped, judgement, skipped),
    }
    return render_page(request, scoped, "manifest.html", context, status=400 if judgement.mistakes else 200)


def _usual_namespace(scoped: ScopedCluster) -> str:
    if scoped.scope.namespaces and not scoped.scope.sees("default"):
        return min(scoped.scope.namespaces)
    return "default"


def _judge(scoped: ScopedCluster, text: str, namespace: str, note_skipped: Callable[[str], None]) -> Judgement:
    file = io.BytesIO(text.encode(errors="replace"))
    contents = read_manifests([("the manifest", file)], namespace, note_skipped)
    if len(contents.workloads) > _MOST_WORKLOADS:
        raise InputError(f"That is more than {_MOST_WORKLOADS} workloads: use podfit explain -f for so many.")
    # Judging a pod in a namespace tells of the claims and pods there.
    if not all(scoped.scope.sees(workload.namespace) for workload in contents.workloads):
        raise InputError("The manifest has a workload outside your namespaces.")
    return diagnose_manifest(scoped.cluster, contents, scoped.now)


def _worst_first(diagnosis: Diagnosis) -> tuple[bool, ...]:
    verdict = diagnosis.verdict
    return verdict != "blocked", not diagnosis.replicas_left_over, diagnosis.cause is None, verdict == "fits"


def _troubles(judgement: Judgement) -> list[str]:
    """The heading's clauses for what is known to be wrong."""
    clauses = []
    judged = count(len(judgement.diagnoses), "workload")
    if judgement.mistakes:
        clauses.append(f"the manifest has {count(len(judgement.mistakes), 'mistake')}, so part of it is not judged")
    if refused := sum(diagnosis.state == "refused" for diagnosis in judgement.diagnoses):
        clauses.append(f"{refused} of {judged} would have pods refused")
    if blocked := sum(diagnosis.verdict == "blocked" for diagnosis in judgement.diagnoses) - refused:
        clauses.append(f"{blocked} of {judged} would fit on no node")
    if short := sum(diagnosis.replicas_left_over > 0 for diagnosis in judgement.diagnoses):
        clauses.append(f"{short} of {judged} would have replicas left Pending")
    return clauses


def _caveats(scoped: ScopedCluster, judgement: Judgement, skipped: list[str]) -> list[str]:
    """The heading's clauses for what it does not cover."""
    clauses = caveats.of_snapshot(scoped)
    if unknown := sum(diagnosis.verdict == "unknown" for diagnosis in judgement.diagnoses):
        clauses.append(f"{count(unknown, 'workload')} could not be fully checked")
    if skipped:
        clauses.append(f"{count(len(skipped), 'workload')} of an unknown kind could not be judged")
    return clauses
