"""Recognises a form that is sent again, by a double click or a reload.

Django masks the CSRF token anew for every page that it renders, so that field tells one copy of a form from another.
"""

import secrets
from datetime import timedelta

from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac
from msgspec import Struct

from dashboard.models import Submission

_KEPT_FOR = timedelta(days=30)


class Receipt(Struct, frozen=True):
    is_first: bool
    age: timedelta
    secret: str  # the same for each sending; it cannot be worked out without the form, which is not stored


def receive(request: HttpRequest) -> Receipt:
    """Call it in the transaction that acts on the form: a simultaneous copy then waits for the outcome."""
    form = _whole_form(request)
    submission, is_first = Submission.objects.get_or_create(digest=_keyed_hash("submission", form))
    now = timezone.now()
    Submission.objects.filter(created_at__lt=now - _KEPT_FOR).delete()
    return Receipt(is_first, now - submission.created_at, _keyed_hash(f"secret {submission.salt}", form))


def was_received(request: HttpRequest) -> bool:
    """For a form that its own success makes invalid, as by taking a name."""
    return Submission.objects.filter(digest=_keyed_hash("submission", _whole_form(request))).exists()


def _whole_form(request: HttpRequest) -> str:
    # A program may send the CSRF token as a header, and then means each of its requests.
    copy = request.POST.get("csrfmiddlewaretoken") or secrets.token_hex()
    return repr((copy, request.user.pk, request.path, sorted(request.POST.lists())))


def _keyed_hash(purpose: str, text: str) -> str:
    return salted_hmac(purpose, text, algorithm="sha256").hexdigest()
