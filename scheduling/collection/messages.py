"""What a webhook message says."""

from html import escape
from urllib.parse import quote, urlencode

from django.conf import settings

from scheduling.collection.announcements import BLOCKED
from scheduling.engine.model.taints import Taint
from scheduling.engine.wording import count, listing, moment, sentence
from scheduling.models import Action, Consequence, Notification, TaintSpan
from scheduling.store import outbox
from scheduling.store.history import descriptions

_MOST_NAMES = 1000


def payload(notification: Notification) -> dict[str, object]:
    action = notification.action
    stored = notification.cluster
    link = f"{settings.PODFIT_URL}/c/{stored.slug}/{_page(notification)}"
    spells = notification.spells or {}
    harm = outbox.harm_told_in(notification)
    stranded = [row.subject for row in harm if row.kind == Consequence.Kind.STRANDED]
    departed = [row for row in harm if row.kind == Consequence.Kind.EVICTED]
    evicted = [row.subject for row in departed if row.confirmed]
    gone = [row.subject for row in departed if not row.confirmed]
    if action:
        harm_sentences = _harm_in_words(stranded, evicted, gone, is_follow_up=bool(notification.first_consequence))
        text = " ".join([*_action_in_words(action), *harm_sentences])
    else:
        text = f"{stored.name}: {notification.text}"
    if settings.PODFIT_WEBHOOK_FORMAT == "slack":
        return {"text": f"{escape(text, quote=False)} {link}", "mrkdwn": False}
    return {
        "id": notification.pk,
        "cluster": stored.name,
        "text": text,
        "link": link,
        "change": action.change if action else spells.get("change", "stuck"),
        "taint": action.taint if action else None,
        "on_devices": bool(action and action.on_devices),
        "stranded": stranded[:_MOST_NAMES],
        "evicted": evicted[:_MOST_NAMES],
        "gone": gone[:_MOST_NAMES],
        "workloads": spells.get("workloads", [])[:_MOST_NAMES],
    }


def _page(notification: Notification) -> str:
    if notification.action:
        return f"history/{notification.action.pk}/"
    if not (spells := notification.spells):
        return "audit/"
    first, *others = spells["workloads"]
    if others:
        return f"history/?{urlencode({'kind': 'spells', 'since': spells['since']})}"
    return f"workloads/{quote(first)}/" if spells["change"] == BLOCKED else f"history/?workload={quote(first)}"


def _action_in_words(action: Action) -> list[str]:
    when = ""
    if action.after:
        when = f", some time between {moment(action.after.timestamp())} and {moment(action.last_at.timestamp())}"
    sentences = [f"In {action.cluster.name}, {descriptions.describe(action)}{when}."]
    if action.change == Action.FLAPPING and not action.on_devices:
        nodes = _nodes_tainted_now(action)
        sentences.append(f"It is on {listing(nodes)} now." if nodes else "It is off now.")
    return sentences


def _nodes_tainted_now(action: Action) -> list[str]:
    """Of those that it flapped on. It goes by key and effect, since the value can be a new timestamp row time."""
    spans = TaintSpan.objects.filter(cluster=action.cluster, end=None, node__in=action.changes.values("node"))
    taints = [(node, Taint.from_text(text)) for node, text in spans.values_list("node", "taint")]
    return sorted({node for node, taint in taints if (taint.key, taint.effect) == (action.key, action.effect)})


def _harm_in_words(stranded: list[str], evicted: list[str], gone: list[str], *, is_follow_up: bool) -> list[str]:
    more = "more " if is_follow_up else ""
    clauses = []
    if stranded:
        clauses.append(f"it left {count(len(stranded), more + 'workload')} with no node: {listing(stranded)}")
    if evicted:
        clauses.append(f"it evicted {count(len(evicted), more + 'pod')}: {listing(evicted)}")
    if gone:
        verb = "is" if len(gone) == 1 else "are"
        clauses.append(f"{count(len(gone), more + 'pod')} {verb} gone, and may have been evicted: {listing(gone)}")
    return [sentence(clause) for clause in clauses]
