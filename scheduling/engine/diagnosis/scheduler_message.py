"""kube-scheduler's "0/N nodes are available" message: predicting it, reading it, and comparing the two."""

import re
from collections import defaultdict

from msgspec import Struct

from scheduling.engine.diagnosis.document import MessageCount, SchedulerView
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Condition
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.registry import BY_NAME, PLUGINS
from scheduling.engine.wording import count

# The scheduler tries every waiting pod again at least this often.
_RETRY_SECONDS = 300
_HEAD = re.compile(r"0/(?P<node_count>[0-9]{1,9}) nodes are available: ")
_ITEM = re.compile(r"(?P<count>[0-9]{1,9}) (?P<text>.+)", re.DOTALL)
_BETWEEN_ITEMS = re.compile(r", (?=[0-9]+ )")
_PLUGIN_ERROR = re.compile(r'running (?:(?P<stage>\w{1,30}) plugin "(?P<plugin>\w{1,63})"|"(?P<filter>\w{1,63})" )')
# Each message of the scheduler's own plugins has one of these, and an extender's is its author's.
_OWN_WORDS = re.compile(
    r"insufficient |too many pods|taint|unschedulable|affinity|node selector|topology spread|free ports"
    r"|persistent ?volume|volume zone|volume count|free storage|available disk|required features|CSI driver",
    re.IGNORECASE,
)
_POD_GROUP_WORDS = re.compile(r"pod group|from a gang|minCount|placements are available")
_PREEMPTION_FAILED = re.compile(r"preemption: (?!found a potential placement)")


class Message(Struct, frozen=True):
    node_count: int | None
    counts: dict[str, int]
    countless: str = ""  # a reason that stands for every node


def parse_message(text: str) -> Message:
    head = _HEAD.match(text)
    if not head:
        node_count = 0 if text.startswith("no nodes available") else None
        return Message(node_count, counts={}, countless=text)
    first_sentence, _, _ = text[head.end() :].partition(". ")
    body = first_sentence.rstrip(".")
    items = [_ITEM.fullmatch(item) for item in _BETWEEN_ITEMS.split(body)]
    counts = {item["text"]: int(item["count"]) for item in items if item}
    return Message(int(head["node_count"]), counts, countless="" if counts else body)


def first_failures(evaluation: Evaluation) -> dict[str, NodeSet]:
    """The nodes behind each count that the scheduler would print: each is charged to its first failing rule."""
    cluster = evaluation.cluster
    by_text: dict[str, NodeSet] = defaultdict(int)
    uncharged = cluster.everywhere & ~evaluation.unjudged
    for reason, nodes in evaluation.rejections:
        if reason.before_filters:
            return {}
        if reason.narrows:
            uncharged &= ~nodes
            if features.MESSAGE_COUNTS_NARROWED_NODES.is_on(cluster.version):
                by_text[reason.scheduler_text(cluster.version)] = nodes
    for outcome in evaluation.outcomes:
        if outcome.rejected & uncharged:
            first_reason, _ = outcome.rejections[0]
            plugin = BY_NAME[first_reason.rule]
            for reason, nodes in plugin.reported(cluster, outcome, uncharged):
                by_text[reason.scheduler_text(cluster.version)] |= nodes
            uncharged &= ~outcome.rejected
    return {text: nodes for text, nodes in sorted(by_text.items()) if nodes}


def _explain_count(evaluation: Evaluation, failures: dict[str, NodeSet], text: str, number: int) -> MessageCount:
    """The nodes and taints behind one of the message's counts."""
    version = evaluation.cluster.version
    named = [(reason, nodes) for reason, nodes in evaluation.rejections if reason.is_named_by(text, version)]
    rejected = charged = NO_NODES
    for reason, nodes in named:
        rejected |= nodes
        charged |= nodes & failures.get(reason.scheduler_text(version), NO_NODES)
    counted = charged if charged.bit_count() == number else rejected
    taints = [str(reason.untolerated_taint) for reason, nodes in named if reason.untolerated_taint and nodes & counted]
    return MessageCount(text, number, evaluation.cluster.names_in(counted), taints)


