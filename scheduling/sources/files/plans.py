"""A plan's file."""

from typing import IO

import msgspec
import yaml

from scheduling.engine.errors import InputError
from scheduling.engine.plans.plan import Plan
from scheduling.sources.files.documents import invisible_cause, without_fence
from scheduling.sources.files.streams import blaming, read_bytes
from scheduling.sources.files.yaml_documents import yaml_documents
from scheduling.sources.wire.decoding import UNDECODABLE, describe

LARGEST_PLAN = 2**20


def read_plan(name: str, stream: IO[bytes]) -> Plan:
    """Of YAML or JSON."""
    with blaming(name):
        data = without_fence(read_bytes(stream, LARGEST_PLAN))
        try:
            # A step that has lost its dash would otherwise replace the one above it.
            documents = [msgspec.json.decode(text) for _, text in yaml_documents(data, allows_repeats=False)]
        except UNDECODABLE as error:
            raise InputError(describe(error) + invisible_cause(data, error)) from error
        if not documents:
            raise InputError("it is empty")
        if len(documents) > 1:
            raise InputError("it has several documents, and a plan is one: put all the steps in one list")
    return Plan.from_data(documents[0])


def plan_as_yaml(plan: Plan) -> str:
    return yaml.safe_dump(plan.as_data(), sort_keys=False)
