"""A plan as people type it into a form: every setting is text, and may be wrong."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from dashboard.services.parameters import split_words
from dashboard.services.plan_words import parse_labels
from scheduling.engine.errors import InputError
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.steps import STEP_KINDS, Apply, Step

_LISTS = ("nodes", "taints", "workloads", "devices")
_NUMBERS = ("count", "at-a-time", "max-unavailable")
_TICKS = ("keep", "uncordon")
_CHOICE_OF_NODES = ("pool", "nodes", "selector")


class Verb(NamedTuple):
    title: str
    needs: tuple[str, ...] = ()  # settings that must be filled in


VERBS = {
    "drain": Verb("Drain"),
    "cordon": Verb("Cordon"),
    "uncordon": Verb("Uncordon"),
    "taint": Verb("Taint", ("taints",)),
    "taint-devices": Verb("Taint devices", ("taints",)),
    "label": Verb("Label", ("labels",)),
    "fail": Verb("Fail"),
    "add-nodes": Verb("Add nodes", ("like",)),
    "remove-nodes": Verb("Remove nodes"),
    "tolerate": Verb("Tolerate", ("workloads", "taints")),
    "select": Verb("Select nodes", ("workloads", "labels")),
    "retarget": Verb("Retarget", ("workloads", "label", "from", "to")),
}


@dataclass
class DraftStep:
    verb: str
    typed: dict[str, str] = field(default_factory=dict)  # by the names in a plan's file; none is empty
    error: str = ""

    def __post_init__(self) -> None:
        if self.verb == Apply.verb:
            raise InputError("An apply step reads a file, so it is for the command line: podfit what-if plan FILE.")
        if self.verb not in VERBS:
            raise InputError(f"The action must be one of {', '.join(VERBS)}.")

    @classmethod
    def of(cls, verb: str, settings: dict[str, Any]) -> DraftStep:
        texts = {name: _as_text(value) for name, value in settings.items()}
        return cls(verb, {name: text for name, text in texts.items() if text})

    @property
    def title(self) -> str:
        return VERBS[self.verb].title

    @property
    def settings(self) -> list[str]:
        """All that it can have, in the order in which a form asks."""
        names = [each.encode_name for each in msgspec.structs.fields(STEP_KINDS[self.verb])]
        first = _CHOICE_OF_NODES if "nodes" in names else VERBS[self.verb].needs
        return [*first, *(name for name in names if name not in first)]

    @property
    def missing(self) -> str:
        """The first setting that is still to be filled in."""
        if "nodes" in self.settings and not self.typed.keys() & _CHOICE_OF_NODES:
            return "pool"
        return next((name for name in VERBS[self.verb].needs if name not in self.typed), "")

    def step(self) -> Step:
        if unknown := sorted(self.typed.keys() - self.settings):
            raise InputError(f"This step has no setting {unknown[0][:60]!r}.")
        values = {name: _from_text(name, text) for name, text in self.typed.items()}
        return msgspec.convert(values, STEP_KINDS[self.verb])


def drafts_of(plan: Plan) -> list[DraftStep]:
    return [DraftStep.of(verb, settings) for step in plan.as_data()["steps"] for verb, settings in step.items()]


def finished_plan(drafts: list[DraftStep], *, grow: bool = False) -> Plan | None:
    """None while a step is unfinished or wrong. Each wrong one is given its error."""
    steps = []
    for draft in drafts:
        try:
            steps.append(draft.step())
        except InputError as error:
            draft.error = str(error)
    if not drafts or any(draft.error or draft.missing for draft in drafts):
        return None
    return Plan(tuple(steps), grow)


def _from_text(name: str, text: str) -> object:
    if name in _LISTS:
        return split_words(text)
    if name == "labels":
        return parse_labels(split_words(text))
    if name in _TICKS:
        return text == "true"
    if name in _NUMBERS:
        return _number(name, text)
    return text


def _number(name: str, text: str) -> int:
    least = 0 if name == "max-unavailable" else 1
    if not (text.isdecimal() and len(text) < 10 and int(text) >= least):
        raise InputError(f"“{name.replace('-', ' ').capitalize()}” takes a whole number, {least} or more.")
    return int(text)


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(value)
    if isinstance(value, dict):
        return " ".join(f"{key}-" if label is None else f"{key}={label}" for key, label in value.items())
    if isinstance(value, bool):
        return "true" if value else ""
    return str(value)
