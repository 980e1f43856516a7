"""Puts notifications in the outbox, inside the transaction that stores what they tell of."""

from collections import defaultdict
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from scheduling.engine.audit.assessment import Assessment
from scheduling.engine.wording import listing
from scheduling.models import Action, Consequence, Notification, StoredCluster

# Long enough for an action's other nodes and its evictions to be in the one message.
_GATHERING = timedelta(seconds=10)
_MOST_DOUBLINGS = 6


def _is_on(stored: StoredCluster) -> bool:
    return bool(settings.PODFIT_WEBHOOK_URL) and stored.source == StoredCluster.Source.LIVE


def announce(stored: StoredCluster, action: Action, harm: list[Consequence]) -> None:
    """The harm, which has just been stored, goes in the action's waiting message, or else in another."""
    if not _is_on(stored):
        return
    # The lock holds back a sender until this harm can be read.
    messages = list(Notification.objects.filter(action=action).select_for_update())
    if not messages:
        Notification.objects.create(cluster=stored, action=action, due_at=timezone.now() + _GATHERING)
    elif harm and all(message.attempts for message in messages):
        first = min(consequence.pk for consequence in harm)
        if _not_yet_told(action, first):
            # A workload whose pods keep coming back to be evicted must not flood the channel.
            gathering = _GATHERING * 2 ** min(len(messages) - 1, _MOST_DOUBLINGS)
            Notification.objects.create(
                cluster=stored, action=action, first_consequence=first, due_at=timezone.now() + gathering
            )


def harm_told_in(message: Notification) -> list[Consequence]:
    """The same at every attempt to send it."""
    if not message.action:
        return []
    later = Notification.objects.filter(action=message.action, pk__gt=message.pk).order_by("pk").first()
    harm = _not_yet_told(message.action, message.first_consequence)
    return [consequence for consequence in harm if later is None or consequence.pk < later.first_consequence]


def _not_yet_told(action: Action, first: int) -> list[Consequence]:
    """Each pod or workload is named once for an action, however often it is hit."""
    earliest: dict[tuple[str, str, bool], Consequence] = {}
    for consequence in action.consequences.exclude(kind=Consequence.Kind.UNBLOCKED).order_by("pk"):
        earliest.setdefault((consequence.kind, consequence.subject, consequence.confirmed), consequence)
    return [consequence for consequence in earliest.values() if consequence.pk >= first]


def announce_stuck_taints(stored: StoredCluster, earlier: Assessment, assessment: Assessment) -> None:
    if not _is_on(stored):
        return
    announced = {finding.key for finding in earlier.findings}
    nodes = defaultdict(list)
    for finding in assessment.findings:
        if finding.id == "stuck-taint" and finding.key not in announced:
            nodes[finding.taint].append(finding.subject)
    for key, names in nodes.items():
        text = f"The taint {key} is stuck on {listing(names)}."
        Notification.objects.create(cluster=stored, text=text, due_at=timezone.now())
