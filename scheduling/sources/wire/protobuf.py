"""Kubernetes' protobuf, read into the structs that its JSON is read into.

The schema is made from the numbers in their annotations, so it holds only what podfit reads. Two numbers are a path:
the field lies in a message that JSON shows inline.
"""

from collections.abc import Callable, Container
from datetime import UTC, datetime
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

import msgspec
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import Message

from scheduling.engine.model.selectors import NodeTerm, Requirement
from scheduling.engine.model.taints import Toleration
from scheduling.sources.wire.common import Annotations, Numbered, Quantity

Field = tuple[type, str]  # a struct, and the name of one of its fields
_Read = Callable[[Any], Any]

# The engine's own structs, which know nothing of protobuf.
_NUMBERED_IN_ORDER = (NodeTerm, Requirement, Toleration)
_MOST_REMEMBERED = 5000


class _Type(NamedTuple):
    code: FieldDescriptorProto.Type.ValueType
    read: _Read
    message_name: str = ""
    is_repeated: bool = False


class Declared(NamedTuple):
    name: str
    type: Any
    path: tuple[int, ...]  # empty where only JSON has it
    numbered: Numbered | None


def text(raw: bytes) -> str:
    """The API server does not check that it is UTF-8, and mends it in JSON like this."""
    return raw.decode(errors="replace")


def time_of(message: Any) -> datetime | None:
    try:
        return datetime.fromtimestamp(message.seconds, UTC) if message.seconds else None
    except ValueError, OverflowError, OSError:
        return None


_TEXT = _Type(FieldDescriptorProto.TYPE_BYTES, text)
_INTEGER = _Type(FieldDescriptorProto.TYPE_INT64, int)
_SCALARS = {str: _TEXT, int: _INTEGER, bool: _Type(FieldDescriptorProto.TYPE_BOOL, bool)}


def declared_fields(struct: type, numbered: Numbered | None = None) -> list[Declared]:
    fields = []
    hints = get_type_hints(struct, include_extras=True)
    for position, field in enumerate(msgspec.structs.fields(struct), 1):
        hint, *notes = get_args(hints[field.name]) if get_origin(hints[field.name]) is Annotated else [field.type]
        path = tuple(note for note in notes if isinstance(note, int))
        if numbered and field.name in numbered.numbers:
            path = (numbered.numbers[field.name],)
        if struct in _NUMBERED_IN_ORDER:
            path = (position,)
        of_its_fields = next((note for note in notes if isinstance(note, Numbered)), None)
        fields.append(Declared(field.name, hint, path, of_its_fields))
    return fields


class Schema:
    """Of a struct and all that it holds. A message has its fields under the struct's names."""

    def __init__(self, struct: type, *, without: Container[Field] = (), only: Container[Field] | None = None) -> None:
        self._file = FileDescriptorProto(name="podfit.proto")
        self._is_wanted: Callable[[Field], bool] = lambda field: field not in without and (not only or field in only)
        root = self._struct(struct, None)
        pool = descriptor_pool.DescriptorPool()
        pool.Add(self._file)
        self.parse: Callable[[bytes], Any] = message_factory.GetMessageClass(
            pool.FindMessageTypeByName(root.message_name)
        ).FromString
        self.read = root.read

    def _message(self, fields: dict[int, tuple[str, _Type]], read: _Read) -> _Type:
        message = self._file.message_type.add(name=f"Message{len(self._file.message_type)}")
        for number, (name, held) in fields.items():
            label = FieldDescriptorProto.LABEL_REPEATED if held.is_repeated else FieldDescriptorProto.LABEL_OPTIONAL
            message.field.add(
                name=name, number=number, label=label, type=held.code, type_name=held.message_name or None
            )
        return _Type(FieldDescriptorProto.TYPE_MESSAGE, read, message.name)

    def _struct(self, struct: type, numbered: Numbered | None) -> _Type:
        direct: dict[int, tuple[str, _Type]] = {}
        inline: dict[int, dict[int, tuple[str, _Type]]] = {}
        for field in declared_fields(struct, numbered):
            if field.path and self._is_wanted((struct, field.name)):
                holder = inline.setdefault(field.path[0], {}) if len(field.path) > 1 else direct
                holder[field.path[-1]] = field.name, self._type(field.type, field.numbered)
        for number, fields in inline.items():
            direct[number] = f"inline_{number}", self._message(fields, _reader_of_fields(fields))
        read_fields = _reader_of_fields(direct)
        inline_names = [direct[number][0] for number in inline]

        def read(message: Message) -> object:
            values = read_fields(message)
            for name in inline_names:
                values |= values.pop(name, {})
            return struct(**values)

        return self._message(direct, read)

    def _type(self, hint: Any, numbered: Numbered | None = None) -> _Type:
        origin, arguments = get_origin(hint), get_args(hint)
        if hint in _SCALARS:
            return _SCALARS[hint]
        if hint == Quantity:
            return self._message({1: ("text", _TEXT)}, lambda message: text(message.text))
        if hint is datetime:
            return self._message({1: ("seconds", _INTEGER)}, time_of)
        if hint is msgspec.Raw:  # a time that is left as JSON
            return self._type(datetime)._replace(read=lambda time: msgspec.Raw(msgspec.json.encode(time_of(time))))
        if hint is Annotations:
            entries = self._map(str)
            return entries._replace(read=lambda items: msgspec.convert(entries.read(items), Annotations))
        if origin is UnionType:
            [present] = [argument for argument in arguments if argument is not NoneType]
            return self._type(present, numbered)
        if origin is dict:
            return self._map(arguments[1])
        if origin in (tuple, list):
            return self._repeated(origin, self._type(arguments[0]))
        return self._struct(hint, numbered)

    def _map(self, hint_of_values: Any) -> _Type:
        value = self._type(hint_of_values)
        read_value = value.read

        def read(entries: list[Any]) -> dict[str, object]:
            return {text(entry.key): read_value(entry.value) for entry in entries}

        return self._message({1: ("key", _TEXT), 2: ("value", value)}, read)._replace(is_repeated=True)

    @staticmethod
    def _repeated(collection: type, item: _Type) -> _Type:
        read_item = _remembering(item.read) if item.message_name else item.read
        return item._replace(read=lambda items: collection(map(read_item, items)), is_repeated=True)


def _reader_of_fields(fields: dict[int, tuple[str, _Type]]) -> Callable[[Message], dict[str, Any]]:
    readers = {number: (name, held.read) for number, (name, held) in fields.items()}

    def read(message: Message) -> dict[str, Any]:
        values = {}
        for field, value in message.ListFields():
            name, read_value = readers[field.number]
            values[name] = read_value(value)
        return values

    return read


def _remembering(read: _Read) -> _Read:
    """Containers, tolerations and conditions recur in pod after pod, and no reader changes one."""
    known: dict[bytes, object] = {}

    def read_once(message: Message) -> object:
        key = message.SerializeToString()
        if (struct := known.get(key)) is None:
            if len(known) > _MOST_REMEMBERED:
                known.clear()
            struct = known[key] = read(message)
        return struct

    return read_once
