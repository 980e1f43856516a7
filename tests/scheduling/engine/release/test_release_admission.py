import pytest
from msgspec.structs import replace

from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.release import diagnose_manifest
from tests.support import admission_builders as a
from tests.support import builders as b
from tests.support.questions import manifest, table

QUOTA = a.quota("team", {"requests.cpu": "4"})
RUNNING = b.with_pods(b.deployment("app", cpu="1"), "w-1", "w-1", "w-2")
RECREATE = {"strategy": {"type": "Recreate"}}
ENFORCING = b.namespace("default", {"pod-security.kubernetes.io/enforce": "restricted"})


def app(replicas, cpu="1", name="app", **spec):
    return b.deployment(name, cpu=cpu, spec={"replicas": replicas, **spec})


def judged(live, written, **facts):
    return diagnose_manifest(b.cluster(b.nodes("w", 3), live, **facts), manifest(*written)).diagnoses


VERDICTS = {
    "all replicas are within the quota": ([QUOTA], [app(4)], ["fits"]),
    "one is not": ([QUOTA], [app(5)], ["blocked"]),
    "the pods that it replaces give theirs back": ([QUOTA, RUNNING], [app(4)], ["fits"]),
    "another workload's do not": ([QUOTA, RUNNING], [app(2, name="other")], ["blocked"]),
    "unless the manifest scales that down": ([QUOTA, RUNNING], [app(2, name="other"), app(1)], ["fits", "fits"]),
    "two workloads race for it": ([QUOTA], [app(3), app(3, name="other")], ["unknown", "blocked"]),
    "no replicas need none": ([a.quota("team", {"pods": "0"})], [app(0)], ["fits"]),
    "a DaemonSet has a pod on each node": ([QUOTA], [b.daemon_set("app", cpu="2")], ["blocked"]),
    "a Job has as many as run at once": ([QUOTA], [b.job("app", cpu="1", spec={"parallelism": 5})], ["blocked"]),
    "a rollout has no room to surge": ([QUOTA, RUNNING], [app(3, "1100m")], ["blocked"]),
    "which Recreate does not need": ([QUOTA, RUNNING], [app(3, "1100m", **RECREATE)], ["fits"]),
    "the manifest brings the quota": ([RUNNING], [QUOTA, app(2, name="other")], ["blocked"]),
    "the manifest raises it": ([QUOTA], [a.quota("team", {"requests.cpu": "5"}), app(5)], ["fits"]),
    "a default request fits no node": ([], [a.limit_range("big", max={"cpu": "8"}), b.pod("app")], ["blocked"]),
    "a class is nowhere": ([], [b.pod("app", priorityClassName="high")], ["blocked"]),
    "the manifest brings it": ([], [a.priority_class("high", 5), b.pod("app", priorityClassName="high")], ["fits"]),
    "a system class is everywhere": ([], [b.pod("app", priorityClassName="system-node-critical")], ["fits"]),
    "Pod Security is enforced": ([ENFORCING], [app(1)], ["unknown"]),
    "and applying the namespace does not lift it": ([ENFORCING], [b.namespace("default"), app(1)], ["unknown"]),
    "a plugin may be on": ([a.annotated_namespace("default", {a.NODE_SELECTOR: "a=b"})], [app(1)], ["unknown"]),
    "limit ranges disagree": (
        [a.limit_range("one", default={"cpu": "1"}), a.limit_range("two", default={"cpu": "2"})],
        [b.pod("app")],
        ["unknown"],
    ),
}


@pytest.mark.parametrize(("live", "written", "verdicts"), **table(VERDICTS))
def test_the_verdict(live, written, verdicts):
    assert [each.verdict for each in judged(live, written)] == verdicts


def test_a_quota_is_raised_for_all_the_replicas():
    [diagnosis] = judged([QUOTA], [app(6)])
    assert (diagnosis.state, diagnosis.headline) == ("refused", "4 of 6 placed. Only 4 of its 6 pods would be created.")
    assert "has room for only 4 more pods" in diagnosis.cause.text
    assert diagnosis.fixes[0].commands == [
        """kubectl -n default patch resourcequota team -p '{"spec":{"hard":{"requests.cpu":"6"}}}'"""
    ]


def test_a_refusal_does_not_hide_that_no_node_would_take_the_pod():
    [diagnosis] = judged([], [b.pod("app", priorityClassName="high", pool="none")])
    assert (diagnosis.cause.rule, diagnosis.notes[0].startswith("Once it is admitted")) == ("PriorityClass", True)


def test_quotas_that_were_not_read_are_unchecked():
    [diagnosis] = judged([], [app(1)], unknown={"ResourceQuota": "it is forbidden"})
    assert (diagnosis.verdict, "ResourceQuota" in diagnosis.unchecked[0].text) == ("unknown", True)


def test_a_selector_from_the_namespace_is_named_as_such():
    project = a.annotated_namespace("default", {"openshift.io/node-selector": "tier=apps"})
    [diagnosis] = judged([project], [app(1)])
    assert diagnosis.cause.text.startswith("The selector tier=apps comes from admission")


def test_what_an_older_snapshot_lacks_is_no_change_of_the_template():
    built = b.cluster(b.node("n1"), b.with_pods(app(1, "4"), "n1"))
    live = built.objects.controllers["Deployment/default/app"]
    containers = tuple(replace(each, limit_millis=None) for each in live.template.containers)
    older = replace(live, template=replace(live.template, containers=containers, needs_cluster_dns=False))
    built = built.apply(Delta(Objects(controllers={"Deployment/default/app": older})))
    verdicts = [diagnose_manifest(built, manifest(app(1, cpu))).diagnoses[0].verdict for cpu in ("4", "3")]
    assert verdicts == ["unknown", "blocked"]
