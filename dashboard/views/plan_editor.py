"""The form in which a plan's steps are filled in, added, reordered and removed. It needs no script."""

import io
from typing import NamedTuple

from django.http import QueryDict

from dashboard.services.plan_drafts import DraftStep, drafts_of
from scheduling.engine.errors import InputError
from scheduling.engine.plans.plan import MOST_STEPS, Plan
from scheduling.sources.files.plans import read_plan


class Field(NamedTuple):
    label: str
    example: str = ""
    kind: str = "wide"  # or narrow, pool, lines or tick


_FIELDS = {
    "pool": Field("Pool", kind="pool"),
    "nodes": Field("Nodes", "node-1 node-2", "narrow"),
    "selector": Field("With labels", "zone=a", "narrow"),
    "taints": Field("Taint", "key=value:NoExecute, or key- to remove"),
    "devices": Field("Devices", "all, or gpu-0 gpu-1", "narrow"),
    "labels": Field("Labels", "key=value, or key- to remove"),
    "workloads": Field("Workloads", "Deployment/shop/checkout", "lines"),
    "max-unavailable": Field("Max unavailable", "as it is", "narrow"),
    "at-a-time": Field("At a time", "all", "narrow"),
    "pod-selector": Field("Only pods with labels", "all pods"),
    "uncordon": Field("Uncordon each batch once it is drained", kind="tick"),
    "like": Field("Like pool or node", kind="pool"),
    "count": Field("Count", "1", "narrow"),
    "cpu": Field("CPU of each", "the same", "narrow"),
    "memory": Field("Memory of each", "the same", "narrow"),
    "label": Field("Node label", "eks.amazonaws.com/nodegroup"),
    "from": Field("From value", kind="narrow"),
    "to": Field("To value", kind="narrow"),
    "keep": Field("Allow the old value too", kind="tick"),
}
_FIELDS_OF_ONE_VERB = {
    ("tolerate", "taints"): Field("Taint", "key=value:NoSchedule"),
    ("add-nodes", "pool"): Field("Into pool", "the same", "pool"),
}


class Input(NamedTuple):
    setting: str
    field: Field
    text: str
    has_focus: bool


def inputs_of(draft: DraftStep, *, takes_focus: bool = False) -> list[Input]:
    inputs = []
    for name in draft.settings:
        field = _FIELDS_OF_ONE_VERB.get((draft.verb, name), _FIELDS[name])
        inputs.append(Input(name, field, draft.typed.get(name, ""), takes_focus and name == draft.missing))
    return inputs


def apply_edit(drafts: list[DraftStep], form: QueryDict) -> str:
    """Does what the pressed button says. Returns the id of what should then have the focus."""
    if verb := form.get("add"):
        return _add(drafts, verb)
    if "paste" in form:
        drafts[:] = drafts_of(_pasted(form))
    elif "remove" in form:
        position = _position(drafts, form.get("remove", ""))
        del drafts[position]
        return f"step-{min(position + 1, len(drafts))}" if drafts else "plan"
    elif "up" in form:
        return _move(drafts, _position(drafts, form.get("up", "")), -1)
    elif "down" in form:
        return _move(drafts, _position(drafts, form.get("down", "")), 1)
    return ""


def lets_pools_grow(form: QueryDict) -> bool:
    return _pasted(form).grow if "paste" in form else bool(form.get("grow"))


def _pasted(form: QueryDict) -> Plan:
    return read_plan("that text", io.BytesIO(form.get("yaml", "").encode()))


def _add(drafts: list[DraftStep], verb: str) -> str:
    if len(drafts) >= MOST_STEPS:
        raise InputError(f"A plan may have at most {MOST_STEPS} steps.")
    drafts.append(DraftStep(verb))
    return f"step-{len(drafts)}-{drafts[-1].missing}"


def _position(drafts: list[DraftStep], number: str) -> int:
    numbers = [str(position + 1) for position in range(len(drafts))]
    if number not in numbers:
        raise InputError("The plan has no such step.")
    return numbers.index(number)


def _move(drafts: list[DraftStep], position: int, by: int) -> str:
    """The focus follows the step, so that pressing again moves it further."""
    last = len(drafts) - 1
    target = min(max(position + by, 0), last)
    drafts.insert(target, drafts.pop(position))
    if target in (0, last):
        return f"step-{target + 1}"
    return f"step-{target + 1}-{'up' if by < 0 else 'down'}"
