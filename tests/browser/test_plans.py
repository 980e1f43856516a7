import pytest
from playwright.sync_api import expect

from tests.support.visitor import Visitor


def titles(page):
    return page.locator(".steps h3")


@pytest.mark.parametrize("scripts", [True, False])
def test_build_reorder_and_take_back_a_plan_with_the_keyboard(demo_site, browser, scripts):
    with Visitor(browser, demo_site, java_script_enabled=scripts) as visitor:
        page = visitor.page
        visitor.click("What if")
        for number, (verb, pool) in enumerate([("Drain", "gpu"), ("Cordon", "spot"), ("Uncordon", "general")], 1):
            page.get_by_role("button", name=verb, exact=True).press("Enter")
            expect(page.locator(f"#step-{number}-pool")).to_be_focused()
            page.keyboard.type(pool)
        page.keyboard.press("Enter")
        visitor.sees("Step by step")
        page.get_by_role("button", name="Move step 3 up").press("Enter")
        expect(page.get_by_role("button", name="Move step 2 up")).to_be_focused()
        expect(titles(page)).to_have_text(["1 Drain", "2 Uncordon", "3 Cordon"])
        page.get_by_role("button", name="Remove step 1").press("Enter")
        expect(titles(page)).to_have_text(["1 Uncordon", "2 Cordon"])
        page.go_back()
        expect(titles(page)).to_have_text(["1 Drain", "2 Uncordon", "3 Cordon"])
        expect(page.locator("#step-1-pool")).to_have_value("gpu")


def test_learn_why_a_drain_hangs_and_send_the_address(visitor):
    visitor.go("/c/demo/nodes/general-5/")
    visitor.click("What if it is drained?")
    visitor.sees("✕ Hangs", "#answer")
    visitor.sees("data/postgres", "#workloads")
    visitor.page.wait_for_url("**/*at=2*")


def test_copy_the_runbook_of_a_drain_that_completes(visitor):
    visitor.go("/c/demo/what-if/?1=drain&1.nodes=general-10")
    visitor.sees("Completes", "#answer")
    runbook = visitor.copied(visitor.page.locator("#runbook").get_by_role("button", name="Copy").first)
    assert "\nkubectl drain general-10" in runbook


def test_replace_a_pool_from_its_page(visitor):
    visitor.go("/c/demo/pools/spot/")
    visitor.click("Replace it")
    expect(visitor.page.get_by_label("New pool's name")).to_be_focused()
    visitor.page.keyboard.type("spot-v2\n")
    visitor.click("Edit this plan")
    expect(titles(visitor.page).first).to_have_text("1 Add nodes")
    visitor.sees("batch/thumbnailer", "#workloads")
