import pytest
import yaml

from scheduling.engine.errors import InputError
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.steps import STEP_KINDS, Drain

EVERY_STEP = """
steps:
  - add-nodes: {like: general, pool: general-v2, count: 6, cpu: 8, memory: 32Gi}
  - tolerate: {workloads: [Deployment/shop/checkout], taints: ["dedicated=pci:NoSchedule"], max-unavailable: 0}
  - select: {workloads: [Deployment/shop/checkout], labels: {pool: pci, disk: null}}
  - retarget: {workloads: [Deployment/shop/web], label: pool, from: general, to: general-v2, keep: true}
  - apply: {file: rendered.yaml}
  - taint: {pool: general, taints: ["retiring=true:NoSchedule"]}
  - label: {nodes: [general-1], labels: {disk: ssd}}
  - cordon: {pool: general}
  - uncordon: {pool: general}
  - drain: {pool: general, at-a-time: 2}
  - fail: {selector: topology.kubernetes.io/zone=eu-west-1a}
  - remove-nodes: {pool: general}
  - taint-devices: {nodes: [gpu-1], devices: [gpu-0], taints: ["repair:NoExecute"]}
"""


def test_a_plan_is_written_as_it_was_read():
    data = yaml.safe_load(EVERY_STEP)
    plan = Plan.from_data(data)

    assert [step.verb for step in plan.steps] == list(STEP_KINDS)
    assert Drain(pool="general", at_a_time=2) in plan.steps
    assert plan.as_data() == data


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[]", "one key, steps"),
        ("steps: []", "no steps"),
        ("steps: [drain]", "Step 1 must be one verb"),
        ("steps: [{cordon: {pool: a}}, {drian: {}}]", "Step 2: 'drian' is not a step"),
        ("steps: [{drain: {pol: a}}]", "no setting 'pol'. Use nodes, selector, pool, at-a-time"),
        ("steps: [{drain: general}]", "Give its settings in braces"),
        ("steps: [{drain: {nodes: n1}}]", "The setting nodes must be a list"),
        ("steps: [{label: {labels: {a: 1}}}]", "Each entry of labels must be text: put it in quotes"),
        ("steps: [{drain: {at-a-time: 0}}]", "at-a-time must be at least 1"),
        ("steps: [{add-nodes: {count: 2001}}]", "at most 2,000 nodes"),
        (f"steps: [{'{cordon: {}},' * 51}]", "at most 50 steps"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        Plan.from_data(yaml.safe_load(text))
