"""What is left of an object that cannot be read whole, so that one odd object never stops the rest."""

import json
from collections.abc import Callable
from typing import Any

from msgspec import Raw

from scheduling.sources.limits import LONGEST_NAME
from scheduling.sources.wire.common import disguised
from scheduling.sources.wire.decoding import without_depths

Parsed = dict[str, Any]

_KEPT_OF_A_LONG_NAME = 60
# Each part is tried along with all that was kept before it, so the work grows with the square of their number.
_MOST_PARTS_TRIED = 200


def salvage(raw: Raw, is_readable: Callable[[Parsed], bool]) -> tuple[Parsed, tuple[str, ...]]:
    """The object without the parts that cannot be read, and their paths, such as spec.taints."""
    item = _with_usable_names(without_depths(bytes(raw)))
    kept: Parsed = {}
    lost: list[str] = []

    def keep(holder: Parsed, key: str, value: Any, path: str) -> None:
        holder[key] = value
        if is_readable(kept):
            return
        can_be_split = isinstance(value, dict | list) and len(value) <= _MOST_PARTS_TRIED
        if can_be_split:
            holder[key] = type(value)()
        if not (can_be_split and is_readable(kept)):
            del holder[key]
            lost.append(path)
        elif isinstance(value, dict):
            for name, part in value.items():
                keep(holder[key], name, part, f"{path}.{name[:_KEPT_OF_A_LONG_NAME]}")
        else:
            # Half of a taint or a toleration would mean something else, so an entry stays whole or goes.
            for entry in value:
                holder[key].append(entry)
                if not is_readable(kept):
                    holder[key].pop()
            lost.append(path)

    for key, value in item.items():
        keep(kept, key, value, key)
    return kept, tuple(lost)


def _with_usable_names(text: bytes) -> Parsed:
    # Unlike msgspec, this takes a number of any size.
    item = json.loads(text, parse_int=lambda digits: int(digits[:100]))
    if not isinstance(item, dict):
        item = {}
    meta = item.get("metadata")
    if not isinstance(meta, dict) or len(meta) > _MOST_PARTS_TRIED:
        meta = item["metadata"] = {}
    _mend_names(meta, "name", "namespace")
    if not (meta.get("name") and isinstance(meta["name"], str)):
        meta["name"] = f"unnamed-{disguised(text.hex())}"
    _mend_names(item.get("spec"), "nodeName")
    owners = meta.get("ownerReferences")
    if isinstance(owners, list):
        for owner in owners:
            _mend_names(owner, "apiVersion", "kind", "name")
    return item


def _mend_names(holder: Any, *keys: str) -> None:
    """The same name is always mended in the same way, so a pod still finds its node and its owner."""
    if not isinstance(holder, dict):
        return
    for key in keys:
        name = holder.get(key)
        if isinstance(name, int | float):
            holder[key] = str(name)
        elif isinstance(name, str) and len(name.encode()) > LONGEST_NAME:
            holder[key] = f"{name[:_KEPT_OF_A_LONG_NAME]}...{disguised(name)}"
