"""The referee has to be right before its word counts against podfit."""

import pytest

from tests.support.referee import Ruling, judge


def node(name, **spec):
    room = {"cpu": "2", "pods": "10"}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec, "status": {"capacity": room}}


def pod(name, cpu, status=None, **spec):
    containers = [{"name": "main", "image": "app", "resources": {"requests": {"cpu": cpu}}}]
    spec = {"containers": containers, **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec, "status": status}


def test_a_second_judgement_sees_what_changed_since_the_first(control_plane):
    control_plane.create_all(
        [node("n1", unschedulable=True), pod("web", "1"), pod("gated", "1", schedulingGates=[{"name": "wait"}])]
    )
    assert judge(control_plane) == {"default/web": Ruling([], "0/1 nodes are available: 1 node(s) were unschedulable.")}

    control_plane.kubectl("uncordon", "n1")

    assert judge(control_plane) == {"default/web": Ruling(["n1"], None)}


def test_a_nominated_pod_holds_its_room_after_its_own_turn(control_plane):
    first_in_the_queue = pod("nominated", "2", {"nominatedNodeName": "n1"}, priorityClassName="system-node-critical")
    control_plane.create_all([node("n1"), node("n2"), first_in_the_queue, *(pod(f"web-{n}", "1") for n in range(20))])

    rulings = judge(control_plane)

    assert rulings.pop("default/nominated").fits == ["n1", "n2"]
    assert [ruling.fits for ruling in rulings.values()] == [["n2"]] * 20


@pytest.mark.parametrize(
    ("reasons", "counts"),
    [
        ("1 Insufficient example.com/gpu, 12 Too many pods.", {"Insufficient example.com/gpu": 1, "Too many pods": 12}),
        ("2 node(s) had untolerated taint {a.b/c: 7}.", {"node(s) had untolerated taint {a.b/c: 7}": 2}),
        ('persistentvolumeclaim "data-1" not found.', {}),
    ],
)
def test_counts_are_read_from_the_message(reasons, counts):
    assert Ruling([], f"0/13 nodes are available: {reasons}").reason_counts == counts
