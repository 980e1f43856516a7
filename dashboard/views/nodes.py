"""Pools, and the page of each pool, node and taint: who is repelled, who gets in, and its history."""

from collections import Counter, defaultdict
from typing import Any

from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponse

from dashboard.services.glossary import GLOSSARY
from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from dashboard.services.times import INSTANT
from dashboard.views.common import page_of
from dashboard.views.entries import entries
from dashboard.views.lost_taints import gone_with_pool, still_missing
from scheduling.engine.indexes.node_index import catalogue_entry, is_lasting, nodes_by_taint, taints_by_key
from scheduling.engine.indexes.pools import node_groups, pool_by_node, pools, pools_in, without_timestamp
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.taints import EFFECTS, Taint
from scheduling.engine.who_tolerates import who_tolerates
from scheduling.models import TaintSpan
from scheduling.store.history import queries
from scheduling.store.snapshots import states

_MOST_GUESTS, _MOST_PODS, _MOST_TAINTS = 25, 120, 8
_MOST_ENTRIES, _MOST_FINDINGS, _MOST_GROUPS, _MOST_NODES = 10, 10, 20, 12


def _pool_taints(scoped: ScopedCluster) -> dict[str, dict[Taint, int]]:
    """On how many of each pool's nodes each taint is."""
    carriers: dict[str, dict[Taint, int]] = defaultdict(lambda: defaultdict(int))
    for group in node_groups(scoped.cluster):
        for taint in group.taints:
            carriers[group.pool][taint] += group.nodes.bit_count()
    return carriers


