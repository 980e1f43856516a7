"""An answer's pods, told by workload."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from scheduling.engine.diagnosis.cause import find_cause
from scheduling.engine.diagnosis.drains.obstacle import find_obstacle
from scheduling.engine.diagnosis.refusals import explain_refusal
from scheduling.engine.diagnosis.roots import tied_volume
from scheduling.engine.indexes.node_index import cordoned_nodes
from scheduling.engine.indexes.pools import pool_by_node
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef, WorkloadRef
from scheduling.engine.model.taints import eviction_seconds
from scheduling.engine.plans.aftermath import Span
from scheduling.engine.plans.headcounts import Change
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.results import WORST_FIRST, WorkloadResult
from scheduling.engine.plans.scene import Setting
from scheduling.engine.plans.verdict import destinations
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.simulation.allowance import is_healthy
from scheduling.engine.simulation.remaking import successor_refusal
from scheduling.engine.simulation.resettler import REFUSED
from scheduling.engine.wording import duration, sentence
from scheduling.engine.workloads.grouping import pods_of, workloads

_BATCH_KINDS = ("Job", "CronJob")
# Their pods belong to a node, or are meant to end, so it is no outage when none is ready.
_NEVER_DOWN = ("DaemonSet", "Pod", *_BATCH_KINDS)
# Finding a cause takes milliseconds, and nobody reads more of them.
_MOST_EXPLAINED = 100
_TELLING = "Gathering the results"


def workload_results(preview: Preview, span: Span, setting: Setting) -> list[WorkloadResult]:
    teller = _Teller(preview, span, setting)
    results = [teller.tell(key) for key in teller.touched()]
    results = sorted(filter(_is_worth_telling, results), key=_trouble_first)
    for result in [] if setting.is_trial else results[:_MOST_EXPLAINED]:
        teller.explain_pending(result)
    return results


def _is_worth_telling(result: WorkloadResult) -> bool:
    """A DaemonSet's pods come and go with their nodes, which is no news."""
    if result.state == "good" and result.kind == "DaemonSet":
        return result.lowest < result.ready_before <= result.ready_after
    return bool(result.text)


def _trouble_first(result: WorkloadResult) -> tuple[int, int, str, str]:
    return WORST_FIRST.index(result.state), result.ready_after - result.ready_before, result.subject, result.kind


