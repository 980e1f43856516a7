"""What the writers of plans share."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.budget_index import budgets_of, pods_under
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.plans.live_templates import makers_of, named_workload, scale_of
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.results import Remark
from scheduling.engine.plans.runner import rehearse
from scheduling.engine.plans.scene import Setting
from scheduling.engine.plans.steps import OnWorkloads
from scheduling.engine.simulation.allowance import count_allowance
from scheduling.engine.workloads.grouping import pods_of, workload_of


class Runbook(Struct):
    plan: Plan
    preview: Preview


class Trouble(NamedTuple):
    """Less is better."""

    hangs: bool
    pods: int


def trouble_with(setting: Setting, plan: Plan) -> Trouble:
    end = rehearse(replace(setting, is_trial=True), plan)
    pending = sum(each.pending for each in end.workloads)
    others = len(end.held) + len(end.stuck) + len(end.preempted) + len(end.returning)
    return Trouble(end.outcome == "hangs", pending + others)


def rehearsed(setting: Setting, plan: Plan, summary: str, remarks: list[Remark], notes: list[str]) -> Runbook:
    preview = rehearse(setting, plan)
    preview = replace(preview, summary=summary, remarks=remarks + preview.remarks, notes=notes + preview.notes)
    return Runbook(plan, preview.concluded())


def within_budgets[Kind: OnWorkloads](cluster: Cluster, step: Kind, keys: Iterable[str]) -> list[Kind]:
    """This step for these workloads. A rollout heeds no budget, so those that could break one roll more gently."""
    by_limit = defaultdict(list)
    for key in keys:
        limits = [_gentler_limit(cluster, maker) for maker in makers_of(cluster, named_workload(cluster, key))]
        by_limit[min((limit for limit in limits if limit is not None), default=None)].append(key)
    return [replace(step, workloads=tuple(alike), max_unavailable=limit) for limit, alike in by_limit.items()]


def _gentler_limit(cluster: Cluster, maker: Controller) -> int | None:
    pods = pods_of(cluster, workload_of(cluster, maker))
    if maker.kind != "Deployment" or not pods:
        return None
    own = {pod.shape for pod in pods}
    allowed = []
    for key in {key for pod in pods for key in budgets_of(cluster, pod)}:
        is_shared = any(pod.shape not in own and not pod.finished for pod in pods_under(cluster, key))
        allowed.append(0 if is_shared else count_allowance(cluster, key).disruptions)
    if not allowed:
        return None
    unavailable = scale_of(maker).deployment_limits(maker.replicas or len(pods)).unavailable
    is_safe = maker.strategy is not None and unavailable <= min(allowed)
    return None if is_safe else min(1, *allowed)
