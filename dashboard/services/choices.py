"""Refuses a mistyped filter, whose empty answer would otherwise read as "nothing happened"."""

from collections.abc import Collection, Iterable
from datetime import datetime
from difflib import get_close_matches

from django.conf import settings

from dashboard.access.scope import Scope
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.growable import growable_pools
from scheduling.engine.indexes.node_index import taints_by_key
from scheduling.engine.indexes.pools import pools
from scheduling.engine.model.catalogue import look_up
from scheduling.engine.model.taints import EFFECTS, Taint
from scheduling.engine.wording import listing
from scheduling.models import StoredCluster
from scheduling.store.history import queries
from scheduling.store.snapshots import states

_MOST_NAMED = 12
_MOST_COMPARED = 5000
_LONGEST_ECHO = 100


def no_such(what: str, typed: str, choices: Iterable[str]) -> InputError:
    """Names the choices, the closest first."""
    typed = typed[:_LONGEST_ECHO]
    names = sorted(set(choices))
    if not names:
        return InputError(f"There is no {what} {typed!r}, nor any other.")
    by_lower_case = {name.lower(): name for name in names[:_MOST_COMPARED]}
    closest = [by_lower_case[match] for match in get_close_matches(typed.lower(), by_lower_case)]
    ordered = dict.fromkeys([*closest, *names])
    return InputError(f"There is no {what} {typed!r}: choose {listing(ordered, _MOST_NAMED, 'or')}.")


def check_choice(what: str, typed: str, choices: Collection[str]) -> None:
    if typed and typed not in choices:
        raise no_such(what, typed, choices)


def check_range(since: datetime | None, until: datetime | None) -> None:
    if since and until and since > until:
        raise InputError("The range ends before it starts: swap the two times.")


def check_filters(stored: StoredCluster, scope: Scope, filters: queries.Filters) -> None:
    """For filters that matched nothing. The cluster is loaded only for a name that the history does not have."""
    check_choice("effect", filters.effect, EFFECTS)
    check_choice("kind of change", filters.change, queries.CHANGES)
    check_range(filters.since, filters.until)
    if filters.action and not queries.actions(stored, queries.Filters(action=filters.action)).exists():
        raise InputError(f"There is no action {filters.action} in the history: it may be older than that is kept.")
    if filters.node and not queries.mentions(stored, node=filters.node):
        check_choice("node", filters.node, states.newest_state(stored).objects.nodes)
    if filters.pool and not queries.mentions(stored, pool=filters.pool):
        newest = states.newest_state(stored)
        check_choice("pool", filters.pool, {*pools(newest), *growable_pools(newest), *queries.tainted_pools(stored)})
    if filters.key and not _is_known_key(stored, filters.key):
        tainted = {*taints_by_key(states.newest_state(stored)), *queries.keys(stored)}
        check_choice("taint key", filters.key, tainted | queries.tolerated_keys(stored, scope.namespaces))


def _is_known_key(stored: StoredCluster, key: str) -> bool:
    # Whether any node has ever been unreachable is a fair question of a cluster where none has.
    is_catalogued = look_up(Taint(key, "", ""), settings.PODFIT_POLICY.known_taints) is not None
    return is_catalogued or queries.actions(stored, queries.Filters(key=key)).exists()
