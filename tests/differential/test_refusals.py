"""Refusals by the real API server: as podfit predicts them, as it reads them, and whether its remedies lift them."""

import subprocess

import pytest

from scheduling.engine.admission.refusals import predicted_refusal
from scheduling.engine.diagnosis.refusals import explain_refusal
from tests.support import admission_builders as a
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.policies import ADMISSION, PODS, SECRET, WITH_SECRETS, echoing_policy, is_refused, only_in
from tests.support.processes import clean_environment, free_port, wait_until
from tests.support.random_admission import admission_plane, compare, prepare

LIMITED_SCOPES = """
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: ResourceQuota
  configuration:
    apiVersion: apiserver.config.k8s.io/v1
    kind: ResourceQuotaConfiguration
    limitedResources:
    - resource: pods
      matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]
"""


def dead_webhook():
    hook = {
        "name": "gone.example.com",
        "rules": PODS,
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}"},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        **only_in("webhook"),
    }
    return b.resource(ADMISSION, "ValidatingWebhookConfiguration", "gone", webhooks=[hook])


def app(namespace, kind="Deployment", replicas=1, **spec):
    return b.workload(kind, "app", namespace=namespace, spec={"replicas": replicas}, **spec)


# By namespace: what is in it, and the cause. The first fix must bring all the pods.
REMEDIED = {
    "quota": (
        [a.quota("team", {"requests.cpu": "1", "pods": "3"}, namespace="quota"), app("quota", replicas=4, cpu="400m")],
        "The ResourceQuota team has too little left: 800m of its 1 requests.cpu is taken, and each pod needs 400m.",
    ),
    "unspecified": (
        [a.quota("team", {"limits.memory": "9Gi", "cpu": "9"}, namespace="unspecified"), app("unspecified")],
        "The ResourceQuota team needs every container to set cpu and limits.memory, "
        "which is not so in the container main.",
    ),
    "scopes": (
        [app("scopes", "StatefulSet", priorityClassName="system-node-critical")],
        "The cluster admits a pod of the priority class system-node-critical only under a ResourceQuota for that, "
        "and the namespace scopes has none.",
    ),
    "maximum": (
        [
            a.limit_range("bounds", "maximum", max={"memory": "1Gi"}),
            app("maximum", containers=[a.sized(limits={"memory": "2Gi"})]),
        ],
        "The LimitRange bounds allows no more memory than 1Gi per Container, but the limit here is 2Gi.",
    ),
    "ratio": (
        [
            a.limit_range("bounds", "ratio", maxLimitRequestRatio={"cpu": "2"}),
            app("ratio", containers=[a.sized(requests={"cpu": "100m"}, limits={"cpu": "1"})]),
        ],
        "The LimitRange bounds allows a cpu limit of at most 2 times the request per Container, "
        "but the ratio here is 10.",
    ),
    "default-limit": (
        [a.limit_range("bounds", "default-limit", default={"cpu": "500m"}), app("default-limit", cpu="1")],
        "A container's cpu request of 1 is above its limit of 500m, the default of the LimitRange bounds.",
    ),
    "restricted": (
        [app("restricted")],
        "The namespace restricted enforces the Pod Security level restricted:latest, which the pod violates: "
        "allowPrivilegeEscalation != false, unrestricted capabilities, runAsNonRoot != true, seccompProfile.",
    ),
    "priority": (
        [app("priority", priorityClassName="urgent")],
        "It names the PriorityClass urgent, which does not exist.",
    ),
    "misspelt": (
        [a.priority_class("business", 5), app("misspelt", priorityClassName="busines")],
        "It names the PriorityClass busines, which does not exist.",
    ),
    "runtime": ([app("runtime", runtimeClassName="gvisor")], "It names the RuntimeClass gvisor, which does not exist."),
    "conflict": (
        [
            a.runtime_class("kata", scheduling={"nodeSelector": {"vm": "yes"}}),
            app("conflict", runtimeClassName="kata", selector={"vm": "no"}),
        ],
        "It selects vm=no, but its RuntimeClass kata selects vm=yes.",
    ),
}
# The commands of the first fix must show Kubernetes' own message.
EXPLAINED = {
    "baseline": (
        [
            app(
                "baseline",
                "StatefulSet",
                hostNetwork=True,
                containers=[b.container(port=80)],
            )
        ],
        "The namespace baseline enforces the Pod Security level baseline:latest, which the pod violates: "
        "host namespaces, hostPort.",
        "hostNetwork=true",
    ),
    "policy": (
        [*echoing_policy(), app("policy", containers=[WITH_SECRETS])],
        "The ValidatingAdmissionPolicy echo, through the binding everywhere, denies the pod.",
        f"{SECRET}-env {SECRET}-command",
    ),
    "webhook": (
        [dead_webhook(), app("webhook")],
        "The API server cannot reach the webhook gone.example.com, and admits no pod without it.",
        "connection refused",
    ),
}
NOT_MODELLED = ("scopes", "restricted")


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    config = tmp_path_factory.mktemp("admission") / "config.yaml"
    config.write_text(LIMITED_SCOPES)
    cases = REMEDIED | EXPLAINED
    levels = {level: {"pod-security.kubernetes.io/enforce": level} for level in ("baseline", "restricted")}
    with ControlPlane([f"--admission-control-config-file={config}"]) as plane:
        plane.create_all([b.node("n1"), *(b.namespace(name, levels.get(name)) for name in cases)])
        plane.create_all(each for objects, *_ in cases.values() for each in objects[:-1])
        plane.start_controllers(["resourcequota", "deployment", "replicaset", "statefulset"], ["--kube-api-qps=200"])
        wait_until(lambda: all(each["status"] for each in plane.items("v1", "ResourceQuota")), "the quotas' use")
        wait_until(lambda: is_refused(plane, b.pod("probe", namespace="policy")), "the policy")
        plane.create_all(objects[-1] for objects, *_ in cases.values())
        yield plane


