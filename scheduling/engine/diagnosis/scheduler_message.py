"""kube-scheduler's "0/N nodes are available" message: predicting it, reading it, and comparing the two."""

import re
from collections import defaultdict

from msgspec import Struct

from scheduling.engine.diagnosis.document import MessageCount, SchedulerView
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Condition
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.registry import BY_NAME, PLUGINS
from scheduling.engine.wording import count

# The scheduler tries every waiting pod again at least this often.
_RETRY_SECONDS = 300
_HEAD = re.compile(r"0/([0-9]{1,9}) nodes are available: ")
_ITEM = re.compile(r"([0-9]{1,9}) (.+)", re.DOTALL)


class Message(Struct, frozen=True):
    node_count: int | None
    counts: dict[str, int]
    countless: str = ""  # a reason that stands for every node


def parse_message(text: str) -> Message:
    head = _HEAD.match(text)
    if not head:
        return Message(0 if text.startswith("no nodes available") else None, {}, text)
    body = text[head.end() :].partition(". ")[0].rstrip(".")
    items = [_ITEM.fullmatch(item) for item in re.split(r", (?=[0-9]+ )", body)]
    counts = {item[2]: int(item[1]) for item in items if item}
    return Message(int(head[1]), counts, "" if counts else body)


def first_failures(evaluation: Evaluation) -> dict[str, NodeSet]:
    """The nodes behind each count that the scheduler would print: each is charged to its first failing rule."""
    cluster = evaluation.cluster
    by_text: dict[str, NodeSet] = defaultdict(int)
    left = cluster.everywhere & ~evaluation.unjudged
    for outcome in evaluation.outcomes:
        for reason, nodes in outcome.rejections:
            if reason.before_filters:
                return {}
            if reason.narrows:
                left &= ~nodes
                by_text[reason.scheduler_text(cluster.version)] = nodes if cluster.version >= (1, 32) else 0
    for outcome in evaluation.outcomes:
        if outcome.rejected & left:
            plugin = BY_NAME[outcome.rejections[0][0].rule]
            for reason, nodes in plugin.reported(cluster, outcome, left):
                by_text[reason.scheduler_text(cluster.version)] |= nodes
            left &= ~outcome.rejected
    return {text: nodes for text, nodes in sorted(by_text.items()) if nodes}


def _open_count(evaluation: Evaluation, first: dict[str, NodeSet], text: str, number: int) -> MessageCount:
    version = evaluation.cluster.version
    named = [(reason, nodes) for reason, nodes in evaluation.rejections if reason.is_named_by(text, version)]
    anywhere = charged = 0
    for reason, nodes in named:
        anywhere |= nodes
        charged |= nodes & first.get(reason.scheduler_text(version), 0)
    nodes = charged if charged.bit_count() == number else anywhere
    taints = [str(reason.untolerated_taint) for reason, its in named if reason.untolerated_taint and its & nodes]
    return MessageCount(text, number, evaluation.cluster.names_in(nodes), taints)


def compare(evaluation: Evaluation, refusal: Condition, now: float) -> SchedulerView:
    cluster, message, first = evaluation.cluster, parse_message(refusal.message), first_failures(evaluation)
    said = message.counts or {message.countless: len(cluster.names)}
    counts = [_open_count(evaluation, first, text, number) for text, number in said.items()]
    unmatched = next((each for each in counts if len(each.nodes) < each.count), None)
    outdated = _sign_of_age(evaluation, message, counts)
    if not (outdated or unmatched or evaluation.fits):
        return SchedulerView(refusal.message, refusal.since, "agrees", "The scheduler and podfit agree.", counts)
    # A live scheduler may be about to try again. A dump has no next try to wait for.
    if outdated and (cluster.facts.made_at or now - refusal.since > _RETRY_SECONDS):
        return SchedulerView(refusal.message, refusal.since, "stale", f"The message is stale: {outdated}.", counts)
    if unmatched and not message.counts:
        gap = "podfit finds no such problem"
    elif unmatched:
        gap = f'it counts {unmatched.count} for "{unmatched.text}" where podfit finds {len(unmatched.nodes)}'
    else:
        gap = outdated or f"podfit finds {count(evaluation.fits.bit_count(), 'node')} that would do"
    text = (
        f"The scheduler and podfit differ: {gap}. Either the cluster has changed since its last try, or it uses "
        "something that podfit cannot see, such as an extender, another plugin or a profile's added affinity."
    )
    return SchedulerView(refusal.message, refusal.since, "differs", text, counts)


def _sign_of_age(evaluation: Evaluation, message: Message, counts: list[MessageCount]) -> str:
    """Proof that the message describes an earlier cluster: podfit sees every node, taint and cordon."""
    total = len(evaluation.cluster.names)
    if message.node_count is not None and message.node_count != total:
        return f"it speaks of {count(message.node_count, 'node')}, and the cluster has {total:,} now"
    for each in counts:
        if len(each.nodes) < each.count and _is_verifiable(each.text):
            return f'it counts {each.count} for "{each.text}", which is true of {len(each.nodes)} now'
    return ""


def _is_verifiable(text: str) -> bool:
    return any(plugin.verifiable_words and plugin.verifiable_words in text.lower() for plugin in PLUGINS)
