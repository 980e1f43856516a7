"""The one door by which objects come in, from a list, a watch or a file."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.model import admission as admission_model
from scheduling.engine.model import controllers as controllers_model
from scheduling.engine.model import objects, records
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.records import Flaw
from scheduling.sources.limits import LONGEST_UID
from scheduling.sources.wire.common import Metadata, Object, check_length, without_nuls
from scheduling.sources.wire.decoding import UNDECODABLE, decode_parsed, describe, without_depths
from scheduling.sources.wire.kinds import KINDS, Kind
from scheduling.sources.wire.pods import Pod, PodReader
from scheduling.sources.wire.stand_ins import Parsed, salvage

Progress = Callable[[str], None]

_DECODERS = {name: msgspec.json.Decoder(kind.wire) for name, kind in KINDS.items()}


def decode(kind: Kind, raw: Raw) -> Object:
    try:
        return _DECODERS[kind.name].decode(raw)
    except msgspec.ValidationError, RecursionError:
        return _decode_oddity(kind, bytes(raw))


def _decode_oddity(kind: Kind, text: bytes) -> Object:
    """Nulls, odd times and deep nesting are rare enough to be worth a second pass."""
    try:
        return decode_parsed(kind.wire, msgspec.json.decode(text))
    except RecursionError:
        return decode_parsed(kind.wire, msgspec.json.decode(without_depths(text)))


def convert[T](reader: Callable[[Any], T], item: Object) -> T:
    """The engine's form of an object, as the store can hold it."""
    try:
        converted = reader(item)
        # A pod's numbers have been through this already, for its shape's digest.
        if not isinstance(item, Pod):
            msgspec.msgpack.encode(converted)
        return without_nuls(converted)
    except OverflowError as error:
        raise InputError("a number is too large") from error


class Intake:
    def __init__(self) -> None:
        self.objects = Objects()
        self._pods = PodReader(self.objects.shapes)

    def add(self, kind: Kind, item: Object) -> None:
        meta = item.metadata
        if kind.convert:
            check_length("its name", meta.name, meta.namespace)
            if len(meta.uid) > LONGEST_UID:
                raise InputError(f"its uid is longer than {LONGEST_UID} characters")
        self._put(kind, meta, convert(kind.convert or self._pods.read, item))

    def add_stand_in(self, kind: Kind, salvaged: Object, flaw: Flaw) -> None:
        """It is filed where the object itself would be, so a later version or a delete replaces it."""
        scratch = Intake()
        scratch.add(kind, salvaged)
        flaw = without_nuls(flaw)
        for record in scratch.objects.table(kind.table).values():
            if isinstance(record, objects.Pod):
                shape = replace(scratch.objects.shapes[record.shape], flaw=flaw)
                self.objects.shapes[shape.digest()] = shape
                self._put(kind, salvaged.metadata, replace(record, shape=shape.digest()))
            else:
                self._put(kind, salvaged.metadata, _with_flaw(kind, record, flaw))

    def _put(self, kind: Kind, meta: Metadata, record: object) -> None:
        if record is not None:
            self.objects.table(kind.table)[kind.key(meta).replace("\0", "\ufffd")] = record


def _with_flaw(kind: Kind, record: records.Resource, flaw: Flaw) -> records.Resource:
    if isinstance(record, controllers_model.Controller) and (record.template or not record.is_a_link):
        template = record.template or objects.PodShape(record.namespace)
        record = replace(record, template=replace(template, flaw=flaw))
    if isinstance(record, admission_model.Webhook):
        record = replace(record, mutates_pods=True)
    return replace(record, flaw=flaw)


def read_in_part(kind: Kind, raw: Raw, problem: str) -> tuple[Object, Flaw]:
    """For an object that cannot be read whole."""

    def is_readable(parsed: Parsed) -> bool:
        try:
            Intake().add(kind, decode(kind, Raw(msgspec.json.encode(parsed))))
        except UNDECODABLE:
            return False
        return True

    kept, lost = salvage(raw, is_readable)
    return decode(kind, Raw(msgspec.json.encode(kept))), Flaw(problem, lost)


def add_or_salvage(intake: Intake, kind: Kind, raw: Raw) -> Metadata:
    try:
        item = decode(kind, raw)
        intake.add(kind, item)
    except UNDECODABLE as error:
        item, flaw = read_in_part(kind, raw, describe(error))
        intake.add_stand_in(kind, item, flaw)
    return item.metadata
