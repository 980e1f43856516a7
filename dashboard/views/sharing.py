"""Links to a diagnosis as it was: pinned for anyone who may see it, and for a guest with no account."""

from collections.abc import Callable
from datetime import datetime, timedelta
from urllib.parse import urljoin, urlsplit

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_POST

from dashboard.access import accounts, secrets
from dashboard.access.scope import Viewer
from dashboard.models import GuestLink, PinnedDiagnosis
from dashboard.services.diagnosing import find_exactly, full_diagnoses, narrowed
from dashboard.services.markdown import markdown
from dashboard.services.scoped_cluster import ScopedCluster, viewer_of
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.diagnoses import beside_diagnosis, group_limit
from dashboard.views.forms import DEFAULT_GUEST_DAYS, GUEST_DAYS, GuestLinkForm, PinForm
from scheduling.engine.audit.checks import findings_about
from scheduling.engine.audit.finding import Clock, Finding, most_severe_first
from scheduling.engine.diagnosis.document import Diagnosis, for_viewer, with_pod_names
from scheduling.engine.errors import InputError
from scheduling.engine.model.references import ObjectRef, WorkloadRef
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.successors import owner_by_name
from scheduling.store import codec


@require_POST
@cluster_page
def pin(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """Stores the diagnosis of the snapshot that the page showed, which need not be the newest by now."""
    form = PinForm.read(request.POST)
    kind, subject = form["kind"], form["subject"]
    # Only the newest look ahead is kept, and the page showed that one.
    foreseen = scoped.ahead.forecast.findings if scoped.ahead else []
    scoped.past = scoped.stored.snapshots.defer("body").filter(number=form["snapshot"]).first()
    pod_or_workload = find_exactly(scoped, kind, subject) if scoped.past else None
    if not pod_or_workload:
        raise Http404("That snapshot has been pruned: reload the page, and copy the link again.")
    identity = f"{scoped.stored.lineage} {scoped.number} {kind} {subject}"
    slug = salted_hmac("pin", identity, algorithm="sha256").hexdigest()[:20]
    if not PinnedDiagnosis.objects.filter(slug=slug).exists():
        reference = ObjectRef.parse(subject)
        diagnoses = full_diagnoses(scoped, pod_or_workload)
        fields = {
            "cluster": scoped.stored,
            "kind": kind,
            "namespace": reference.namespace,
            "name": reference.name,
            "taken_at": scoped.taken_at,
            "body": codec.encode(diagnoses),
            "findings": codec.encode(_findings_to_keep(scoped, diagnoses[0].workload, foreseen)),
        }
        PinnedDiagnosis.objects.get_or_create(slug=slug, defaults=fields)
    return _link(request, reverse("pinned", args=[slug]), _guest_link_offer(slug))


def _findings_to_keep(scoped: ScopedCluster, workload_key: str, foreseen: list[Finding]) -> list[Finding]:
    workload = workloads(scoped.cluster).get(workload_key)
    found = (
        findings_about(scoped.cluster, workload, Clock(scoped.cluster.facts.made_at or scoped.now)) if workload else ()
    )
    findings = most_severe_first(beside_diagnosis([*found, *foreseen], workload_key))
    return [finding for finding in findings if not scoped.mutes.covering(finding)]


def _kept_findings(saved: PinnedDiagnosis, may_see: Callable[[str], bool]) -> list[Finding]:
    findings = codec.decode(saved.findings, list[Finding]) if saved.findings else []
    return [with_pod_names(finding, may_see) for finding in findings]


def _guest_link_offer(slug: str) -> dict[str, object]:
    if not settings.PODFIT_GUEST_LINKS:
        return {}
    return {"slug": slug, "choices": GUEST_DAYS, "default_days": DEFAULT_GUEST_DAYS}


def _shareable(request: HttpRequest, path: str) -> str:
    """A link copied through a port-forward must open for colleagues too."""
    if urlsplit(settings.PODFIT_URL).hostname in settings.LOOPBACK_HOSTS:
        return request.build_absolute_uri(path)
    return urljoin(settings.PODFIT_URL, path)


def _link(request: HttpRequest, path: str, context: dict[str, object]) -> HttpResponse:
    return render(request, "parts/link.html", context | {"url": _shareable(request, path)})


def _visible(viewer: Viewer, slug: str) -> tuple[PinnedDiagnosis, ScopedCluster]:
    saved = PinnedDiagnosis.objects.select_related("cluster").filter(slug=slug).first()
    scope = viewer.scope(saved.cluster) if saved else None
    if not (saved and scope and scope.sees(saved.namespace)):
        raise Http404("There is no such link, or you have not been given access to its namespace.")
    return saved, ScopedCluster(viewer, saved.cluster.slug)


def _context(request: HttpRequest, saved: PinnedDiagnosis, diagnoses: list[Diagnosis]) -> dict[str, object]:
    return {
        "pinned": saved,
        "kind": saved.kind,
        "subject": ObjectRef(saved.namespace, saved.name).key,
        "diagnoses": diagnoses,
        "markdown": markdown(diagnoses, saved.cluster.name, saved.taken_at.timestamp()),
        "most": group_limit(request),
        "now": saved.taken_at.timestamp(),
    }


def pinned(request: HttpRequest, slug: str) -> HttpResponse:
    saved, scoped = _visible(viewer_of(request), slug)
    diagnoses = narrowed(scoped, codec.decode(saved.body, list[Diagnosis]))
    context = _context(request, saved, diagnoses) | _guest_link_offer(slug)
    context["findings"] = _kept_findings(saved, scoped.scope.sees)
    context |= {"now_url": _way_to_the_present(scoped, saved, diagnoses[0]), "url": _shareable(request, request.path)}
    return render_page(request, scoped, "pinned.html", context)


def _way_to_the_present(scoped: ScopedCluster, saved: PinnedDiagnosis, then: Diagnosis) -> str:
    """A pod's page says what has replaced it. Where its name does not lead there, it lives on in its workload."""
    reference = ObjectRef(saved.namespace, saved.name)
    if saved.kind != "Pod":
        return scoped.url_of(saved.kind, reference.key)
    if pod := scoped.cluster.objects.pods.get(reference.key):
        return scoped.url("pod", reference.key, created=None if pod.created == then.created else then.created)
    if owner_by_name(scoped.cluster, reference) or not then.workload:
        return scoped.url("pod", reference.key, node=then.node)
    workload = WorkloadRef.parse(then.workload)
    return scoped.url_of(workload.kind, workload.subject)


@require_POST
def make_guest_link(request: HttpRequest, slug: str) -> HttpResponse:
    saved, scoped = _visible(viewer_of(request), slug)
    if not settings.PODFIT_GUEST_LINKS:
        raise Http404("Guest links are off. An administrator can turn them on with PODFIT_GUEST_LINKS.")
    days = GuestLinkForm.read(request.POST)["days"]
    if accounts.has_lapsed(scoped.viewer.user):
        raise InputError("Your last sign-on is too old for a guest link to work. Renew it under Tokens and links.")
    secret = secrets.issue_once(request, GuestLink, timedelta(days=days), diagnosis=saved)
    if not secret:
        raise InputError("That form has already made its guest link. Reload the page to make another.")
    trusted_until = _cut_short_at(scoped.viewer.user, timezone.now() + timedelta(days=days))
    return _link(request, reverse("guest", args=[secret]), {"guest_days": days, "trusted_until": trusted_until})


def _cut_short_at(maker: User, expires_at: datetime | None) -> datetime | None:
    """When a link stops before its time, unless its maker signs on again."""
    until = accounts.trusted_until(maker)
    return until if until and expires_at and until < expires_at else None


@login_not_required
def guest(request: HttpRequest, secret: str) -> HttpResponse:
    try:
        link = secrets.find(GuestLink, secret) if settings.PODFIT_GUEST_LINKS else None
    except secrets.SignOnLapsed:
        raise Http404("This link is paused until whoever made it signs on to podfit again. Ask them to.") from None
    # A link is worth no more than its maker's own access is now.
    scope = Viewer(link.user).scope(link.diagnosis.cluster) if link else None
    if not (link and scope and scope.sees(link.diagnosis.namespace)):
        raise Http404("This link has expired or was revoked. Ask whoever sent it for a new one.")
    saved = link.diagnosis

    def guest_sees(namespace: str) -> bool:
        return namespace == saved.namespace

    diagnoses = [for_viewer(diagnosis, guest_sees) for diagnosis in codec.decode(saved.body, list[Diagnosis])]
    expires_at = _cut_short_at(link.user, link.expires_at) or link.expires_at
    context = {"expires_at": expires_at, "findings": _kept_findings(saved, guest_sees)}
    response = render(request, "guest.html", _context(request, saved, diagnoses) | context)
    response["Referrer-Policy"] = "no-referrer"
    return response
