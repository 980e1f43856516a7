"""From kubectl to Chromium, through a real API server, beat, Redis, a Celery worker and Postgres."""

from playwright.sync_api import expect

from tests.support import builders as b
from tests.support.deployment import Deployment
from tests.support.visitor import Visitor


def test_a_taint_set_with_kubectl_is_stored_shown_explained_shared_and_listed(
    control_plane, postgres, redis_server, browser, tmp_path
):
    control_plane.create_all([b.node("n1"), b.node("n2", cpu="1"), b.pod("web", "dedicated=PCI:NoSchedule", cpu="2")])
    with Deployment(tmp_path, control_plane.kubeconfig, postgres.create_database(), redis_server.url) as site:
        site.worker(), site.beat(), site.web()
        site.wait_until(lambda: site.cluster()["head"], "the first snapshot")
        with Visitor(browser, site) as engineer, Visitor(browser, site) as colleague:
            page, cell = engineer.page, engineer.page.locator("td a[href$='row=Pod/default/web&col=n1']")
            engineer.click("Matrix")
            cell.click()
            engineer.sees("Fits", "#panel")

            control_plane.kubectl("taint", "nodes", "n1", "dedicated=pci:NoSchedule")
            site.wait_until(lambda: site.changes() == [("n1", "added", "dedicated=pci:NoSchedule")], "the change")
            engineer.click("update this page", "button")
            expect(cell).to_have_accessible_name("the cause: taint")
            expect(page.get_by_role("button", name="update this page")).to_have_count(0)
            engineer.sees("The value differs in case", "#panel")

            engineer.click("Full diagnosis and fixes")
            link = engineer.copied(page.get_by_role("button", name="Copy link"))
            answer = page.locator(".lead").inner_text()
            assert "dedicated=pci:NoSchedule" in answer

            state = site.cluster()["state"]
            control_plane.kubectl("delete", "pod", "web")
            site.wait_until(lambda: site.cluster()["state"] > state, "the deletion")
            colleague.page.goto(link)
            expect(colleague.page.locator(".lead")).to_have_text(answer)
            colleague.click("Overview")
            colleague.sees("No pod is waiting")
            colleague.click("History")
            colleague.sees("added dedicated=pci:NoSchedule on node n1")
