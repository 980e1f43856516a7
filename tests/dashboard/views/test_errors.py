import pytest
from django.db import OperationalError
from django.test import Client

from dashboard.access.scope import Viewer


def api_error(response):
    assert response.headers["Content-Type"] == "application/json"
    assert list(response.json()) == ["error"]
    return response.status_code


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("get", "/api", 404),
        ("get", "/api/v1/", 404),
        ("get", "/api/v2/clusters", 404),
        ("get", "/api/v1/clusters/", 404),
        ("get", "/api/v1/clusters/prod/explian", 404),
        ("post", "/api/v1/nothing", 404),
        ("post", "/api/v1/clusters", 405),
        ("delete", "/api/v1/clusters/prod/audit", 405),
        ("get", "/api/v1/clusters/prod/explain?name=%00", 400),
    ],
)
def test_a_miss_in_the_api_is_json(db, method, path, status):
    assert api_error(getattr(Client(enforce_csrf_checks=True), method)(path)) == status


def test_an_unknown_host_is_json_in_the_api(db):
    assert api_error(Client().get("/api/v1/clusters", headers={"Host": "other.example"})) == 400


@pytest.mark.parametrize(("fault", "status"), [(OperationalError, 503), (ZeroDivisionError, 500)])
def test_a_fault_is_json_in_the_api_and_a_page_elsewhere(owner, monkeypatch, fault, status):
    def fail(viewer):
        raise fault

    monkeypatch.setattr(Viewer, "clusters", property(fail))
    owner.raise_request_exception = False
    assert api_error(owner.get("/api/v1/clusters")) == status
    page = owner.get("/clusters/")
    assert (page.status_code, "<h1>" in page.text) == (status, True)


def test_opening_a_buttons_address_says_so(owner):
    response = owner.get("/demo/")
    assert (response.status_code, response.headers["Allow"]) == (405, "POST")
    assert "This address is for a button" in response.text


@pytest.mark.parametrize(("referer", "page"), [("http://testserver/access/", "/access/"), ("", "/"), ("//[", "/")])
def test_a_form_sent_after_signing_out_leads_back_to_its_page(db, referer, page):
    response = Client().post("/access/grants/1/revoke/", headers={"Referer": referer})
    assert response.url == f"/login/?next={page}"
