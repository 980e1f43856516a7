"""Workloads that the real controllers cannot make pods for, as the command line finds them live and in a dump."""

import json
import subprocess
import threading

import pytest

from scheduling.sources.files.dumps import DUMP_COMMAND
from scheduling.sources.kube.api import Api
from scheduling.sources.kube.target import Target
from scheduling.sources.kube.watch import Changed, follow_kind
from scheduling.sources.wire.kinds import KINDS
from tests.scheduling.engine.diagnosis import test_holds as kueue
from tests.support import builders as b
from tests.support.kube_client import ApiError
from tests.support.processes import clean_environment, podfit, wait_until

CONTROLLERS = ["deployment", "replicaset", "statefulset", "daemonset", "job", "resourcequota"]
SECRET = "hunter2-in-the-env"
WITH_SECRET = [b.container(env=[{"name": "TOKEN", "value": SECRET}])]
ENFORCE = "pod-security.kubernetes.io/enforce"
POLICIES = "admissionregistration.k8s.io/v1"
POD_CREATION = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
GUARDS = [
    b.resource("v1", "ResourceQuota", "team", "quota", spec={"hard": {"requests.cpu": "2"}}),
    b.resource("v1", "LimitRange", "small", "limits", spec={"limits": [{"type": "Container", "max": {"cpu": "1"}}]}),
    b.resource(
        POLICIES,
        "ValidatingAdmissionPolicy",
        "needs-owner",
        spec={
            "matchConstraints": {"resourceRules": [POD_CREATION]},
            "validations": [{"expression": "object.metadata.namespace != 'policy'"}],
        },
    ),
    b.resource(
        POLICIES,
        "ValidatingAdmissionPolicyBinding",
        "needs-owner",
        spec={"policyName": "needs-owner", "validationActions": ["Deny"]},
    ),
]
NAMESPACES = [
    *map(b.namespace, ("quota", "limits", "policy", "priority", "runtime")),
    b.namespace("baseline", {ENFORCE: "baseline"}),
    b.namespace("restricted", {ENFORCE: "restricted"}),
]
REFUSED = [
    ("ResourceQuota", b.deployment("app", namespace="quota", cpu="1", spec={"replicas": 3})),
    (
        "LimitRange",
        b.stateful_set("app", namespace="limits", containers=[b.container(resources={"limits": {"cpu": "2"}})]),
    ),
    ("PodSecurity", b.daemon_set("app", namespace="baseline", containers=WITH_SECRET, hostPID=True)),
    ("PodSecurity", b.deployment("app", namespace="restricted")),
    ("ValidatingAdmissionPolicy", b.job("app", namespace="policy")),
    ("PriorityClass", b.deployment("app", namespace="priority", priorityClassName="gone")),
    ("RuntimeClass", b.deployment("app", namespace="runtime", runtimeClassName="gone")),
]
EXPECTED = {f"{workload['metadata']['namespace']}/app": rule for rule, workload in REFUSED}


@pytest.fixture(scope="module")
def plane(shared_plane):
    shared_plane.create_all([b.node("n1"), kueue.SPOT_NODE, b.pod("other", on="n1"), *NAMESPACES])
    shared_plane.create_all(GUARDS)
    shared_plane.start_controllers(CONTROLLERS)
    wait_until(lambda: shared_plane.get(shared_plane.path_of(GUARDS[0]))["status"].get("used"), "the quota's count")
    wait_until(lambda: is_refused(shared_plane, b.pod("probe", namespace="policy")), "the policy")
    return shared_plane