@cluster_page
def pool_list(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    carriers, findings = _pool_taints(scoped), defaultdict(list)
    for finding in scoped.findings():
        if finding.kind == "Pool":
            findings[finding.subject].append(finding)
    missing = still_missing(scoped)
    # From the nodes themselves: the audit passes over what is muted or transient, and over pools of unlike nodes.
    uneven = _uneven_taints(scoped, carriers)
    drifting = {name for name, taints in uneven.items() if any(is_lasting(scoped.cluster, each) for each in taints)}
    muted = Counter(each.subject for each in scoped.findings(muted=True) if each.kind == "Pool")

    def urgency(name: str) -> list[bool]:
        return [name not in group for group in (missing, drifting, findings, uneven, muted)]

    page = page_of(request, sorted(pools(scoped.cluster), key=urgency), 60)
    rows = [
        {
            "name": name,
            "size": pools(scoped.cluster)[name].bit_count(),
            "taints": sorted(carriers[name].items(), key=lambda item: -item[1])[:_MOST_TAINTS],
            "other_taints": max(0, len(carriers[name]) - _MOST_TAINTS),
            "missing": missing.get(name),
            "findings": [scoped.with_pod_names(each) for each in findings.get(name, [])[:3]],
            "muted": muted[name],
        }
        for name in page
    ]
    lost = queries.actions(scoped.stored, queries.Filters(change="lost", until=scoped.at))[:5]
    context = {
        "page": page,
        "rows": rows,
        "missing": missing,
        "drifting": len(drifting),
        "passing": len(uneven),
        "open_findings": sum(map(len, findings.values())),
        "muted_findings": muted.total(),
        "gone": gone_with_pool(scoped),
        "entries": entries(scoped, lost),
    }
    return scoped.render(request, "nodes/pools.html", context)


def _uneven_taints(scoped: ScopedCluster, carriers: dict[str, dict[Taint, int]]) -> dict[str, list[Taint]]:
    """By pool, the taints that only some of its nodes carry."""
    uneven = defaultdict(list)
    for name, members in pools(scoped.cluster).items():
        for taint, number in carriers[name].items():
            if number < members.bit_count():
                uneven[name].append(taint)
    return uneven


def _shared(scoped: ScopedCluster, taints: list[Taint], nodes: NodeSet, filters: queries.Filters) -> dict[str, Any]:
    actions = list(queries.actions(scoped.stored, filters)[: _MOST_ENTRIES + 1])
    return {
        "who_tolerates": who_tolerates(scoped.cluster, taints, nodes, scoped.scope.sees, _MOST_GUESTS)
        if taints and nodes
        else None,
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
    return scoped.render(request, template, context | sighting, 200 if sighting else 404)


def _findings(request: HttpRequest, scoped: ScopedCluster, kind: str, subject: str) -> dict[str, Any]:
    own = [each for each in scoped.findings() if each.subject == subject and each.kind == kind]
    shown = own if request.GET.get("all") else own[:_MOST_FINDINGS]
    return {"findings": [scoped.with_pod_names(each) for each in shown], "other_findings": len(own) - len(shown)}


@cluster_page
def pool(request: HttpRequest, scoped: ScopedCluster, name: str) -> HttpResponse:
    nodes, carriers = pools(scoped.cluster).get(name, 0), _pool_taints(scoped)[name]
    usual = [
        t for t, n in carriers.items() if n * 2 >= nodes.bit_count() and t.blocks and is_lasting(scoped.cluster, t)
    ]
    context = _shared(scoped, usual, nodes, queries.Filters(pool=name, until=scoped.at))
    if not nodes:
        return _render_absent(request, scoped, "nodes/pool.html", context | {"name": name})
    groups = [
        (group, scoped.cluster.names_in(group.nodes)) for group in node_groups(scoped.cluster) if group.pool == name
    ]
    groups.sort(key=lambda item: -len(item[1]))
    shows_all = bool(request.GET.get("all"))
    context |= {
        "name": name,
        "groups": groups if shows_all else groups[:_MOST_GROUPS],
        "most_nodes": nodes.bit_count() if shows_all else _MOST_NODES,
        "is_cut": not shows_all and (len(groups) > _MOST_GROUPS or len(groups[0][1]) > _MOST_NODES),
        **_findings(request, scoped, "Pool", name),
        "usual": usual,
    }
    context["unguarded"] = scoped.cluster.names_in(
        sum(group.nodes for group, _ in groups if set(usual).isdisjoint(group.taints))
    )
    return scoped.render(request, "nodes/pool.html", context)


@cluster_page
def node(request: HttpRequest, scoped: ScopedCluster, name: str) -> HttpResponse:
    cluster, found = scoped.cluster, scoped.cluster.objects.nodes.get(name)
    blocking = [taint for taint in found.taints if taint.blocks] if found else []
    context = _shared(scoped, blocking, cluster.bit.get(name, 0), queries.Filters(node=name, until=scoped.at))
    context |= {"name": name, "node": found}
    if not found:
        return _render_absent(request, scoped, "nodes/node.html", context)
    spans = {span.taint: span for span in states.spans_at(scoped.stored, scoped.taken_at).filter(node=name)}
    used = cluster.used.get(name, {})
    pods = [pod for pod in cluster.pods_on(name) if scoped.scope.sees(pod.namespace) and not pod.finished]
    context |= {
        "pool": pool_by_node(cluster)[name].name,
        "taints": [(taint, catalogue_entry(cluster, taint), spans.get(str(taint))) for taint in found.taints],
        "room": [
            (
                resource,
                used.get(resource, 0),
                total,
                readable(resource, used.get(resource, 0)),
                readable(resource, total),
            )
            for resource, total in sorted(found.allocatable.items())
            if total
        ],
        "labels": sorted(found.labels.items()),
        "pods": sorted(pod.key for pod in pods),
        "most_pods": len(pods) if request.GET.get("all") else _MOST_PODS,
        "pod_count": len(pods),
        **_findings(request, scoped, "Node", name),
    }
    return scoped.render(request, "nodes/node.html", context)


@cluster_page
def taint(request: HttpRequest, scoped: ScopedCluster, text: str) -> HttpResponse:
    cluster, wanted = scoped.cluster, Taint.from_text(text)
    if wanted.effect not in EFFECTS or not wanted.key:
        raise Http404("That is not a taint: it should read like dedicated=gpu:NoSchedule.")
    nodes = 0
    for each in taints_by_key(cluster).get(wanted.key, ()):
        if wanted in (each, without_timestamp(cluster, each)):
            nodes |= nodes_by_taint(cluster)[each]
    context = _shared(scoped, [wanted], nodes, queries.Filters(key=wanted.key, until=scoped.at))
    context |= {
        "subject": wanted,
        "entry": catalogue_entry(cluster, wanted),
        "pools": pools_in(cluster, nodes),
        "most_nodes": nodes.bit_count() if request.GET.get("all") else 2 * _MOST_NODES,
        "effect": GLOSSARY[wanted.effect],
    }
    return scoped.render(request, "nodes/taint.html", context)
