"""The matrix on a slow link, on a phone, and while the cluster changes."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import builders as b
from tests.support.browser import chromium
from tests.support.visitor import Visitor

CELL = ".matrix td a"
LONG_KEY = "workloads.platform.engineering.example.com/dedicated-to-team"
LONG_NAME = "payment-reconciliation-worker-europe-west"


@pytest.fixture(scope="module")
def shared_visitor(demo_site):
    with chromium() as browser, Visitor(browser, demo_site) as signed_in:
        yield signed_in


@pytest.fixture
def visitor(shared_visitor):
    shared_visitor.page.set_viewport_size({"width": 1280, "height": 720})
    yield shared_visitor
    shared_visitor.page.unroute_all(behavior="ignoreErrors")
    errors, shared_visitor.errors[:] = list(shared_visitor.errors), []
    # Chromium and htmx each log a request that fails.
    assert [error for error in errors if not error.startswith(("Failed to load resource", "htmx:", "Response"))] == []


class SlowLink:
    """Holds back what htmx asks for, until the test lets it through or fails it."""

    def __init__(self, page):
        self._page, self._held = page, []
        page.route("**/c/**", self._hold)

    def _hold(self, route):
        if "hx-request" in route.request.headers:
            self._held.append(route)
        else:
            route.continue_()

    def next(self):
        for _ in range(500):
            if self._held:
                return self._held.pop(0)
            self._page.wait_for_timeout(20)
        raise TimeoutError("Nothing was asked for.")


def store(site, name, *objects):
    dump = site.folder / "dump.json"
    dump.write_text(b.dump_text(*objects))
    result = site.podfit("snapshot", "--from", dump, "--cluster", name)
    assert result.returncode == 0, result.stderr


def test_after_two_filters_in_a_row_the_keyboard_reaches_a_cell(visitor):
    page = visitor.page
    visitor.go("/c/demo/matrix/")
    link = SlowLink(page)
    page.get_by_label("Only problems").check()
    first = link.next()
    page.get_by_label("Namespace").select_option("shop")
    first.continue_()
    link.next().continue_()
    expect(page.locator(".matrix tbody tr")).to_have_count(2)
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("ArrowDown")
    expect(page.locator(CELL).first).to_be_focused()


def test_escape_before_the_panel_has_loaded_closes_it_for_good(visitor):
    page = visitor.page
    visitor.go("/c/demo/matrix/?ns=shop")
    link = SlowLink(page)
    page.locator(CELL).first.click()
    request = link.next()
    page.keyboard.press("Escape")
    with page.expect_request_finished():
        request.continue_()
    page.evaluate("new Promise(requestAnimationFrame)")
    expect(page.locator("#panel")).to_be_hidden()


def test_the_panel_never_explains_the_previous_cell(visitor):
    page = visitor.page
    visitor.go("/c/demo/matrix/?ns=shop&row=Deployment/shop/checkout&col=payments-1")
    link = SlowLink(page)
    page.locator(CELL).first.click()
    link.next().abort()
    expect(page.locator("#panel")).not_to_contain_text("payments-1")


@pytest.mark.parametrize(
    ("path", "opener", "place", "answer"),
    [
        ("matrix/?ns=shop", CELL, "#panel", "Full diagnosis"),
        ("matrix/?ns=shop", "[name=problems]", "#grid", "checkout"),
        ("history/", "details[hx-get] > summary .at", "details[hx-get][open] > div", ""),
    ],
)
def test_what_failed_to_load_can_be_tried_again(visitor, path, opener, place, answer):
    page = visitor.page
    visitor.go(f"/c/demo/{path}")
    link = SlowLink(page)
    retry = page.locator(place).get_by_role("button", name="Try again")
    page.locator(opener).first.click()
    link.next().abort()
    retry.click()
    link.next().fulfill(status=502, body="Bad gateway")
    visitor.sees("That failed", place)
    retry.click()
    link.next().continue_()
    expect(retry).to_have_count(0)
    expect(page.locator(f"{place} a").first).to_be_visible()
    visitor.sees(answer, place)


def test_another_time_and_back_to_now_keep_the_filters(visitor):
    page = visitor.page
    visitor.go("/c/demo/matrix/?problems=1")
    page.get_by_label("Only problems").uncheck()
    page.get_by_label("Namespace").select_option("orders")
    page.get_by_text("Another time").click()
    page.get_by_label("As of").evaluate("field => field.stepDown(60)")
    visitor.click("Show", "button")
    visitor.sees("Looking back", ".strip")
    expect(page.get_by_label("Namespace")).to_have_value("orders")
    expect(page.get_by_label("Only problems")).not_to_be_checked()
    page.get_by_label("Namespace").select_option("shop")
    visitor.click("Back to now")
    expect(page.locator(".strip.past")).to_have_count(0)
    expect(page.get_by_label("Namespace")).to_have_value("shop")


def test_the_panel_and_the_csv_are_of_the_grids_snapshot(visitor, demo_site):
    page = visitor.page
    store(demo_site, "changing", b.node("n1", "a:NoSchedule"), b.pod("web"))
    visitor.go("/c/changing/matrix/")
    store(demo_site, "changing", b.node("n1"), b.pod("web"))
    page.locator(CELL).click()
    visitor.sees("No toleration matches", "#panel")
    visitor.sees("The cluster has changed since", "#panel")
    with page.expect_download() as download:
        visitor.click("Download CSV")
    assert "blocked by a taint" in Path(download.value.path()).read_text()
    page.get_by_label("Taints only").check()
    expect(page.locator(CELL)).to_have_accessible_name("fits")
    visitor.sees("Fits", "#panel")


@pytest.fixture(scope="module")
def long_names(demo_site):
    node = b.node("n1", f"{LONG_KEY}=payments:NoSchedule")
    pods = [b.pod(f"{LONG_NAME}-{n}", f"{LONG_KEY}=Payments:NoSchedule", namespace="shop") for n in (1, 2)]
    store(demo_site, "long", node, pods)


@pytest.fixture
def phone(visitor, long_names):
    visitor.page.set_viewport_size({"width": 390, "height": 844})
    return visitor


def test_on_a_phone_a_row_keeps_its_namespace_and_its_state(phone):
    phone.go("/c/long/matrix/")
    row = phone.page.locator(".matrix tbody th").first
    for text in ("shop", "Pending", "taint"):
        expect(row.get_by_text(text)).to_be_visible()
    row.get_by_role("link", name="taint").click()
    phone.sees("The value differs in case", "#panel")


def test_on_a_phone_no_name_is_cut(phone):
    phone.go("/c/long/matrix/")
    name = phone.page.locator(".matrix tbody").get_by_text(f"{LONG_NAME}-2")
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")


@pytest.mark.parametrize("path", [f"matrix/?row=Pod/shop/{LONG_NAME}-1&col=n1", f"pods/shop/{LONG_NAME}-1/"])
def test_on_a_phone_a_long_key_leaves_its_value_whole(phone, path):
    phone.go(f"/c/long/{path}")
    count_lines = """cell => {
        const text = document.createRange();
        text.selectNodeContents(cell.querySelector('span') ?? cell);
        return text.getClientRects().length;
    }"""
    assert phone.page.locator(".diff .differs").first.evaluate(count_lines) == 1
    assert phone.page.evaluate("document.documentElement.scrollWidth") <= 390
