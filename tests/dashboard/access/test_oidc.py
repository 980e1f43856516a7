"""Sign-on against a provider on loopback: the protocol through Django's client, then whole visits in Chromium."""

import socket
from datetime import timedelta
from hashlib import sha256

import pytest
import requests
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from dashboard.access import secrets
from dashboard.models import ApiToken
from tests.support import builders as b
from tests.support.deployment import Deployment
from tests.support.oidc_provider import OidcProvider
from tests.support.processes import free_port, podfit
from tests.support.site import grant, link_in, pin, two_teams

SHOP_POD, PRIVATE_POD = "/c/prod/pods/shop/proxy/", "/c/prod/pods/private-team/private-holder/"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def running_provider():
    with OidcProvider() as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    running_provider.behave()
    return running_provider


@pytest.fixture
def sign_on(provider, settings, db):
    """Signs a subject on with these claims, and gives the last response."""

    def sign_on(subject="subject-1", next_page="", client=None, **claims):
        provider.describe(subject, **claims)
        client = client or Client()
        return client.get(provider_answer(client, {"sub": subject}, next_page))

    configure(settings, provider.register("http://testserver"))
    settings.PODFIT_OIDC_ADMIN_GROUPS = ("platform",)
    settings.PODFIT_OIDC_TIMEOUT = 60
    return sign_on


def configure(settings, values):
    for name, value in values.items():
        setattr(settings, name, value)


def provider_answer(client, form, next_page=""):
    """The address that the provider sends the browser back to."""
    at_provider = client.get(reverse("oidc-start"), {"next": next_page}).url
    return requests.post(at_provider, form, allow_redirects=False, timeout=60).headers["Location"]


def account_of(response):
    return User.objects.get(pk=response.client.session["_auth_user_id"])


def assert_refused(response, status, text):
    assert (response.status_code, text in response.text) == (status, True), response.text
    assert response.client.get("/account/").status_code == 302


@pytest.mark.parametrize("route", ["oidc-start", "oidc-callback"])
def test_it_is_off_by_default(client, db, route):
    assert client.get(reverse(route)).status_code == 404
    assert reverse("oidc-start") not in client.get("/login/").text


def test_an_account_follows_the_subject_and_never_the_email(sign_on):
    local = User.objects.create_superuser("ops@example.com", "ops@example.com")
    first = account_of(sign_on("subject-1", email=local.email, name="Before"))
    renamed = account_of(sign_on("subject-1", email="other@example.com", name="After"))
    other = account_of(sign_on("subject-2", email=local.email))
    assert first == renamed
    assert len({local, first, other}) == 3
    assert (renamed.first_name, other.first_name) == ("After", local.email)
    assert not (other.is_superuser or other.has_usable_password())


def test_a_stored_account_is_found_by_its_issuer_and_subject(sign_on, provider):
    identity = sha256(f'["{provider.issuer}", "subject-1"]'.encode()).hexdigest()
    stored = User.objects.create_user(f"oidc:{identity}")
    assert account_of(sign_on("subject-1")) == stored


def test_a_client_may_have_no_secret(sign_on, provider, settings):
    configure(settings, provider.register("http://testserver", "none"))
    assert sign_on().url == "/"


def test_a_token_may_have_other_audiences_too(sign_on, provider, settings):
    provider.spoil_token = {"aud": [settings.PODFIT_OIDC_CLIENT_ID, "an-api"]}
    assert sign_on().url == "/"


def test_one_subject_at_two_issuers_is_two_accounts(sign_on, settings):
    first, client = account_of(sign_on("subject-1")), Client()
    with OidcProvider() as other:
        configure(settings, other.register("http://testserver"))
        assert account_of(client.get(provider_answer(client, {"sub": "subject-1"}))) != first


def test_it_cannot_collide_with_the_owner_or_a_local_account(sign_on):
    owner = User.objects.create_superuser("podfit:owner")
    account = account_of(sign_on("podfit:owner", preferred_username="podfit:owner"))
    assert account != owner
    assert not account.is_superuser
    form = UserCreationForm({"username": f"{account.username}0"})
    assert form.has_error("username", "invalid")


