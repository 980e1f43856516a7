"""Sign-in links, API tokens and guest links: random, shown once, and stored hashed."""

import secrets
from datetime import timedelta
from hashlib import sha256

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import get_script_prefix, reverse
from django.utils import timezone

from dashboard.access import accounts, submissions
from dashboard.models import LoginLink, Secret

_LOGIN_LINK_LIFE = timedelta(hours=1)
# After a double click the browser shows only the second answer, which must therefore hold the secret too.
_SHOWN_AGAIN_FOR = timedelta(minutes=1)


class SignOnLapsed(Exception):
    """The secret is good, but its maker has not signed on for too long."""

    def __init__(self) -> None:
        super().__init__(
            f"It works only for {trust_in_words()} after its owner's last single sign-on. "
            f"To renew it, they sign on at {settings.PODFIT_URL}/account/. "
            "For a program that runs unattended, use a local account's token."
        )


def trust_in_words() -> str:
    days = settings.PODFIT_OIDC_TRUST / timedelta(days=1)
    return "1 day" if days == 1 else f"{days:g} days"


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def _store[S: Secret](
    model: type[S], secret: str, user: User, life: timedelta | None, fields: dict[str, object]
) -> None:
    expires_at = timezone.now() + life if life else None
    model._default_manager.create(digest=_digest(secret), user=user, expires_at=expires_at, **fields)


def issue[S: Secret](model: type[S], user: User, life: timedelta | None, **fields: object) -> str:
    secret = secrets.token_urlsafe(32)
    _store(model, secret, user, life, fields)
    return secret


@transaction.atomic
def issue_once[S: Secret](request: HttpRequest, model: type[S], life: timedelta | None, **fields: object) -> str | None:
    """One secret for a form, however often it is sent. None: it was made before, and is not shown again."""
    assert isinstance(request.user, User)
    receipt = submissions.receive(request)
    if receipt.is_first:
        _store(model, receipt.secret, request.user, life, fields)
        return receipt.secret
    is_unrevoked = valid(model).filter(digest=_digest(receipt.secret)).exists()
    return receipt.secret if is_unrevoked and receipt.age < _SHOWN_AGAIN_FOR else None


def valid[S: Secret](model: type[S]) -> QuerySet[S]:
    """Also those that wait for a sign-on, since they can be renewed, and so must be listed and revocable."""
    return (
        model._default_manager.filter(user__is_active=True)
        .exclude(expires_at__lte=timezone.now())
        .select_related("user")
    )


def find[S: Secret](model: type[S], secret: str) -> S | None:
    stored = valid(model).filter(digest=_digest(secret)).first()
    if stored and accounts.has_lapsed(stored.user):
        raise SignOnLapsed
    return stored


def owner_login_url(base_url: str) -> str:
    LoginLink.objects.filter(expires_at__lte=timezone.now()).delete()
    path = reverse("login-link", args=[issue(LoginLink, accounts.restored_owner(), _LOGIN_LINK_LIFE)])
    return f"{base_url}/{path.removeprefix(get_script_prefix())}"
