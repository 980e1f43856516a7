import pytest

from scheduling.engine.release import diagnose_manifest
from tests.support import builders as b
from tests.support.questions import manifest, table

TEMPLATE = b.deployment("app")["spec"]["template"]


def custom(kind, api_version="example.com/v1", **spec):
    return b.resource(api_version, kind, "it", "default", spec=spec)


FOUND = {
    "one template": (custom("Rollout", replicas=4, template=TEMPLATE), {"Rollout/default/it": 4}),
    "a head and groups of workers": (
        custom(
            "RayCluster",
            headGroupSpec={"template": TEMPLATE},
            workerGroupSpecs=[{"groupName": "gpu", "replicas": 3, "minReplicas": 1, "template": TEMPLATE}],
        ),
        {"RayCluster/default/it/headGroupSpec": None, "RayCluster/default/it/gpu": 3},
    ),
    "replicas of a Job": (
        custom(
            "JobSet", replicatedJobs=[{"replicas": 2, "template": {"spec": {"parallelism": 3, "template": TEMPLATE}}}]
        ),
        {"JobSet/default/it": 6},
    ),
    "a namesake of a built-in kind": (
        custom("Job", "batch.volcano.sh/v1alpha1", tasks=[{"replicas": 2, "template": TEMPLATE}]),
        {"Job.batch.volcano.sh/default/it": 2},
    ),
    "a least count, of several hosts each": (
        custom("RayCluster", groups=[{"replicas": 0, "minReplicas": 2, "numOfHosts": 4, "template": TEMPLATE}]),
        {"RayCluster/default/it": 8},
    ),
    "a borrowed template": (
        custom("Rollout", replicas=5, workloadRef={"kind": "Deployment", "name": "app"}),
        {"Rollout/default/it": 5},
    ),
}


@pytest.mark.parametrize(("written", "replicas"), **table(FOUND))
def test_templates_are_found_with_their_counts(written, replicas):
    contents = manifest(written, b.deployment("app"))
    del contents.scales["Deployment/default/app"]
    assert {key: scale.replicas for key, scale in contents.scales.items()} == replicas
    assert (contents.skipped, contents.mistakes) == ([], [])


SKIPPED = {
    "containers that only patch an operator's": (custom("Prometheus", containers=[{"name": "proxy"}]), True),
    "a chart": (custom("HelmRelease", chart={"spec": {"chart": "redis"}}), True),
    "a lender that is not there": (custom("Rollout", workloadRef={"kind": "Deployment", "name": "gone"}), True),
    "a built-in kind in the wrong group": (b.deployment("typo") | {"apiVersion": "app/v1"}, True),
    "a monitor": (custom("ServiceMonitor", endpoints=[{"port": "web"}]), False),
    "a Service": (b.resource("v1", "Service", "web"), False),
}


@pytest.mark.parametrize(("written", "may_make_pods"), **table(SKIPPED))
def test_what_is_skipped_is_named(written, may_make_pods):
    [entry] = manifest(written, b.deployment("app")).skipped
    assert (entry.kind, entry.may_make_pods) == (written["kind"], may_make_pods)


def test_a_mistake_in_a_template_is_placed():
    template = b.deployment("app", {"key": "gpu", "operator": "Exist"})["spec"]["template"]
    [mistake] = manifest(custom("Rollout", template=template), b.deployment("app")).mistakes
    assert "Rollout it: in spec.template, spec.tolerations[0].operator is Exist" in mistake


def sized(cpu):
    return b.deployment("app", cpu=cpu)["spec"]["template"]


def placed(live, written):
    return [each.placed for each in diagnose_manifest(b.cluster(live), manifest(written)).diagnoses]


def test_each_group_takes_over_its_own_live_pods():
    groups = {"headgroup": "w-1", "gpu": "w-2"}
    pods = [
        b.pod(name, on=node, cpu="3", owner="RayCluster/it", labels={"group": name}) for name, node in groups.items()
    ]
    workers = [{"groupName": "gpu", "replicas": 2, "template": sized("3")}]
    written = custom("RayCluster", headGroupSpec={"template": sized("3")}, workerGroupSpecs=workers)
    assert placed([b.nodes("w", 2), pods], written) == ["1 of 1 placed", "1 of 2 placed"]


@pytest.mark.parametrize(
    ("strategy", "outcome"),
    [
        ({"canary": {}}, "0 of 1 placed"),
        ({"blueGreen": {}}, "0 of 1 placed"),
        ({"canary": {"maxUnavailable": 1}}, "1 of 1 placed"),
        (None, "1 of 1 placed"),
    ],
)
def test_a_strategy_may_keep_the_old_pod_in_the_way(strategy, outcome):
    live = [b.node("n1"), b.pod("old", on="n1", cpu="4", owner="Rollout/it")]
    assert placed(live, custom("Rollout", replicas=1, template=sized("3"), strategy=strategy)) == [outcome]


@pytest.mark.parametrize("strategy", [{"blueGreen": {}}, {"canary": {"trafficRouting": {"istio": {}}}}])
def test_where_traffic_is_switched_no_old_pod_makes_way(strategy):
    live = [b.nodes("n", 3), [b.pod(f"old-{n}", on=f"n-{n}", cpu="4", owner="Rollout/it") for n in (1, 2)]]
    assert placed(live, custom("Rollout", replicas=2, template=sized("3"), strategy=strategy)) == ["1 of 2 placed"]


def test_a_negative_count_is_a_mistake():
    contents = manifest(b.deployment("minus", spec={"replicas": -1}), b.deployment("app"))
    assert "must not be negative" in contents.mistakes[0]


def test_a_rollout_that_may_neither_add_nor_remove_a_pod_is_a_mistake():
    strategy = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "0%"}}
    contents = manifest(b.deployment("stuck", spec={"strategy": strategy}), b.deployment("app"))
    assert "must not both be 0" in contents.mistakes[0]
