"""Links to a diagnosis as it was: pinned for anyone who may see it, and for a guest with no account."""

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
from dashboard.services.exports import markdown
from dashboard.services.scoped_cluster import ScopedCluster, cluster_page, viewer_of
from dashboard.views.diagnoses import group_limit
from scheduling.engine.diagnosis.document import Diagnosis, for_viewer
from scheduling.engine.errors import InputError
from scheduling.store import codec

GUEST_DAYS = (1, 7, 30)
_DEFAULT_GUEST_DAYS = 7


@require_POST
@cluster_page
def pin(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """Stores the diagnosis of the snapshot that the page showed, which need not be the newest by now."""
    kind, subject, number = (request.POST.get(name, "") for name in ("kind", "subject", "snapshot"))
    scoped.past = (
        scoped.stored.snapshots.defer("body").filter(number=int(number[:18]) if number.isdecimal() else 0).first()
    )
    if not scoped.past or not (found := find_exactly(scoped, kind, subject)):
        raise Http404("That snapshot has been pruned: reload the page, and copy the link again.")
    slug = salted_hmac(
        "pin", f"{scoped.stored.lineage} {scoped.number} {kind} {subject}", algorithm="sha256"
    ).hexdigest()[:20]
    if not PinnedDiagnosis.objects.filter(slug=slug).exists():
        namespace, _, name = subject.partition("/")
        fields = {
            "cluster": scoped.stored,
            "kind": kind,
            "namespace": namespace,
            "name": name,
            "taken_at": scoped.taken_at,
        }
        PinnedDiagnosis.objects.get_or_create(
            slug=slug, defaults=fields | {"body": codec.encode(full_diagnoses(scoped, found))}
        )
    return _link(request, reverse("pinned", args=[slug]), {"slug": slug} if settings.PODFIT_GUEST_LINKS else {})


def _shareable(request: HttpRequest, path: str) -> str:
    """A link copied through a port-forward must open for colleagues too."""
    if urlsplit(settings.PODFIT_URL).hostname in settings.LOOPBACK_HOSTS:
        return request.build_absolute_uri(path)
    return urljoin(settings.PODFIT_URL, path)


def _link(request: HttpRequest, path: str, context: dict[str, object]) -> HttpResponse:
    context |= {"url": _shareable(request, path), "choices": GUEST_DAYS, "default_days": _DEFAULT_GUEST_DAYS}
    return render(request, "parts/link.html", context)


def _visible(viewer: Viewer, slug: str) -> tuple[PinnedDiagnosis, ScopedCluster]:
    found = PinnedDiagnosis.objects.select_related("cluster").filter(slug=slug).first()
    scope = viewer.scope(found.cluster) if found else None
    if not (found and scope and scope.sees(found.namespace)):
        raise Http404("There is no such link, or you have not been given access to its namespace.")
    return found, ScopedCluster(viewer, found.cluster.slug)


def _context(request: HttpRequest, found: PinnedDiagnosis, diagnoses: list[Diagnosis]) -> dict[str, object]:
    return {
        "pinned": found,
        "kind": found.kind,
        "subject": f"{found.namespace}/{found.name}",
        "diagnoses": diagnoses,
        "markdown": markdown(diagnoses, found.cluster.name, found.taken_at.timestamp()),
        "most": group_limit(request),
        "now": found.taken_at.timestamp(),
    }


def pinned(request: HttpRequest, slug: str) -> HttpResponse:
    found, scoped = _visible(viewer_of(request), slug)
    diagnoses = narrowed(scoped, codec.decode(found.body, list[Diagnosis]))
    subject = f"{found.namespace}/{found.name}"
    # A pod that is gone lives on in its workload.
    is_gone = found.kind == "Pod" and subject not in scoped.cluster.objects.pods and diagnoses[0].workload
    kind, _, subject = diagnoses[0].workload.partition("/") if is_gone else (found.kind, "", subject)
    extra = {"now_url": scoped.url_of(kind, subject), "url": _shareable(request, request.path)}
    guests = (
        {"slug": slug, "choices": GUEST_DAYS, "default_days": _DEFAULT_GUEST_DAYS}
        if settings.PODFIT_GUEST_LINKS
        else {}
    )
    return scoped.render(request, "pinned.html", _context(request, found, diagnoses) | extra | guests)


@require_POST
def make_guest_link(request: HttpRequest, slug: str) -> HttpResponse:
    found, scoped = _visible(viewer_of(request), slug)
    if not settings.PODFIT_GUEST_LINKS:
        raise Http404("Guest links are off. An administrator can turn them on with PODFIT_GUEST_LINKS.")
    days = {str(each): each for each in GUEST_DAYS}.get(request.POST.get("days", str(_DEFAULT_GUEST_DAYS)))
    if not days:
        raise InputError("A guest link can last 1, 7 or 30 days.")
    if accounts.has_lapsed(scoped.viewer.user):
        raise InputError("Your last sign-on is too old for a guest link to work. Renew it under Tokens and links.")
    secret = secrets.issue_once(request, GuestLink, timedelta(days=days), diagnosis=found)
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
    found = link.diagnosis
    diagnoses = [for_viewer(each, found.namespace.__eq__) for each in codec.decode(found.body, list[Diagnosis])]
    expires_at = _cut_short_at(link.user, link.expires_at) or link.expires_at
    response = render(request, "guest.html", _context(request, found, diagnoses) | {"expires_at": expires_at})
    response["Referrer-Policy"] = "no-referrer"
    return response
