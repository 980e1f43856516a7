"""Whether a device meets a list of selectors."""

from functools import lru_cache

from msgspec import Struct

from scheduling.engine.indexes.devices.likeness import Answer, Failure, Traits, Unknown, as_seen_by
lazy from scheduling.engine.indexes.devices.cel import evaluate


class Unmet(Struct, frozen=True):
    expression: str
    trouble: Failure | Unknown | None  # None where it is simply false

    @property
    def is_unknown(self) -> bool:
        return isinstance(self.trouble, Unknown)


@lru_cache(maxsize=100_000)
def first_unmet(selectors: tuple[str, ...], traits: Traits) -> Unmet | None:
    """The selectors after it are never run."""
    for expression in selectors:
        answer = _answer(expression, as_seen_by(expression, traits))
        if answer is not True:
            return Unmet(expression, answer or None)
    return None


@lru_cache(maxsize=100_000)
def _answer(expression: str, traits: Traits) -> Answer:
    return evaluate(expression, traits)
