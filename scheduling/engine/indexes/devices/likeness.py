"""What selectors and constraints can tell of a device. Like devices share one answer."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from msgspec import Struct

from scheduling.engine.model.devices import Device
from scheduling.engine.model.taints import Taint

# An index that is anything but one plain string, such as [key] or ['uu' + 'id'].
_COMPUTED_INDEX = re.compile(r"""[\w)\]](?<!\bin)\s*+\[(?!\??\s*+('[^'\\]*+'|"[^"\\]*+")\s*+\])""")


class Traits(Struct, frozen=True, cache_hash=True):
    driver: str
    attributes: tuple[tuple[str, str | int | bool], ...] = ()
    versions: tuple[tuple[str, str], ...] = ()
    capacity: tuple[tuple[str, str], ...] = ()
    taints: tuple[Taint, ...] = ()  # those that block
    unmodelled: str = ""
    flags: tuple[str, ...] = ()  # the attributes that are booleans, which Python takes for 1 and 0

    def attribute(self, name: str) -> object:
        """For constraints: None where it lacks the attribute, and unequal where the types differ."""
        for key, value in self.attributes:
            if key == name:
                return type(value), value
        return dict(self.versions).get(name)


class Failure(Struct, frozen=True):
    """A selector's runtime error."""

    text: str


class Unknown(Struct, frozen=True):
    """Why podfit cannot run a selector."""

    text: str


Answer = bool | Failure | Unknown


def traits_of(driver: str, device: Device, taints: tuple[Taint, ...] = (), blanked: Collection[str] = ()) -> Traits:
    """A blanked attribute keeps its name and loses its value, so that serial numbers do not tell devices apart."""
    attributes = device.attributes.items()
    return Traits(
        driver,
        tuple([(name, "" if name in blanked else value) for name, value in attributes]),
        tuple(device.versions.items()),
        tuple(device.capacity.items()),
        taints,
        device.unmodelled,
        tuple([name for name, value in attributes if value is True or value is False]),
    )


def may_read(expressions: Iterable[str], attribute: str) -> bool:
    _, _, name = attribute.partition("/")
    return any(name in expression or _COMPUTED_INDEX.search(expression) for expression in expressions)


@lru_cache(maxsize=100_000)
def as_seen_by(expression: str, traits: Traits) -> Traits:
    """Without all that this selector cannot read."""
    attributes = [(name, value if may_read([expression], name) else "") for name, value in traits.attributes]
    return Traits(
        traits.driver, tuple(attributes), traits.versions, traits.capacity, (), traits.unmodelled, traits.flags
    )
