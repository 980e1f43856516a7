"""Quotas, limit ranges and priority classes."""

from msgspec import field

from scheduling.engine.model import admission
from scheduling.engine.model.selectors import Requirement
from scheduling.sources.wire.common import Int32, Object, Quantities, Wire, to_capped_millis


class Scope(Wire):
    scope_name: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class ScopeSelector(Wire):
    match_expressions: tuple[Scope, ...] = ()


class QuotaSpec(Wire):
    hard: Quantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = field(default_factory=ScopeSelector)


class QuotaStatus(Wire):
    hard: Quantities = {}
    used: Quantities = {}


class ResourceQuota(Object):
    spec: QuotaSpec = field(default_factory=QuotaSpec)
    status: QuotaStatus = field(default_factory=QuotaStatus)


def to_quota(item: ResourceQuota) -> admission.ResourceQuota:
    spec, status = item.spec, item.status
    scopes = [Requirement(name, "Exists") for name in spec.scopes]
    scopes += [
        Requirement(each.scope_name, each.operator, each.values) for each in spec.scope_selector.match_expressions
    ]
    hard = to_capped_millis(spec.hard or status.hard)
    return admission.ResourceQuota(hard, to_capped_millis(status.used), tuple(scopes))


class LimitItem(Wire):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    max_limit_request_ratio: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}


class LimitRangeSpec(Wire):
    limits: tuple[LimitItem, ...] = ()


class LimitRange(Object):
    spec: LimitRangeSpec = field(default_factory=LimitRangeSpec)


def to_limit_range(item: LimitRange) -> admission.LimitRange:
    return admission.LimitRange(tuple(_limits(each) for each in item.spec.limits if each.type in ("Container", "Pod")))


def _limits(item: LimitItem) -> admission.Limits:
    """Also applies the API server's defaults, which a manifest has not had."""
    default_limit: Quantities = {}
    default_request: Quantities = {}
    if item.type == "Container":
        default_limit = item.max | item.default
        default_request = item.min | default_limit | item.default_request
    return admission.Limits(
        item.type,
        min=to_capped_millis(item.min),
        max=to_capped_millis(item.max),
        ratio=to_capped_millis(item.max_limit_request_ratio),
        default_limit=to_capped_millis(default_limit),
        default_request=to_capped_millis(default_request),
    )


class PriorityClass(Object):
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = ""


def to_priority_class(item: PriorityClass) -> admission.PriorityClass:
    return admission.PriorityClass(item.value, item.global_default, item.preemption_policy == "Never")
