import pytest

from scheduling.engine.errors import InputError
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.runner import run_plan
from scheduling.engine.plans.steps import TaintDevices
from tests.support import builders as b
from tests.support import devices as d

REPAIR = "repair:NoExecute"
BASE = [b.node("a"), b.node("b"), d.device_class()]


def training(*tolerating):
    held = d.holding("train-0", "a", "gpu-0", tolerations=list(map(b.toleration, tolerating)))
    return [
        b.with_pods(b.deployment("train", **d.from_template()), "a"),
        d.template("gpu", d.ask(tolerating=tolerating)),
        held,
    ]


def rehearse(*objects, taint=REPAIR, devices=(), version="v1.37.0"):
    step = TaintDevices(nodes=("a",), devices=devices, taints=(taint,))
    return run_plan(b.cluster(BASE, objects, version=version), Plan((step,)))


def test_a_pod_moves_to_another_device_or_is_left_with_none():
    moved = rehearse(training(), d.gpus("a", 1), d.gpus("b", 1))
    in_place = rehearse(training(), d.gpus("a", 2), devices=("gpu-0",))
    stranded = rehearse(training(), d.gpus("a", 2))

    assert [(move.pod, move.to) for move in moved.moves] == [("default/train-0", "b")]
    assert (len(in_place.evicted), in_place.unplaced, in_place.stranded) == (1, [], [])
    assert (stranded.unplaced, [each.subject for each in stranded.stranded]) == (["default/train-0"], ["default/train"])


@pytest.mark.parametrize(("toleration", "seconds"), [(REPAIR, []), (f"{REPAIR}:60", [60]), ("repair", [0])])
def test_only_a_toleration_that_spells_out_the_effect_delays_the_eviction(toleration, seconds):
    preview = rehearse(training(toleration), d.gpus("a", 1))

    assert [each.after_seconds for each in preview.evicted] == seconds
    assert any("evicted again" in remark.text for remark in preview.remarks) == bool(seconds)


@pytest.mark.parametrize(
    ("tainted", "command"),
    [
        ([d.gpus("a", 1), d.taint_rule("swap", REPAIR, pool="a")], "kubectl delete devicetaintrule swap"),
        (d.gpus("a", 1, REPAIR), f"# Only the devices' driver can take off {REPAIR}."),
    ],
)
def test_taking_a_taint_off_unblocks_who_waits(tainted, command):
    preview = rehearse(tainted, d.claim("c"), b.pod("app", **d.using("c")), taint="repair-")

    assert [each.subject for each in preview.unblocked] == ["default/app"]
    assert [each.text for each in preview.commands] == [command]


def test_before_1_37_the_answer_is_not_green():
    assert "off by default" in rehearse(d.gpus("a", 1), version="v1.36.0").headline


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"devices": ("gpu-9",)}, "no device gpu-9: they have gpu-0"),
        ({"taint": "other-"}, "None of those devices has a taint other"),
        ({"taint": "a:PreferNoSchedule"}, "with NoSchedule or NoExecute"),
    ],
)
def test_a_mistake_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        rehearse(d.gpus("a", 1), **settings)
