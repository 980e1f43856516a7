"""Disabling, deleting and passwords: what ends stays ended."""

from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.test import Client

from dashboard.access import secrets
from dashboard.access.secrets import owner_login_url
from dashboard.models import ApiToken, Grant, LoginLink
from tests.support import site
from tests.support.site import PASSWORD

NEW = {"new_password1": "another-long-phrase", "new_password2": "another-long-phrase"}


@pytest.fixture(params=["local", "sign-on"])
def person(request, prod, settings):
    """Someone with one of each way in."""
    settings.PODFIT_GUEST_LINKS = True
    user = site.viewer().user
    if request.param == "sign-on":
        user.username = "oidc:someone"
        user.set_unusable_password()
        user.save()
    browser = site.signed_in(user)
    token = secrets.issue(ApiToken, user, None, name="ci")
    guest_link = site.link_in(browser.post(f"{site.pin(browser, 'shop/proxy')}guest-link/").text)
    login_link = secrets.issue(LoginLink, user, None)

    def ways_in():
        works = {
            "session": browser.get("/account/").status_code == 200,
            "token": Client().get("/api/v1/clusters", headers={"Authorization": f"Bearer {token}"}).status_code == 200,
            "guest link": Client().get(guest_link).status_code == 200,
            "sign-in link": secrets.find(LoginLink, login_link) is not None,
        }
        return [name for name in works if works[name]]

    assert len(ways_in()) == 4
    return SimpleNamespace(user=user, page=f"/access/users/{user.pk}/", ways_in=ways_in)


def signs_in(name, password):
    return Client().post("/login/", {"username": name, "password": password}).status_code == 302


def test_disabling_twice_leaves_it_disabled(person, owner):
    assert [owner.post(f"{person.page}disable/").status_code for _ in range(2)] == [302, 302]
    assert not User.objects.get(pk=person.user.pk).is_active
    assert person.ways_in() == []
    assert owner.get("/access/").text.count("have ended for good") == 1


@pytest.mark.parametrize("disabled_by", ["the page", "the first release"])
def test_enabling_brings_nothing_back(person, owner, disabled_by):
    if disabled_by == "the page":
        owner.post(f"{person.page}disable/")
    else:
        User.objects.filter(pk=person.user.pk).update(is_active=False)
    owner.post(f"{person.page}enable/")
    assert person.ways_in() == []
    assert site.signed_in(User.objects.get(pk=person.user.pk)).get("/c/prod/").status_code == 200


@pytest.mark.parametrize(("first", "then", "is_active"), [("enable", "disable", False), ("disable", "enable", True)])
def test_a_form_sent_again_does_not_undo_a_later_one(person, owner, first, then, is_active):
    form = site.form_on(owner, person.page)
    owner.post(f"{person.page}{first}/", form)
    owner.post(f"{person.page}{then}/")
    assert owner.post(f"{person.page}{first}/", form).status_code == 302
    assert User.objects.get(pk=person.user.pk).is_active == is_active


def test_enabling_an_enabled_account_ends_nothing(person, owner):
    assert owner.post(f"{person.page}enable/").status_code == 302
    assert len(person.ways_in()) == 4


def test_deleting_ends_everything_and_can_be_repeated(person, owner):
    Grant.objects.create(user=person.user, every_cluster=True, namespaces="*")
    is_warned = "Deleting does not keep them out" in owner.get(person.page).text
    assert is_warned == person.user.username.startswith("oidc:")
    assert [owner.post(f"{person.page}delete/").status_code for _ in range(2)] == [302, 302]
    assert person.ways_in() == []
    assert Grant.objects.get().group == "viewers"
    assert "That account has been deleted" in owner.post(f"{person.page}enable/").text


@pytest.mark.parametrize("action", ["disable/", "delete/", ""])
def test_an_administrator_cannot_end_or_reset_their_own_account(owner, action):
    assert owner.post(f"/access/users/{owner.user.pk}/{action}", NEW).status_code == 400
    assert signs_in("root", PASSWORD)


@pytest.mark.parametrize("action", ["disable", "delete"])
def test_login_link_lets_the_owner_back_in_and_nobody_else(owner, action):
    earlier, later, unused = Client(), Client(), owner_login_url("http://testserver")
    earlier.get(owner_login_url("http://testserver"))
    owner.post(f"/access/users/{User.objects.get(first_name='Owner').pk}/{action}/")
    later.get(owner_login_url("http://testserver"))
    assert [each.get("/access/").status_code for each in (earlier, later)] == [302, 200]
    assert Client().get(unused).status_code == 403
    owner_login_url("http://testserver")
    assert later.get("/access/").status_code == 200


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(shopper):
    other = site.signed_in(shopper.user)
    assert shopper.post("/account/password/", NEW | {"old_password": "wrong"}).status_code == 400
    form = site.form_on(shopper, "/account/password/") | NEW | {"old_password": PASSWORD}
    assert [shopper.post("/account/password/", form).url for _ in range(2)] == ["/account/", "/account/"]
    assert [each.get("/account/").status_code for each in (shopper, other)] == [200, 302]
    assert (signs_in("viewer", PASSWORD), signs_in("viewer", NEW["new_password1"])) == (False, True)


def test_a_reset_ends_sessions_and_lifts_a_pause(owner, shopper):
    page = f"/access/users/{shopper.user.pk}/"
    for _ in range(5):
        signs_in("viewer", "forgotten")
    assert "too short" in owner.post(page, {"new_password1": "x", "new_password2": "x"}).text
    assert owner.post(page, NEW).status_code == 302
    assert shopper.get("/account/").status_code == 302
    assert signs_in("viewer", NEW["new_password1"])


@pytest.mark.parametrize("username", ["oidc:someone", "podfit:owner"])
def test_an_account_with_no_password_cannot_be_given_one(owner, username):
    user = User.objects.create_user(username)
    assert owner.post(f"/access/users/{user.pk}/", NEW).status_code == 400
    assert site.signed_in(user).get("/account/password/").status_code == 400
    assert not User.objects.get(pk=user.pk).has_usable_password()
