"""PodTopologySpread and InterPodAffinity."""

import pytest

from tests.support.builders import HOST, ZONE, apart_from, namespace, near, node, pod, spread
from tests.support.questions import explain, reasons, table

WEB, DB = {"app": "web"}, {"app": "db"}
ZONES = [node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b")]
ONE_EACH = [pod("web-a", on="a1", labels=WEB), pod("web-b", on="b1", labels=WEB)]
EVERY = ["a1", "a2", "b1"]
NOMINATED = {"status": {"nominatedNodeName": "a1"}}


def spreading(**more):
    return pod("app", labels=WEB, topologySpreadConstraints=spread("web", **more))


FITS = {
    "spread goes to the emptier zone": ([ONE_EACH[0], spreading()], ["b1"]),
    "a tainted empty zone pins the minimum": ([node("c1", "x:NoSchedule", zone="c"), ONE_EACH, spreading()], []),
    "unless taints are honoured": (
        [node("c1", "x:NoSchedule", zone="c"), ONE_EACH, spreading(nodeTaintsPolicy="Honor")],
        EVERY,
    ),
    "too few domains pin the minimum": ([ONE_EACH, spreading(minDomains=3)], []),
    "spread ignores other namespaces": ([pod("x", on="a1", labels=WEB, namespace="other"), spreading()], EVERY),
    "spread skips a node without the label": ([node("c1"), spreading()], EVERY),
    "matchLabelKeys leaves out the old revision": (
        [
            pod("old", on="a1", labels={**WEB, "rev": "1"}),
            pod("app", labels={**WEB, "rev": "2"}, topologySpreadConstraints=spread("web", matchLabelKeys=["rev"])),
        ],
        EVERY,
    ),
    "affinity follows its companion": (
        [pod("db", on="a1", labels=DB), pod("app", affinity=near("db", ZONE))],
        EVERY[:2],
    ),
    "the first of a group goes anywhere": ([pod("app", labels=WEB, affinity=near("web"))], EVERY),
    "anti-affinity passes a node without the label": (
        [node("c1"), ONE_EACH, pod("app", affinity=apart_from("web", ZONE))],
        ["c1"],
    ),
    "another pod's anti-affinity counts": (
        [pod("db", on="a1", affinity=apart_from("web", ZONE)), pod("app", labels=WEB)],
        ["b1"],
    ),
    "a nominated pod's anti-affinity alone is ignored": (
        [pod("db", affinity=apart_from("web"), **NOMINATED), pod("app", labels=WEB)],
        EVERY,
    ),
    "but counts once the pod has a term of its own": (
        [pod("db", affinity=apart_from("web"), **NOMINATED), pod("app", labels=WEB, affinity=apart_from("nobody"))],
        ["a2", "b1"],
    ),
}


@pytest.mark.parametrize(("objects", "fits"), **table(FITS))
def test_nodes_that_fit(objects, fits):
    assert explain(ZONES, objects).fits == fits


def test_spread_gives_the_zones_and_their_counts():
    assert reasons(explain(ZONES, node("c1", "x:NoSchedule", zone="c"), ONE_EACH, spreading()))["b1"] == [
        f"one more pod here would exceed maxSkew 1 over {ZONE} (a: 1, b: 1, c: 0); "
        "c counts although the pod tolerates no node there"
    ]


def test_anti_affinity_names_the_pod_in_the_way():
    assert reasons(explain(ZONES, ONE_EACH[1], pod("app", affinity=apart_from("web"))))["b1"] == [
        f"anti-affinity forbids a pod with app=web in the same {HOST}, and there is one (default/web-b)"
    ]


@pytest.mark.parametrize(("version", "fits"), [("v1.33.5", EVERY), ("v1.34.3", ["a2", "b1"])])
def test_from_1_34_a_namespace_selector_that_only_excludes_selects_all(version, fits):
    not_test = {"matchExpressions": [{"key": "stage", "operator": "NotIn", "values": ["test"]}]}
    neighbour = [namespace("test", {"stage": "test"}), pod("db", on="a1", labels=DB, namespace="test")]
    app = pod("app", affinity=apart_from("db", namespaceSelector=not_test))
    assert explain(ZONES, neighbour, app, version=version).fits == fits


def test_a_nominated_companion_changes_the_reason_that_is_reported():
    app = pod("app", affinity=near("db") | apart_from("web"))
    assert explain(ZONES, ONE_EACH, pod("db", labels=DB, **NOMINATED), app).scheduler_reasons == {
        "node(s) didn't match pod affinity rules": 2,
        "node(s) didn't match pod anti-affinity rules": 1,
    }


def test_a_namespace_selector_is_unchecked_without_namespaces():
    app = pod("app", affinity=apart_from("db", namespaceSelector={"matchLabels": {"stage": "test"}}))
    assert [each.rule for each in explain(ZONES, app, unknown={"Namespace": "forbidden"}).unchecked] == [
        "InterPodAffinity"
    ]
