"""Two times side by side."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from msgspec import Struct

from dashboard.services import caveats
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.times import INSTANT
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.entries import entries
from dashboard.views.forms import CompareForm
from scheduling.engine.model.taints import Taint
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.judging import judge
from scheduling.models import Action, Consequence
from scheduling.store.history import queries
from scheduling.store.snapshots.states import oldest_time

_MOST_ROWS = 100
_MOST_NAMES = 16
_MOST_ENTRIES = 10
_TEMPLATE = "history/compare.html"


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


class Standing(Struct):
    words: str
    fitting_nodes: int | None


@cluster_page
def compare(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    query = CompareForm.read(request.GET)
    since, until = query["since"], query["until"]
    oldest = oldest_time(scoped.stored)
    if not since:
        suggested = max(oldest, scoped.taken_at - timedelta(days=1))
        return render_page(request, scoped, _TEMPLATE, {"since": suggested, "until": until})

    context: dict[str, Any] = {"since": since, "until": until}
    first, last = sorted((since, until or scoped.at or timezone.now()))
    if first < oldest:
        context |= {"too_old": first, "oldest": oldest, "last": last if until and last > oldest else None}
        context |= _changes_between(scoped, queries.Filters(since=first + INSTANT, until=last))
        return render_page(request, scoped, _TEMPLATE, context)

    then = ScopedCluster(scoped.viewer, scoped.stored.slug, first)
    later = ScopedCluster(scoped.viewer, scoped.stored.slug, last)
    # With no second time, the newest snapshot is what was asked for, unless a live cluster has left it behind.
    sides = (then, later) if until or scoped.is_live else (then,)
    context |= {"then": then, "later": later, "unseen": [side for side in sides if side.misses_its_time]}
    if then.number != later.number:
        between = queries.Filters(since=then.taken_at + INSTANT, until=later.taken_at)
        context |= _changes_between(scoped, between)
        context |= _differences(then, later, between, shows_all=query["all"])
    return render_page(request, scoped, _TEMPLATE, context)


def _changes_between(scoped: ScopedCluster, between: queries.Filters) -> dict[str, Any]:
    actions = list(queries.actions(scoped.stored, between)[: _MOST_ENTRIES + 1])
    return {
        "between": between,
        "entries": entries(scoped, actions[:_MOST_ENTRIES]),
        "has_more_entries": len(actions) > _MOST_ENTRIES,
    }


def _differences(
    then: ScopedCluster, later: ScopedCluster, between: queries.Filters, *, shows_all: bool
) -> dict[str, Any]:
    old, new = then.cluster.objects.nodes, later.cluster.objects.nodes
    joined = sorted(new.keys() - old.keys())
    left = sorted(old.keys() - new.keys())
    replaced = sorted(name for name in old.keys() & new.keys() if old[name].uid != new[name].uid)
    retainted = _retainted(then, later, between)
    turned = _turned(then, later, queries.actions(then.stored, between))

    longest_names = max(map(len, [joined, left, replaced, *retainted.values()]))
    is_long = max(len(retainted), len(turned)) > _MOST_ROWS or longest_names > _MOST_NAMES
    most_rows = None if shows_all else _MOST_ROWS
    return {
        "is_compared": True,
        "caveats": list(dict.fromkeys(caveats.of_objects(then) + caveats.of_objects(later))),
        "retainted": list(retainted.items())[:most_rows],
        "turned": [_turn(then, later, key) for key in turned[:most_rows]],
        "turned_count": len(turned),
        "joined": joined,
        "left": left,
        "replaced": replaced,
        "most_names": longest_names if shows_all else _MOST_NAMES,
        "is_cut": is_long and not shows_all,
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
            change = Retainted(
                removed=tuple(sorted(had - has - lacks)), added=tuple(sorted(has - had)), lost=tuple(sorted(lacks))
            )
            nodes[change].append(name)
    return nodes


def _turned(then: ScopedCluster, later: ScopedCluster, actions: QuerySet[Action]) -> list[str]:
    """The workloads whose trouble differs, and those that the entries between name, which may have no pod to show."""
    troubled = [key for key in {**later.trouble, **then.trouble} if then.trouble.get(key) != later.trouble.get(key)]
    consequences = then.scope.narrow(Consequence.objects.filter(action__in=actions.order_by()))
    named = consequences.order_by("workload").values_list("workload", flat=True).distinct()
    moved: set[str] = set()
    for shifts in actions.filter(shift_count__gt=0).values_list("shifts", flat=True):
        moved.update(filter(then.scope.sees_key, shifts))
    return list(dict.fromkeys([*troubled, *named, *sorted(moved)]))


def _turn(then: ScopedCluster, later: ScopedCluster, key: str) -> Turn:
    before, after = _standing(then, key), _standing(later, key)
    return Turn(key, was=before.words, became=after.words, fitted=before.fitting_nodes, fits=after.fitting_nodes)


def _standing(scoped: ScopedCluster, key: str) -> Standing:
    workload = workloads(scoped.cluster).get(key)
    if not workload:
        return Standing("absent", None)
    fits = min((judged.evaluation.fits.bit_count() for judged in judge(scoped.cluster, workload)), default=None)
    if trouble := scoped.trouble.get(key):
        return Standing(trouble, fits)
    return Standing("no node fits" if fits == 0 else "no trouble", fits)
