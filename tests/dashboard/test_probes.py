from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from scheduling.models import StoredCluster

BY_POD_ADDRESS = {"Host": "10.1.2.3:8000"}


def test_probes_answer_whatever_the_host_and_pages_do_not(db):
    client = Client(headers=BY_POD_ADDRESS)
    assert [client.get(path).status_code for path in ("/healthz", "/readyz", "/login/")] == [200, 200, 400]


def test_metrics_need_the_token_and_are_off_without_one(db, settings):
    assert Client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 401
    settings.PODFIT_METRICS_TOKEN = "right"
    assert Client().get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_metrics_count_trouble_and_name_no_workload(prod, settings):
    settings.PODFIT_METRICS_TOKEN = "right"
    StoredCluster.objects.update(error="down", failures=2)
    text = Client().get("/metrics", headers={"Authorization": "Bearer right"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name.removeprefix("podfit_"), sample.labels.get("id")): sample.value for sample in samples}
    assert values["snapshot_age_seconds", None] >= 60
    assert (values["collection_failing", None], values["collection_failures_total", None]) == (1, 2)
    assert (values["blocked_workloads", None], values["stranded_workloads", None]) == (3, 2)
    assert values["findings", "blanket-toleration"] == 1
    assert {label for sample in samples for label in sample.labels} == {
        "cluster",
        "id",
        "severity",
        "namespace",
        "cause",
    }
