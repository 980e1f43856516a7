"""What-if against the real taint-eviction controller."""

import random
import re

from scheduling.engine.plans.scenario import Scenario
from scheduling.engine.plans.what_if import what_if
from tests.support import builders as b
from tests.support.processes import wait_until
from tests.support.questions import as_dumped

TAINTS = {
    "n1": ["a=x:NoExecute"],
    "n2": ["a=x:NoExecute", "b:NoExecute"],
    "n3": ["a=y:NoExecute", "b:NoSchedule"],
    "n4": ["b:NoSchedule"],
}
# The controller logs each deletion that it schedules, so nobody has to wait for one.
SCHEDULED = re.compile(
    r'Adding TimedWorkerQueue item and to be fired at firedTime" .*item="([^"]+)" '
    r'createTime="[^"]+ m=\+([\d.]+)" firedTime="[^"]+ m=\+([\d.]+)"'
)


def random_toleration(dice):
    subject = dice.choice(["a", "a=x", "a=y", "a=", "b", "b=", "*"])
    return subject + dice.choice(
        ["", ":NoSchedule", ":NoExecute", *(f":NoExecute:{s}" for s in (-5, 0, 500, 700, 900))]
    )


def test_predicted_evictions_are_the_real_ones(control_plane):
    dice = random.Random(1)
    pods = [
        b.pod(f"{node}-{number}", *(random_toleration(dice) for _ in range(dice.randint(0, 4))), on=node)
        for node in TAINTS
        for number in range(60)
    ]
    control_plane.create_all([*map(b.node, TAINTS), *pods])
    cluster = as_dumped(control_plane)
    predicted = {
        each.pod: each.after_seconds
        for node, taints in TAINTS.items()
        for each in what_if(cluster, Scenario("taint", (node,), taints=tuple(taints))).evicted
    }
    for node, taints in TAINTS.items():
        control_plane.kubectl("taint", "nodes", node, *taints)

    manager = control_plane.start_controllers(
        ["taint-eviction-controller", "node-lifecycle-controller"],
        ["--v=4", "--kube-api-qps=500", "--kube-api-burst=500"],
    )

    def scheduled():
        return {
            pod.partition("###")[0]: round(float(end) - float(start))
            for pod, start, end in SCHEDULED.findall(manager.output)
        }

    def deleted():
        return {
            f"default/{p['metadata']['name']}"
            for p in control_plane.items("v1", "Pod")
            if "deletionTimestamp" in p["metadata"]
        }

    at_once = {pod for pod, seconds in predicted.items() if seconds == 0}
    wait_until(lambda: deleted() >= at_once and scheduled().keys() >= predicted.keys(), "the evictions", interval=0.3)
    assert scheduled() == predicted
    assert deleted() == at_once
    assert set(predicted.values()) == {0, 500, 700, 900}
