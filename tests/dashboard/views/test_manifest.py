import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from tests.support import builders as b


def paste(client, *objects):
    return client.post("/c/prod/manifest/", {"manifest": yaml.safe_dump_all(objects).replace("\n", "\r\n")})


def test_a_pasted_manifest_is_judged_and_enters_no_query_or_log(prod, owner, caplog):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"token": "hunter2"}}
    with CaptureQueriesContext(connection) as queries:
        page = paste(owner, b.deployment("fine"), b.deployment("stuck", pool="payments"), secret).text
    assert "1 of 2 workloads would fit on no node" in page
    assert "Make this edit in the manifest." in page
    assert all(query["sql"].startswith("SELECT") for query in queries)
    assert "hunter2" not in caplog.text + str(queries.captured_queries)


def test_replicas_that_would_stay_pending_lead_the_page(prod, owner):
    page = paste(owner, b.deployment("fine"), b.deployment("many", cpu="3", spec={"replicas": 9})).text
    assert "1 of 2 workloads would have replicas left Pending" in page
    assert "✕ Partly placed" in page
    assert page.index("default/many") < page.index("default/fine")


def test_a_mistake_is_named_and_the_text_is_kept(prod, owner):
    response = paste(owner, b.deployment("typo", {"key": "gpu", "operator": "Exist"}))
    assert response.status_code == 400
    assert "tolerations[0].operator is Exist" in response.text
    assert "name: typo" in response.text.partition("<textarea")[2]


def test_a_limited_viewer_cannot_probe_another_namespace(prod, shopper):
    assert "outside your namespaces" in paste(shopper, b.deployment("probe", namespace="private-team")).text


def test_only_a_manifest_that_is_placed_whole_earns_a_tick(prod, owner):
    rollout = b.deployment("canary") | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    service = b.resource("v1", "Service", "web")
    response = paste(owner, rollout, service)
    assert heading(response) == "✓ Every pod of every workload is placed"
    assert ("line 1" in response.text, "Service (1)" in response.text) == (True, True)
    prometheus = b.resource("monitoring.coreos.com/v1", "Prometheus", "k8s", spec={"replicas": 2})
    assert heading(paste(owner, rollout, prometheus)).endswith("Prometheus k8s may make pods that were not judged")


def heading(response):
    return " ".join(strip_tags(response.text.partition("<h2>")[2].partition("</h2>")[0]).split())


def test_a_mistake_leaves_the_other_workloads_their_verdicts(prod, owner):
    response = paste(owner, b.deployment("typo", {"key": "gpu", "operator": "Exist"}), b.deployment("fine"))
    assert response.status_code == 400
    assert heading(response).startswith("✕ The manifest has 1 mistake, so part of it is not judged")
    assert "<code>default/fine</code>" in response.text


def test_a_workload_that_is_unknown_earns_no_tick(prod, owner):
    response = paste(owner, b.deployment("batch", schedulerName="volcano"))
    assert heading(response) == "▲ No workload is known to be blocked, but 1 workload could not be fully checked"


def test_a_refused_workload_is_not_said_to_fit_no_node(prod, owner):
    page = paste(owner, b.deployment("fine"), b.deployment("classy", priorityClassName="absent")).text
    assert ("1 of 2 workloads would be refused" in page, "would fit on no node" in page) == (True, False)