def test_a_group_that_is_taken_away_stops_applying_in_every_browser(sign_on, prod):
    grant("shop-team", "prod", "shop")
    earlier = sign_on(groups=["platform", "shop-team"]).client
    assert [earlier.get(path).status_code for path in ("/access/", PRIVATE_POD, SHOP_POD)] == [200, 200, 200]
    sign_on(groups=["shop-team"])
    assert [earlier.get(path).status_code for path in ("/access/", PRIVATE_POD, SHOP_POD)] == [403, 404, 200]
    sign_on()
    assert earlier.get(SHOP_POD).status_code == 404


@pytest.mark.parametrize(
    ("claim", "claims", "groups"),
    [
        ("groups", {"groups": "plat"}, ["plat"]),
        ("groups", {"groups": ["", "a\0", "x" * 151, 7, ["platform"], "kept", "kept"]}, ["kept"]),
        ("groups", {"groups": {"platform": False}}, []),
        ("realm_access.roles", {"realm_access": {"roles": ["nested"]}, "groups": ["platform"]}, ["nested"]),
        ("https://example.com/groups", {"https://example.com/groups": ["named-by-url"]}, ["named-by-url"]),
    ],
)
def test_the_shapes_of_a_groups_claim(sign_on, settings, claim, claims, groups):
    settings.PODFIT_OIDC_GROUPS_CLAIM = claim
    account = account_of(sign_on(**claims))
    assert [group.name for group in account.groups.all()] == groups
    assert not account.is_superuser


def test_groups_may_come_from_the_user_info_of_the_same_subject(sign_on, provider):
    provider.spoil_token = {"groups": None}
    assert account_of(sign_on(groups=["platform"])).is_superuser
    provider.spoil_userinfo = {"sub": "subject-2"}
    assert_refused(sign_on(groups=["platform"]), 403, "cannot trust")


@pytest.mark.parametrize("overage", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}], ids=str)
def test_groups_that_the_provider_withholds_are_said_to_be(sign_on, provider, owner, overage):
    provider.spoil_token = overage
    client = sign_on().client
    assert "did not list your groups" in client.get("/").text
    assert "did not list your groups" in client.get("/account/").text
    assert "too many to list" in owner.get("/access/").text
    provider.behave()
    assert "did not list your groups" not in sign_on().client.get("/").text
    assert "too many to list" not in owner.get("/access/").text


def test_tokens_and_guest_links_work_only_for_a_week_after_a_sign_on(sign_on, prod, owner, settings):
    settings.PODFIT_GUEST_LINKS = True
    grant("shop-team", "prod", "shop")
    response = sign_on(groups=["shop-team"])
    client, make_link = response.client, f"{pin(response.client, 'shop/proxy')}guest-link/"
    made = client.post(make_link, {"days": 30}).text
    assert "unless you sign on again" in made
    robot, local_robot = (
        Client(headers={"Authorization": f"Bearer {secrets.issue(ApiToken, user, None, name='ci')}"})
        for user in (account_of(response), owner.user)
    )

    def statuses():
        return robot.get("/api/v1/clusters/prod/audit").status_code, Client().get(link_in(made)).status_code

    User.objects.update(last_login=timezone.now() - timedelta(days=6, hours=23))
    assert statuses() == (200, 200)
    User.objects.update(last_login=timezone.now() - timedelta(days=7))
    assert statuses() == (401, 404)
    assert "7 days after its owner's last single sign-on. To renew" in robot.get("/api/v1/clusters").json()["error"]
    assert "have been paused since" in client.get("/account/").text
    assert owner.get("/account/").text.count("paused until its maker signs on") == 2
    assert client.post(make_link).status_code == 400
    assert local_robot.get("/api/v1/clusters").status_code == 200
    sign_on(client=client, groups=["shop-team"])
    assert statuses() == (200, 200)
    sign_on(client=client, groups=[])
    assert statuses() == (404, 404)


def test_the_secret_goes_in_the_form_where_the_provider_takes_it_only_there(sign_on, provider, settings):
    configure(settings, provider.register("http://testserver", "client_secret_post"))
    provider.spoil_discovery = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    assert sign_on().url == "/"


