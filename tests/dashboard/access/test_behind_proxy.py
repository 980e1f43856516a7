"""podfit under a path prefix, behind a proxy that ends TLS."""

import re
import secrets
import subprocess
import sys
from types import SimpleNamespace

import pytest
import requests
from django.contrib.auth.models import User
from playwright.sync_api import expect

from tests.support import builders as b
from tests.support.deployment import Deployment
from tests.support.oidc_provider import OidcProvider
from tests.support.processes import PODFIT, free_port
from tests.support.programs import REPOSITORY
from tests.support.site import two_teams
from tests.support.tls_proxy import TlsProxy

PASSWORD = secrets.token_urlsafe()
expect.set_options(timeout=30_000)


def manage(site, *args, **variables):
    command = [sys.executable, REPOSITORY / "manage.py", *args]
    return subprocess.run(command, env=site.environment | variables, capture_output=True, text=True, timeout=180)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("proxied"), free_port()
    (folder / "dump.json").write_text(b.dump_text(two_teams(tainted=True)))
    with TlsProxy(folder, "/podfit") as proxy, OidcProvider() as provider:
        provider.describe("admin", groups=["platform"])
        settings = provider.register(proxy.url) | {"PODFIT_OIDC_ADMIN_GROUPS": "platform", "PODFIT_OIDC_TIMEOUT": 60}
        with Deployment(folder, PODFIT_URL=proxy.url, **settings) as site:
            web = site.start("web", [*PODFIT, "serve", "--port", port, "--from", "dump.json", "--cluster", "prod"])
            web.wait_until(lambda: "/login/" in web.output)
            proxy.upstream = f"http://127.0.0.1:{port}"
            account = ["--no-input", "--username=local", "--email="]
            manage(site, "createsuperuser", *account, DJANGO_SUPERUSER_PASSWORD=PASSWORD).check_returncode()
            yield SimpleNamespace(site=site, proxy=proxy, provider=provider)


@pytest.mark.parametrize(
    ("strips_prefix", "host_header"), [(False, "Host"), (True, "X-Forwarded-Host")], ids=["kept", "stripped"]
)
def test_a_whole_visit_stays_under_the_public_address(served, browser, strips_prefix, host_header):
    proxy, url = served.proxy, served.proxy.url
    proxy.strips_prefix, proxy.host_header = strips_prefix, host_header
    context = browser.new_context(ignore_https_errors=True, permissions=["clipboard-read", "clipboard-write"])
    page, responses, errors = context.new_page(), [], []
    page.on("response", lambda response: responses.append((response.url, response.status)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def sign_out():
        page.click(".person summary")
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(f"{url}/login/")

    page.goto(served.site.podfit("login-link").stdout.strip())
    expect(page).to_have_url(f"{url}/c/prod/")
    cookies = {(each["name"], each["path"], each["secure"], each["httpOnly"]) for each in context.cookies()}
    assert cookies == {("podfit_session", "/podfit", True, True), ("podfit_csrf", "/podfit", True, True)}
    for name in ("Matrix", "Pools", "History", "Audit", "What if", "Manifest"):
        page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()
        expect(page.locator("nav[aria-label=Pages] [aria-current]")).to_have_text(name)
        page.wait_for_load_state()
        addresses = page.eval_on_selector_all("a[href^='/'], a[href^='http']", "links => links.map(link => link.href)")
        assert [each for each in addresses if not each.startswith(f"{url}/")] == []

    page.fill("#search", "proxy")
    page.locator("#suggestions a").first.click()
    page.wait_for_url(f"{url}/c/prod/pods/shop/proxy/")
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#toast")).to_have_text("Copied")
    link = page.evaluate("navigator.clipboard.readText()")
    assert re.fullmatch(rf"{url}/d/\w+/", link)

    sign_out()
    page.goto(link)
    page.get_by_label("User name").fill("local")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(link)

    sign_out()
    page.goto(link)
    served.provider.sign_on(page, "admin")
    expect(page).to_have_url(link)
    expect(page.locator("h1")).to_contain_text("proxy")

    page.goto(f"{url}/c/prod/audit")
    expect(page).to_have_url(f"{url}/c/prod/audit/")
    page.goto(url)
    expect(page).to_have_url(f"{url}/c/prod/")
    assert any(address.startswith(f"{url}/static/") for address, _ in responses)
    assert [each for each in responses if each[0].startswith(url) and each[1] >= 400] == []
    assert (proxy.strays, errors) == ([], [])


def test_plain_http_leads_to_the_public_address_but_probes_answer(served):
    def get(path):
        return requests.get(served.proxy.upstream + path, allow_redirects=False, timeout=60)

    assert get("/podfit/login/?next=x").headers["Location"] == f"{served.proxy.url}/login/?next=x"
    assert [get(path).status_code for path in ("/healthz", "/readyz", "/podfit/readyz")] == [200, 200, 200]


def test_djangos_deployment_checks_pass(served):
    result = manage(served.site, "check", "--deploy", "--fail-level=WARNING")
    assert (result.returncode, "no issues" in result.stdout) == (0, True), result.stderr


class TestThrottling:
    """Every request comes from the proxy's address."""

    @pytest.fixture
    def attempt(self, client, db):
        def attempt(name, password, forwarded_for):
            form = {"username": name, "password": password}
            return client.post("/login/", form, headers={"X-Forwarded-For": forwarded_for}).status_code

        for name in ("first", "second"):
            User.objects.create_user(name, password=PASSWORD)
        return attempt

    def test_by_default_a_forged_header_buys_no_more_guesses_and_other_accounts_stay_open(self, attempt):
        assert [attempt("first", "wrong", f"192.0.2.{n}") for n in range(5)] == [200, 200, 200, 200, 429]
        assert attempt("first", PASSWORD, "192.0.2.99") == 429
        assert attempt("second", PASSWORD, "192.0.2.1") == 302

    def test_with_a_proxy_count_only_the_guesser_is_locked_out(self, attempt, settings):
        settings.PODFIT_PROXY_COUNT = 1
        assert [attempt("first", "wrong", f"192.0.2.{n}, 198.51.100.1") for n in range(5)][-1] == 429
        assert attempt("first", PASSWORD, "198.51.100.2, 198.51.100.1") == 429
        assert attempt("first", PASSWORD, "198.51.100.2") == 302

    def test_headers_that_name_no_address_count_as_the_proxys_own(self, attempt, settings):
        settings.PODFIT_PROXY_COUNT = 2
        headers = ["", "192.0.2.1", "unknown, 192.0.2.1", ",,,", "x" * 500]
        assert [attempt("first", "wrong", each) for each in headers][-1] == 429
