"""Puts notifications in the outbox, inside the transaction that stores what they tell of."""

from collections import defaultdict
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from scheduling.engine.assessment import Assessment
from scheduling.engine.wording import listing
from scheduling.models import Action, Notification, StoredCluster

# Long enough for an action's other nodes and its evictions to be in the one message.
_GATHERING = timedelta(seconds=10)


def _is_on(stored: StoredCluster) -> bool:
    return bool(settings.PODFIT_WEBHOOK_URL) and stored.source == StoredCluster.Source.LIVE


def announce(stored: StoredCluster, action: Action) -> None:
    if _is_on(stored):
        Notification.objects.get_or_create(
            cluster=stored, action=action, defaults={"due_at": timezone.now() + _GATHERING}
        )


def announce_stuck_taints(stored: StoredCluster, earlier: Assessment, assessment: Assessment) -> None:
    known = {finding.key for finding in earlier.findings}
    nodes = defaultdict(list)
    for finding in assessment.findings if _is_on(stored) else ():
        if finding.id == "stuck-taint" and finding.key not in known:
            nodes[finding.taint].append(finding.subject)
    for key, names in nodes.items():
        text = f"The taint {key} is stuck on {listing(names)}."
        Notification.objects.create(cluster=stored, text=text, due_at=timezone.now())
