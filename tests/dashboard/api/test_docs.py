"""The API's interactive page."""

import pytest
from playwright.sync_api import expect

from tests.support import builders as b
from tests.support.deployment import Deployment
from tests.support.processes import PODFIT, free_port
from tests.support.visitor import Visitor


def test_only_its_images_have_a_looser_policy(owner):
    def policy(path):
        return set(owner.get(path).headers["Content-Security-Policy"].split("; "))

    assert policy("/api/v1/docs") - policy("/account/") == {"img-src 'self' data:"}
    assert "img-src 'self'" in policy("/account/")


@pytest.mark.parametrize("prefix", ["", "/tools/podfit"])
def test_a_request_can_be_tried_out_with_nothing_from_another_host(tmp_path, browser, prefix):
    (tmp_path / "dump.json").write_text(b.dump_text([b.node("n1")]))
    port = free_port()
    url = f"http://127.0.0.1:{port}{prefix}"
    with Deployment(tmp_path, PODFIT_URL=url) as site:
        web = site.start("web", [*PODFIT, "serve", "--port", port, "--from", "dump.json", "--cluster", "prod"])
        web.wait_until(lambda: "/login/" in web.output)
        with Visitor(browser, site) as visitor:
            page, requested = visitor.page, []
            page.on("request", lambda request: requested.append(request.url))
            visitor.go("/api/v1/docs")
            page.get_by_text("As podfit history").click()
            visitor.click("Try it out", role="button")
            page.get_by_placeholder("cluster", exact=True).fill("prod")
            visitor.click("Execute", role="button")
            expect(page.locator(".live-responses-table")).to_contain_text('"lost": []')
    assert [address for address in requested if not address.startswith((f"{url}/", "data:"))] == []
