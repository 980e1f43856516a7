"""Sign-in links, API tokens and guest links: random, shown once, and stored hashed."""

import secrets
from datetime import timedelta
from hashlib import sha256
from typing import TypeVar

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import get_script_prefix, reverse
from django.utils import timezone

from dashboard.models import LoginLink, Secret

S = TypeVar("S", bound=Secret)
# No form accepts a colon in a user name, so nobody can have taken this one.
_OWNER = "podfit:owner"
_LOGIN_LINK_LIFE = timedelta(hours=1)


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def issue(model: type[S], user: User, life: timedelta | None, **fields: object) -> str:
    secret = secrets.token_urlsafe(32)
    model._default_manager.create(
        digest=_digest(secret), user=user, expires_at=life and timezone.now() + life, **fields
    )
    return secret


def valid(model: type[S]) -> QuerySet[S]:
    return (
        model._default_manager.filter(user__is_active=True)
        .exclude(expires_at__lte=timezone.now())
        .select_related("user")
    )


def find(model: type[S], secret: str) -> S | None:
    return valid(model).filter(digest=_digest(secret)).first()


def owner_login_url(base_url: str) -> str:
    """Whoever can run podfit's commands can read its database, so they may as well be its administrator."""
    defaults = {"is_superuser": True, "first_name": "Owner", "password": make_password(None)}
    owner, _ = User.objects.get_or_create(username=_OWNER, defaults=defaults)
    LoginLink.objects.filter(expires_at__lte=timezone.now()).delete()
    path = reverse("login-link", args=[issue(LoginLink, owner, _LOGIN_LINK_LIFE)])
    return f"{base_url}/{path.removeprefix(get_script_prefix())}"
