"""Groups a table of namespaced objects."""

from collections import defaultdict
from collections.abc import Mapping

from scheduling.engine.model.references import ObjectRef


def by_namespace[T](table: Mapping[str, T]) -> dict[str, dict[str, T]]:
    """By namespace, and then in order of name."""
    grouped: dict[str, dict[str, T]] = defaultdict(dict)
    for key in sorted(table):
        reference = ObjectRef.parse(key)
        grouped[reference.namespace][reference.name] = table[key]
    return dict(grouped)
