"""A manifest's own namespaces, classes, volumes, quotas and limit ranges, applied before its workloads."""

from msgspec.structs import replace

from scheduling.engine.indexes.autoscaler_events import KARPENTER, REFUSALS
from scheduling.engine.model.admission import MutatingPolicy, Namespace, PolicyBinding, ResourceQuota, Webhook
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.devices import ResourceClaim
from scheduling.engine.model.objects import NodePool
from scheduling.engine.model.storage import Volume

_AFTER_EVERY_POD = 2**62


def with_supporting(cluster: Cluster, brought: Objects) -> Cluster:
    live = cluster.objects
    node_pools = {name: _node_pool(each, live.node_pools.get(name)) for name, each in brought.node_pools.items()}
    node_pools = {name: pool for name, pool in node_pools.items() if pool != live.node_pools.get(name)}
    objects = Objects(
        namespaces={name: _namespace(each, live.namespaces.get(name)) for name, each in brought.namespaces.items()},
        quotas={key: _quota(each, live.quotas.get(key)) for key, each in brought.quotas.items()},
        runtime_classes=brought.runtime_classes,
        limit_ranges=brought.limit_ranges,
        priority_classes=brought.priority_classes,
        webhooks=_changed(brought.webhooks, live.webhooks),
        mutating_policies=_changed(brought.mutating_policies, live.mutating_policies),
        policy_bindings=_changed(brought.policy_bindings, live.policy_bindings),
        node_pools=node_pools,
        storage_classes=brought.storage_classes,
        device_classes=brought.device_classes,
        device_taint_rules=brought.device_taint_rules,
        claim_templates=brought.claim_templates,
        # A claim's spec cannot be changed, and a status in the manifest is not applied.
        resource_claims={
            key: ResourceClaim(each.spec)
            for key, each in brought.resource_claims.items()
            if key not in live.resource_claims
        },
        volumes={name: _volume(each) for name, each in brought.volumes.items() if name not in live.volumes},
    )
    # Karpenter refused those pods by the NodePools as they were.
    outdated = node_pools and [key for key, event in live.events.items() if REFUSALS.get(event.reason) == KARPENTER]
    return cluster.apply(Delta(objects, gone={"events": outdated} if outdated else {}))


def _node_pool(written: NodePool, live: NodePool | None) -> NodePool:
    """A status in the manifest is not applied. Another node class may well be Ready where the old one was not."""
    keeps_class = live is not None and live.node_class == written.node_class
    return replace(written, used=live.used if live else {}, problems=live.problems if live and keeps_class else {})


def _changed[Mutating: (Webhook, MutatingPolicy, PolicyBinding)](
    written: dict[str, Mutating], live: dict[str, Mutating]
) -> dict[str, Mutating]:
    """Those that are new, or select otherwise. No existing pod has been through them."""
    changed = {}
    for name, each in written.items():
        if name not in live or replace(each, created=live[name].created) != live[name]:
            changed[name] = replace(each, created=_AFTER_EVERY_POD)
    return changed


def _namespace(written: Namespace, live: Namespace | None) -> Namespace:
    """Applying it keeps the labels and annotations that others have set."""
    if not live:
        return written
    selecting = written if written.selector_annotation else live
    return replace(
        live,
        labels=live.labels | written.labels,
        node_selector=selecting.node_selector,
        selector_annotation=selecting.selector_annotation,
        default_tolerations=written.default_tolerations or live.default_tolerations,
        toleration_whitelist=written.toleration_whitelist or live.toleration_whitelist,
    )


def _volume(written: Volume) -> Volume:
    return replace(written, available=True)


def _quota(written: ResourceQuota, live: ResourceQuota | None) -> ResourceQuota:
    """A status in the manifest is not applied."""
    return replace(written, used=live.used if live and live.scopes == written.scopes else {})
