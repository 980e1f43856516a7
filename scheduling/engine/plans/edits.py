"""Changes of taints and labels, as a step writes them."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.model.objects import Node
from scheduling.engine.model.selectors import LABEL_KEY, LABEL_VALUE
from scheduling.engine.model.taints import Taint, parse_taint
from scheduling.engine.plans.steps import LabelChanges


class TaintChanges(Struct, frozen=True):
    added: tuple[Taint, ...] = ()
    removed: tuple[Taint, ...] = ()  # one with no effect stands for every effect

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> TaintChanges:
        added = [parse_taint(text) for text in arguments if not text.endswith("-")]
        removed = [parse_taint(text.removesuffix("-"), needs_effect=False) for text in arguments if text.endswith("-")]
        for position, taint in enumerate(added):
            if any(names(other, taint) for other in [*added[:position], *removed]):
                raise InputError(f"The taint {taint.key}:{taint.effect} is named twice, which kubectl refuses.")
        return cls(tuple(added), tuple(removed))

    def applied_to(self, node: Node) -> Node:
        """The very same node, where nothing changes."""
        replaced = (*self.added, *self.removed)
        kept = [taint for taint in node.taints if not any(names(named, taint) for named in replaced)]
        taints = (*self.added, *kept)
        return node if set(taints) == set(node.taints) else replace(node, taints=taints)


def names(named: Taint, taint: Taint) -> bool:
    """kubectl goes by key and effect."""
    return named.key == taint.key and named.effect in ("", taint.effect)


def check_labels(labels: LabelChanges) -> None:
    for key, value in labels.items():
        if not re.fullmatch(LABEL_KEY, key):
            raise InputError(f"{key[:100]!r} is not a label's key: write it like disk or example.com/disk.")
        if value and not re.fullmatch(LABEL_VALUE, value):
            raise InputError(f"{value[:100]!r} is not a label's value: use up to 63 letters, digits, -, _ and dots.")


def relabelled(labels: Mapping[str, str], changes: LabelChanges) -> dict[str, str]:
    return {key: value for key, value in {**labels, **changes}.items() if value is not None}


def label_words(changes: LabelChanges) -> list[str]:
    """As kubectl takes them."""
    return [f"{key}-" if value is None else f"{key}={value}" for key, value in changes.items()]
