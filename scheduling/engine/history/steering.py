"""What steers a workload's pods: its tolerations, selectors and affinity, and how two sets of them differ."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.objects import PodShape, PodTerm, Spread
from scheduling.engine.model.records import Record
from scheduling.engine.model.selectors import Selector
from scheduling.engine.model.taints import Toleration
from scheduling.engine.wording import listing
from scheduling.engine.workloads.differences import differences

# Every release has read these, so no upgrade of podfit looks like a change to them.
_RULES = ("node_selector", "node_terms", "affinity", "anti_affinity", "spread")


class TolerationDifference(Struct, frozen=True):
    change: Literal["added", "removed", "changed"]
    toleration: Toleration
    previous: Toleration | None = None


class SteeringChange(Record, frozen=True):
    """It is stored. Each side holds its steering alone."""

    before: PodShape
    after: PodShape
    clauses: tuple[str, ...]  # such as "no longer tolerates gpu=true:NoSchedule"

    @property
    def tolerations(self) -> list[TolerationDifference]:
        return list(_toleration_differences(self.before, self.after))

    def undone(self, shape: PodShape) -> PodShape:
        """The shape with just this change taken back. Whatever else it has gained since stays."""
        tolerations = _swapped(shape.tolerations, self.after.tolerations, self.before.tolerations)
        shape = replace(shape, tolerations=tolerations)
        for rule in _RULES:
            old, new = getattr(self.before, rule), getattr(self.after, rule)
            if old != new:
                # Node terms are alternatives, so only the whole list has a meaning.
                restored = old if rule == "node_terms" else _swapped(getattr(shape, rule), new, old)
                shape = replace(shape, **{rule: restored})
        return shape


def _swapped[T](present: tuple[T, ...], new: tuple[T, ...], old: tuple[T, ...]) -> tuple[T, ...]:
    kept = [item for item in map(_plain, present) if item in old or item not in new]
    return (*kept, *(item for item in old if item not in new and item not in kept))


def _plain[T](item: T) -> T:
    """A toleration with no operator means Equal."""
    return replace(item, operator="Equal") if isinstance(item, Toleration) and not item.operator else item


def plain_tolerations(shape: PodShape) -> tuple[Toleration, ...]:
    return tuple(dict.fromkeys(map(_plain, shape.tolerations)))


def steering_of(shape: PodShape) -> PodShape:
    rules = {rule: getattr(shape, rule) for rule in _RULES}
    return PodShape(shape.namespace, tolerations=plain_tolerations(shape), **rules)


def steering_change(old: PodShape, new: PodShape) -> SteeringChange | None:
    changed = [rule for rule in _RULES if _meaning(old, rule) != _meaning(new, rule)]
    before, after = steering_of(old), steering_of(new)
    clauses = list(_toleration_clauses(before, after))
    for rule in changed:
        in_words = differences(_only(before, rule), _only(after, rule))
        clauses += in_words or ["looks for other pods in other namespaces"]
    return SteeringChange(before, after, tuple(clauses)) if clauses else None


def _only(shape: PodShape, rule: str) -> PodShape:
    return PodShape(shape.namespace, **{rule: getattr(shape, rule)})


def _meaning(shape: PodShape, rule: str) -> frozenset[object]:
    """Equal for two ways to write the same rule."""
    items = getattr(shape, rule) or ()
    if rule == "node_selector":
        return frozenset(items)
    if rule == "node_terms":
        return frozenset(_unordered(term.match_expressions + term.match_fields, {}) for term in items)
    return frozenset(_meaning_of_term(term, shape.labels) for term in items)


def _meaning_of_term(term: PodTerm | Spread, labels: Mapping[str, str]) -> object:
    selector = None if term.selector is None else _unordered(term.selector, labels)
    if isinstance(term, Spread):
        return selector, replace(term, selector=None, position_beside_twin=None)
    return selector, replace(term, selector=None)


def _unordered(selector: Selector, own_labels: Mapping[str, str]) -> frozenset[object]:
    """A term that asks for the pod's own label, as matchLabelKeys does, means the same in every revision."""
    return frozenset(
        (each.key, each.operator, None if each.values == (own_labels.get(each.key),) else frozenset(each.values))
        for each in selector
    )


def _toleration_differences(before: PodShape, after: PodShape) -> Iterator[TolerationDifference]:
    """A removed and an added toleration with one key are one change. Those that share an effect are paired first."""
    removed = [toleration for toleration in before.tolerations if toleration not in after.tolerations]
    added = [toleration for toleration in after.tolerations if toleration not in before.tolerations]
    for needs_same_effect in (True, False):
        for new in list(added):
            alike = (old for old in removed if old.key == new.key)
            if previous := next((old for old in alike if old.effect == new.effect or not needs_same_effect), None):
                removed.remove(previous)
                added.remove(new)
                yield TolerationDifference("changed", new, previous)
    yield from (TolerationDifference("removed", toleration) for toleration in removed)
    yield from (TolerationDifference("added", toleration) for toleration in added)


def _toleration_clauses(before: PodShape, after: PodShape) -> Iterator[str]:
    found = list(_toleration_differences(before, after))
    if removed := listing(str(each.toleration) for each in found if each.change == "removed"):
        yield f"no longer tolerates {removed}"
    yield from (f"tolerates {each.toleration} instead of {each.previous}" for each in found if each.previous)
    if added := listing(str(each.toleration) for each in found if each.change == "added"):
        yield f"tolerates {added}"
