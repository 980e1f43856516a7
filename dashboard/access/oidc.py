"""Sign-on with OpenID Connect. Authlib runs the code flow and checks the ID token; accounts are podfit's."""

import json
import logging
from collections.abc import Callable
from functools import wraps
from hashlib import sha256
from typing import Any

import msgspec
import requests
from authlib.integrations.base_client.errors import InvalidIDTokenError, InvalidUserInfoError, MismatchingIssuerError
from authlib.integrations.django_client import DjangoIntegration, DjangoOAuth2App, OAuth, OAuthError
from authlib.oidc.core import CodeIDToken
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from dashboard.access.accounts import SIGN_ON_PREFIX
from dashboard.models import WithheldGroups

Claims = dict[str, Any]
_View = Callable[[HttpRequest], HttpResponse]

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
_CLOCK_SKEW_SECONDS = 60
_CLIENT_NAME = "provider"
_NAME_CLAIMS = ("name", "preferred_username", "email", "sub")
_LONGEST_NAME = 150

logger = logging.getLogger(__name__)


class _Refused(Exception):
    """The message is for the person who tried to sign in."""

    def __init__(self, text: str, status: int = 403) -> None:
        super().__init__(text)
        self.status = status


class _Provider(msgspec.Struct):
    """Its discovery document."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


class _IdToken(CodeIDToken):  # type: ignore[misc]
    def validate_azp(self) -> None:
        """OpenID Connect leaves azp optional, but Authlib demands it of a token with several audiences."""
        if "azp" in self:
            super().validate_azp()


def _discover() -> _Provider:
    """Asked anew each time, so that a provider that is down gets podfit's page and not the browser's."""
    issuer = settings.PODFIT_OIDC_ISSUER
    response = requests.get(f"{issuer}/.well-known/openid-configuration", timeout=settings.PODFIT_OIDC_TIMEOUT)
    response.raise_for_status()
    provider = msgspec.json.decode(response.content, type=_Provider)
    if provider.issuer.rstrip("/") != issuer:
        problem = f"PODFIT_OIDC_ISSUER is {issuer}, but the provider says {provider.issuer}"
        raise MismatchingIssuerError(description=problem)
    return provider


def _client(provider: _Provider) -> DjangoOAuth2App:
    return OAuth().register(
        _CLIENT_NAME,
        client_id=settings.PODFIT_OIDC_CLIENT_ID,
        client_secret=settings.PODFIT_OIDC_CLIENT_SECRET,
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *settings.PODFIT_OIDC_SCOPES])),
            "code_challenge_method": "S256",
            "token_endpoint_auth_method": _authentication_method(provider),
            "default_timeout": settings.PODFIT_OIDC_TIMEOUT,
            # Or an access token that lasts a minute would count as expired at once.
            "leeway": 0,
        },
        id_token_signing_alg_values_supported=_ALGORITHMS,
        **msgspec.structs.asdict(provider),
    )


def _authentication_method(provider: _Provider) -> str:
    if not settings.PODFIT_OIDC_CLIENT_SECRET:
        return "none"
    if "client_secret_basic" in provider.token_endpoint_auth_methods_supported:
        return "client_secret_basic"
    return "client_secret_post"


def _verified_claims(request: HttpRequest) -> Claims:
    provider = _discover()
    client = _client(provider)
    required = {"sub": {"essential": True}, "aud": {"essential": True, "value": settings.PODFIT_OIDC_CLIENT_ID}}
    token = client.authorize_access_token(
        request, claims_cls=_IdToken, claims_options=required, leeway=_CLOCK_SKEW_SECONDS
    )
    claims: Claims = token["userinfo"]
    # Some providers keep the ID token small, and tell the rest only when asked.
    if provider.userinfo_endpoint and _claimed_groups(claims) is None:
        return {**client.userinfo(token=token), **claims}
    return claims


def _claimed_groups(claims: Claims) -> Any:
    """A claim's name can have dots of its own, as a URL does. Failing that, they lead into nested claims."""
    name = settings.PODFIT_OIDC_GROUPS_CLAIM
    if name in claims:
        return claims[name]
    claim: Any = claims
    for step in name.split("."):
        claim = claim.get(step) if isinstance(claim, dict) else None
    return claim


def _withholds_groups(claims: Claims) -> bool:
    """Of someone in too many groups, Entra ID says only that there are some, or where to ask for them."""
    elsewhere = claims.get("_claim_names")
    is_elsewhere = isinstance(elsewhere, dict) and settings.PODFIT_OIDC_GROUPS_CLAIM in elsewhere
    is_left_out = settings.PODFIT_OIDC_GROUPS_CLAIM == "groups" and bool(claims.get("hasgroups"))
    return _claimed_groups(claims) is None and (is_elsewhere or is_left_out)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != "" and value.isprintable()