@pytest.mark.parametrize(
    "claims",
    [
        {"aud": "another-client"},
        {"aud": None},
        {"azp": "another-client"},
        {"iss": "https://issuer.example"},
        {"exp": 1},
        {"exp": None},
        {"nonce": "another-nonce"},
        {"nonce": None},
        {"sub": ""},
        {"sub": 7},
    ],
    ids=str,
)
def test_a_token_that_is_not_for_this_sign_on_is_refused(sign_on, provider, claims):
    provider.spoil_token = claims
    assert_refused(sign_on(groups=["platform"]), 403, "cannot trust")
    assert not User.objects.exists()


@pytest.mark.parametrize("algorithm", ["RS256", "HS256", "none"])
def test_a_token_that_the_provider_did_not_sign_is_refused(sign_on, provider, algorithm):
    keys = {"RS256": rsa.generate_private_key(65537, 2048), "HS256": "k" * 32, "none": None}
    provider.signing = {"key": keys[algorithm], "algorithm": algorithm}
    assert_refused(sign_on(), 403, "cannot trust")


def test_an_answer_works_once_and_only_in_the_browser_that_asked(sign_on, client):
    answer = provider_answer(client, {"sub": "subject-1"})
    assert_refused(Client().get(answer), 400, "another browser")
    assert client.get(answer).url == "/"
    assert client.get(answer).url == "/"
    client.post("/logout/")
    assert_refused(client.get(answer), 400, "has been used")


def test_a_made_up_refusal_signs_nobody_out(sign_on):
    client = sign_on().client
    assert client.get(reverse("oidc-callback"), {"error": "access_denied"}).status_code == 403
    assert client.get("/account/").status_code == 200


def test_failures_from_one_address_lock_nobody_out(sign_on, client, settings):
    for _ in range(settings.AXES_FAILURE_LIMIT + 1):
        assert_refused(client.get(provider_answer(client, {"action": "deny"})), 403, "did not let you in")
    assert sign_on().url == "/"


def test_a_disabled_account_is_signed_out_and_stays_out(sign_on):
    client = sign_on().client
    User.objects.update(is_active=False)
    assert client.get("/account/").status_code == 302
    assert_refused(sign_on(), 403, "disabled")


@pytest.mark.parametrize(
    ("asked", "reached"), [("/c/prod/matrix/?a=1&b=%2F", "/c/prod/matrix/?a=1&b=%2F"), ("//elsewhere.example/", "/")]
)
def test_next_is_kept_if_it_is_a_page_of_podfit(sign_on, asked, reached):
    assert sign_on(next_page=asked).url == reached


def test_a_session_ends_after_a_working_day_however_much_it_is_used(sign_on):
    before, client = timezone.now(), sign_on().client
    ends = Session.objects.get().expire_date
    assert before <= ends - timedelta(hours=8) <= timezone.now()
    client.session.save()
    assert Session.objects.get().expire_date == ends


@pytest.mark.parametrize(
    ("changes", "status", "logged"),
    [({"issuer": "https://issuer.example"}, 403, "PODFIT_OIDC_ISSUER"), ({"jwks_uri": None}, 502, "jwks_uri")],
)
def test_a_wrong_discovery_document_is_named_in_the_log(sign_on, provider, client, caplog, changes, status, logged):
    provider.spoil_discovery = changes
    assert_refused(client.get(reverse("oidc-start")), status, "log says why")
    assert logged in caplog.text


def test_a_wrong_client_secret_is_named_in_the_log_but_not_quoted(sign_on, settings, caplog):
    settings.PODFIT_OIDC_CLIENT_SECRET = "mistyped-secret"
    assert_refused(sign_on(), 502, "log says why")
    assert "invalid_client" in caplog.text
    assert "mistyped-secret" not in caplog.text


def test_a_provider_that_hangs_is_given_up_on(sign_on, settings, client):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.PODFIT_OIDC_ISSUER = f"http://127.0.0.1:{silent.getsockname()[1]}"
        settings.PODFIT_OIDC_TIMEOUT = 0.1
        assert_refused(client.get(reverse("oidc-start")), 502, "cannot reach")


