import pytest

from scheduling.engine.diagnosis.drains.hangs import explain_hangs
from scheduling.engine.simulation.drain import drain
from scheduling.engine.simulation.simulator import Simulator
from tests.support import builders as b
from tests.support.drain_builders import app, budget, zonal_database

NODES = [b.node("old", zone="a"), b.node("new", zone="b")]
BARE = [b.pod(f"web-{number}", on="old", labels={"app": "web"}) for number in (0, 1)]
MIGRATION = b.pod("migrate", on="new", owner="Job/migrate", labels={"app": "web"}, status={"phase": "Succeeded"})


def hangs(*objects, drained=("old",)):
    simulator = Simulator(b.cluster(NODES, *objects))
    return explain_hangs(simulator.fork, drain(simulator, drained), most_ways=9)


ONE_DOWN = budget("web", maxUnavailable=1)
# The objects, part of the sentence, and how each way out begins.
CASES = {
    "a lone pod": (
        [app("web", "old"), budget("web", minAvailable=1)],
        "never allows a disruption: with minAvailable: 1 it needs its only pod",
        ["Scale Deployment default/web from 1 to 2", "Relax"],
    ),
    "no room to scale up": (
        [app("web", "old", pool="p"), budget("web", minAvailable=1)],
        "never allows",
        ["Relax"],
    ),
    "a percentage rounded up": (
        [app("web", "old", "new", "new"), budget("web", minAvailable="75%")],
        "needs all of its 3 pods",
        ["Scale Deployment default/web from 3 to 4", "Relax budget default/web from minAvailable: 75% to maxUn"],
    ),
    "two budgets": (
        [app("web", "old", "new"), app("api", "new"), ONE_DOWN, budget("all", selector={}, maxUnavailable=1)],
        "Budgets default/all and default/web each select web-0",
        ["Keep budget default/all alone"],
    ),
    "two that both allow nothing": (
        [app("web", "old"), budget("web", minAvailable=1), budget("too", app="web", minAvailable=1)],
        "each select web-0",
        ["Delete budgets default/too and default/web"],
    ),
    "a Job among its pods": (
        [app("web", "old", "new"), MIGRATION, ONE_DOWN],
        "finds none for Job migrate",
        ["Give budget default/web minAvailable: 1"],
    ),
    "bare pods": ([BARE, budget("web", minAvailable=1)], "since nothing replaces web-0", ["Relax"]),
    "an unready pod": (
        [app("web", "old", unready=[0]), ONE_DOWN],
        "while web-0 is not ready. Its policy holds unready pods too",
        ["Let budget default/web release unready pods", "Get 1 pod ready first"],
    ),
    "no room": (
        [app("web", "old", "old", cpu="2"), app("big", "new", cpu="3"), ONE_DOWN],
        "while the replacement of web-0 is Pending. On node new, the pod needs 2 cpu",
        ["Add 1 node like new, in zone b", "Relax", "Lower the cpu request"],
    ),
    "a cordon elsewhere": (
        [app("web", "old", "old", pool="p"), b.node("spare", pool="p", unschedulable=True), ONE_DOWN],
        "Node spare is cordoned",
        ["Uncordon node spare", "Relax"],
    ),
    "a refusal": (
        [app("web", "old", "old", priorityClassName="gone"), ONE_DOWN],
        "the API server refuses its replacement. It names the PriorityClass gone",
        ["Relax"],
    ),
}


@pytest.mark.parametrize(("objects", "sentence", "ways"), CASES.values(), ids=CASES)
def test_a_hang_has_its_reason_and_only_the_ways_out_that_work(objects, sentence, ways):
    [hang] = hangs(objects)
    assert sentence in hang.text
    assert [fix.text[: len(way)] for fix, way in zip(hang.ways_out, ways, strict=True)] == ways


def test_a_volume_in_the_drained_zone():
    [hang] = hangs(zonal_database("db", old="a", new="b"), budget("db", maxUnavailable=1), drained=["old", "new"])
    assert hang.nodes == ["new"]
    assert (
        hang.text == "Budget default/db allows no disruption while db-0 is Pending, and its volume is in zone a only."
    )
    add, relax = hang.ways_out
    assert add.text == "Add 1 node like old, in zone a."
    assert add.notes == ["The drain then ends, but 1 evicted pod would not run again."]
    patch = '{"spec":{"minAvailable":null,"maxUnavailable":2}}'
    assert relax.commands == [f"kubectl -n default patch pdb db -p '{patch}'"]


def test_the_pods_in_the_way_are_not_named_since_they_may_be_of_another_namespace():
    rival = b.pod("rival", on="new", namespace="secret", port=80)
    [hang] = hangs(app("web", "old", "old", port=80), rival, ONE_DOWN)
    assert "port" in hang.text
    assert "secret" not in repr(hang)
    assert "rival" not in repr(hang)
