"""What is really behind a refusal, a silent scheduler or a stale pod."""

import msgspec
import pytest

from scheduling.engine.diagnosis.document import for_viewer
from scheduling.sources.wire.refusals import to_refusal
from tests.scheduling.engine.diagnosis.test_unmade_pods import APP, ask, failed_create, pods_of, replica_set
from tests.support import builders as b
from tests.support import rollouts as r
from tests.support.questions import explain

UNREACHABLE = (
    'Internal error occurred: failed calling webhook "inject.mesh.io": failed to call webhook: '
    'Post "https://injector.mesh.svc:443/inject?timeout=10s": no endpoints available for service "injector"'
)


def refused(message, *others):
    diagnoses, _ = ask(APP, failed_create("ReplicaSet/app-new", message=message), *others)
    return diagnoses[0]


def server(name, node):
    return b.with_pods(b.deployment(name, namespace="mesh", cpu="1" if node else "99"), node)


def test_a_webhook_that_cannot_be_reached_leads_to_its_pending_server():
    diagnosis = refused(UNREACHABLE, server("injector", None))
    assert diagnosis.cause.behind == "Deployment/mesh/injector"
    assert "needs 99 cpu" in diagnosis.cause.text
    assert "injector" not in str(for_viewer(diagnosis, lambda namespace: namespace == "default"))


def test_its_service_says_which_workload_that_is():
    service = b.resource("v1", "Service", "injector", "mesh", spec={"selector": {"app": "control"}})
    assert refused(UNREACHABLE, service, server("control", None)).cause.behind == "Deployment/mesh/control"


def test_a_server_that_runs_is_not_blamed():
    assert not refused(UNREACHABLE, server("injector", "n1")).cause.behind


@pytest.mark.parametrize(("node", "behind"), [(None, "Deployment/mesh/gang-scheduler"), ("n1", None)])
def test_another_scheduler_that_is_itself_pending_is_the_cause(node, behind):
    diagnosis = explain(b.node("n1"), server("gang-scheduler", node), b.pod("app", schedulerName="gang"))
    assert (diagnosis.cause and diagnosis.cause.behind) == behind


@pytest.mark.parametrize(
    ("webhook", "text", "policies"),
    [
        ("validation.gatekeeper.sh", "[owners] hunter2 is no owner", ("owners",)),
        (
            "validate.kyverno.svc-fail",
            "resource Pod/a/b was blocked due to the following policies owners: hunter2",
            ("owners",),
        ),
        ("own.example.com", "[hunter2] is not allowed", ()),
    ],
)
def test_of_a_denial_only_a_known_engines_policy_name_is_kept(webhook, text, policies):
    refusal = to_refusal(f'admission webhook "{webhook}" denied the request: {text}')
    assert refusal.details == policies
    assert b"hunter2" not in msgspec.json.encode(refusal)


@pytest.mark.parametrize(
    "reason",
    [
        'violates PodSecurity "baseline:latest": non-default capabilities (container "mesh-init" must not include "X")',
        "failed quota: team: must specify limits.cpu for: main,mesh-init",
    ],
)
def test_a_container_that_the_template_lacks_is_said_to_be_injected(reason):
    assert "the container mesh-init, which a webhook injects" in refused(f'pods "a" is forbidden: {reason}').cause.text


def test_a_claim_over_its_quota_is_read_from_the_event_about_the_pod():
    refusal = to_refusal(
        "create Pod db-0 in StatefulSet db failed error: failed to create PVC data-db-0: "
        'persistentvolumeclaims "data-db-0" is forbidden: exceeded quota: disks'
    )
    assert (refusal.by, refusal.name, refusal.refused) == ("ResourceQuota", "disks", "claim")


def test_a_quota_that_stops_only_the_surge_leads_with_the_strategy():
    revisions = [replica_set("old", 9), replica_set("new", 10)]
    diagnoses, _ = ask(APP, revisions, pods_of("old", 3), failed_create("ReplicaSet/app-new"))
    assert '"maxSurge":0' in diagnoses[0].fixes[0].commands[0]


def test_a_stateful_sets_pod_with_a_selector_that_its_template_lacks_is_first_deleted():
    diagnosis = explain(b.node("n1"), r.stateful_set(""), r.db_pod(0, "", selector={"disk": "sdd"}), name="db-0")
    assert diagnosis.fixes[0].commands == ["kubectl -n default delete pod db-0"]


def test_a_request_that_fits_no_node_is_not_taken_for_an_unread_default():
    objects = [b.node("n1"), r.stateful_set("", spec=r.ON_DELETE), r.db_pod(0, "", cpu="5")]
    diagnosis = explain(objects, name="db-0", unknown={"LimitRange": "the dump has none"})
    assert diagnosis.fixes[0].commands == ["kubectl -n default delete pod db-0"]
