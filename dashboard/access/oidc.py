"""Sign-on with OpenID Connect. mozilla-django-oidc runs the code flow; discovery and accounts are podfit's."""

import json
import logging
from collections.abc import Callable
from functools import wraps
from hashlib import sha256
from typing import Any
from urllib.parse import quote

import jwt
import msgspec
import requests
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.core.exceptions import SuspiciousOperation
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_GET
from mozilla_django_oidc.auth import OIDCAuthenticationBackend
from mozilla_django_oidc.views import OIDCAuthenticationRequestView, get_next_url

from dashboard.access.accounts import SIGN_ON_PREFIX
from dashboard.models import WithheldGroups

Claims = dict[str, Any]
_View = Callable[[HttpRequest], HttpResponse]

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
_CLOCK_SKEW_SECONDS = 60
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

    def setting(self, name: str, *default: Any) -> Any:
        """Answers the library, which would otherwise need every endpoint in Django's settings at start-up."""
        known = {
            "OIDC_OP_AUTHORIZATION_ENDPOINT": self.authorization_endpoint,
            "OIDC_OP_TOKEN_ENDPOINT": self.token_endpoint,
            "OIDC_OP_USER_ENDPOINT": self.userinfo_endpoint,
            "OIDC_OP_JWKS_ENDPOINT": self.jwks_uri,
            "OIDC_RP_CLIENT_ID": settings.PODFIT_OIDC_CLIENT_ID,
            "OIDC_RP_CLIENT_SECRET": settings.PODFIT_OIDC_CLIENT_SECRET or None,
            "OIDC_RP_SCOPES": " ".join(dict.fromkeys(["openid", *settings.PODFIT_OIDC_SCOPES])),
            # Makes the library fetch the provider's key, which then decides the algorithm.
            "OIDC_RP_SIGN_ALGO": "RS256",
            "OIDC_AUTHENTICATION_CALLBACK_URL": "oidc-callback",
            "OIDC_USE_PKCE": True,
            "OIDC_TIMEOUT": settings.PODFIT_OIDC_TIMEOUT,
        }
        return known[name] if name in known else default[0]


def _discover() -> _Provider:
    """Asked anew each time, so that a provider that is down gets podfit's page and not the browser's."""
    issuer = settings.PODFIT_OIDC_ISSUER
    response = requests.get(f"{issuer}/.well-known/openid-configuration", timeout=settings.PODFIT_OIDC_TIMEOUT)
    response.raise_for_status()
    provider = msgspec.json.decode(response.content, type=_Provider)
    if provider.issuer.rstrip("/") != issuer:
        raise jwt.InvalidIssuerError(f"PODFIT_OIDC_ISSUER is {issuer}, but the provider says {provider.issuer}")
    return provider


class _Start(OIDCAuthenticationRequestView):  # type: ignore[misc]
    def __init__(self, provider: _Provider) -> None:
        self.get_settings = provider.setting
        super().__init__()


class _Exchange(OIDCAuthenticationBackend):  # type: ignore[misc]
    """Turns a code into an account.

    It is called directly, and not through Django's authenticate(): django-axes would count everyone's failures
    behind a proxy against one empty user name, and the library's backend lets a disabled account stay signed in.
    """

    def __init__(self, provider: _Provider) -> None:
        self.provider, self.get_settings = provider, provider.setting
        super().__init__()

    def get_token(self, payload: dict[str, Any]) -> Any:
        """The library's own leaves client_id in the body beside Basic credentials, which some providers refuse."""
        credentials = None
        if payload["client_secret"] and "client_secret_basic" in self.provider.token_endpoint_auth_methods_supported:
            # RFC 6749 has both URL-encoded inside the header.
            credentials = quote(payload.pop("client_id"), safe=""), quote(payload.pop("client_secret"), safe="")
        response = requests.post(
            self.provider.token_endpoint, payload, auth=credentials, timeout=settings.PODFIT_OIDC_TIMEOUT
        )
        self.raise_token_response_error(response)
        return response.json()

    def get_payload_data(self, token: str, key: jwt.PyJWK) -> Claims:
        """The library's own checks neither the issuer nor the audience."""
        client = settings.PODFIT_OIDC_CLIENT_ID
        claims = jwt.decode(
            token,
            key,
            _ALGORITHMS,
            audience=client,
            issuer=self.provider.issuer,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub"]},
        )
        if claims.get("azp", client) != client:
            raise jwt.InvalidAudienceError("The token was issued to another client")
        if not claims["sub"]:
            raise jwt.InvalidTokenError("The token's subject is empty")
        return claims

    def get_or_create_user(self, access_token: str, id_token: str, payload: Claims) -> User:
        # Some providers keep the ID token small, and tell the rest only when asked.
        if self.provider.userinfo_endpoint and _claimed_groups(payload) is None:
            details = self.get_userinfo(access_token, id_token, payload)
            if details["sub"] != payload["sub"]:
                raise jwt.InvalidTokenError("The user info is about another subject")
            payload = details | payload
        return _account(payload)


