"""What a pod holds during a resize, as component-helpers' PodRequests has it in each version."""

import pytest
from msgspec.structs import replace

from scheduling.engine.model.delta import Delta
from tests.support import builders as b
from tests.support.questions import table

INFEASIBLE = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]


def reported(cpu, allocated=None, **more):
    return {"resources": {"requests": {"cpu": cpu}}, "allocatedResources": {"cpu": allocated or cpu}, **more}


def of_whole_pod(cpu, status):
    return b.pod("app", on="n1", resources={"requests": {"cpu": cpu}}, status=status)


SWAPPING = b.pod(
    "app",
    on="n1",
    containers=[b.container("one", {"cpu": "2"}), b.container("two", {"cpu": "1"})],
    status={"containerStatuses": [reported("1", name="one"), reported("2", name="two")]},
)
SHRINKING_INIT = b.pod(
    "app",
    on="n1",
    initContainers=[b.container("init", {"cpu": "1"})],
    status={"initContainerStatuses": [reported("3", name="init")]},
)
HELD = {
    "a pod that is not being resized": (of_whole_pod("1", reported("1")), 1000, 1000),
    "one that has not shrunk yet": (of_whole_pod("1", reported("3", allocated="1")), 3000, 3000),
    "one that waits to grow": (of_whole_pod("3", reported("1")), 3000, 3000),
    "one that cannot grow": (of_whole_pod("9", reported("1", conditions=INFEASIBLE)), 1000, 1000),
    "a kubelet that reports nothing of the whole": (of_whole_pod("9", {"conditions": INFEASIBLE}), 9000, 9000),
    "CPU moves between containers": (SWAPPING, 4000, 3000),
    "an init container shrinks": (SHRINKING_INIT, 1000, 3000),
    "only containers ask, and the whole has more": (b.pod("app", on="n1", cpu="1", status=reported("2")), 1000, 2000),
}


@pytest.mark.parametrize(("pod", "until_1_36", "from_1_37"), **table(HELD))
def test_what_a_node_counts(pod, until_1_36, from_1_37):
    held = [b.cluster(b.node("n1"), pod, version=version).used["n1"]["cpu"] for version in ("v1.36.0", "v1.37.0")]
    assert held == [until_1_36, from_1_37]


def test_an_upgrade_counts_again():
    before = b.cluster(b.node("n1"), SWAPPING, version="v1.36.0")
    after = before.apply(Delta(facts=replace(before.facts, version="v1.37.0")))
    assert (before.used["n1"]["cpu"], after.used["n1"]["cpu"]) == (4000, 3000)
