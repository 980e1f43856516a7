"""Looks a taint up in a team's own catalogue and in the built-in one."""

from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from msgspec.structs import asdict, replace

from scheduling.engine.model.known_taints import BUILT_IN, CONTROL_PLANE_KEYS, KnownTaint, start_up
from scheduling.engine.model.taints import Taint

__all__ = ["BUILT_IN", "CONTROL_PLANE_KEYS", "KnownTaint", "OwnEntry", "look_up", "start_up"]


class OwnEntry(KnownTaint, frozen=True):
    """An entry of a team's catalogue."""

    stated: frozenset[str] = frozenset()  # the fields that its file sets, even if only to their default

    def overrides(self) -> dict[str, Any]:
        blank = asdict(KnownTaint(""))
        values = {name: getattr(self, name) for name in blank}
        return {name: value for name, value in values.items() if name in self.stated or value != blank[name]}


@lru_cache(maxsize=16384)
def look_up(taint: Taint, own_entries: tuple[OwnEntry, ...] = ()) -> KnownTaint | None:
    """A team's own entry fills in or overrides the fields that it sets."""
    own_entry = _first_covering(taint, own_entries)
    built_in = _first_covering(taint, BUILT_IN)
    if own_entry is None:
        return built_in
    overrides = own_entry.overrides()
    # All that a transient entry says, such as "wait for it", is untrue of a taint that the team says will stay.
    if built_in is None or (built_in.transient and overrides.get("transient") is False):
        return KnownTaint(**overrides)
    return replace(built_in, **overrides)


def _first_covering[Entry: KnownTaint](taint: Taint, entries: tuple[Entry, ...]) -> Entry | None:
    for entry in entries:
        if fnmatchcase(taint.key, entry.key) and entry.value in ("", taint.value):
            return entry
    return None
