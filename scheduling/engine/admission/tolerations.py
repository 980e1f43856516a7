"""How admission merges tolerations."""

from scheduling.engine.model.taints import Toleration


def merged(tolerations: list[Toleration]) -> tuple[Toleration, ...]:
    """Drops those that another covers. Eviction goes by the first match, so this can lengthen a pod's stay."""
    kept: list[Toleration] = []
    for position, toleration in enumerate(tolerations):
        later = [other for other in tolerations[position + 1 :] if other != toleration]
        if not any(covers(other, toleration) for other in kept + later):
            kept.append(toleration)
    return tuple(kept)


def covers(wide: Toleration, narrow: Toleration) -> bool:
    if wide == narrow:
        return True
    limit = wide.toleration_seconds
    asked = narrow.toleration_seconds
    is_same_value = wide.operator in ("", "Equal") and (narrow.operator, narrow.value) == ("Equal", wide.value)
    return (
        wide.key in ("", narrow.key)
        and wide.effect in ("", narrow.effect)
        and (limit is None or (asked is not None and asked <= limit))
        and (wide.operator == "Exists" or is_same_value)
    )
