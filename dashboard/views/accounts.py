"""Signing in, and a person's own tokens and guest links."""

from datetime import timedelta
from ipaddress import ip_address
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.conf import settings
from django.contrib.auth import login, logout
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from dashboard.access import secrets
from dashboard.models import ApiToken, GuestLink, LoginLink, Secret
from dashboard.viewpoint import viewer_of
from scheduling.engine.errors import InputError

S = TypeVar("S", bound=Secret)
_TOKEN_DAYS = {"30": 30, "90": 90, "365": 365, "never": 0}


class SignIn(LoginView):
    template_name = "access/login.html"

    def get_context_data(self, **given: Any) -> dict[str, Any]:
        return super().get_context_data(**given, has_sign_on=bool(settings.PODFIT_OIDC_ISSUER))


@login_not_required
def sign_out(request: HttpRequest) -> HttpResponse:
    if request.method != "POST" and request.user.is_authenticated:
        return render(request, "access/sign_out.html")
    if request.method == "POST":
        logout(request)
    return redirect("login")


def stale_sign_in_or_out(request: HttpRequest) -> HttpResponse | None:
    """Signing in changes the CSRF token, so these forms fail in any other tab. Neither is acted on here."""
    form = request.resolver_match.url_name if request.resolver_match else None
    if form == "logout" and request.user.is_authenticated:
        return render(request, "access/sign_out.html", status=403)
    if form == "logout":
        return redirect("login")
    if form == "login" and request.user.is_authenticated and request.POST.get("username") == request.user.username:
        return redirect(SignIn(request=request).get_success_url())
    return None


def client_address(request: HttpRequest) -> str | None:
    """For throttling. Each trusted proxy adds one entry to X-Forwarded-For; any before those could be forged."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    try:
        return str(ip_address(hops[-1 - settings.PODFIT_PROXY_COUNT].strip()))
    except (IndexError, ValueError):
        return request.META.get("REMOTE_ADDR")


@login_not_required
@require_GET
def login_link(request: HttpRequest, secret: str) -> HttpResponse:
    link = secrets.find(LoginLink, secret)
    # Of two who race for one link, only one deletes a row.
    if link and LoginLink.objects.filter(pk=link.pk).delete()[0]:
        login(request, link.user, "django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        return render(request, "access/used_link.html", status=403)
    cluster = request.GET.get("cluster")
    return redirect(f"{reverse('home')}?{urlencode({'cluster': cluster})}" if cluster else "home")


def _own(request: HttpRequest, model: type[S]) -> QuerySet[S]:
    """An administrator sees, and can revoke, everyone's."""
    rows = secrets.valid(model).order_by("-created_at")
    return rows if request.user.is_superuser else rows.filter(user=viewer_of(request).user)


def account(request: HttpRequest) -> HttpResponse:
    context: dict[str, object] = {"token_days": _TOKEN_DAYS}
    if request.method == "POST":
        name, days = request.POST.get("name", "").strip(), _TOKEN_DAYS.get(request.POST.get("days", "90"))
        if not (0 < len(name) <= 100 and name.isprintable()) or days is None:
            raise InputError("Give the token a name of at most 100 characters, and choose how long it lasts.")
        context["new_token"] = secrets.issue(ApiToken, viewer_of(request).user, timedelta(days=days) or None, name=name)
    links = _own(request, GuestLink).select_related("diagnosis__cluster").defer("diagnosis__body")
    return render(request, "access/account.html", context | {"tokens": _own(request, ApiToken), "guest_links": links})


def _revoke(request: HttpRequest, model: type[Secret], pk: int) -> HttpResponse:
    if not _own(request, model).filter(pk=pk).delete()[0]:
        raise Http404("It has been revoked already, or is not yours.")
    return redirect("account")


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    return _revoke(request, ApiToken, pk)


@require_POST
def revoke_guest_link(request: HttpRequest, pk: int) -> HttpResponse:
    return _revoke(request, GuestLink, pk)
