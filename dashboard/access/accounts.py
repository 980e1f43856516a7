"""The kinds of account, and ending one's access."""

from datetime import datetime

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from dashboard.models import ApiToken, GuestLink, LoginLink

# No form accepts a colon in a user name, so a local account can have neither of these.
OWNER = "podfit:owner"
SIGN_ON_PREFIX = "oidc:"


def is_sign_on(user: User) -> bool:
    return user.username.startswith(SIGN_ON_PREFIX)


def is_local(user: User) -> bool:
    """Whether it signs in with a password."""
    return user.username != OWNER and not is_sign_on(user)


def trusted_until(user: User) -> datetime | None:
    """Only a sign-on shows that the provider still knows someone, and in which groups. None: there is no limit."""
    if not is_sign_on(user):
        return None
    return (user.last_login or user.date_joined) + settings.PODFIT_OIDC_TRUST


def has_lapsed(user: User) -> bool:
    until = trusted_until(user)
    return until is not None and until <= timezone.now()


@transaction.atomic
def restored_owner() -> User:
    """Whoever can run podfit's commands can read its database, so they may as well be its administrator."""
    defaults = {"is_superuser": True, "first_name": "Owner", "password": make_password(None)}
    owner, _ = User.objects.update_or_create(username=OWNER, defaults={"is_superuser": True}, create_defaults=defaults)
    enable(owner)
    return owner


def set_password(user: User, password: str) -> None:
    """Ends its sessions, which Django ties to the password."""
    user.set_password(password)
    # Saving every field could undo a Disable that came in meanwhile.
    user.save(update_fields=["password"])


@transaction.atomic
def disable(user: User) -> None:
    User.objects.filter(pk=user.pk).update(is_active=False)
    _end_access(user)


@transaction.atomic
def enable(user: User) -> None:
    """Nothing comes back: neither what an older release kept, nor what was made just as the account was disabled."""
    if User.objects.filter(pk=user.pk, is_active=False).update(is_active=True):
        _end_access(user)


def _end_access(user: User) -> None:
    for model in (ApiToken, GuestLink, LoginLink):
        model.objects.filter(user=user).delete()
    if user.has_usable_password():
        _delete_sessions(user)
    else:
        # A session is tied to the stored password, and each unusable one is different.
        User.objects.filter(pk=user.pk).update(password=make_password(None))


def _delete_sessions(user: User) -> None:
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()
