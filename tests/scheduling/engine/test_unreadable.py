"""One odd object is named and is unknown, and leaves unknown only what depends on it."""

import pytest

from scheduling.engine.audit.assessment import assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.indexes.unreadable import unreadable_objects
from scheduling.engine.matrix.cells import cell
from scheduling.engine.matrix.columns import group_columns
from scheduling.engine.matrix.rows import pod_row
from scheduling.engine.plans.scenario import Scenario
from scheduling.engine.plans.what_if import what_if
from scheduling.engine.workloads.grouping import workloads
from tests.support import builders as b

LONG = "x" * 4000
N1, N2 = b.node("n1", pool="a"), b.node("n2", pool="b")
ODD_TAINT = b.node("n1", "a=b:NoSchedul", pool="a")


def judged(*objects):
    cluster = b.cluster(*objects)
    [diagnosis] = diagnose_pods(cluster, [cluster.objects.pods["default/web"]], b.NOW)
    return diagnosis


@pytest.mark.parametrize(
    ("odd", "subject", "problem"),
    [
        (b.pod("odd", memory="1e1002"), "Pod default/odd", "1e1002 of memory is more than the scheduler can count"),
        (b.pod("odd", cpu="8Ei"), "Pod default/odd", "8Ei of cpu is more than"),
        (b.pod("odd", owner=f"Job/{LONG}"), "Pod default/odd", "its owner's name is longer than 512 bytes"),
        (b.pod("odd", on=LONG), "Pod default/odd", "is longer than"),
        (b.pod("é" * 300), "Pod default/ééé", "is longer than"),
        (b.pod("odd", namespace=LONG), "Pod xxx", "its namespace is longer than"),
        (b.pod("odd", labels={"version": 1}), "Pod default/odd", "metadata.labels.* is a whole number"),
        (b.pod("odd", containers=[]), "Pod default/odd", "it has no containers"),
        (b.pod(123), "Pod default/123", "metadata.name is a whole number"),
        (b.pod("odd") | {"metadata": []}, "Pod default/unnamed-", "metadata is a list"),
        (b.node("odd", "a=b:NoSchedul"), "Node odd", "the effect 'NoSchedul'"),
        (b.node("odd", f"{LONG}:NoSchedule"), "Node odd", "a taint's key or value is longer"),
        (b.node("odd", pool=LONG), "Node odd", "a label is longer"),
        (b.node("odd", cpu="4 cores"), "Node odd", "'4 cores' is not a quantity"),
        (b.deployment("odd", memory="1e1002"), "Deployment default/odd", "1e1002"),
        (b.deployment("odd") | {"spec": 5}, "Deployment default/odd", "spec is a whole number"),
        (b.volume("odd", size="big"), "PersistentVolume odd", "'big' is not a quantity"),
        (b.node_pool("odd", "a:Never"), "NodePool odd", "the effect 'Never'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_it_is_named_and_the_others_go_on(odd, subject, problem):
    cluster = b.cluster(N2, b.pod("web"), odd)
    [found] = unreadable_objects(cluster)
    assert f"{found.kind} {found.subject}".startswith(subject)
    assert problem in found.problem
    assert len(str(found)) < 300
    for workload in workloads(cluster).values():
        [diagnosis] = diagnose_workload(cluster, workload, b.NOW)
        expected = ("fits", ["n2"]) if workload.name == "web" else ("unknown", [])
        assert (diagnosis.verdict, diagnosis.fits) == expected
    assert assess(cluster, Clock(b.NOW)).node_count == len(cluster.names)
    assert what_if(cluster, Scenario("drain", ("n2",))).summary == "Drain node n2"


def test_a_sound_cluster_has_none():
    assert unreadable_objects(b.cluster(N1, b.pod("web", memory="8Ei"))) == []


HUGE = b.pod("huge", on="n1", memory="1e1002", namespace="hidden")
APART = {"affinity": b.apart_from("db")}
ODD_DB = b.pod("db", on="n1", labels={"app": 1})
ODD_VOLUME = [b.claim("data", "disk"), b.volume("disk", size="big")]
SOUND_VOLUME = [b.claim("own", "own"), b.volume("own")]


@pytest.mark.parametrize(
    ("others", "spec", "verdict", "fits"),
    [
        ([N1, HUGE], {}, "fits", ["n2"]),
        ([N1, HUGE], {"pool": "a"}, "unknown", []),
        ([N1, HUGE], {"pool": "a", "cpu": "64"}, "blocked", []),
        ([N1, b.pod("huge", memory="1e1002")], {}, "fits", ["n1", "n2"]),
        ([N1, b.pod("db", on="n1", owner=f"Job/{LONG}", cpu="3")], {}, "fits", ["n1", "n2"]),
        ([N1, b.pod("db", on="n1", owner=f"Job/{LONG}", cpu="3")], {"cpu": "2"}, "fits", ["n2"]),
        ([N1, b.pod("db", on="n1", affinity={"podAntiAffinity": 5})], {}, "unknown", []),
        ([N1, ODD_DB], {}, "fits", ["n1", "n2"]),
        ([N1, ODD_DB], APART, "unknown", []),
        ([N1, ODD_DB], {"affinity": b.near("db")}, "unknown", []),
        ([ODD_TAINT], {}, "fits", ["n2"]),
        ([ODD_TAINT], {"pool": "a"}, "unknown", []),
        ([ODD_TAINT], {"pool": "c"}, "blocked", []),
        ([b.node("n1", "a=b:NoSchedul", "c=d:NoSchedule", pool="a")], {"pool": "a"}, "blocked", []),
        ([b.node("n1", labels={"rack": 1})], {"selector": {"rack": "1"}}, "unknown", []),
        ([b.node("n1", cpu="many")], {"cpu": "64"}, "unknown", []),
        ([N1, *ODD_VOLUME], {"claims": ["data"]}, "unknown", []),
        ([N1, *ODD_VOLUME, *SOUND_VOLUME], {"claims": ["own"]}, "fits", ["n1", "n2"]),
        ([N1, b.claim("data", size="big")], {"claims": ["data"]}, "unknown", []),
        ([N1, b.csi_node("n1", "five"), *SOUND_VOLUME], {"claims": ["own"]}, "fits", ["n2"]),
        ([N1, b.csi_node("n1", "five")], {}, "fits", ["n1", "n2"]),
    ],
)
def test_only_what_depends_on_it_is_unknown(others, spec, verdict, fits):
    diagnosis = judged(N2, others, b.pod("web", **spec))
    assert (diagnosis.verdict, diagnosis.fits) == (verdict, fits)
    assert "huge" not in str(diagnosis)
    assert "" not in diagnosis.scheduler_reasons


def test_its_column_of_the_matrix_is_unknown():
    cluster = b.cluster(ODD_TAINT, N2, b.pod("web"))
    row = pod_row(cluster, cluster.objects.pods["default/web"], taints_only=False)
    assert [cell(row, column).state for column in group_columns(cluster)] == ["unknown", "fit"]


def test_a_node_pool_that_cannot_be_read_promises_no_node():
    [pool] = judged(N2, b.node_pool("odd", "a:Never"), b.pod("web", cpu="64")).provisioning
    assert not pool.admits
