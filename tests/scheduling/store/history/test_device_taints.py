import pytest

from scheduling.models import Action, Consequence
from scheduling.store.history import queries
from scheduling.store.history.descriptions import describe
from tests.scheduling.store.recorder import Recorder, second
from tests.support import builders as b
from tests.support import devices as d

pytestmark = pytest.mark.django_db

BROKEN = "example.com/unhealthy:NoExecute"
DEVICE = f"{d.DRIVER}/gpu-1/gpu-0"
MARKED = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByDeviceTaintManager"}]}
BASE = [b.node("gpu-1", pool="gpu"), b.node("cpu-1"), d.device_class(), d.template("gpu")]
WELL = d.gpus("gpu-1", 1)


def training(**status):
    *owners, pod = b.with_pods(b.deployment("train", **d.from_template()), "gpu-1")
    return [owners, {**pod, "status": pod["status"] | status}, d.holding("train-0", "gpu-1", "gpu-0")]


def recorded(recorder):
    rows = queries.device_records(queries.device_changes(recorder.stored, queries.EVERYTHING))
    return [(row.device, row.node, row.change, row.taint, row.rule) for row in rows]


@pytest.fixture
def prod():
    recorder = Recorder()
    recorder.list(BASE, WELL, training())
    return recorder


def test_a_drivers_taint_strands_evicts_and_unblocks_and_stays_out_of_the_nodes_changes(prod):
    prod.watch([BASE, d.gpus("gpu-1", 1, BROKEN), training()], [BASE, d.gpus("gpu-1", 1, BROKEN), training(**MARKED)])
    prod.watch([BASE, WELL, training()[0], b.with_pods(b.deployment("train", **d.from_template()), None)[-1]])

    assert recorded(prod) == [(DEVICE, "gpu-1", "added", BROKEN, None), (DEVICE, "gpu-1", "removed", BROKEN, None)]
    assert prod.consequences() == [
        (kind, "Deployment/default/train", BROKEN) for kind in ("stranded", "evicted", "unblocked")
    ]
    assert describe(Action.objects.earliest("at")) == f"{BROKEN} was added to a device of node gpu-1 of pool gpu"
    assert prod.changes() == []
    assert not queries.consequences(prod.stored, queries.EVERYTHING).exists()
    assert queries.actions(prod.stored, queries.Filters(node="gpu-1")).count() == 2


def test_a_rule_that_comes_and_goes_within_one_snapshot_is_kept_with_its_eviction(prod):
    rule = d.taint_rule("repair", BROKEN, pool="gpu-1")
    prod.watch([BASE, WELL, training(), rule], [BASE, WELL, training(**MARKED), rule], [BASE, WELL, training(**MARKED)])

    assert recorded(prod) == [(DEVICE, "gpu-1", change, BROKEN, "repair") for change in ("added", "removed")]
    eviction = Consequence.objects.get(kind="evicted")
    assert (eviction.action.change, eviction.device, eviction.confirmed) == ("added", DEVICE, True)


def test_an_eviction_that_is_seen_before_its_taint_waits_for_it(prod):
    prod.watch([BASE, WELL, training(**MARKED)])
    prod.watch([BASE, d.gpus("gpu-1", 1, BROKEN), training()[0]])

    assert Consequence.objects.get(kind="evicted").action.taint == BROKEN


def test_a_list_dates_the_change_loosely_and_only_presumes_the_eviction(prod):
    prod.list(BASE, d.gpus("gpu-1", 1, BROKEN), training()[0])

    assert Action.objects.get().after == second(0)
    assert not Consequence.objects.get(kind="evicted").confirmed


def test_a_flapping_device_is_one_entry(prod):
    prod.watch(*[[BASE, d.gpus("gpu-1", 1, *[BROKEN] * (number % 2)), training()] for number in range(1, 9)])

    assert [change for change, *_ in prod.actions()] == ["added", "removed", "flapping"]


def test_no_change_is_made_up_when_a_slice_goes_or_its_kind_is_first_read():
    recorder = Recorder()
    recorder.list(BASE, unknown={"ResourceSlice": "podfit is not allowed to list them"})
    recorder.list(BASE, d.gpus("gpu-1", 1, BROKEN))
    recorder.list(BASE)

    assert recorded(recorder) == []
