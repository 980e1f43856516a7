"""What the look ahead could not cover."""

from msgspec import Struct


class BlindSpot(Struct, frozen=True):
    namespace: str  # "" where it bears on every namespace
    clause: str