def is_refused(plane, pod):
    try:
        plane.request("POST", f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All", pod)
    except ApiError:
        return True
    return False


def shell(plane, command):
    environment = clean_environment(plane.folder, {"KUBECONFIG": plane.kubeconfig})
    subprocess.run(command, shell=True, check=True, cwd=plane.folder, env=environment, capture_output=True)


def explain(plane, *arguments):
    result = podfit("explain", "-o", "json", *arguments, env={"KUBECONFIG": plane.kubeconfig})
    assert SECRET not in result.stdout
    return result.returncode, json.loads(result.stdout)["diagnoses"]


def refusals(diagnoses):
    return {each["subject"]: each for each in diagnoses if each["state"] == "refused"}


def watch(plane, kind):
    """Its first list, and the changes after it."""
    stop = threading.Event()
    deadline = threading.Timer(120, stop.set)
    deadline.daemon = True
    deadline.start()
    updates = follow_kind(Api(Target(str(plane.kubeconfig))), KINDS[kind], stop, 1, 600)
    return next(updates).listing, (update for update in updates if isinstance(update, Changed))


def test_seven_refusals_are_named_live_and_from_a_dump(plane):
    _, changes = watch(plane, "Event")
    plane.create_all(workload for _, workload in REFUSED)
    told_of = set()
    while told_of != {subject.partition("/")[0] for subject in EXPECTED}:
        change = next(changes)
        # The field selector leaves out the Events of success, such as ScalingReplicaSet, which are not kept.
        [(key, event)] = change.objects.events.items()
        assert event.reason == "FailedCreate"
        told_of.add(key.partition("/")[0])
    listing, _ = watch(plane, "Event")
    assert {key.partition("/")[0] for key in listing.objects.events} == told_of
    assert "SuccessfulCreate" in {event["reason"] for event in plane.items("v1", "Event")}

    shell(plane, DUMP_COMMAND)
    for source in ([], ["--from", plane.folder / "dump.json"]):
        code, diagnoses = explain(plane, *source)
        refused = refusals(diagnoses)
        assert (code, {subject: each["cause"]["rule"] for subject, each in refused.items()}) == (1, EXPECTED)
        assert all(each["verdict"] == "blocked" and each["fixes"] for each in refused.values())
        assert refused["quota/app"]["replicas"] == {"wanted": 3, "ready": 0, "pending": 2, "missing": 1}
        assert refused["baseline/app"]["replicas"]["missing"] == 1

    # A new template ends the refusal, although its Events stay.
    plane.patch(plane.path_of(REFUSED[5][1]), {"spec": {"template": {"spec": {"priorityClassName": None}}}})
    wait_until(lambda: plane.get("/api/v1/namespaces/priority/pods")["items"], "a pod of the new template")
    wait_until(lambda: not refusals(explain(plane, "-n", "priority")[1]), "the refusal to end")


def definition(kind, scope):
    """As an older Kueue serves it."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "kueue.x-k8s.io",
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    return b.resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.kueue.x-k8s.io", spec=spec)


def test_a_suspended_job_is_found_live_and_its_printed_fixes_work(plane):
    absent, _ = watch(plane, "LocalQueue")
    assert (absent.unknown, absent.version) == ("", "")
    scopes = {"LocalQueue": "Namespaced", "ClusterQueue": "Cluster", "ResourceFlavor": "Cluster"}
    plane.create_all(definition(kind, scope) for kind, scope in scopes.items())
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    _, changes = watch(plane, "ResourceFlavor")
    queues = kueue.queues("spot", version="v1beta1", stopPolicy="Hold")
    objects = [kueue.queued(), queues, kueue.flavor("spot", kueue.SPOT, version="v1beta1")]
    plane.kubectl("create", "-f", "-", stdin=b.dump_text(objects))
    assert list(next(changes).objects.flavors) == ["spot"]

    for words in ("ClusterQueue shared is stopped", f"does not tolerate {kueue.SPOT}"):
        code, [held] = explain(plane, "job/app")
        assert (code, held["state"], words in held["cause"]["text"]) == (1, "suspended", True)
        shell(plane, held["fixes"][0]["commands"][0])
    code, [held] = explain(plane, "app", "-n", "default")
    assert (code, held["verdict"], held["fits"]) == (0, "unknown", ["spot-1"])
