"""The difference between a state in memory and a stored one, found without decoding the objects that they share."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec import Raw, Struct, msgpack

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.store import codec
from scheduling.store.snapshots.bodies import decode_delta

# Each table's objects, still encoded.
_Tables = dict[str, dict[str, Raw]]
_STORED_NAME = dict(zip(Objects.__struct_fields__, Objects.__struct_encode_fields__, strict=True))


class _EncodedBody(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """`bodies.Body`, with its tables under their stored names."""

    put: _Tables = {}
    gone: dict[str, list[str]] = {}
    facts: dict[str, Any] | None = None
    kinds: tuple[str, ...] | None = None


def delta_from(base: Cluster, bodies: Iterable[bytes], changes_since: list[bytes] | None) -> Delta:
    """The first body is a whole snapshot's, and the others follow it.

    `changes_since` lead on from there to the base. Where they are known, only what they name is compared.
    """
    wanted = _replayed(bodies)
    named = None if changes_since is None else _keys_named(changes_since)
    gone = {}
    for name, stored_name in _STORED_NAME.items():
        held = base.objects.table(name)
        encoded = wanted.put.get(stored_name, {})
        if name == "shapes":  # a key is its content's digest, and a cluster drops unused ones by itself
            wanted.put[stored_name] = {key: raw for key, raw in encoded.items() if key not in held}
            continue
        if named is not None:
            encoded = {key: encoded[key] for key in named[stored_name] if key in encoded}
            held = {key: held[key] for key in named[stored_name] if key in held}
        wanted.put[stored_name] = _differing(encoded, held)
        if missing := [key for key in held if key not in encoded]:
            gone[name] = missing
    delta = decode_delta(codec.encode(wanted))
    used_shapes = {pod.shape for pod in delta.put.pods.values()}
    delta.put.shapes = {key: shape for key, shape in delta.put.shapes.items() if key in used_shapes}
    return Delta(delta.put, gone, None if delta.facts == base.facts else delta.facts)


def _replayed(bodies: Iterable[bytes]) -> _EncodedBody:
    first, *later = (codec.decode(body, _EncodedBody) for body in bodies)
    tables: _Tables = defaultdict(dict, first.put)
    last_with_facts = first
    for body in later:
        for name, keys in body.gone.items():
            for key in keys:
                tables[_STORED_NAME.get(name, name)].pop(key, None)
        for name, table in body.put.items():
            tables[name].update(table)
        if body.facts is not None:
            last_with_facts = body
    return _EncodedBody(dict(tables), facts=last_with_facts.facts, kinds=last_with_facts.kinds)


def _keys_named(bodies: list[bytes]) -> dict[str, list[str]]:
    """By the table's stored name."""
    keys: dict[str, list[str]] = defaultdict(list)
    for body in bodies:
        change = codec.decode(body, _EncodedBody)
        for name, table in (*change.put.items(), *change.gone.items()):
            keys[_STORED_NAME.get(name, name)] += table
    return keys


def _differing(encoded: dict[str, Raw], held: dict[str, Any]) -> dict[str, Raw]:
    """Equal bytes are equal objects, and encoding is several times quicker than decoding."""
    encode = msgpack.Encoder().encode
    return {key: raw for key, raw in encoded.items() if Raw(encode(held.get(key))) != raw}
