import pytest
from msgspec.structs import replace

from scheduling.engine.model.fork import Fork
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.simulation.preemption import find_preemption
from tests.support.builders import DAY, HOST, ZONE, ago, apart_from, cluster, near, node, nodes, pod, spread
from tests.support.preemption_builders import budget, preempted, running
from tests.support.questions import table

N1 = [node("n1")]
BOTH = [node("n1"), node("n2")]
OLD_AND_YOUNG = [*N1, running("old", "n1", started=DAY), running("young", "n1")]
NOMINATED = {"status": {"nominatedNodeName": "n1"}}


def candidate_in(built):
    app = built.objects.pods["default/app"]
    return find_preemption(evaluate(built, IncomingPod(app, built.shape_of(app))))


def candidate(objects, **asks):
    return candidate_in(cluster(objects, pod("app", **{"cpu": "2", "priority": 100, **asks})))


def outcome(found):
    return found and " ".join([found.node, *(victim.name for victim in found.victims)])


CASES = {
    "the youngest goes": (OLD_AND_YOUNG, {}, "n1 young"),
    "one that has not started is the youngest": (
        [N1, running("a", "n1", started=0), running("b", "n1", started=1)],
        {},
        "n1 a",
    ),
    "priority counts before age": ([N1, running("a", "n1", started=DAY), running("b", "n1", priority=1)], {}, "n1 a"),
    "a small pod returns after a large one could not": (
        [N1, running("large", "n1", "3", priority=5), running("small", "n1", "1")],
        {},
        "n1 large",
    ),
    "a budget saves a pod": ([OLD_AND_YOUNG, budget("young")], {}, "n1 old"),
    "a budget with room saves none": ([OLD_AND_YOUNG, budget("young", 1)], {}, "n1 young"),
    "a pod that its budget has counted costs nothing": (
        [OLD_AND_YOUNG, budget("young", disruptedPods={"young": ago(1)})],
        {},
        "n1 young",
    ),
    "an empty selector guards nobody": ([OLD_AND_YOUNG, budget("all", 1, selector={})], {}, "n1 young"),
    "a budget never forbids": ([OLD_AND_YOUNG, budget("young")], {"cpu": "4"}, "n1 old young"),
    "fewer violations beat a lower priority": (
        [BOTH, running("a", "n1", "4"), running("b", "n2", "4", priority=50), budget("a")],
        {},
        "n2 b",
    ),
    "a lower top priority beats fewer victims": (
        [BOTH, running("a", "n1", "4", priority=5), running("b", "n2"), running("c", "n2", started=1)],
        {"cpu": "4"},
        "n2 b c",
    ),
    "negative priorities do not make two victims cheaper than one": (
        [BOTH, running("a", "n2", "4", -5), running("b", "n1", priority=-5), running("c", "n1", priority=-9)],
        {"cpu": "4"},
        "n2 a",
    ),
    "the later start loses": ([BOTH, running("a", "n1", "4", started=DAY), running("b", "n2", "4")], {}, "n2 b"),
    "a port's holder goes": ([N1, running("a", "n1", "1", 5, port=80), running("b", "n1", "1")], {"port": 80}, "n1 a"),
    "a pod that it avoids goes": ([N1, running("a", "n1", "1")], {"affinity": apart_from("a")}, "n1 a"),
    "pods on two nodes of a zone cannot both go": (
        [nodes("n", 2, zone="z"), running("a", "n-1", "1"), running("b", "n-2", "1", labels={"app": "a"})],
        {"affinity": apart_from("a", ZONE)},
        None,
    ),
    "a companion of lower priority spoils the node": (OLD_AND_YOUNG, {"affinity": near("old")}, None),
    "a pod that skews the spread goes": (
        [BOTH, running("a", "n1", "1"), running("db", "n2", "4", 900)],
        {"labels": {"app": "a"}, "topologySpreadConstraints": spread("a", HOST)},
        "n1 a",
    ),
    "a terminating victim comes off a spread's count, which never had it": (
        [
            BOTH,
            running("a", "n1", "1"),
            preempted(running("b", "n1", "1", labels={"app": "a"}, started=1)),
            running("db", "n2", "4", 900),
        ],
        {"labels": {"app": "a"}, "topologySpreadConstraints": spread("a", HOST)},
        "n1 b",
    ),
    "room held for a nominated pod is not to be had": (
        [OLD_AND_YOUNG, pod("other", cpu="2", priority=100, **NOMINATED)],
        {},
        "n1 old young",
    ),
    "it waits for its victims": (
        [N1, preempted(running("old", "n1", started=DAY)), running("young", "n1")],
        NOMINATED,
        "n1 old",
    ),
    "an equal priority is safe": (OLD_AND_YOUNG, {"priority": 0}, None),
    "it never preempts": (OLD_AND_YOUNG, {"preemptionPolicy": "Never"}, None),
    "no eviction lifts a taint": ([node("n1", "a:NoSchedule"), running("a", "n1", "4")], {}, None),
    "it fits as it is": ([BOTH, running("a", "n1", "4")], {}, None),
}


@pytest.mark.parametrize(("objects", "asks", "expected"), **table(CASES))
def test_node_and_victims(objects, asks, expected):
    assert outcome(candidate(objects, **asks)) == expected


def test_ties_are_reported():
    found = candidate([BOTH, [running(f"{name}-{on}", on) for name in "ab" for on in ("n1", "n2")]])
    assert (found.node, found.tied_nodes, found.victims_may_differ) == ("n1", ("n2",), True)
    assert candidate(OLD_AND_YOUNG).is_certain


@pytest.mark.parametrize(("how_many", "is_sampled"), [(100, False), (101, True)])
def test_the_scheduler_samples_beyond_a_hundred_candidates(how_many, is_sampled):
    pods = [running(f"p{number}", f"n-{number}", "4", started=number) for number in range(1, how_many + 1)]
    found = candidate([nodes("n", how_many), pods])
    assert (found.node, found.is_sampled) == ("n-1", is_sampled)


def test_it_follows_a_fork():
    pods = [running("a", "n1", "4"), running("b", "n2", "4", 5), running("db", "gone", "4", 900)]
    fork = Fork(cluster(BOTH, pods, pod("app", cpu="2", priority=100)))
    assert outcome(candidate_in(fork)) == "n1 a"
    fork.add_pod(replace(fork.objects.pods["default/db"], node="n1"))
    assert outcome(candidate_in(fork)) == "n2 b"
    fork.remove_pod("default/db")
    assert outcome(candidate_in(fork)) == "n1 a"
