"""What every stored part of an object has in common."""

from msgspec import Struct


class Record(Struct, frozen=True, omit_defaults=True, gc=False, forbid_unknown_fields=True):
    """Stored by field name. A name that it does not have is an error, so that no field falls back to its default."""


class Flaw(Record, frozen=True):
    """Why an object could not be read whole."""

    problem: str
    lost: tuple[str, ...] = ()  # the paths of the parts that are left out, such as spec.taints

    def touches(self, *paths: str) -> bool:
        """Whether any of these parts is missing, wholly or in part."""
        return any(_is_within(path, lost) or _is_within(lost, path) for path in paths for lost in self.lost)


class Resource(Record, frozen=True, kw_only=True):
    """What is kept of one Kubernetes object. With a flaw, it only stands in for one that could not be read."""

    flaw: Flaw | None = None


def _is_within(path: str, parent: str) -> bool:
    return path == parent or path.startswith(f"{parent}.")
