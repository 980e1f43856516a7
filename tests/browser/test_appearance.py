"""Every page, wide and narrow, light and dark: accessible, and no wider than the window."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support.visitor import Visitor

WCAG_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}
PAGES = [
    *(
        f"/c/demo/{rest}"
        for rest in (
            "",
            "matrix/?row=Deployment/shop/checkout&col=payments-1&open=Deployment/shop/checkout&problems=1",
            "matrix/?pool=general&ns=data",
            "workloads/Deployment/shop/checkout/",
            "workloads/DaemonSet/monitoring/log-agent/",
            "search/?q=gpu",
            "pools/",
            "pools/gpu/",
            "nodes/general-7/",
            "taints/nvidia.com/gpu=present:NoSchedule/",
            "history/",
            "history/2/",
            "history/?kind=all",
            "history/?workload=Deployment/batch/mailer",
            "history/entries/1/",
            "history/spells/1/",
            "compare/?since=2000-01-01T00:00",
            "audit/",
            "what-if/?action=taint&pool=spot&taint=a:NoExecute",
            "what-if/",
            "what-if/?1=add-nodes&1.like=general&2=drain&2.pool=general&2.at-a-time=2",
            "what-if/replace/?pool=spot&new_pool=spot-v2",
            "what-if/dedicate/?pool=payments",
            "manifest/",
        )
    ),
    *("/clusters/", "/upload/", "/account/", "/access/", "/api/v1/docs", "/login/"),
]


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (390, "dark")])
def test_axe_finds_no_violation_and_nothing_overflows(demo_site, browser, width, scheme):
    problems = []
    with Visitor(browser, demo_site, viewport={"width": width, "height": 900}, color_scheme=scheme) as visitor:
        for path in PAGES:
            assert visitor.go(path).ok, path
            violations = Axe().run(visitor.page, options=WCAG_AA).response["violations"]
            problems += [(path, each["id"], each["nodes"][0]["html"][:200]) for each in violations]
            if visitor.page.evaluate("document.documentElement.scrollWidth") > width:
                problems.append((path, "overflow"))
    assert problems == []