def refused_in(plane, namespace):
    """The cluster, the workload and what Kubernetes said of it, once it has."""

    def read():
        limits = [plane.items("v1", kind) for kind in ("ResourceQuota", "LimitRange")]
        cluster = b.cluster(plane.dump()["items"], limits)
        [controller] = [
            each for each in cluster.objects.controllers.values() if each.namespace == namespace and each.template
        ]
        said = [each.refusal for each in cluster.objects.events.values() if each.subject == f"{namespace}/app"]
        refusal = controller.refusal or next(filter(None, said), None)
        return refusal and (cluster, controller, refusal)

    return wait_until(read, f"a refusal in {namespace}")


def run(plane, fix):
    environment = clean_environment(plane.folder, {"KUBECONFIG": plane.kubeconfig})
    return "".join(
        subprocess.run(["bash", "-c", command], env=environment, capture_output=True, text=True, check=True).stdout
        for command in fix.commands
    )


@pytest.mark.parametrize("namespace", REMEDIED)
def test_the_first_fix_lifts_the_refusal(plane, namespace):
    cluster, controller, refusal = refused_in(plane, namespace)
    root = explain_refusal(cluster, controller, refusal)
    assert root.cause.text == REMEDIED[namespace][1]
    if namespace not in NOT_MODELLED:
        assert explain_refusal(cluster, controller, predicted_refusal(cluster, controller)).cause == root.cause

    run(plane, root.fixes()[0])

    def pods():
        return plane.get(f"/api/v1/namespaces/{namespace}/pods")["items"]

    wait_until(lambda: len(pods()) == controller.replicas, "all of its pods", timeout=90)


@pytest.mark.parametrize("namespace", EXPLAINED)
def test_the_first_fix_shows_the_full_message(plane, namespace):
    _, cause, words = EXPLAINED[namespace]
    root = explain_refusal(*refused_in(plane, namespace))
    assert root.cause.text == cause
    assert words in run(plane, root.fixes()[0])


def test_random_pods_are_admitted_or_refused_as_by_a_dry_run():
    with admission_plane() as plane:
        prepare(plane)
        disagreements, outcomes = compare(plane, range(30))
    assert disagreements == []
    assert {"admitted", "LimitRange", "ResourceQuota exceeded", "ResourceQuota unspecified"} <= outcomes.keys()
