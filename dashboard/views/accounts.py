"""Signing in and out, and a person's own password, tokens and guest links."""

from datetime import timedelta
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib.auth import login, logout, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.views import LoginView
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_POST

from dashboard.access import accounts, secrets, submissions
from dashboard.models import ApiToken, GuestLink, LoginLink, Secret, WithheldGroups
from dashboard.services.scoped_cluster import viewer_of
from dashboard.views.common import notify
from scheduling.engine.errors import InputError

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
    except IndexError, ValueError:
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


def _revocable[S: Secret](request: HttpRequest, model: type[S]) -> QuerySet[S]:
    """An administrator sees, and can revoke, everyone's."""
    rows = secrets.valid(model).order_by("-created_at")
    return rows if request.user.is_superuser else rows.filter(user=viewer_of(request).user)


def account(request: HttpRequest) -> HttpResponse:
    user = viewer_of(request).user
    new_token = None
    if request.method == "POST":
        new_token = _make_token(request)
        if not new_token:
            notify(request, "That form has already made its token, which is not shown again.")
            return redirect("account")
    tokens = _revocable(request, ApiToken)
    links = _revocable(request, GuestLink).select_related("diagnosis__cluster").defer("diagnosis__body")
    context = {
        "new_token": new_token,
        "token_days": _TOKEN_DAYS,
        "tokens": tokens,
        "guest_links": links,
        "lapsed": {secret.user_id for secret in (*tokens, *links) if accounts.has_lapsed(secret.user)},
        "trust": secrets.trust_in_words(),
        "trusted_until": accounts.trusted_until(user),
        "has_lapsed": accounts.has_lapsed(user),
        "groups_are_withheld": WithheldGroups.objects.filter(user=user).exists(),
    }
    return render(request, "access/account.html", context)


def _make_token(request: HttpRequest) -> str | None:
    name = request.POST.get("name", "").strip()
    days = _TOKEN_DAYS.get(request.POST.get("days", "90"))
    if not (0 < len(name) <= 100 and name.isprintable()) or days is None:
        raise InputError("Give the token a name of at most 100 characters, and choose how long it lasts.")
    life = timedelta(days=days) if days else None
    return secrets.issue_once(request, ApiToken, life, name=name)


@sensitive_post_parameters()
def change_password(request: HttpRequest) -> HttpResponse:
    user = viewer_of(request).user
    if not accounts.is_local(user):
        raise InputError("Your account has no password in podfit: it signs in by single sign-on or by a link.")
    form = PasswordChangeForm(user, request.POST if request.method == "POST" else None, label_suffix="")
    if form.is_bound and submissions.was_received(request):
        return redirect("account")
    if not form.is_valid():
        return render(request, "access/password.html", {"form": form}, status=400 if form.is_bound else 200)
    with transaction.atomic():
        if submissions.receive(request).is_first:
            accounts.set_password(user, form.cleaned_data["new_password1"])
            update_session_auth_hash(request, user)
            notify(request, "Your password is changed, and your other sessions have ended. Your tokens still work.")
    return redirect("account")


def _revoke(request: HttpRequest, model: type[Secret], pk: int, noun: str) -> HttpResponse:
    _revocable(request, model).filter(pk=pk).delete()
    if secrets.valid(model).filter(pk=pk).exists():
        raise Http404(f"You have no such {noun}.")
    notify(request, f"The {noun} is revoked.")
    return redirect("account")


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    return _revoke(request, ApiToken, pk, "token")


@require_POST
def revoke_guest_link(request: HttpRequest, pk: int) -> HttpResponse:
    return _revoke(request, GuestLink, pk, "guest link")
