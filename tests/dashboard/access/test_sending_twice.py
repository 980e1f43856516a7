"""Each form, sent again later and sent several times at once."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone

from dashboard.models import ApiToken, Grant, GuestLink, Submission
from tests.support import builders as b
from tests.support import site
from tests.support.deployment import Deployment
from tests.support.processes import REPOSITORY
from tests.support.site import PASSWORD, form_on

VIEWER = {"form": "account", "username": "oncall", "password1": PASSWORD, "password2": PASSWORD}


def token_in(page):
    return re.search(r"<pre>(\S+)</pre>", page)[1]


def test_a_reload_shows_the_same_token_for_a_minute_and_stores_it_nowhere(shopper):
    form = form_on(shopper, "/account/") | {"name": "ci"}
    first, second = (token_in(shopper.post("/account/", form).text) for _ in range(2))
    assert first == second
    stored = [
        *Submission.objects.values(),
        *ApiToken.objects.values(),
        *(s.get_decoded() for s in Session.objects.all()),
    ]
    assert first not in str(stored)
    Submission.objects.update(created_at=timezone.now() - timedelta(minutes=2))
    page = shopper.post("/account/", form, follow=True).text
    assert (first in page, "already made its token" in page) == (False, True)
    assert ApiToken.objects.count() == 1
    assert token_in(shopper.post("/account/", form | form_on(shopper, "/account/")).text) != first


def test_a_reload_does_not_bring_back_a_revoked_token(shopper):
    form = form_on(shopper, "/account/") | {"name": "ci"}
    shopper.post("/account/", form)
    revoke = f"/account/tokens/{ApiToken.objects.get().pk}/revoke/"
    assert [shopper.post(revoke).url for _ in range(2)] == ["/account/", "/account/"]
    assert "already made its token" in shopper.post("/account/", form, follow=True).text
    assert not ApiToken.objects.exists()


def test_a_guest_link_is_made_once_and_revoked_twice(prod, shopper, settings):
    settings.PODFIT_GUEST_LINKS = True
    pinned = site.pin(shopper, "shop/proxy")
    form = form_on(shopper, pinned)
    first, second = (site.link_in(shopper.post(f"{pinned}guest-link/", form).text) for _ in range(2))
    assert first == second != ""
    revoke = f"/account/guest-links/{GuestLink.objects.get().pk}/revoke/"
    assert [shopper.post(revoke).url for _ in range(2)] == ["/account/", "/account/"]
    assert shopper.post(f"{pinned}guest-link/", form).status_code == 400


def test_a_viewer_is_added_once_but_a_name_that_is_taken_is_refused(owner):
    form = form_on(owner, "/access/") | VIEWER
    assert [owner.post("/access/", form).status_code for _ in range(2)] == [302, 302]
    another = form | form_on(owner, "/access/")
    assert all("already exists" in owner.post("/access/", another).text for _ in range(2))
    assert User.objects.filter(username="oncall").count() == 1


def test_a_grant_is_revoked_twice_and_its_old_form_does_not_bring_it_back(prod, owner):
    form = form_on(owner, "/access/") | {"form": "grant", "group": "team", "cluster": "prod", "namespaces": "*"}
    owner.post("/access/", form)
    revoke = f"/access/grants/{Grant.objects.get().pk}/revoke/"
    assert [owner.post(revoke).url for _ in range(2)] == ["/access/", "/access/"]
    owner.post("/access/", form)
    assert not Grant.objects.exists()


class Browser:
    def __init__(self, url):
        self.url, self.session = url, requests.Session()

    def form(self, page="/account/"):
        text = self.session.get(self.url + page, timeout=60).text
        return {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', text)[1]}

    def post(self, path, form, **options):
        cookies = self.session.cookies.copy()
        return requests.post(self.url + path, form, cookies=cookies, allow_redirects=False, timeout=60, **options)

    def at_once(self, path, fields=None, *, status=302, page="/account/", tabs=1, **options):
        forms = [self.form(page) | (fields or {}) for _ in range(tabs)] * (4 // tabs)
        with ThreadPoolExecutor(4) as pool:
            responses = list(pool.map(lambda form: self.post(path, form, **options), forms))
        assert [each.status_code for each in responses] == [status] * 4, path
        return responses


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_every_form_sent_four_times_at_once(tmp_path, request, database):
    url = request.getfixturevalue("postgres").create_database() if database == "postgres" else None
    with Deployment(tmp_path, database_url=url, PODFIT_GUEST_LINKS="true", PODFIT_WEB_WORKERS=2) as deployment:
        web = deployment.web()
        owner, oncall = Browser(web.url), Browser(web.url)
        owner.session.get(web.login_url, timeout=60)

        def ids(table):
            return [row["id"] for row in deployment.query(f"SELECT id FROM {table} ORDER BY id")]

        dump = b.dump_text(site.two_teams(tainted=True))
        owner.at_once("/upload/", {"name": "prod"}, files={"files": ("dump.json", dump)})
        owner.at_once("/upload/", files={"files": ("dump.json", dump)})
        owner.at_once("/demo/")
        assert len(ids("scheduling_storedcluster")) == 3

        owner.at_once("/access/", VIEWER)
        owner.at_once("/access/", {"form": "grant", "group": "team", "cluster": "*", "namespaces": "shop"}, tabs=4)
        tokens = owner.at_once("/account/", {"name": "ci"}, status=200)
        assert len({token_in(each.text) for each in tokens}) == 1
        pins = owner.at_once("/c/prod/pin/", {"kind": "Pod", "subject": "shop/proxy", "snapshot": 1}, status=200)
        owner.at_once(re.search(r'hx-post="([^"]+)"', pins[0].text)[1], status=200)
        assert len(ids("dashboard_pinneddiagnosis")) == 1
        for table, path in [
            ("dashboard_grant", "/access/grants"),
            ("dashboard_apitoken", "/account/tokens"),
            ("dashboard_guestlink", "/account/guest-links"),
        ]:
            (only,) = ids(table)
            owner.at_once(f"{path}/{only}/revoke/")
            assert ids(table) == []

        owner_id, oncall_id = ids("auth_user")
        for verb in ("disable", "enable"):
            owner.at_once(f"/access/users/{oncall_id}/{verb}/")
        answers = oncall.at_once("/login/", {"username": "oncall", "password": PASSWORD}, page="/login/")
        oncall.session.cookies.update(answers[0].cookies)
        oncall.at_once("/logout/")
        oncall.session.cookies.update(answers[1].cookies)

        # Two administrators who delete each other leave one.
        promote = "from django.contrib.auth.models import User; User.objects.update(is_superuser=True)"
        shell = [sys.executable, REPOSITORY / "manage.py", "shell", "--command", promote]
        subprocess.run(shell, env=deployment.environment, check=True, timeout=180)
        attempts = [(owner, oncall_id, owner.form()), (oncall, owner_id, oncall.form())]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda each: each[0].post(f"/access/users/{each[1]}/delete/", each[2]), attempts))
        assert len(ids("auth_user")) == 1
