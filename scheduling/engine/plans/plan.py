"""A plan: its steps in order, its limits, and its form as plain data."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from scheduling.engine.errors import InputError
from scheduling.engine.plans.steps import STEP_KINDS, AddNodes, OnNodes, OnWorkloads, Step
from scheduling.engine.wording import listing

MOST_STEPS = 50
MOST_NEW_NODES = 2_000
# A node counts once for each step that chooses it.
MOST_NODES = 10_000
_ADVICE = {
    "array": "must be a list: write it in [brackets]",
    "object": "must be keys with values: write it like {disk: ssd}",
    "str": "must be text: put it in quotes",
    "float": "must be an amount, such as 8 or 32Gi",
    "int` >= 1": "must be at least 1",
    "int` >= 0": "must be at least 0",
    "int": "must be a whole number",
    "bool": "must be true or false",
}


class StepError(InputError):
    def __init__(self, step: int, verb: str, problem: str) -> None:
        super().__init__(f"Step {step + 1} ({verb}): {problem}")
        self.step = step  # from 0
        self.problem = problem


class Plan(Struct, frozen=True):
    steps: tuple[Step, ...]
    grow: bool = False  # autoscalers add nodes, within their pools' limits

    def __post_init__(self) -> None:
        _check_length(len(self.steps))
        if sum(step.count for step in self.steps if isinstance(step, AddNodes)) > MOST_NEW_NODES:
            raise InputError(f"A plan may add at most {MOST_NEW_NODES:,} nodes.")
        if any(len(step.nodes) > MOST_NODES for step in self.steps if isinstance(step, OnNodes)):
            raise InputError(f"A step may name at most {MOST_NODES:,} nodes.")

    @property
    def workloads(self) -> list[str]:
        """The keys of those that it names."""
        named = (key for step in self.steps if isinstance(step, OnWorkloads) for key in step.workloads)
        return list(dict.fromkeys(named))

    @classmethod
    def from_data(cls, data: object) -> Plan:
        """From what a YAML or JSON reader gives."""
        if not (isinstance(data, dict) and data.keys() - {"grow"} == {"steps"} and isinstance(data["steps"], list)):
            raise InputError("A plan has one key, steps, with a list such as: - drain: {pool: general}")
        if not isinstance(grow := data.get("grow", False), bool):
            raise InputError("A plan's grow must be true or false.")
        _check_length(len(data["steps"]))
        return cls(tuple(_step(number, entry) for number, entry in enumerate(data["steps"], start=1)), grow)

    def as_data(self) -> dict[str, Any]:
        """Only lists, dicts and scalars, as a YAML or JSON writer takes them."""
        written = ({"grow": True} if self.grow else {}) | {"steps": [{step.verb: step} for step in self.steps]}
        return msgspec.json.decode(msgspec.json.encode(written), type=dict[str, Any])


def _check_length(steps: int) -> None:
    if not steps:
        raise InputError("The plan has no steps: add one, such as - drain: {pool: general}")
    if steps > MOST_STEPS:
        raise InputError(f"A plan may have at most {MOST_STEPS} steps, and this has {steps:,}.")


def _step(number: int, entry: object) -> Step:
    if not (isinstance(entry, dict) and len(entry) == 1):
        raise InputError(f"Step {number} must be one verb with its settings, such as drain: {{pool: general}}")
    [(verb, settings)] = entry.items()
    if verb not in STEP_KINDS:
        verbs = listing(STEP_KINDS, len(STEP_KINDS), "or")
        raise InputError(f"Step {number}: {str(verb)[:60]!r} is not a step. Use {verbs}.")
    try:
        return msgspec.convert(settings, STEP_KINDS[verb])
    except msgspec.ValidationError as error:
        raise StepError(number - 1, verb, _in_plain_words(str(error), STEP_KINDS[verb])) from error


def _in_plain_words(message: str, kind: type[Step]) -> str:
    settings = [field.encode_name for field in msgspec.structs.fields(kind)]
    if unknown := re.match(r"Object contains unknown field `(.*)`", message, re.DOTALL):
        return f"It has no setting {unknown[1][:60]!r}. Use {listing(settings, len(settings), 'or')}."
    where = re.search(r"`\$\.([a-z-]+)(\[[^`]*)?`$", message)
    if not where:
        return f"Give its settings in braces. They are {listing(settings, len(settings))}."
    expected = message.removeprefix("Expected `")
    advice = next((text for start, text in _ADVICE.items() if expected.startswith(start)), "is not valid")
    return f"{'Each entry of' if where[2] or 'at `key`' in message else 'The setting'} {where[1]} {advice}."
