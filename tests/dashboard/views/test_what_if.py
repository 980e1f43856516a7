import pytest


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ("action=taint&pool=general", 200, "autofocus"),
        ("action=taint&nodes=gpu-1&taint=x:NoExecute", 200, "it ignores PodDisruptionBudgets"),
        ("action=taint&pool=payments&taint=dedicated-", 200, "unblock 3 workloads"),
        ("action=cordon&selector=topology.kubernetes.io/zone%3Db", 200, "Nothing would be evicted"),
        ("action=drain&nodes=general-1,general-2", 200, "private-team/private-tools"),
        (
            "action=tolerate&workload=Deployment/shop/checkout&taint=dedicated=pci:NoSchedule",
            200,
            "Unblocked",
        ),
        ("action=taint&pool=general&taint=x:NoSchedul", 400, "must end in :NoSchedule"),
        ("action=drain&nodes=n9", 400, "There is no node n9"),
        ("action=explode&nodes=gpu-1", 400, "The action must be one of"),
    ],
)
def test_the_address_holds_the_scenario(prod, owner, query, status, words):
    response = owner.get(f"/c/prod/what-if/?{query}")
    assert (response.status_code, words in response.text) == (status, True)


def test_a_limited_viewer_is_told_that_others_may_be_hit(prod, shopper):
    page = shopper.get("/c/prod/what-if/?action=drain&nodes=general-1").text
    assert "Only your namespaces are shown" in page
    assert "Harmless" not in page


def test_a_pod_that_does_not_exist_cannot_be_given_a_toleration(prod, owner):
    response = owner.get("/c/prod/what-if/?action=tolerate&workload=Pod/shop/nope&taint=a:NoSchedule")
    assert (response.status_code, "There is no workload Pod/shop/nope" in response.text) == (400, True)


def test_taking_a_taint_off_unblocks_a_workload_that_runs_but_could_not_come_back(prod, owner):
    preview = owner.get("/api/v1/clusters/prod/what-if?action=taint&pool=payments&taint=dedicated-").json()
    assert {"shop/checkout-0", "shop/checkout-1"} <= {pod for each in preview["unblocked"] for pod in each["pods"]}
