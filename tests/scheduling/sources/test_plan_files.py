import io
import json

import pytest

from scheduling.engine.errors import InputError
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.steps import Drain, SetLabels
from scheduling.sources.files.plans import LARGEST_PLAN, plan_as_yaml, read_plan

TEXT = "steps:\n  - label: {nodes: [n1], labels: {old: null, gen: '2'}}\n  - drain: {pool: général, at-a-time: 2}\n"
PLAN = Plan((SetLabels(nodes=("n1",), labels={"old": None, "gen": "2"}), Drain(pool="général", at_a_time=2)))


def read(text):
    return read_plan("plan.yaml", io.BytesIO(text if isinstance(text, bytes) else text.encode()))


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"---\n{TEXT}---\n",
        f"```yaml\n{TEXT}```\n",
        json.dumps(PLAN.as_data(), indent="\t"),
        plan_as_yaml(PLAN),
    ],
)
def test_a_plan_is_the_same_however_it_was_saved(text):
    assert read(text) == PLAN


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "it is empty"),
        (f"{TEXT}---\n{TEXT}", "several documents"),
        (TEXT + TEXT, "line 4 repeats the key 'steps'"),
        ("steps:\n- drain: {pool: a}\n  drain: {pool: b}", "line 3 repeats the key 'drain'"),
        ("steps:\n\t- drain: {pool: a}", "spaces, not tabs"),
        (TEXT.replace("at-a-time", "at-once"), "Step 2 .drain.*at-once"),
        pytest.param("#" * (LARGEST_PLAN + 1), "more than 1 MiB", id="too large"),
    ],
)
def test_a_mistake_is_named(text, words):
    with pytest.raises(InputError, match=words):
        read(text)
