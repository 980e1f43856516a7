from playwright.sync_api import expect


def test_a_cell_opens_in_place_and_back_and_reload_keep_the_state(visitor):
    page = visitor.page
    visitor.go("/c/demo/matrix/")
    page.get_by_label("Pod or workload").fill("checkout")
    expect(page.locator(".matrix tbody tr")).to_have_count(2)
    page.get_by_role("link", name="Pods of checkout").click()
    expect(page.locator(".matrix tbody tr")).to_have_count(10)
    page.get_by_role("link", name="6 nodes").click()
    expect(page.get_by_role("link", name="payments-6")).to_be_visible()
    page.locator(".matrix td a[href$='col=payments-2']").first.click()
    visitor.sees("The value differs in case", "#panel")
    page.reload()
    visitor.sees("on payments-2", "#panel")
    expect(page.locator(".matrix td a[aria-current]")).to_have_count(1)
    page.go_back()
    expect(page.locator("#panel")).to_be_hidden()
    page.go_back()
    expect(page.get_by_role("link", name="payments-6")).to_have_count(0)
    page.go_back()
    page.go_back()
    expect(page.get_by_label("Pod or workload")).to_have_value("")
    visitor.sees("Rows 1–35 of 35")


def test_arrow_keys_move_enter_explains_and_escape_closes(visitor):
    page = visitor.page
    visitor.go("/c/demo/matrix/?ns=orders")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowLeft", "ArrowLeft", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    visitor.sees("orders/fulfilment\n\non 2 nodes of general", "#panel")
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()
    expect(page.locator(".matrix tbody tr:nth-child(2) td a").nth(1)).to_be_focused()


def test_unfolding_and_opening_a_cell_keep_the_scroll_position(visitor):
    page = visitor.page
    visitor.go("/c/demo/matrix/")
    page.get_by_role("link", name="Pods of storefront").scroll_into_view_if_needed()
    top = page.locator(".scroller").evaluate("each => each.scrollTop")
    page.get_by_role("link", name="Pods of storefront").click()
    expect(page.locator("tr.inner").first).to_be_attached()
    assert page.locator(".scroller").evaluate("each => each.scrollTop") == top > 0


def test_the_lens_and_a_bad_selector_answer_in_place(visitor):
    page = visitor.page
    visitor.go("/c/demo/matrix/?q=reindex")
    expect(page.locator("td.fit")).to_have_count(0)
    page.get_by_label("Taints only").check()
    expect(page.locator("td.fit")).to_have_count(2)
    page.get_by_label("Node label selector").fill("a===b")
    page.keyboard.press("Enter")
    visitor.sees("is not a label selector", "#label-mistake")
    page.get_by_label("Node label selector").fill("")
    expect(page.locator("td.fit")).to_have_count(2)
    expect(page.locator("#label-mistake span")).to_have_count(0)
    page.get_by_label("Pool", exact=True).select_option("spot")
    expect(page.locator("th.pool")).to_have_text(["spot"])


def test_a_click_after_sign_out_leads_to_the_sign_in_form_and_not_into_the_panel(visitor):
    visitor.go("/c/demo/matrix/")
    visitor.page.context.clear_cookies()
    visitor.page.locator(".matrix td a").first.click()
    expect(visitor.page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert "next=/c/demo/matrix/" in visitor.page.url
    visitor.errors.clear()
