import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from dashboard.access.secrets import owner_login_url
from dashboard.models import ApiToken, Grant, LoginLink
from tests.support import site
from tests.support.site import PASSWORD


def test_a_sign_in_link_works_once(prod):
    link, first = owner_login_url("http://testserver"), Client()
    assert Client().head(link).status_code == 405
    assert first.get(link, follow=True).redirect_chain[-1][0] == "/c/prod/"
    assert Client().get(link).status_code == 403
    assert not User.objects.get().has_usable_password()


def test_a_sign_in_link_expires(db):
    link = owner_login_url("http://testserver")
    LoginLink.objects.update(expires_at=timezone.now())
    assert "podfit login-link" in Client().get(link).text


def test_an_administrator_adds_a_viewer_who_sees_what_is_granted(prod, owner):
    owner.post("/access/", {"form": "account", "username": "oncall", "password1": PASSWORD, "password2": PASSWORD})
    client = Client()
    assert client.post("/login/", {"username": "oncall", "password": PASSWORD, "next": "/c/prod/"}).url == "/c/prod/"
    assert client.get("/c/prod/").status_code == 404
    grant = {"form": "grant", "user": User.objects.get(username="oncall").pk, "cluster": "*", "namespaces": "shop, x"}
    assert owner.post("/access/", grant | {"namespaces": "Shop!"}).status_code == 400
    owner.post("/access/", grant)
    assert "in your namespaces" in client.get("/c/prod/").text
    owner.post(f"/access/grants/{Grant.objects.get().pk}/revoke/")
    assert client.get("/c/prod/").status_code == 404


def test_namesakes_can_be_told_apart(owner):
    first, second = (User.objects.create(username=name, first_name="Sam", email=f"{name}@x.test") for name in "ab")
    page = owner.get("/access/").text
    assert f"Sam (a@x.test, account {first.pk})</option>" in page
    assert f"Sam (b@x.test, account {second.pk})</strong>" in page


def test_five_wrong_passwords_pause_an_account(db):
    User.objects.create_user("oncall", password=PASSWORD)
    statuses = [Client().post("/login/", {"username": "oncall", "password": "wrong"}).status_code for _ in range(5)]
    assert statuses == [200, 200, 200, 200, 429]
    assert "Too many tries" in Client().post("/login/", {"username": "oncall", "password": PASSWORD}).text


def test_a_token_is_shown_once_stored_hashed_scoped_and_revocable(prod, shopper):
    token = re.search(r"<pre>(\S+)</pre>", shopper.post("/account/", {"name": "ci"}).text)[1]
    assert token not in shopper.get("/account/").text + str(ApiToken.objects.values().get())
    robot = Client(headers={"Authorization": f"Bearer {token}"})
    assert {each["subject"] for each in robot.get("/api/v1/clusters/prod/explain").json()["diagnoses"]} == {
        "shop/checkout-1",
        "shop/proxy",
    }
    assert robot.get("/c/prod/").status_code == 302
    shopper.post(f"/account/tokens/{ApiToken.objects.get().pk}/revoke/")
    assert robot.get("/api/v1/clusters").status_code == 401


def test_a_fragment_asked_for_after_sign_out_sends_the_whole_page_to_sign_in(prod):
    response = Client().get(
        "/c/prod/status/", headers={"HX-Request": "true", "HX-Current-URL": "http://x/c/prod/matrix/?q=a"}
    )
    assert response.headers["HX-Redirect"] == "/login/?next=/c/prod/matrix/%3Fq%3Da"


def test_signing_out_in_two_tabs_and_back_in_ends_on_a_page(db):
    User.objects.create_user("oncall", password=PASSWORD)
    browser, sign_in = Client(enforce_csrf_checks=True), {"username": "oncall", "password": PASSWORD}
    browser.post("/login/", site.form_on(browser, "/login/") | sign_in)
    first, second, third = (site.form_on(browser, "/account/") for _ in range(3))
    assert [browser.post("/logout/", tab).url for tab in (first, second)] == ["/login/", "/login/"]
    assert browser.post("/login/", site.form_on(browser, "/login/") | sign_in, follow=True).status_code == 200
    assert "You are still signed in" in browser.post("/logout/", third).text
    assert "You are still signed in" in browser.get("/logout/").text
    assert browser.get("/account/").status_code == 200


@pytest.mark.parametrize(("asked", "reached"), [("/account/", "/account/"), ("//elsewhere.example/", "/")])
def test_signing_in_again_in_a_second_tab_goes_on(db, asked, reached):
    User.objects.create_user("oncall", password=PASSWORD)
    browser = Client(enforce_csrf_checks=True)
    form = site.form_on(browser, "/login/") | {"username": "oncall", "password": PASSWORD, "next": asked}
    assert [browser.post("/login/", form).url for _ in range(2)] == [reached, reached]
    assert browser.post("/login/", form | {"username": "another"}).status_code == 403
