import yaml
from playwright.sync_api import expect

from tests.support import builders as b
from tests.support.deployment import Deployment
from tests.support.visitor import Visitor


def test_updating_a_page_keeps_what_was_typed_and_judges_it_again(control_plane, browser, tmp_path):
    control_plane.create(b.node("n1"))
    text = yaml.dump(b.deployment("web"))
    with Deployment(tmp_path, control_plane.kubeconfig) as site:
        site.web()
        site.wait_until(lambda: site.cluster()["was_followed"], "a follower's snapshot")
        with Visitor(browser, site) as engineer:

            def update_after(taint):
                control_plane.kubectl("taint", "nodes", "n1", taint)
                engineer.click("update this page", "button")
                expect(engineer.page.get_by_role("button", name="update this page")).to_have_count(0)

            engineer.go("/c/test/manifest/")
            pasted = engineer.page.get_by_label("Manifest (YAML or JSON)")
            pasted.fill(text)
            update_after("dedicated=pci:NoSchedule")
            expect(pasted).to_have_value(text)

            engineer.click("Judge", "button")
            engineer.sees("1 of 1 workload would fit on no node")
            update_after("dedicated-")
            engineer.sees("Every pod of every workload is placed")
            expect(pasted).to_have_value(text)
