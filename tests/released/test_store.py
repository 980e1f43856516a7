"""The running product opens a released store, and answers from it as the release did."""

import html
import json
import re
import sys
from pathlib import Path

import pytest
import requests

from tests.released import load
from tests.support import builders as b
from tests.support import manual
from tests.support.deployment import Deployment
from tests.support.services import Postgres

ANSWERS = json.loads(Path(__file__).with_name("answers.json").read_text())
SETTINGS = {"PODFIT_GUEST_LINKS": "true", "PODFIT_SNAPSHOT_DAYS": 100_000, "PODFIT_HISTORY_DAYS": 100_000}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def database_url(request):
    if request.param == "sqlite":
        yield None
        return
    with Postgres() as server:
        yield server.create_database()


@pytest.fixture(scope="module")
def site(database_url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    manual.run([sys.executable, load.__file__], folder, **({"DATABASE_URL": database_url} if database_url else {}))
    with Deployment(folder, database_url=database_url, name="prod", **SETTINGS) as deployment:
        deployment.url = deployment.web().url
        yield deployment


def api(site, path, account="root"):
    return requests.get(site.url + path, headers={"Authorization": f"Bearer {ANSWERS['tokens'][account]}"}, timeout=60)


def signed_in(site, account):
    session = requests.Session()
    form = session.get(f"{site.url}/login/").text
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
    session.post(
        f"{site.url}/login/", {"csrfmiddlewaretoken": token, "username": account, "password": ANSWERS["password"]}
    )
    return session


def test_no_row_is_lost(site):
    for model in {row["model"] for row in load.released_rows()}:
        kept = site.query(f"SELECT count(*) AS kept FROM {model.replace('.', '_')}")[0]["kept"]
        assert kept >= sum(row["model"] == model for row in load.released_rows()), model


def test_every_snapshot_gives_the_released_verdicts(site):
    for path, released in ANSWERS["explained"].items():
        diagnoses = api(site, path).json()["diagnoses"]
        assert {each["subject"]: [each["verdict"], each["fits"]] for each in diagnoses} == released, path


def test_the_history_is_whole(site):
    changes = api(site, "/api/v1/clusters/prod/history").json()["changes"]
    assert [{name: each[name] for name in ANSWERS["changes"][0]} for each in changes] == ANSWERS["changes"]
    harm = json.loads(site.podfit("history", "--cluster", "prod", "-o", "json").stdout)["harm"]
    assert ("evicted", "shop/victim") in [(each["kind"], each["subject"]) for each in harm]


def test_sql_has_its_taints_and_tolerations_from_the_first_snapshot_on(site):
    tolerations = site.query("SELECT * FROM podfit_tolerations WHERE cluster = 'prod' ORDER BY name")
    assert [(row["name"], row["value"], str(row["started_at"])[:19], row["ended_at"]) for row in tolerations] == [
        ("checkout", "PCI", "2027-01-01 12:00:00", None),
        ("private-tools", "", "2027-01-01 12:00:00", None),
    ]
    tainted = {row["node"] for row in site.query("SELECT node FROM podfit_taints WHERE cluster = 'prod'")}
    assert tainted >= {change["node"] for change in ANSWERS["changes"] if change["change"] == "added"} != set()


def test_a_copied_link_and_its_guest_link_say_what_they_said(site):
    copied = signed_in(site, "viewer").get(site.url + ANSWERS["link"])
    for_guest = requests.get(site.url + ANSWERS["guest_link"], timeout=60)
    for page in (copied, for_guest):
        assert [said for said in ANSWERS["link_says"] if said not in html.unescape(page.text)] == []


def test_grants_open_what_they_opened_and_no_more(site):
    def clusters(account):
        return [each["name"] for each in api(site, "/api/v1/clusters", account).json()["clusters"]]

    assert clusters("viewer") == ["prod"]
    assert clusters("member") == ["customer", "prod"]
    seen = api(site, "/api/v1/clusters/prod/explain", "viewer").text
    assert "shop/checkout-1" in seen
    assert "private" not in seen


def test_a_mute_still_mutes(site):
    findings = {each["id"] for each in api(site, "/api/v1/clusters/prod/audit").json()["findings"]}
    assert "near-miss" in findings
    assert "blanket-toleration" not in findings
    assert "It debugs every node" in signed_in(site, "root").get(f"{site.url}/c/prod/audit/?muted=1").text


def test_every_page_opens(site):
    root = signed_in(site, "root")
    pages = ["", "matrix/", "pools/", "history/", "audit/"]
    paths = [f"/c/{cluster}/{page}" for cluster in ("prod", "customer") for page in pages]
    paths += [f"/c/prod/history/{change['action']}/" for change in ANSWERS["changes"]]
    for path in [*paths, "/access/", "/account/"]:
        assert root.get(site.url + path, allow_redirects=False).status_code == 200, path


def test_a_new_snapshot_builds_on_the_released_ones(site):
    nodes = [b.node(f"n{number:02}", "new:NoSchedule") for number in range(6)]
    (dump := site.folder / "later.json").write_text(b.dump_text(nodes))
    stored = site.podfit("snapshot", "--cluster", "customer", "--from", dump)
    assert stored.returncode == 0, stored.stderr
    assert ("n01", "added", "new:NoSchedule") in site.changes("customer")
