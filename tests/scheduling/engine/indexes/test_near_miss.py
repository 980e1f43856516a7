import pytest

from scheduling.engine.indexes.near_miss import looks_like
from tests.support.builders import node, pod
from tests.support.questions import explain, table

ROLE = "node-role.kubernetes.io"
MISSES = {
    "value in another case": ("team=pci", "team=PCI", "value", "the value differs in case"),
    "value mistyped": ("team=payments", "team=paymnets", "value", "the value looks like a typo"),
    "another value": ("team=a", "team=b", "value", "the value differs"),
    "value and effect": ("team=a", "team=b:NoExecute", "value", "the value differs, and so does the effect"),
    "a value where the taint has none": ("gpu", "gpu=true", "value", "the taint has no value"),
    "no value": ("gpu=true", "gpu=", "value", "it matches only an empty value"),
    "a bound that is not met": ("sla=900", "sla>950", "value", "not a whole number greater than 950"),
    "effect": ("gpu=true", "gpu=true:NoExecute", "effect", "the effect differs"),
    "a wildcard of another effect": ("gpu=true", "*:NoExecute", "effect", "the effect differs"),
    "key in another case": ("CriticalAddonsOnly", "criticaladdonsonly", "key", "the key differs in case"),
    "key mistyped": ("dedicated=ml", "dedicatd=ml", "key", "the key looks like a typo"),
    "prefix mistyped": ("nvidia.com/gpu", "nvdia.com/gpu", "key", "the key looks like a typo"),
    "prefix left out": ("nvidia.com/gpu", "gpu", "key", "the key's prefix is missing"),
    "another of Kubernetes' prefixes": (f"{ROLE}/infra", "node.kubernetes.io/infra", "key", "prefix differs"),
    "master for control-plane": (f"{ROLE}/control-plane", f"{ROLE}/master", "key", "says master where"),
    "an unrelated key": ("gpu=true", "spot=true", None, ""),
    "another vendor's key": ("nvidia.com/gpu", "amd.com/gpu", None, ""),
    "what admission adds": ("node.kubernetes.io/not-ready", "node.kubernetes.io/not-ready:NoExecute:300", None, ""),
}


@pytest.mark.parametrize(("taint", "written", "field", "words"), **table(MISSES))
def test_the_field_that_differs(taint, written, field, words):
    [reason] = explain(node("n1", f"{taint}:NoSchedule"), pod("app", written)).rejections[0].reasons

    assert reason.near_miss == field
    assert words in reason.difference


def test_a_key_that_another_node_has_is_no_typo():
    diagnosis = explain(node("n1", "storage:NoSchedule"), node("n2", "storages:NoSchedule"), pod("app", "storages"))
    assert diagnosis.rejections[0].reasons[0].near_miss is None


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("gpu", "gup", True),
        ("high-memory", "high-memry", True),
        ("high_memory", "high-memory", True),
        ("gpu", "cpu", False),
        ("team-a", "team-b", False),
        ("pool12", "pool21", False),
        ("m5.large", "m6.large", False),
        ("eu-west-1a", "eu-west-1b", False),
    ],
)
def test_siblings_are_not_typos(one, other, expected):
    assert looks_like(one, other) is expected
