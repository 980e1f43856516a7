"""Every field of every stored body, as lines that name no class, so that a class can be renamed or moved."""

import msgspec
from msgspec import inspect


def layout(name, stored_type):
    """Such as `snapshot.put.pods{}.node: str = ""`. A Literal has a line for each of its values."""
    return set(_lines(name, inspect.type_info(stored_type), ""))


def _lines(path, info, default):
    match info:
        case inspect.StructType():
            yield f"{path}: struct{default}"
            for field in info.fields:
                yield from _lines(f"{path}.{field.encode_name}", field.type, _default(field))
        case inspect.DictType():
            yield f"{path}: map{default}"
            yield from _lines(f"{path}{{}}", info.value_type, "")
        case inspect.CollectionType():
            yield f"{path}: array{default}"
            yield from _lines(f"{path}[]", info.item_type, "")
        case inspect.TupleType():
            for position, item in enumerate(info.item_types):
                yield from _lines(f"{path}[{position}]", item, "")
        case inspect.UnionType():
            for choice in info.types:
                yield from _lines(path, choice, default)
        case inspect.LiteralType():
            for value in info.values:
                yield f"{path}: {value!r}{default}"
        case _:
            yield f"{path}: {type(info).__name__.removesuffix('Type').lower()}{default}"


def _default(field):
    """A body leaves out a field that has its default, so the default is part of what the body means."""
    if field.required:
        return ""
    value = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    return f" = {msgspec.json.encode(value).decode()}"
