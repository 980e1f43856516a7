"""A platform engineer's five jobs on the demo, each within three clicks of the first page."""

from playwright.sync_api import expect

from tests.support.visitor import Visitor


def test_find_a_pending_pod_learn_its_cause_copy_the_fix_and_send_the_link(visitor, browser, demo_site):
    page = visitor.page
    page.keyboard.press("/")
    page.keyboard.type("check")
    expect(page.locator("#suggestions a").first).to_contain_text("Pending")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    visitor.sees("the value differs in case", ".answer")
    visitor.sees("It fitted 6 nodes until", ".answer")
    fix = visitor.copied(page.locator(".fix").get_by_role("button", name="Copy").first)
    assert fix.startswith("kubectl -n shop patch deployment checkout -p ")
    link = visitor.copied(page.get_by_role("button", name="Copy link"))
    assert f"```sh\n{fix}\n```" in visitor.copied(page.get_by_role("button", name="Copy as Markdown"))
    with Visitor(browser, demo_site) as colleague:
        colleague.page.goto(link)
        colleague.sees("the value differs in case", ".answer")
    guest = browser.new_page()
    guest.goto(visitor.copied(page.get_by_role("button", name="Make a guest link")))
    expect(guest.locator(".answer")).to_contain_text("the value differs in case")


def test_find_the_taint_that_made_pods_vanish_at_ten_past_three(visitor):
    visitor.click("History")
    visitor.page.locator("summary", has_text="03:10:04 UTC").filter(has_text="evicted").click()
    visitor.sees("last writer of the taint list: patch-runner")
    visitor.page.locator(".details li a").first.click()
    visitor.sees("a taint evicted it")
    visitor.sees("maintenance=kernel-patch:NoExecute")


def test_see_what_breaks_before_tainting_the_spot_pool(visitor):
    visitor.click("Pools")
    visitor.click("What if spot is tainted")
    expect(visitor.page.get_by_label("Taint", exact=True)).to_be_focused()
    visitor.page.keyboard.type("reclaim=soon:NoExecute")
    visitor.page.keyboard.press("Enter")
    visitor.sees("pods of 2 workloads Pending.")
    visitor.sees("batch/thumbnailer")
    assert "pool=spot" in visitor.page.url


def test_see_who_can_land_on_the_gpu_nodes_and_who_should_not(visitor):
    visitor.click("Pools")
    visitor.page.get_by_role("link", name="gpu", exact=True).click()
    visitor.sees("ml/inference")
    visitor.sees("ml/notebooks ▲ requests no nvidia.com/gpu")
    visitor.sees("platform/debug-tools ▲ gets in by a blanket toleration")
    visitor.sees("shop/storefront ▲ runs here without tolerating it")


def test_check_that_every_pool_kept_its_taints_after_an_upgrade(visitor):
    visitor.click("Pools")
    visitor.sees("lost nvidia.com/gpu=present:NoSchedule on node gpu-4 of pool gpu")
    expect(visitor.page.locator("tr", has_text="lifecycle=spot")).to_contain_text("on all")


def test_submitting_the_times_that_were_filled_in_changes_nothing(visitor):
    page = visitor.page
    visitor.click("History")
    page.locator("summary", has_text="03:10:04 UTC").filter(has_text="evicted").click()
    visitor.click("Before and after")
    visitor.sees("added maintenance=kernel-patch:NoExecute")
    comparison = page.locator("main .stack").inner_text()
    with page.expect_navigation():
        visitor.click("Compare", "button")
    assert page.locator("main .stack").inner_text() == comparison
    page.locator("main .stack a").first.click()
    visitor.sees("Looking back.", ".strip")
    snapshot = page.locator(".strip time").first.get_attribute("datetime")
    page.get_by_text("Another time").click()
    with page.expect_navigation():
        visitor.click("Show", "button")
    expect(page.locator(".strip time").first).to_have_attribute("datetime", snapshot)
