"""Names by label, to try a selector on only some of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from scheduling.engine.model.selectors import Requirement, Selector


class LabelIndex:
    def __init__(self, labelled: Iterable[tuple[str, Mapping[str, str]]]) -> None:
        self._names: list[str] = []
        self._by_label: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name, labels in labelled:
            self._names.append(name)
            for label in labels.items():
                self._by_label[label].append(name)

    def worth_trying(self, selector: Selector) -> list[str]:
        """The shortest list that any one requirement leaves."""
        narrowed = [self._meeting(requirement) for requirement in selector if requirement.operator == "In"]
        return min(narrowed, key=len, default=self._names)

    def _meeting(self, requirement: Requirement) -> list[str]:
        groups = [self._by_label.get((requirement.key, value), []) for value in dict.fromkeys(requirement.values)]
        # Not copied, since it can be nearly all of the names.
        if len(groups) == 1:
            return groups[0]
        return [name for group in groups for name in group]
