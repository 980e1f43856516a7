import pytest

from tests.support.builders import DAY, MINUTE, event, node, pod, taint
from tests.support.questions import explain, table

FULL = [node("n1"), pod("batch", on="n1", cpu="2", priority=0), pod("db", on="n1", cpu="2", priority=900)]
SAID = "0/1 nodes are available: 1 Insufficient cpu."
OUTLOOKS = {
    "it is nominated": ([pod("app", said=SAID, status={"nominatedNodeName": "n1"})], "nominated node n1"),
    "no scheduler has looked": ([pod("app", schedulerName="volcano")], "check that volcano is running"),
    "the autoscaler's newest word, and none from an earlier pod of that name": (
        [
            pod("app", said=SAID),
            event("app", "NotTriggerScaleUp", "older", age=9 * MINUTE),
            event("app", "NotTriggerScaleUp", "max node group size reached"),
            event("app", "TriggeredScaleUp", "before this pod", age=DAY),
        ],
        "NotTriggerScaleUp: max node group size reached",
    ),
}


@pytest.mark.parametrize(("objects", "words"), **table(OUTLOOKS))
def test_what_may_happen_next(objects, words):
    [note] = explain(FULL, objects).notes
    assert words in note


def test_a_pod_just_made_is_not_said_to_be_overlooked():
    assert explain(node("n1"), pod("app", age=2)).notes == []


PLACED = {
    "the taint is younger": (
        taint("a:NoSchedule", MINUTE),
        pod("app", on="n1"),
        "the taint came later, and NoSchedule",
    ),
    "the taint is older": (taint("a:NoSchedule", DAY), pod("app", on="n1"), "most likely created with nodeName"),
    "the taint has no time": ("a:NoSchedule", pod("app", on="n1"), "either the taint came later"),
    "it is static": ("a:NoExecute", pod("app", on="n1", owner="Node/n1"), "static pod"),
    "it is about to go": ("a:NoExecute", pod("app", on="n1"), "a:NoExecute evicts it at once"),
    "it is on a countdown": ("a:NoExecute", pod("app", "a:NoExecute:600", on="n1"), "evicts it 10 min after"),
    "its node is gone": ("a:NoSchedule", pod("app", on="n9"), "n9, is not in this snapshot"),
}


@pytest.mark.parametrize(("on_node", "app", "words"), **table(PLACED))
def test_how_a_pod_came_to_be_under_a_taint(on_node, app, words):
    assert words in explain(node("n1", on_node), app).notes[-1]
