"""Quotas, limit ranges and priority classes."""

from scheduling.engine.model import admission
from scheduling.sources.wire.common import Int32, Object


class ResourceQuota(Object):
    pass


def to_quota(item: ResourceQuota) -> admission.ResourceQuota:
    return admission.ResourceQuota()


class LimitRange(Object):
    pass


def to_limit_range(item: LimitRange) -> admission.LimitRange:
    return admission.LimitRange()


class PriorityClass(Object):
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = ""


def to_priority_class(item: PriorityClass) -> admission.PriorityClass:
    return admission.PriorityClass(item.value, item.global_default, item.preemption_policy == "Never")
