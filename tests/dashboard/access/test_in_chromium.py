"""Double clicks, reloads and second tabs, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support import builders as b
from tests.support.deployment import Deployment
from tests.support.site import PASSWORD, two_teams
from tests.support.visitor import Visitor

NEW_PASSWORD = "another-long-phrase"


@pytest.fixture
def owner(tmp_path, browser):
    (tmp_path / "dump.json").write_text(b.dump_text(two_teams(tainted=True)))
    with Deployment(tmp_path) as site:
        site.web("--from", "dump.json", "--cluster", "prod")
        with Visitor(browser, site) as visitor:
            yield visitor


def send_twice(page, button, **fields):
    """Far enough apart that the browser sends the form again, and drops the first answer."""
    for name, value in fields.items():
        page.fill(f"[name={name}]", value)
    with page.expect_event("load"):
        page.get_by_role("button", name=button, exact=True).evaluate(
            "button => { button.click(); setTimeout(() => button.click(), 80); }"
        )


def test_an_account_from_start_to_end_by_double_clicks(owner, browser):
    owner.go("/access/")
    send_twice(owner.page, "Add a viewer", username="oncall", password1=PASSWORD, password2=PASSWORD)
    expect(owner.page.locator("li", has_text="oncall")).to_have_count(1)

    context = browser.new_context()
    page, second_tab = context.new_page(), context.new_page()
    for tab in (page, second_tab):
        tab.goto(f"{owner.origin}/account/")
    for tab in (page, second_tab):
        send_twice(tab, "Sign in", username="oncall", password=PASSWORD)
        expect(tab.locator("h1")).to_have_text("Tokens and links")

    send_twice(page, "Make a token", name="ci")
    token = page.locator("pre").inner_text()
    page.reload()
    expect(page.locator("pre")).to_have_text(token)
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)

    page.goto(f"{owner.origin}/account/password/")
    send_twice(page, "Change password", old_password=PASSWORD, new_password1=NEW_PASSWORD, new_password2=NEW_PASSWORD)
    expect(page.locator("h1")).to_have_text("Tokens and links")

    send_twice(owner.page, "Disable")
    owner.sees("is disabled")
    send_twice(owner.page, "Enable")
    owner.sees("can sign in")
    page.reload()
    expect(page.locator("h1")).to_have_text("Sign in")
    robot = {"Authorization": f"Bearer {token}"}
    assert page.request.get(f"{owner.origin}/api/v1/clusters", headers=robot).status == 401

    owner.click("Manage")
    send_twice(owner.page, "Delete the account")
    owner.sees("The account is deleted")
    expect(owner.page.locator("li", has_text="oncall")).to_have_count(0)
