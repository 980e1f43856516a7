"""Lets a manifest's controllers and the scheduler take turns until nothing more moves."""

from random import Random

from msgspec import Struct

from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.selectors import matches
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.release.applied import Applied
from scheduling.engine.release.autoscalers import with_daemon_sets
from scheduling.engine.release.bystanders import queue_waiting_pods, waiting_for_quota
from scheduling.engine.release.controllers.daemon_set import DaemonSetRollout
from scheduling.engine.release.controllers.replicated import Recreate, RollingUpdate
from scheduling.engine.release.controllers.rollout import Rollout
from scheduling.engine.release.controllers.stateful_set import StatefulSetRollout
from scheduling.engine.release.pod_set import PodSet
from scheduling.engine.release.stage import Stage

MOST_FOLLOWED = 10_000  # replicas of one workload, which take a few seconds
_SHARE_WITH_HEAD_START = 0.4  # of races, in which one workload is done before the others begin


class Result(Struct):
    """How one workload ends."""

    workload: Applied
    placed: int
    pending: int
    pods: list[Pod]  # those that count as placed
    old_pods: list[Pod]  # still on their nodes, although it is to replace them
    stuck: IncomingPod | None  # the first that waits
    is_stuck_on_old_pod: bool
    refusal: Refusal | None
    victims: list[Pod]
    unchecked: list[Unchecked]
    untried: int = 0  # replicas beyond those that are followed, where all of those were placed

    @property
    def new_pods(self) -> list[Pod]:
        """Those that it puts where the cluster had none of it."""
        live = {(pod.key, pod.shape, pod.node) for pod in self.workload.old_pods}
        return [pod for pod in self.pods if (pod.key, pod.shape, pod.node) not in live]

    @property
    def left_over(self) -> int:
        return self.workload.wanted - self.placed - self.untried


class End(Struct):
    stage: Stage
    results: list[Result]
    shares_a_quota: bool  # with a workload outside the manifest that waits for it
    overtakers: list[Pod]  # other workloads' pods that were Pending, and have found a node
    rivals: int  # those, and the Pending pods that may find one in another order


def run(cluster: Cluster, workloads: list[Applied], dice: Random | None = None) -> End:
    stage = Stage(with_daemon_sets(cluster, workloads), dice)
    waiting = queue_waiting_pods(stage, workloads)
    rollouts = [_rollout(stage, workload) for workload in workloads]
    bystanders = [_rollout(stage, workload) for workload in waiting_for_quota(cluster, workloads)]
    if dice:
        _race(stage, rollouts + bystanders, dice)
    _settle(stage, rollouts + bystanders)
    while any(pod_set.place_on_new_node() for pod_set in list(stage.queue)):
        _settle(stage, rollouts + bystanders)
    stage.growth.write_usage()
    results = [_result(rollout) for rollout in rollouts]
    for rollout, result in zip(rollouts, results, strict=True):
        _add_the_rest(rollout, result)
    overtakers = [pod for pod_set in waiting for pod in pod_set.placed.values()]
    may_yet_fit = sum(pod_set.waiting for pod_set in waiting if _may_fit_on_the_way(pod_set, workloads))
    return End(stage, results, bool(bystanders), overtakers, rivals=len(overtakers) + may_yet_fit)


def _may_fit_on_the_way(waiting: PodSet, workloads: list[Applied]) -> bool:
    """In room that is free for a moment, or beside one of the first new pods."""
    shape = waiting.model.shape
    written = [term.selector for term in shape.affinity] + [spread.selector for spread in shape.spread]
    selectors = [selector for selector in written if selector is not None]
    counts_new_pods = any(matches(selector, each.incoming.shape.labels) for selector in selectors for each in workloads)
    return counts_new_pods or waiting.stage.departures > 0


def _rollout(stage: Stage, workload: Applied) -> Rollout:
    kind, replicas = workload.controller.kind, min(workload.wanted, max(MOST_FOLLOWED, len(workload.old_pods)))
    if kind == "DaemonSet":
        return DaemonSetRollout(stage, workload, workload.wanted)
    if kind == "StatefulSet":
        return StatefulSetRollout(stage, workload, replicas)
    is_rolling = kind == "Deployment" or workload.scale.max_surge is not None
    if is_rolling and not workload.scale.recreates:
        return RollingUpdate(stage, workload, replicas)
    return Recreate(stage, workload, replicas)


def _settle(stage: Stage, rollouts: list[Rollout]) -> None:
    """In the order of the file and, as in the scheduler's queue, higher priorities first."""
    changes = None
    while changes != stage.changes:
        changes = stage.changes
        for rollout in rollouts:
            rollout.sync()
        stage.finish_terminations()
        for pod_set in sorted(stage.queue, key=lambda pod_set: -pod_set.model.shape.priority):
            while pod_set.place_next():
                pass


def _race(stage: Stage, rollouts: list[Rollout], dice: Random) -> None:
    """In any order, as controllers that work side by side may go."""
    persistence = dice.choice((0.0, 0.5, 0.9))
    backs_off = dice.choice((True, False))  # so a pod that has failed comes after those not yet tried
    head_start = dice.choice([None, *rollouts])
    if head_start and len(rollouts) > 1 and dice.random() < _SHARE_WITH_HEAD_START:
        _settle(stage, [head_start])
    changes = None
    while changes != stage.changes:
        changes = stage.changes
        for rollout in dice.sample(rollouts, len(rollouts)):
            rollout.sync()
        if dice.random() < 0.5:
            stage.finish_terminations()
        queue = dice.sample(list(stage.queue), len(stage.queue))
        if backs_off:
            queue.sort(key=lambda pod_set: pod_set.has_failed)
        for pod_set in queue:
            while pod_set.place_next() and dice.random() < persistence:
                pass
        if changes == stage.changes:
            stage.finish_terminations()


def _result(rollout: Rollout) -> Result:
    final, outdated = rollout.final_sets(), rollout.outdated_sets()
    stuck = next((pod_set for pod_set in final if pod_set.waiting), None)
    refusal = next((pod_set.refusal for pod_set in final if pod_set.refusal), None)
    stuck_old = None
    if not (stuck or refusal):
        stuck_old = next((pod_set for pod_set in outdated if pod_set.waiting), None)
    first = stuck or stuck_old
    unchecked = {rule: entry for pod_set in reversed(final) for rule, entry in pod_set.unchecked.items()}
    return Result(
        rollout.workload,
        placed=rollout.placed,
        pending=sum(pod_set.waiting for pod_set in final),
        pods=[pod for pod_set in final for pod in pod_set.placed.values()],
        old_pods=[pod for pod_set in outdated for pod in pod_set.placed.values()],
        stuck=first.next_pod() if first else None,
        is_stuck_on_old_pod=stuck_old is not None,
        refusal=refusal,
        victims=[victim for pod_set in final for victim in pod_set.victims],
        unchecked=list(unchecked.values()),
    )


def _add_the_rest(rollout: Rollout, result: Result) -> None:
    """The replicas that were not followed one at a time."""
    stage, workload = rollout.stage, rollout.workload
    in_order = workload.controller.in_order
    is_held_up = result.refusal or rollout.outdated_pods or (in_order and result.stuck)
    if is_held_up or result.left_over == result.pending:
        return
    waiting, result.refusal = stage.admit(rollout.model.shape, result.left_over - result.pending)
    if result.stuck:
        result.pending += waiting
    else:
        result.untried = waiting
