"""Pools, and the page of each pool, node and taint: who is repelled, who gets in, and its history."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponse

from dashboard.services import caveats
from dashboard.services.glossary import GLOSSARY
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.times import INSTANT
from dashboard.views import devices
from dashboard.views.capacity import capacity
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.common import page_of, shows_all
from dashboard.views.entries import entries
from dashboard.views.growth import growing, known_sizes
from scheduling.engine.indexes.growable import empty_pools, growable_pools
from scheduling.engine.indexes.node_index import catalogue_entry, is_lasting, nodes_by_taint, taints_by_key
from scheduling.engine.indexes.pool_room import taints_by_pool, usual_taints
from scheduling.engine.indexes.pools import (
    node_groups,
    pool_by_node,
    pools,
    pools_in,
    without_timestamp,
)
from scheduling.engine.model.devices import NO_EFFECT
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.taints import EFFECTS, Taint
from scheduling.engine.who_tolerates import who_tolerates
from scheduling.models import TaintSpan
from scheduling.store.history import queries
from scheduling.store.history.lost_taints import gone_with_pool, still_missing
from scheduling.store.snapshots import states

_POOLS_IN_A_PAGE = 30
_MOST_TAINTS_IN_A_ROW = 8
_MOST_FINDINGS_IN_A_ROW = 3
_MOST_LOSSES = 5
_MOST_TOLERATING = 25
_MOST_PODS = 120
_MOST_ENTRIES = 10
_MOST_FINDINGS = 10
_MOST_GROUPS = 20
_MOST_NODES_IN_A_GROUP = 12
_MOST_CARRIERS = 24


class Usage(NamedTuple):
    """Of one resource of a node."""

    resource: str
    used: int
    total: int
    used_text: str
    total_text: str


@cluster_page
def pool_list(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    carriers = defaultdict(Counter, taints_by_pool(scoped.cluster))
    findings = defaultdict(list)
    for finding in scoped.findings():
        if finding.kind == "Pool":
            findings[finding.subject].append(finding)
    muted = Counter(finding.subject for finding in scoped.findings(muted=True) if finding.kind == "Pool")
    missing = still_missing(scoped.stored, scoped.cluster, scoped.taken_at)
    # From the nodes themselves: the audit passes over what is muted or transient, and over pools of unlike nodes.
    uneven = _uneven_taints(scoped, carriers)
    drifting = {name for name, taints in uneven.items() if any(is_lasting(scoped.cluster, taint) for taint in taints)}

    def worst_first(name: str) -> list[bool]:
        return [name not in troubled for troubled in (missing, drifting, findings, uneven, muted)]

    members = pools(scoped.cluster) | {pool.name: NO_NODES for pool in empty_pools(scoped.cluster)}
    page = page_of(request, sorted(sorted(members), key=worst_first), _POOLS_IN_A_PAGE)
    rows = [
        {
            "name": name,
            "size": members[name].bit_count(),
            "capacity": capacity(scoped.cluster, name) if members[name] else None,
            "growing": growing(scoped.cluster, name),
            "taints": carriers[name].most_common(_MOST_TAINTS_IN_A_ROW),
            "other_taints": max(0, len(carriers[name]) - _MOST_TAINTS_IN_A_ROW),
            "missing": missing.get(name),
            "findings": list(map(scoped.with_pod_names, findings.get(name, [])[:_MOST_FINDINGS_IN_A_ROW])),
            "muted": muted[name],
        }
        for name in page
    ]
    lost = queries.actions(scoped.stored, queries.Filters(change="lost", until=scoped.at))[:_MOST_LOSSES]
    context = {
        "page": page,
        "rows": rows,
        "missing": missing,
        "caveats": caveats.of_objects(scoped),
        "drifting": len(drifting),
        "passing": len(uneven),
        "open_findings": sum(map(len, findings.values())),
        "muted_findings": muted.total(),
        "gone": gone_with_pool(scoped.stored, scoped.cluster, scoped.taken_at),
        "entries": entries(scoped, lost),
    }
    return render_page(request, scoped, "nodes/pools.html", context)


def _uneven_taints(scoped: ScopedCluster, carriers: dict[str, Counter[Taint]]) -> dict[str, list[Taint]]:
    """By pool, the taints that only some of its nodes carry."""
    uneven = defaultdict(list)
    for name, members in pools(scoped.cluster).items():
        for taint, number in carriers[name].items():
            if number < members.bit_count():
                uneven[name].append(taint)
    return uneven


def _tolerators_and_history(
    scoped: ScopedCluster, taints: list[Taint], nodes: NodeSet, filters: queries.Filters
) -> dict[str, Any]:
    actions = list(queries.actions(scoped.stored, filters)[: _MOST_ENTRIES + 1])
    tolerators = None
    if taints and nodes:
        tolerators = who_tolerates(scoped.cluster, taints, nodes, scoped.scope.sees, _MOST_TOLERATING)
    return {
        "who_tolerates": tolerators,
        "entries": entries(scoped, actions[:_MOST_ENTRIES], filters),
        "has_more_entries": len(actions) > _MOST_ENTRIES,
        "place": filters,
        "node_names": scoped.cluster.names_in(nodes),
    }


def _last_sighting(scoped: ScopedCluster, place: queries.Filters) -> dict[str, Any]:
    """What the history knows of a node or a pool that the snapshot lacks. Empty where it knows nothing."""
    sightings = []
    spans = TaintSpan.objects.filter(cluster=scoped.stored, end__lte=scoped.taken_at, **place.location)
    if span := spans.order_by(F("end").desc()).first():
        assert span.end
        sightings.append((span.end - INSTANT, span.pool))
    if change := queries.changes(scoped.stored, place).last():
        sightings.append((change.at, change.pool))
    if not sightings:
        return {}
    at, pool_name = max(sightings)
    return {"last_seen": at, "last_pool": pool_name, "last_snapshot": states.snapshot_at(scoped.stored, at)}


def _render_absent(request: HttpRequest, scoped: ScopedCluster, template: str, context: dict[str, Any]) -> HttpResponse:
    sighting = _last_sighting(scoped, context["place"])
    return render_page(request, scoped, template, context | sighting, status=200 if sighting else 404)


def _findings(request: HttpRequest, scoped: ScopedCluster, kind: str, subject: str) -> dict[str, Any]:
    findings = [
        finding
        for finding in scoped.findings()
        if (finding.kind, finding.subject) == (kind, subject) or (kind == "Node" and subject in finding.nodes)
    ]
    listed = findings if shows_all(request) else findings[:_MOST_FINDINGS]
    return {"findings": list(map(scoped.with_pod_names, listed)), "other_findings": len(findings) - len(listed)}


@cluster_page
def pool_page(request: HttpRequest, scoped: ScopedCluster, name: str) -> HttpResponse:
    cluster = scoped.cluster
    nodes = pools(cluster).get(name, NO_NODES)
    usual = usual_taints(cluster, name)
    context = _tolerators_and_history(scoped, usual, nodes, queries.Filters(pool=name, until=scoped.at))
    context["name"] = name
    if name in growable_pools(cluster):
        context |= {"growing": growing(cluster, name), "sizes": known_sizes(cluster, name)}
        if not nodes:
            return render_page(
                request, scoped, "nodes/empty_pool.html", context | _findings(request, scoped, "Pool", name)
            )
    if not nodes:
        return _render_absent(request, scoped, "nodes/pool.html", context)

    groups = [group for group in node_groups(cluster) if group.pool == name]
    groups.sort(key=lambda group: group.nodes.bit_count(), reverse=True)
    unguarded = union(group.nodes for group in groups if set(usual).isdisjoint(group.taints))
    is_long = len(groups) > _MOST_GROUPS or groups[0].nodes.bit_count() > _MOST_NODES_IN_A_GROUP
    is_whole = shows_all(request)
    listed = groups if is_whole else groups[:_MOST_GROUPS]
    context |= {
        "groups": [(group, cluster.names_in(group.nodes)) for group in listed],
        "most_nodes": nodes.bit_count() if is_whole else _MOST_NODES_IN_A_GROUP,
        "is_cut": is_long and not is_whole,
        "usual": usual,
        "capacity": capacity(cluster, name),
        "caveats": caveats.of_objects(scoped),
        "unguarded": cluster.names_in(unguarded),
        **_findings(request, scoped, "Pool", name),
    }
    return render_page(request, scoped, "nodes/pool.html", context)


@cluster_page
def node_page(request: HttpRequest, scoped: ScopedCluster, name: str) -> HttpResponse:
    cluster = scoped.cluster
    node = cluster.objects.nodes.get(name)
    blocking = [taint for taint in node.taints if taint.blocks] if node else []
    place = queries.Filters(node=name, until=scoped.at)
    context = _tolerators_and_history(scoped, blocking, cluster.bit.get(name, NO_NODES), place)
    context |= {"name": name, "node": node}
    if not node:
        return _render_absent(request, scoped, "nodes/node.html", context)

    spans = {span.taint: span for span in states.spans_at(scoped.stored, scoped.taken_at).filter(node=name)}
    used = cluster.used.get(name, {})
    allocatable = sorted(node.allocatable.items())
    pods = [pod for pod in cluster.pods_on(name) if scoped.scope.sees(pod.namespace) and not pod.finished]
    context |= {
        "pool": pool_by_node(cluster)[name].name,
        **devices.of_node(scoped, name),
        "taints": [(taint, catalogue_entry(cluster, taint), spans.get(str(taint))) for taint in node.taints],
        "room": [_usage(resource, used.get(resource, 0), total) for resource, total in allocatable if total],
        "labels": sorted(node.labels.items()),
        "pods": sorted(pod.key for pod in pods),
        "most_pods": len(pods) if shows_all(request) else _MOST_PODS,
        "pod_count": len(pods),
        **_findings(request, scoped, "Node", name),
    }
    return render_page(request, scoped, "nodes/node.html", context)


def _usage(resource: str, used: int, total: int) -> Usage:
    return Usage(resource, used, total, readable(resource, used), readable(resource, total))


@cluster_page
def taint_page(request: HttpRequest, scoped: ScopedCluster, text: str) -> HttpResponse:
    cluster = scoped.cluster
    taint = Taint.from_text(text)
    if taint.effect not in (*EFFECTS, NO_EFFECT) or not taint.key:
        raise Http404("That is not a taint: it should read like dedicated=gpu:NoSchedule.")
    same_key = taints_by_key(cluster).get(taint.key, ())
    alike = [other for other in same_key if taint in (other, without_timestamp(cluster, other))]
    nodes = union(nodes_by_taint(cluster)[other] for other in alike)
    context = _tolerators_and_history(scoped, [taint], nodes, queries.Filters(key=taint.key, until=scoped.at))
    context |= {
        "subject": taint,
        "entry": catalogue_entry(cluster, taint),
        "pools": pools_in(cluster, nodes),
        "empty_pools": [pool.name for pool in empty_pools(cluster) if taint in pool.taints],
        "most_nodes": nodes.bit_count() if shows_all(request) else _MOST_CARRIERS,
        "effect": GLOSSARY.get(taint.effect, "On a device, it only informs: it keeps no claim off."),
        **devices.with_taint(scoped, taint),
    }
    return render_page(request, scoped, "nodes/taint.html", context)
