"""Pools, and the page of each pool, node and taint: who is repelled, who gets in, and its history."""

from collections import defaultdict
from heapq import nsmallest
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse

from dashboard.glossary import GLOSSARY
from dashboard.viewpoint import Viewpoint, cluster_page
from dashboard.views.common import page_of
from dashboard.views.history import entries
from dashboard.views.lost_taints import gone_with_pool, still_missing
from scheduling.engine.audience import audience
from scheduling.engine.indexes.node_index import is_lasting, known, tainted, taints_by_key
from scheduling.engine.indexes.pools import node_groups, pool_by_node, pools, pools_in, without_timestamp
from scheduling.engine.model.cluster import NodeSet
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.taints import EFFECTS, Taint
from scheduling.store import history, states

_MOST_GUESTS, _MOST_PODS, _MOST_TAINTS = 25, 120, 8


def _pool_taints(v: Viewpoint) -> dict[str, dict[Taint, int]]:
    """On how many of each pool's nodes each taint is."""
    carriers: dict[str, dict[Taint, int]] = defaultdict(lambda: defaultdict(int))
    for group in node_groups(v.cluster):
        for taint in group.taints:
            carriers[group.pool][taint] += group.nodes.bit_count()
    return carriers


@cluster_page
def pool_list(request: HttpRequest, v: Viewpoint) -> HttpResponse:
    carriers, findings = _pool_taints(v), defaultdict(list)
    for finding in v.findings():
        if finding.kind == "Pool":
            findings[finding.subject].append(finding)
    missing = still_missing(v)
    page = page_of(request, sorted(pools(v.cluster), key=lambda name: (name not in missing, name not in findings)), 60)
    rows = [
        {
            "name": name,
            "size": pools(v.cluster)[name].bit_count(),
            "taints": sorted(carriers[name].items(), key=lambda item: -item[1])[:_MOST_TAINTS],
            "other_taints": max(0, len(carriers[name]) - _MOST_TAINTS),
            "missing": missing.get(name),
            "findings": [v.told(each) for each in findings.get(name, [])[:3]],
        }
        for name in page
    ]
    lost = history.actions(v.stored, history.Filters(change="lost", until=v.at))[:5]
    drifting = sum(any(each.id == "pool-drift" for each in own) for own in findings.values())
    context = {"page": page, "rows": rows, "drifting": drifting, "missing": missing, "gone": gone_with_pool(v)}
    return v.render(request, "nodes/pools.html", context | {"entries": entries(v, lost)})


def _shared(v: Viewpoint, taints: list[Taint], nodes: NodeSet, filters: history.Filters) -> dict[str, Any]:
    return {
        "audience": audience(v.cluster, taints, nodes, v.scope.sees, _MOST_GUESTS) if taints and nodes else None,
        "entries": entries(v, history.actions(v.stored, filters)[:10]),
        "node_names": v.cluster.names_in(nodes),
    }


def _findings(v: Viewpoint, kind: str, subject: str) -> list[Any]:
    return [v.told(each) for each in v.findings() if each.subject == subject and each.kind == kind][:10]


@cluster_page
def pool(request: HttpRequest, v: Viewpoint, name: str) -> HttpResponse:
    nodes, carriers = pools(v.cluster).get(name, 0), _pool_taints(v)[name]
    usual = [t for t, n in carriers.items() if n * 2 >= nodes.bit_count() and t.blocks and is_lasting(v.cluster, t)]
    context = _shared(v, usual, nodes, history.Filters(pool=name, until=v.at))
    if not (nodes or context["entries"]):
        raise Http404(f"There is no pool {name} in this snapshot.")
    groups = [(group, v.cluster.names_in(group.nodes)) for group in node_groups(v.cluster) if group.pool == name]
    groups.sort(key=lambda item: -len(item[1]))
    context |= {"name": name, "groups": groups[:20], "findings": _findings(v, "Pool", name), "usual": usual}
    context["unguarded"] = v.cluster.names_in(
        sum(group.nodes for group, _ in groups if set(usual).isdisjoint(group.taints))
    )
    return v.render(request, "nodes/pool.html", context)


@cluster_page
def node(request: HttpRequest, v: Viewpoint, name: str) -> HttpResponse:
    cluster, found = v.cluster, v.cluster.objects.nodes.get(name)
    blocking = [taint for taint in found.taints if taint.blocks] if found else []
    context = _shared(v, blocking, cluster.bit.get(name, 0), history.Filters(node=name, until=v.at))
    context |= {"name": name, "node": found}
    if found:
        spans = {span.taint: span for span in states.spans_at(v.stored, v.taken_at).filter(node=name)}
        used = cluster.used.get(name, {})
        pods = [pod for pod in cluster.pods_on(name) if v.scope.sees(pod.namespace) and not pod.finished]
        context |= {
            "pool": pool_by_node(cluster)[name].name,
            "taints": [(taint, known(cluster, taint), spans.get(str(taint))) for taint in found.taints],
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
            "pods": nsmallest(_MOST_PODS, (pod.key for pod in pods)),
            "pod_count": len(pods),
            "findings": _findings(v, "Node", name),
        }
    elif not context["entries"]:
        raise Http404(f"There is no node {name} in this snapshot.")
    return v.render(request, "nodes/node.html", context)


@cluster_page
def taint(request: HttpRequest, v: Viewpoint, text: str) -> HttpResponse:
    cluster, wanted = v.cluster, Taint.from_text(text)
    if wanted.effect not in EFFECTS or not wanted.key:
        raise Http404("That is not a taint: it should read like dedicated=gpu:NoSchedule.")
    nodes = 0
    for each in taints_by_key(cluster).get(wanted.key, ()):
        if wanted in (each, without_timestamp(cluster, each)):
            nodes |= tainted(cluster)[each]
    context = _shared(v, [wanted], nodes, history.Filters(key=wanted.key, until=v.at))
    context |= {
        "subject": wanted,
        "entry": known(cluster, wanted),
        "pools": pools_in(cluster, nodes),
        "effect": GLOSSARY[wanted.effect],
    }
    return v.render(request, "nodes/taint.html", context)
