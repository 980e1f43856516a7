"""Sends what is in the outbox to the webhook, at least once."""

import logging
from datetime import timedelta
from typing import Any

import requests
from django.conf import settings
from django.utils import timezone

from scheduling.collection.announcements import announce_spells
from scheduling.collection.messages import payload
from scheduling.models import Notification

_MOST_ATTEMPTS = 30
_LONGEST_WAIT = timedelta(hours=1)
_TIMEOUT_SECONDS = 10
_FIRST_WAIT = timedelta(seconds=_TIMEOUT_SECONDS + 5)
_MOST_AT_ONCE = 50

logger = logging.getLogger(__name__)


def send_due() -> None:
    if not settings.PODFIT_WEBHOOK_URL:
        return
    announce_spells()
    due = Notification.objects.filter(due_at__lte=timezone.now()).select_related("cluster", "action")
    for notification in due.order_by("pk")[:_MOST_AT_ONCE]:
        if _book_next_attempt(notification):
            _attempt(notification)


def _book_next_attempt(notification: Notification) -> bool:
    """This keeps a second sender away, and covers a crash in the middle of this attempt. False: another was first."""
    attempts = notification.attempts
    wait = min(_FIRST_WAIT * 2**attempts, _LONGEST_WAIT)
    unbooked = Notification.objects.filter(pk=notification.pk, attempts=attempts)
    return unbooked.update(attempts=attempts + 1, due_at=timezone.now() + wait) > 0


def _attempt(notification: Notification) -> None:
    row = Notification.objects.filter(pk=notification.pk)
    if _post(payload(notification)):
        row.update(due_at=None)
    elif notification.attempts + 1 >= _MOST_ATTEMPTS:
        logger.error("A message about %s is given up after %s attempts.", notification.cluster, _MOST_ATTEMPTS)
        row.update(due_at=None)


def _post(body: dict[str, Any]) -> bool:
    try:
        # Streamed, since only the status matters and a body could trickle for ever.
        with requests.post(
            settings.PODFIT_WEBHOOK_URL, json=body, timeout=_TIMEOUT_SECONDS, allow_redirects=False, stream=True
        ) as response:
            status = response.status_code
    except (requests.RequestException, ValueError) as error:
        # Its text has the address, which is a secret.
        logger.warning("The webhook cannot be reached (%s).", type(error).__name__)
        return False
    if status >= 300:
        logger.warning("The webhook answered %s.", status)
    return status < 300
