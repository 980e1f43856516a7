"""A manifest as it was read, and what is said of it."""

from msgspec import Struct

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.objects import Pod
from scheduling.engine.wording import count
from scheduling.engine.workloads.rollouts import Scale

_MOST_MISTAKES = 50


class Manifest(Struct):
    workloads: list[Controller]
    supporting: Objects
    scales: dict[str, Scale] = {}  # by workload
    mistakes: list[str] = []  # what has one is not among the workloads


class PoolLoss(Struct):
    """A workload of the cluster that a changed NodePool would no longer serve."""

    kind: str
    subject: str
    pool: str
    text: str
    is_harmful: bool  # it depends on that pool


class Judgement(Struct):
    diagnoses: list[Diagnosis]
    mistakes: list[str]
    pool_losses: list[PoolLoss] = []
    evicted: list[Pod] = []  # by its DeviceTaintRules


def first_mistakes(mistakes: list[str]) -> list[str]:
    """No more than a screenful."""
    first = mistakes[:_MOST_MISTAKES]
    if left_out := len(mistakes) - len(first):
        first.append(f"And {count(left_out, 'more mistake')}.")
    return first
