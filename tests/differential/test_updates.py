"""Whether an update is refused, or changes a template, as the real API server has it."""

from copy import deepcopy

import pytest

from scheduling.engine.release import diagnose_manifest
from scheduling.engine.release.changes import changes_the_template
from scheduling.sources.wire.template_digests import comparing_values
from tests.support import builders as b
from tests.support.kube_client import ApiError
from tests.support.questions import manifest

CONTAINER = b.container(
    requests={"cpu": "0.5"},
    args=["--verbose"],
    env=[
        {"name": "EMPTY", "value": ""},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
    ],
    envFrom=[{"secretRef": {"name": "keys"}}],
    readinessProbe={"httpGet": {"port": 80}},
    volumeMounts=[{"name": "config", "mountPath": "/etc/app"}],
)
POD = {"containers": [CONTAINER], "volumes": [{"name": "config", "configMap": {"name": "app"}}]}
TIERED = {"app": "app", "tier": "web"}


def disk(size):
    return {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim("data", size=size)["spec"]}]}


def with_template(workload, **pod_spec):
    return {"template": workload["spec"]["template"] | {"spec": workload["spec"]["template"]["spec"] | pod_spec}}


def updates(workload):
    yield {}
    yield with_template(workload, containers=[CONTAINER | {"args": ["--quiet"]}])
    yield with_template(workload, nodeSelector={"disk": "ssd"})
    if workload["kind"] == "Job":
        yield from ({"completions": 3}, {"parallelism": 2}, {"completionMode": "NonIndexed"})
    else:
        template = workload["spec"]["template"] | {"metadata": {"labels": TIERED}}
        yield from ({"template": template}, {"template": template, "selector": {"matchLabels": TIERED}})
    if workload["kind"] == "StatefulSet":
        yield from (disk("2Gi"), disk("1024Mi"), {"serviceName": "other"}, {"podManagementPolicy": "Parallel"})


@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet", "StatefulSet", "Job"])
def test_updates_are_refused_and_rolled_out_as_by_the_api_server(shared_plane, kind):
    first = b.workload(kind, "app", spec=disk("1Gi") if kind == "StatefulSet" else None, **POD)
    served = shared_plane.create(first)
    with comparing_values():
        cluster = b.cluster(b.node("n1"), served)
    refusals = []
    for update in updates(first):
        written = manifest(deepcopy(first) | {"spec": first["spec"] | update})
        try:
            after = shared_plane.patch(f"{shared_plane.path_of(first)}?dryRun=All", {"spec": update})
        except ApiError:
            after = None
        refusals.append(after is None)
        assert (diagnose_manifest(cluster, written).diagnoses[0].state == "refused") == (after is None), update
        if after:
            [workload] = written.workloads
            has_changed = after["spec"]["template"] != served["spec"]["template"]
            assert changes_the_template(cluster.objects.controllers[workload.key], workload) == has_changed, update
    assert set(refusals) == {True, False}