class _Teller:
    def __init__(self, preview: Preview, span: Span, setting: Setting) -> None:
        self._span = span
        self._setting = setting
        self._why_stuck = {entry.pod: entry.text for entry in preview.stuck}
        self._why_hung = {hang.subject: hang.text for hang in preview.hangs if hang.kind == "PodDisruptionBudget"}
        self._stalled = {WorkloadRef.of(hang.kind, hang.subject).key: hang.text for hang in preview.hangs}
        self._budget_of = {held.pod: held.budget for held in preview.held}
        self._left_out = {
            WorkloadRef.of(entry.kind, entry.subject).key: entry.text
            for entry in preview.daemonset_gaps + preview.stranded
        }
        self._pods = self._by_workload([*span.fates, *self._budget_of, *self._why_stuck])
        self._unexplained: dict[str, Pod] = {}
        self._why_lost = {entry.pod: entry.text for entry in preview.lost}
        self._returning = set(preview.returning)
        self._preempted = {move.pod for move in preview.preempted}

    def touched(self) -> set[str]:
        stalled = (key for key in self._stalled if not key.startswith("PodDisruptionBudget/"))
        return {*self._span.counts.arrived, *self._pods, *stalled}

    def tell(self, key: str) -> WorkloadResult:
        self._setting.progress(_TELLING)
        span, named = self._span, WorkloadRef.parse(key)
        change = span.counts.of_workload.get(key, Change())
        ready = _ready_pods(span.before, key)
        result = WorkloadResult(named.kind, named.subject, ready, ready + change.now, max(0, ready + change.lowest))
        result.pods = self._pods.get(key, [])
        arrived = [pod for pod in span.counts.arrived.get(key, {}).values() if self._has_moved(pod)]
        pool_of = pool_by_node(span.after)
        landings = Counter(pool_of[pod.node].name for pod in arrived if pod.node in pool_of and not pod.pin)
        result.to_pools = dict(landings.most_common())

        troubles = self._troubles(key, result, [pod for pod in arrived if not pod.node])
        if troubles:
            result.state = "bad"
        elif ready and not result.lowest and result.ready_after and named.kind not in _NEVER_DOWN:
            result.state = "caveat"
            troubles.append(("down meanwhile", "It has no other ready pod to serve while it moves."))
        words = [text for text, _ in troubles]
        if result.to_pools:
            verb = "starts on" if not ready else "starts over on" if named.kind in _BATCH_KINDS else "moves to"
            words.append(f"{verb} {destinations(result.to_pools)}")
        elif not words and change.lowest:
            words.append("restarts in place" if change.now >= 0 else f"has {-change.now:,} fewer")
        result.text = ", ".join(words)
        result.why = " ".join(dict.fromkeys(why for _, why in troubles if why))
        return result

    def _troubles(self, key: str, result: WorkloadResult, unscheduled: list[Pod]) -> list[tuple[str, str]]:
        """A few words for each, and a sentence that says why."""
        troubles = []
        pending = [pod for pod in unscheduled if pod.key not in self._why_stuck]
        held = [pod for pod in result.pods if pod in self._budget_of]
        result.pending, result.held = len(pending), len(held)
        lost = [pod for pod in result.pods if pod in self._why_lost]
        result.lost = len(lost)
        if key in self._stalled:
            troubles.append(("its rollout stalls", self._stalled[key]))
        if pending:
            if not troubles:
                self._unexplained[key] = pending[0]
            troubles.append((f"{len(pending):,} Pending", ""))
        if held:
            troubles.append((f"{len(held):,} held", self._why_hung.get(self._budget_of[held[0]], "")))
        if stuck := [pod for pod in result.pods if pod in self._why_stuck]:
            troubles.append((f"{len(stuck):,} stuck", self._explain_stuck(stuck[0])))
        if lost:
            troubles.append(("lost", sentence(self._why_lost[lost[0]])))
        if returning := [pod for pod in result.pods if pod in self._returning]:
            troubles.append(self._return(returning))
        if preempted := sum(pod in self._preempted for pod in result.pods):
            troubles.append((f"{preempted:,} preempted", "Pods of a higher priority take its room."))
        if key in self._left_out and not troubles:
            troubles.append((self._left_out[key], ""))
        return troubles

    def _explain_stuck(self, key: str) -> str:
        text = f"Pod {ObjectRef.parse(key).name}: {self._why_stuck[key]}."
        if self._why_stuck[key] != REFUSED or self._setting.is_trial:
            return text
        cluster, digest = self._span.before, self._span.fates[key].pod.shape
        refused = successor_refusal(cluster, digest) if digest in cluster.objects.shapes else None
        cause = explain_refusal(cluster, *refused).cause if refused else None
        return f"{text} {cause.anonymous or cause.text}" if cause else text

    def _return(self, keys: list[str]) -> tuple[str, str]:
        cluster = self._span.after
        pod = cluster.objects.pods[keys[0]]
        seconds = eviction_seconds(cluster.shape_of(pod).tolerations, cluster.objects.nodes[pod.node].taints)
        if seconds is None:
            why = "It tolerates the cordon, or names its node"
            return f"{len(keys):,} back on a drained node", f"{why}, and lands on {pod.node} again."
        why = f"its toleration lets each replacement land on {pod.node}, and runs out after {duration(seconds)}"
        return f"{len(keys):,} evicted again and again", sentence(why)

    def explain_pending(self, result: WorkloadResult) -> None:
        if pod := self._unexplained.get(WorkloadRef.of(result.kind, result.subject).key):
            self._setting.progress(_TELLING)
            result.why = f"{self._why_pending(pod)} {result.why}".strip()

    def _why_pending(self, pod: Pod) -> str:
        evaluation = evaluate(self._span.after, IncomingPod(pod, self._span.after.shape_of(pod)))
        # That the drained nodes are cordoned explains nothing, while it has others to go to.
        obstacle = find_obstacle(evaluation, closed=cordoned_nodes(self._span.after))
        if obstacle.cause:
            tie = f"A volume keeps it in {obstacle.volume_place}. " if obstacle.volume_place else ""
            return tie + obstacle.cause
        if tied := tied_volume.explain(evaluation):
            return tied.cause.text
        cause = find_cause(evaluation)
        return cause.text if cause else ""

    def _has_moved(self, pod: Pod) -> bool:
        earlier = self._span.before.objects.pods.get(pod.key)
        return not earlier or earlier.node != pod.node

    def _by_workload(self, keys: Iterable[str]) -> dict[str, list[str]]:
        span = self._span
        by_workload = defaultdict(list)
        for key in sorted(set(keys)):
            pod = span.fates[key].pod if key in span.fates else span.after.objects.pods[key]
            if not pod.finished:
                by_workload[span.counts.workload_of(span.after, pod)].append(key)
        return by_workload


def _ready_pods(cluster: Cluster, key: str) -> int:
    workload = workloads(cluster).get(key)
    return sum(map(is_healthy, pods_of(cluster, workload))) if workload else 0
