"""Two times side by side."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from msgspec import Struct

from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from dashboard.services.times import INSTANT, page_time
from dashboard.views.entries import entries
from scheduling.engine.model.taints import Taint
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.judging import judge
from scheduling.models import Action, Consequence, Gap
from scheduling.store.history import queries
from scheduling.store.snapshots.states import oldest_time

_ROWS, _NAMES, _ENTRIES = 100, 16, 10
_FINE, _NO_NODE, _ABSENT = "no trouble", "no node fits", "absent"


class Retainted(Struct, frozen=True):
    removed: tuple[Taint, ...] = ()
    added: tuple[Taint, ...] = ()
    lost: tuple[Taint, ...] = ()


class Turn(Struct):
    """How a workload stood at each time."""

    key: str
    was: str
    became: str
    fitted: int | None  # nodes, where the workload existed
    fits: int | None


@cluster_page
def compare(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    since, until = page_time(request.GET, "since"), page_time(request.GET, "until")
    oldest = oldest_time(scoped.stored)
    context: dict[str, Any] = {"since": since or max(oldest, scoped.taken_at - timedelta(days=1)), "until": until}
    if not since:
        return scoped.render(request, "history/compare.html", context)
    first, last = sorted((since, until or scoped.at or timezone.now()))
    if first < oldest:
        context |= {"too_old": first, "oldest": oldest, "last": last if until and last > oldest else None}
        context |= _changes_between(scoped, queries.Filters(since=first + INSTANT, until=last))
        return scoped.render(request, "history/compare.html", context)
    then, later = (
        ScopedCluster(scoped.viewer, scoped.stored.slug, first),
        ScopedCluster(scoped.viewer, scoped.stored.slug, last),
    )
    # With no second time, the newest snapshot is what was asked for, unless a live cluster has left it behind.
    sides = (then, later) if until or scoped.is_live else (then,)
    context |= {"then": then, "later": later, "unseen": [side for side in sides if _is_unseen(side)]}
    if then.number != later.number:
        between = queries.Filters(since=then.taken_at + INSTANT, until=later.taken_at)
        context |= _changes_between(scoped, between) | _differences(request, then, later, between)
    return scoped.render(request, "history/compare.html", context)


def _is_unseen(side: ScopedCluster) -> bool:
    """Whether podfit was not watching at the time asked for, so that an earlier snapshot stands in."""
    gaps = Gap.objects.filter(cluster=side.stored, start__lt=side.at, end__gt=side.at)
    return side.misses_its_time or gaps.exists()


def _changes_between(scoped: ScopedCluster, between: queries.Filters) -> dict[str, Any]:
    found = list(queries.actions(scoped.stored, between)[: _ENTRIES + 1])
    return {"between": between, "entries": entries(scoped, found[:_ENTRIES]), "has_more_entries": len(found) > _ENTRIES}


def _differences(
    request: HttpRequest, then: ScopedCluster, later: ScopedCluster, between: queries.Filters
) -> dict[str, Any]:
    old, new = then.cluster.objects.nodes, later.cluster.objects.nodes
    retainted = list(_retainted(then, later, between).items())
    keys = _turned(then, later, queries.actions(then.stored, between))
    joined, left = sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys())
    replaced = sorted(name for name in old.keys() & new.keys() if old[name].uid != new[name].uid)
    longest_names = max(map(len, (joined, left, replaced, *(names for _, names in retainted))))
    shows_all = bool(request.GET.get("all"))
    rows = None if shows_all else _ROWS
    return {
        "is_compared": True,
        "retainted": retainted[:rows],
        "turned": [_turn(then, later, key) for key in keys[:rows]],
        "turned_count": len(keys),
        "joined": joined,
        "left": left,
        "replaced": replaced,
        "most_names": longest_names if shows_all else _NAMES,
        "is_cut": not shows_all and (max(len(retainted), len(keys)) > _ROWS or longest_names > _NAMES),
    }


def _retainted(then: ScopedCluster, later: ScopedCluster, between: queries.Filters) -> dict[Retainted, list[str]]:
    """The nodes, by how their taints differ. A node that joined is measured against what it should have had."""
    old, new = then.cluster.objects.nodes, later.cluster.objects.nodes
    lost: dict[str, set[Taint]] = defaultdict(set)
    for name, text in queries.changes(then.stored, between).filter(change="lost").values_list("node", "taint"):
        lost[name].add(Taint.from_text(text))
    nodes = defaultdict(list)
    for name in sorted(new):
        has = set(new[name].taints)
        had = set(old[name].taints) if name in old else has
        lacks = lost[name] - has
        if lacks or had != has:
            change = Retainted(tuple(sorted(had - has - lacks)), tuple(sorted(has - had)), tuple(sorted(lacks)))
            nodes[change].append(name)
    return nodes


def _turned(then: ScopedCluster, later: ScopedCluster, actions: QuerySet[Action]) -> list[str]:
    """The workloads whose trouble differs, and those that the entries between name, which may have no pod to show."""
    troubled = [key for key in {**later.trouble, **then.trouble} if then.trouble.get(key) != later.trouble.get(key)]
    consequences = then.scope.narrow(Consequence.objects.filter(action__in=actions.order_by()))
    named = consequences.order_by("workload").values_list("workload", flat=True).distinct()
    moved = {key for shifts in actions.filter(shift_count__gt=0).values_list("shifts", flat=True) for key in shifts}
    return list(dict.fromkeys([*troubled, *named, *filter(then.scope.sees_key, sorted(moved))]))


def _turn(then: ScopedCluster, later: ScopedCluster, key: str) -> Turn:
    was, fitted = _standing(then, key)
    became, fits = _standing(later, key)
    return Turn(key, was, became, fitted, fits)


def _standing(scoped: ScopedCluster, key: str) -> tuple[str, int | None]:
    workload: Workload | None = workloads(scoped.cluster).get(key)
    if not workload:
        return _ABSENT, None
    fits = min((each.evaluation.fits.bit_count() for each in judge(scoped.cluster, workload)), default=None)
    return scoped.trouble.get(key) or (_NO_NODE if fits == 0 else _FINE), fits