def _is_unmatched(item: MessageCount) -> bool:
    return len(item.nodes) < item.count


def compare(evaluation: Evaluation, refusal: Condition, now: float) -> SchedulerView:
    cluster = evaluation.cluster
    message = parse_message(refusal.message)
    failures = first_failures(evaluation)
    said = message.counts or {message.countless: len(cluster.names)}
    counts = [_explain_count(evaluation, failures, text, number) for text, number in said.items()]
    sign_of_age = _sign_of_age(evaluation, message, counts)
    # A live scheduler may be about to try again. A dump has no next try to wait for.
    may_retry_soon = not cluster.facts.made_at and now - refusal.since <= _RETRY_SECONDS
    if sign_of_age and not may_retry_soon:
        return SchedulerView(refusal.message, refusal.since, "stale", f"The message is stale: {sign_of_age}.", counts)
    difference = _unmatched_count(message, counts) or sign_of_age or _nodes_that_would_do(evaluation)
    if not difference:
        return SchedulerView(refusal.message, refusal.since, "agrees", "The scheduler and podfit agree.", counts)
    text = (
        _error(refusal)
        or _of_pod_group(message)
        or f"The scheduler and podfit differ: {difference}. {_why_they_may_differ(counts)}"
    )
    return SchedulerView(refusal.message, refusal.since, "differs", text, counts)


def rules_out_preemption(cluster: Cluster, refusal: Condition, now: float) -> bool:
    """Whether this refusal of a pod that has no nominated node shows that the scheduler will not preempt for it."""
    if _error(refusal):
        return False
    # Where its preemption is turned off the message is silent about it, and only time tells.
    has_waited = (cluster.facts.made_at or now) - refusal.since > _RETRY_SECONDS
    return has_waited or bool(_PREEMPTION_FAILED.search(refusal.message))


def _error(refusal: Condition) -> str:
    """An error is no verdict on the nodes, so there is nothing to differ about."""
    if error := _PLUGIN_ERROR.search(refusal.message):
        plugin = error["plugin"] or error["filter"]
        return f"The scheduler's last try ended in an error of its {plugin} plugin, at {error['stage'] or 'Filter'}."
    if refusal.reason == "SchedulerError":
        return "The scheduler's last try ended in an error, which says nothing about the nodes."
    return ""


def _of_pod_group(message: Message) -> str:
    if message.node_count is None and _POD_GROUP_WORDS.search(message.countless):
        return "The scheduler holds it back with its pod group: look at the group and at its other pods."
    return ""


def _why_they_may_differ(counts: list[MessageCount]) -> str:
    changed = "Either the cluster has changed since its last try"
    disputed = [item for item in counts if _is_unmatched(item)] or counts
    if all(_OWN_WORDS.search(item.text) for item in disputed):
        return f"{changed}, or this snapshot lacks something that the scheduler sees."
    return f"{changed}, or it uses something that podfit cannot see, such as an extender or another plugin."


def _unmatched_count(message: Message, counts: list[MessageCount]) -> str:
    item = next(filter(_is_unmatched, counts), None)
    if not item:
        return ""
    if not message.counts:
        return "podfit finds no such problem"
    return f'it counts {item.count} for "{item.text}" where podfit finds {len(item.nodes)}'


def _nodes_that_would_do(evaluation: Evaluation) -> str:
    if not evaluation.fits:
        return ""
    return f"podfit finds {count(evaluation.fits.bit_count(), 'node')} that would do"


def _sign_of_age(evaluation: Evaluation, message: Message, counts: list[MessageCount]) -> str:
    """Proof that the message describes an earlier cluster: podfit sees every node, taint and cordon."""
    total = len(evaluation.cluster.names)
    if message.node_count is not None and message.node_count != total:
        return f"it speaks of {count(message.node_count, 'node')}, and the cluster has {total:,} now"
    for item in counts:
        if _is_unmatched(item) and _is_verifiable(item.text):
            return f'it counts {item.count} for "{item.text}", which is true of {len(item.nodes)} now'
    return ""


def _is_verifiable(text: str) -> bool:
    return any(plugin.verifiable_words and plugin.verifiable_words in text.lower() for plugin in PLUGINS)