@pytest.mark.parametrize("endpoint", ["token_endpoint", "jwks_uri", "userinfo_endpoint"])
def test_an_endpoint_that_hangs_is_given_up_on(sign_on, provider, settings, endpoint):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        provider.spoil_discovery = {endpoint: f"http://127.0.0.1:{silent.getsockname()[1]}"}
        settings.PODFIT_OIDC_TIMEOUT = 1
        assert_refused(sign_on(), 502, "cannot reach")


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"PODFIT_OIDC_ISSUER": "http://issuer.example", "PODFIT_OIDC_CLIENT_ID": "podfit"}, "https://"),
        ({"PODFIT_OIDC_ISSUER": "https://issuer.example"}, "PODFIT_OIDC_CLIENT_ID"),
        ({"PODFIT_OIDC_CLIENT_SECRET_FILE": "missing"}, "PODFIT_OIDC_CLIENT_SECRET_FILE"),
    ],
)
def test_bad_settings_get_one_sentence(given, named):
    result = podfit("login-link", env=given)
    assert (result.returncode, named in result.stderr, "Traceback" in result.stderr) == (2, True, False)


class TestInChromium:
    @pytest.fixture(scope="class")
    @staticmethod
    def url(running_provider, tmp_path_factory):
        folder, port = tmp_path_factory.mktemp("sign-on"), free_port()
        (folder / "dump.json").write_text(b.dump_text(two_teams(tainted=True)))
        settings = running_provider.register(f"http://127.0.0.1:{port}")
        with Deployment(folder, PODFIT_OIDC_ADMIN_GROUPS="platform", PODFIT_OIDC_TIMEOUT=60, **settings) as site:
            yield site.web("--port", port, "--from", "dump.json", "--cluster", "prod").url

    @staticmethod
    def visit(browser, address):
        page = browser.new_page()
        page.goto(address)
        return page

    def test_an_administrator_a_limited_viewer_and_someone_with_no_grant(self, browser, provider, url):
        provider.describe("admin", name="Administrator", groups=["platform"])
        provider.describe("viewer", name="Viewer", groups=["shop-team"])
        provider.describe("outsider", groups=["sales"])

        admin = self.visit(browser, f"{url}/access/")
        provider.sign_on(admin, "admin")
        expect(admin.locator(".person summary")).to_have_text("Administrator")
        for name, value in {"group": "shop-team", "cluster": "prod", "namespaces": "shop"}.items():
            admin.fill(f"[name={name}]", value)
        admin.get_by_role("button", name="Grant").click()
        expect(admin.locator("main")).to_contain_text("Group shop-team is granted shop in prod")
        admin.goto(url + SHOP_POD)
        assert "private-holder" in admin.content()

        viewer = self.visit(browser, f"{url}{SHOP_POD}?a=1&b=2")
        provider.sign_on(viewer, "viewer")
        expect(viewer).to_have_url(f"{url}{SHOP_POD}?a=1&b=2")
        expect(viewer.locator("h1")).to_contain_text("proxy")
        assert "private" not in viewer.content()
        assert [viewer.goto(url + path).status for path in (PRIVATE_POD, "/access/")] == [404, 403]

        outsider = self.visit(browser, url)
        provider.sign_on(outsider, "outsider")
        expect(outsider.locator("h1")).to_have_text("Nothing to show you yet")
        assert [outsider.goto(url + path).status for path in ("/c/prod/", SHOP_POD)] == [404, 404]

    def test_a_token_for_another_audience_and_then_a_provider_that_is_down(self, browser, provider, url):
        provider.describe("admin", groups=["platform"])
        provider.spoil_token = {"aud": "another-client"}
        page = self.visit(browser, url + SHOP_POD)
        provider.sign_on(page, "admin")
        expect(page.locator("main")).to_contain_text("cannot trust")

        provider.behave()
        provider.stop()
        try:
            page.get_by_role("link", name="Try again").click()
            expect(page.locator("main")).to_contain_text("cannot reach the sign-on provider")
            page.get_by_role("link", name="podfit account").click()
            expect(page.get_by_label("Password")).to_be_visible()
        finally:
            provider.start()
        provider.sign_on(page, "admin")
        expect(page).to_have_url(url + SHOP_POD)
