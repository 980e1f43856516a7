from playwright.sync_api import expect

from tests.support.visitor import Visitor


def test_a_mark_leads_to_its_entry_and_the_range_is_copied_as_markdown(visitor):
    visitor.go("/c/demo/history/?workload=Deployment/batch/mailer&range=24h")
    review = visitor.copied(visitor.page.get_by_role("button", name="Copy as Markdown"))
    assert review.index("revision 7 dropped the toleration") < review.index("the shortage ended after 38 min")
    visitor.page.locator(".timeline .mark.harm").click()
    visitor.sees("revision 7 dropped the toleration lifecycle=spot:NoSchedule", within="h1")


def test_local_time_holds_on_the_next_page_until_utc_is_chosen_again(demo_site, browser):
    with Visitor(browser, demo_site, timezone_id="Asia/Kolkata") as visitor:
        visitor.go("/c/demo/history/")
        visitor.click("Use local time", role="button")
        visitor.sees("08:40:04 IST")
        visitor.go("/c/demo/nodes/general-4/")
        visitor.sees("08:40:04 IST")
        visitor.page.locator(".person summary").click()
        visitor.click("Use UTC", role="button")
        expect(visitor.page.locator("main")).to_contain_text("03:10:04 UTC")
