"""What waits, workload by workload, and the sum of it in words."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.audit.stuck import Stuck
from scheduling.engine.plugins.registry import PLUGINS
from scheduling.engine.wording import count

_REFUSED = "Refused"
_TITLES = {
    _REFUSED: "Refused by the API server",
    **{plugin.name: plugin.title for plugin in PLUGINS},
    "Unreadable": "Cannot be judged",
    "Scheduler": "A node fits, and the pod still waits",
    "Autoscaler": "Needs a new node",
    "Queue": "Held by a queue",
}
_ONE_OFF_KINDS = ("Pod", "Job", "CronJob")


def rule_of(stuck: Stuck) -> str:
    return _REFUSED if stuck.state == "refused" else stuck.cause.rule


def title_of(rule: str) -> str:
    return _TITLES.get(rule, rule)


class WaitingWorkload(Struct):
    reasons: list[Stuck]  # the one that matters first

    @property
    def lead(self) -> Stuck:
        return self.reasons[0]

    @property
    def is_blocked(self) -> bool:
        return self.lead.blocked and not self.lead.superseded

    @property
    def ratio(self) -> str:
        """Ready and wanted, as kubectl shows them. Empty where the snapshot does not say."""
        replicas = self.lead.replicas
        return f"{replicas.ready:,}/{replicas.wanted:,}" if replicas and replicas.wanted else ""

    @property
    def label(self) -> str:
        return f"{self.lead.name} {self.ratio}".strip()

    @property
    def unmade_pods(self) -> int:
        return self.lead.replicas.missing if self.lead.replicas else 0

    def urgency(self) -> tuple[bool, bool, bool, bool, bool, int]:
        """A service that is down comes first, and of those the latest, since someone has just been paged for it."""
        lead = self.lead
        has_ready_pod = bool(lead.replicas and lead.replicas.ready)
        is_one_off = lead.kind in _ONE_OFF_KINDS
        return lead.superseded, not lead.blocked, is_one_off, has_ready_pod, not lead.is_workload, -lead.since


def waiting_workloads(stuck: list[Stuck]) -> list[WaitingWorkload]:
    """`stuck` comes worst first, and so do these."""
    by_workload = defaultdict(list)
    for reason in sorted(stuck, key=lambda reason: reason.superseded):
        by_workload[reason.kind, reason.namespace, reason.name].append(reason)
    return sorted(map(WaitingWorkload, by_workload.values()), key=WaitingWorkload.urgency)


def in_sum(workloads: list[WaitingWorkload]) -> Iterator[str]:
    """Clauses that count each pod once."""
    reasons = [reason for workload in workloads for reason in workload.reasons]
    current = [reason for reason in reasons if not reason.superseded]
    blocked = [reason for reason in current if reason.blocked]
    if refused := sum(reason.is_workload for reason in blocked):
        yield f"{count(refused, 'workload')} cannot make {'its' if refused == 1 else 'their'} pods"
    for number, of_one, of_several in (
        (sum(workload.unmade_pods for workload in workloads), "is not created", "are not created"),
        (sum(reason.pod_count for reason in blocked if not reason.fits), "fits on no node", "fit on no node"),
        (sum(reason.pod_count for reason in blocked if reason.fits), "cannot run", "cannot run"),
        (sum(reason.pod_count for reason in current if not reason.blocked), "is not placed yet", "are not placed yet"),
        (sum(reason.pod_count for reason in reasons if reason.superseded), "is superseded", "are superseded"),
    ):
        if number:
            yield f"{count(number, 'pod')} {of_one if number == 1 else of_several}"