def _group_names(claims: Claims) -> set[str]:
    claimed = _claimed_groups(claims)
    names = claimed if isinstance(claimed, list) else [claimed]
    # A grant to one account has "" for its group, and a name cut to length could be another group's.
    return {name for name in names if _is_text(name) and len(name) <= _LONGEST_NAME}


@transaction.atomic
def _account(claims: Claims) -> User:
    groups = _group_names(claims)
    name: str = next((claims[key] for key in _NAME_CLAIMS if _is_text(claims.get(key))), "Unnamed")
    details = {
        "first_name": name[:_LONGEST_NAME],
        "email": claims["email"][:_LONGEST_NAME] if _is_text(claims.get("email")) else "",
        "is_superuser": not groups.isdisjoint(settings.PODFIT_OIDC_ADMIN_GROUPS),
    }
    identity = sha256(json.dumps([settings.PODFIT_OIDC_ISSUER, claims["sub"]]).encode()).hexdigest()
    user, _ = User.objects.update_or_create(
        username=SIGN_ON_PREFIX + identity,
        defaults=details,
        create_defaults=details | {"password": make_password(None)},
    )
    Group.objects.bulk_create([Group(name=name) for name in sorted(groups)], ignore_conflicts=True)
    user.groups.set(Group.objects.filter(name__in=groups))
    if _withholds_groups(claims):
        logger.warning("The sign-on provider did not list the groups of account %s: there are too many.", user.pk)
        WithheldGroups.objects.get_or_create(user=user)
    else:
        WithheldGroups.objects.filter(user=user).delete()
    return user


def _sign_on_step(view: _View) -> _View:
    """Open to strangers, absent while sign-on is off, and with a page for each way in which it can fail."""

    @wraps(view)
    def step(request: HttpRequest) -> HttpResponse:
        if not settings.PODFIT_OIDC_ISSUER:
            raise Http404("Single sign-on is off. An administrator can turn it on with PODFIT_OIDC_ISSUER.")
        try:
            return view(request)
        except _Refused as error:
            return _failure(request, error.status, str(error))
        except (requests.ConnectionError, requests.Timeout) as error:
            logger.warning("The sign-on provider cannot be reached: %s", error)
            return _failure(request, 502, "podfit cannot reach the sign-on provider. Try again in a moment.")
        except (InvalidIDTokenError, InvalidUserInfoError, MismatchingIssuerError) as error:
            logger.warning("A sign-on was rejected: %s", error)
            return _failure(
                request, 403, "podfit cannot trust the sign-on provider's answer. The server's log says why."
            )
        except (OAuthError, requests.RequestException, msgspec.DecodeError, KeyError, TypeError, ValueError) as error:
            logger.warning("The sign-on provider's answer cannot be used: %.500r", error)
            return _failure(
                request, 502, "The sign-on provider gave an answer that podfit cannot use. The server's log says why."
            )

    return login_not_required(require_GET(step))


def _failure(request: HttpRequest, status: int, text: str) -> HttpResponse:
    context = {"text": text, "next": _next_page(request) or request.session.get("oidc_login_next")}
    return render(request, "access/sign_on_failed.html", context, status=status)


def _next_page(request: HttpRequest) -> str | None:
    page = request.GET.get("next")
    is_podfits = url_has_allowed_host_and_scheme(page, {request.get_host()}, require_https=request.is_secure())
    return page if is_podfits else None


@_sign_on_step
def start(request: HttpRequest) -> HttpResponse:
    callback_url = request.build_absolute_uri(reverse("oidc-callback"))
    response: HttpResponse = _client(_discover()).authorize_redirect(request, callback_url)
    request.session["oidc_login_next"] = _next_page(request)
    # Each start stores a session, even a stranger's.
    request.session.clear_expired()
    return response


@_sign_on_step
def callback(request: HttpRequest) -> HttpResponse:
    if not request.GET.get("code"):
        logger.warning("The sign-on provider refused someone: %.200r", request.GET.get("error"))
        raise _Refused("The sign-on provider did not let you in, or you cancelled.")
    begun = DjangoIntegration(_CLIENT_NAME).get_state_data(request.session, request.GET.get("state"))
    if not begun and request.user.is_authenticated:
        # A reload, or Back, after a sign-on that worked.
        return HttpResponseRedirect(reverse("home"))
    if not begun:
        raise _Refused("That sign-on has been used, has expired, or was begun in another browser.", 400)
    try:
        user = _account(_verified_claims(request))
    finally:
        # A state is good for one try, even one that ends in a 502, with which Django saves no session.
        request.session.save()
    if not user.is_active:
        raise _Refused("Your account has been disabled in podfit. Ask a podfit administrator.")
    destination = request.session.pop("oidc_login_next", None) or reverse("home")
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session.set_expiry(settings.PODFIT_OIDC_SESSION)
    # The account page says so by itself.
    if destination != reverse("account") and WithheldGroups.objects.filter(user=user).exists():
        messages.warning(request, render_to_string("access/withheld_groups.html"))
    return HttpResponseRedirect(destination)
