"""A workload with no pod to go Pending is blocked wherever a Pending pod would be."""

import gc
import json
import re

import pytest
from click.testing import CliRunner

from dashboard.cli import main
from tests.dashboard.api.test_endpoints import BASE, everything
from tests.scheduling.engine.diagnosis.test_unmade_pods import failed_create
from tests.support import builders as b
from tests.support import site

NODE = b.node("n1")
REFUSED = [
    b.deployment("checkout", namespace="shop", spec={"replicas": 3}),
    b.workload("ReplicaSet", "checkout-7d", namespace="shop", owner="Deployment/checkout"),
    failed_create("ReplicaSet/checkout-7d", namespace="shop"),
    b.job("payroll", namespace="private-team"),
    failed_create("Job/payroll", namespace="private-team"),
]
PODS = [b.pod("big", namespace="shop", cpu="9"), b.pod("fine", on="n1")]
SHORT = [b.deployment("web", spec={"replicas": 2}), b.job("nightly", spec={"suspend": True})]


@pytest.fixture
def explain(tmp_path):
    def explain(objects, *arguments):
        (tmp_path / "dump.json").write_text(b.dump_text(NODE, objects))
        return CliRunner().invoke(main, ["explain", "--from", str(tmp_path / "dump.json"), *arguments])

    yield explain
    gc.enable()


@pytest.mark.parametrize(
    ("arguments", "subjects"),
    [
        ([], ["private-team/payroll", "shop/checkout", "shop/big"]),
        (["-n", "shop"], ["shop/checkout", "shop/big"]),
        (["-l", "app=payroll"], ["private-team/payroll"]),
        (["-n", "default"], []),
        (["rs/checkout-7d"], ["shop/checkout"]),
        (["payroll"], ["private-team/payroll"]),
    ],
)
def test_explain_lists_them(explain, arguments, subjects):
    result = explain([REFUSED, PODS], "-o", "json", *arguments)
    assert [diagnosis["subject"] for diagnosis in json.loads(result.stdout)["diagnoses"]] == subjects
    assert result.exit_code == bool(subjects)


def test_an_all_clear_tells_of_workloads_that_are_short_or_suspended(explain):
    result = explain([SHORT, PODS[1], b.pod("other", on="n1", namespace="shop")])
    assert result.exit_code == 0
    said = " ".join(result.stdout.split())
    assert "1 workload lacks pods for no reason that podfit can see (Deployment/default/web)" in said
    assert "1 Job is suspended" in said


def test_a_placed_pod_that_will_never_start_is_diagnosed(explain):
    bypassing = b.pod("mail", on="n1", claims=["data"], status={"phase": "Pending"})
    result = explain([bypassing, b.claim("data", storageClassName="late"), b.storage_class("late")], "-o", "json")
    [diagnosis] = json.loads(result.stdout)["diagnoses"]
    assert (diagnosis["subject"], diagnosis["verdict"], result.exit_code) == ("default/mail", "blocked", 1)


def test_a_completed_job_is_said_to_have_finished(explain):
    done = b.job("once") | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    assert "Job once has finished" in explain([done], "job/once").stderr


def test_the_pages_the_api_and_the_metrics_count_them(owner, settings):
    site.store(NODE, REFUSED, PODS)
    site.store(NODE, name="other")
    overview = owner.get("/c/prod/").text
    assert re.search(r"2 workloads cannot make their pods, \d+ pods are not created and 1 pod fits on no", overview)
    assert all(text in overview for text in ("Refused by the API server", "checkout 0/3", "ResourceQuota team"))
    assert 'data-label="Refused">2<' in owner.get("/").text
    listed = everything(owner, f"{BASE}/explain?limit=1", "diagnoses")
    assert [diagnosis["state"] for diagnosis in listed] == ["refused", "refused", "unscheduled"]
    settings.PODFIT_METRICS_TOKEN = "token"
    metrics = owner.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert 'podfit_blocked_workloads{cluster="prod"} 3.0' in metrics


def test_a_limited_viewer_sees_only_their_own(db):
    site.store(NODE, REFUSED, PODS)
    viewer = site.viewer()
    overview = viewer.get("/c/prod/").text
    assert ("1 workload cannot make its pods" in overview, "payroll" in overview) == (True, False)
    listed = everything(viewer, f"{BASE}/explain", "diagnoses")
    assert [diagnosis["subject"] for diagnosis in listed] == ["shop/checkout", "shop/big"]


def test_the_overview_is_not_green_while_a_workload_is_short(owner):
    site.store(NODE, SHORT)
    overview = owner.get("/c/prod/").text
    assert "No waiting pod was found" in overview
    assert "1 workload lacks pods for no reason that podfit can see and 1 Job is suspended" in overview