def _claimed_groups(claims: Claims) -> Any:
    """A claim's name can have dots of its own, as a URL does. Failing that, they lead into nested claims."""
    name = settings.PODFIT_OIDC_GROUPS_CLAIM
    found: Any = claims
    for step in [name] if name in claims else name.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    return found


def _withholds_groups(claims: Claims) -> bool:
    """Of someone in too many groups, Entra ID says only that there are some, or where to ask for them."""
    elsewhere = claims.get("_claim_names")
    is_elsewhere = isinstance(elsewhere, dict) and settings.PODFIT_OIDC_GROUPS_CLAIM in elsewhere
    is_left_out = settings.PODFIT_OIDC_GROUPS_CLAIM == "groups" and bool(claims.get("hasgroups"))
    return _claimed_groups(claims) is None and (is_elsewhere or is_left_out)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != "" and value.isprintable()


@transaction.atomic
def _account(claims: Claims) -> User:
    claimed = _claimed_groups(claims)
    # A grant to one account has "" for its group, and a name cut to length could be another group's.
    groups = {
        name
        for name in (claimed if isinstance(claimed, list) else [claimed])
        if _is_text(name) and len(name) <= _LONGEST_NAME
    }
    name: str = next((claims[each] for each in _NAME_CLAIMS if _is_text(claims.get(each))), "Unnamed")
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
        except (requests.RequestException, msgspec.DecodeError, KeyError, TypeError) as error:
            logger.warning("The sign-on provider's answer cannot be used: %.500r", error)
            return _failure(
                request, 502, "The sign-on provider gave an answer that podfit cannot use. The server's log says why."
            )
        except (jwt.PyJWTError, SuspiciousOperation) as error:
            logger.warning("A sign-on was rejected: %s", error)
            return _failure(
                request, 403, "podfit cannot trust the sign-on provider's answer. The server's log says why."
            )

    return login_not_required(require_GET(step))


def _failure(request: HttpRequest, status: int, text: str) -> HttpResponse:
    context = {"text": text, "next": get_next_url(request, "next") or request.session.get("oidc_login_next")}
    return render(request, "access/sign_on_failed.html", context, status=status)


@_sign_on_step
def start(request: HttpRequest) -> HttpResponse:
    response: HttpResponse = _Start(_discover()).get(request)
    # Each start stores a session, even a stranger's.
    request.session.clear_expired()
    return response


@_sign_on_step
def callback(request: HttpRequest) -> HttpResponse:
    if not request.GET.get("code"):
        logger.warning("The sign-on provider refused someone: %.200r", request.GET.get("error"))
        raise _Refused("The sign-on provider did not let you in, or you cancelled.")
    begun = request.session.get("oidc_states", {}).pop(request.GET.get("state"), None)
    if not begun and request.user.is_authenticated:
        # A reload, or Back, after a sign-on that worked.
        return HttpResponseRedirect(reverse("home"))
    if not begun:
        raise _Refused("That sign-on has been used, has expired, or was begun in another browser.", 400)
    # A state is good for one try, even one that ends in a 502, with which Django saves no session.
    request.session.save()
    user = _Exchange(_discover()).authenticate(request, nonce=begun["nonce"], code_verifier=begun["code_verifier"])
    if not user.is_active:
        raise _Refused("Your account has been disabled in podfit. Ask a podfit administrator.")
    destination = request.session.pop("oidc_login_next", None) or reverse("home")
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session.set_expiry(settings.PODFIT_OIDC_SESSION)
    # The account page says so by itself.
    if destination != reverse("account") and WithheldGroups.objects.filter(user=user).exists():
        messages.warning(request, render_to_string("access/withheld_groups.html"))
    return HttpResponseRedirect(destination)
