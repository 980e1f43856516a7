"""From an admission message to the parts of it that are safe to keep."""

from scheduling.engine.model.admission import Refusal


def to_refusal(message: str) -> Refusal:
    return Refusal("ResourceQuota" if "quota" in message else "")
