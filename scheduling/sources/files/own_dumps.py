"""The file that `podfit dump` writes: a cluster as podfit would store it, in JSON.

Its objects are the stored structs, which only ever gain fields, so every later version reads it.
"""

import re

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.model.delta import Facts, Objects
from scheduling.sources.wire.common import check_length, without_nuls
from scheduling.sources.wire.kinds import KINDS, with_later_kinds_unknown

_API_VERSION = "podfit/1"
_START = re.compile(rb'\s*+\{\s*+"apiVersion"\s*+:\s*+"podfit/')


class OwnDump(Struct, rename="camel"):
    api_version: str
    kind: str
    kinds: tuple[str, ...]  # each was read, unless the facts say why not
    facts: Facts
    objects: Objects


def write_own_dump(objects: Objects, facts: Facts) -> bytes:
    """A context's name means nothing on the machine where the file is read."""
    dump = OwnDump(_API_VERSION, "Dump", tuple(KINDS), replace(facts, context=""), objects)
    return msgspec.json.encode(dump) + b"\n"


def is_own_dump(data: bytes) -> bool:
    return bool(_START.match(data))


def read_own_dump(data: bytes) -> tuple[Objects, Facts]:
    try:
        dump = without_nuls(msgspec.json.decode(data, type=OwnDump))
        msgspec.msgpack.encode(dump)
    except msgspec.ValidationError as error:
        raise InputError(f"it was edited, or written by a newer podfit ({str(error)[:200]})") from error
    except (msgspec.DecodeError, UnicodeError, OverflowError) as error:
        raise InputError("it was written by podfit dump, but is cut short or damaged") from error
    if dump.api_version != _API_VERSION:
        raise InputError("it was written by a newer podfit")
    if not _is_consistent(dump.objects):
        raise InputError("it was edited: its objects' names do not agree with one another")
    return dump.objects, with_later_kinds_unknown(replace(dump.facts, context=""), dump.kinds)


def _is_consistent(objects: Objects) -> bool:
    for node in objects.nodes.values():
        check_length("a node's name or uid", node.name, node.uid)
    for pod in objects.pods.values():
        check_length("a pod's name", pod.name, pod.namespace)
    for controller in objects.controllers.values():
        check_length("a workload's name", controller.name, controller.namespace)
    return (
        all(name == node.name for name, node in objects.nodes.items())
        and all(key == pod.key and pod.shape in objects.shapes for key, pod in objects.pods.items())
        and all(key == controller.key for key, controller in objects.controllers.items())
    )
