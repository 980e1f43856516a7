import pytest

from tests.support import builders as b
from tests.support import site
from tests.support.pages import words


@pytest.fixture
def find(owner):
    site.store(
        b.node("web-node", "node.example.com/web:NoSchedule"),
        b.with_pods(b.deployment("web", namespace="shop"), "web-node"),
        b.with_pods(b.stateful_set("web-cache", namespace="jobs"), "web-node"),
    )

    def found(text):
        return words(owner.get("/c/prod/search/", {"q": text}, headers={"HX-Target": "suggestions"}))

    return found


def test_kubectls_spellings_find_that_kind_alone(find):
    spellings = ["deployment.apps/web", "deployments.v1.apps/web", "deploy/web", "Deployment/shop/web"]
    for text in [*spellings, "deploy web", "deployments web -n shop"]:
        assert find(text) == "Workloads shop/web Deployment", text
    assert find("po/web-0") == "Pods shop/web-0 web-node"
    assert find("node/web") == "Nodes web-node"
    assert "shop/web-0" in find("replicaset.apps/web")


def test_a_kind_is_no_part_of_a_name(find):
    for text in ("Deployment", "eployment", "ful"):
        assert find(text).startswith("Nothing matches"), text


def test_a_namespace_or_a_taint_may_look_like_a_kind(find):
    assert "jobs/web-cache" in find("jobs/web")
    assert "shop/web" not in find("jobs/web")
    assert find("node.example.com/web") == "Taints node.example.com/web:NoSchedule"
