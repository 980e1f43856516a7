"""The history of every kind: on pages, as Markdown, in the API and on the command line."""

import html
import json
import re
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.utils import timezone

from dashboard.cli import main
from dashboard.ops import database
from scheduling.models import Entry, Impact, Spell
from tests.support import builders as b
from tests.support import rollouts, site

PCI = site.TAINT
WEB = "Deployment/shop/web"
HIDDEN = "Deployment/private-team/private-ledger"


def state(minutes_ago, revision, *tolerations, placed, extra=()):
    on = "payments-1" if placed else None
    web = rollouts.deployment(revision, *tolerations, namespace="shop", pool="payments")
    ledger = b.deployment("private-ledger", *tolerations, namespace="private-team", pool="payments")
    objects = b.flatten(b.with_pods(each, on, revision=f"5d8f7c9b{revision}") for each in (web, ledger))
    for each in objects:
        each["metadata"]["creationTimestamp"] = (timezone.now() - timedelta(minutes=minutes_ago)).strftime("%FT%TZ")
    return site.store(b.nodes("payments", 2, PCI), objects, extra, minutes_ago=minutes_ago)


@pytest.fixture
def incident(db):
    """Both teams drop a toleration and put it back. In between a node is tainted, and later each preempts the other."""
    state(120, 6, PCI, placed=True, extra=b.node("spot-1", pool="spot"))
    state(60, 7, placed=False, extra=b.node("spot-1", pool="spot"))
    state(25, 7, placed=False, extra=b.node("spot-1", "old:NoSchedule", pool="spot"))
    stored = state(20, 8, PCI, placed=True, extra=[b.node("spot-1", "old:NoSchedule", pool="spot"), b.node("new-1")])
    row = {"cluster": stored, "at": stored.taken_at}
    for preemptor, victim in ((HIDDEN, WEB), (WEB, HIDDEN)):
        whose = {"namespace": preemptor.split("/")[1], "workload": preemptor, "owner": preemptor}
        entry = Entry.objects.create(**row, **whose, kind="preemption", last_at=row["at"], node_count=1, nodes=["n"])
        _, namespace, name = victim.split("/")
        pods = {"pod": f"{name}-0", "by_pod": f"{preemptor.split('/')[2]}-1"}
        Impact.objects.create(**row, **pods, entry=entry, kind="preempted", namespace=namespace, workload=victim)
    return stored


@pytest.fixture
def podfit(incident, monkeypatch):
    monkeypatch.setattr(database, "prepare", lambda: None)
    return lambda line: CliRunner().invoke(main, [*line.split(), "--cluster", "prod"])


def rows(page):
    return re.findall(r'<div id="(action|entry|spell)-\d+"', page)


def test_the_page_opens_on_taints_and_a_filter_adds_the_rest(incident, owner):
    assert rows(owner.get("/c/prod/history/").text) == ["action"]
    assert rows(owner.get("/c/prod/history/?kind=taints,spells").text) == ["action", "spell", "spell"]
    assert len(rows(owner.get("/c/prod/history/?kind=all").text)) == 10
    mistyped = owner.get("/c/prod/history/?kind=lables")
    assert (mistyped.status_code, "choose labels," in mistyped.text) == (400, True)


def test_pages_of_several_kinds_hold_each_row_once(incident, owner):
    for minutes in range(70):
        at = incident.taken_at - timedelta(minutes=minutes // 2)
        Entry.objects.create(cluster=incident, kind=("cordon", "uncordon")[minutes % 2], at=at, last_at=at)
    pages = "".join(owner.get(f"/c/prod/history/?kind=all&page={page}").text for page in (1, 2, 3))
    ids = re.findall(r'<div id="(\w+-\d+)" class="details"', pages)
    assert len(ids) == len(set(ids)) == 80


def test_a_workload_has_its_spell_among_the_changes_around_it_and_each_mark_leads_there(incident, owner):
    page = owner.get(f"/c/prod/history/?workload={WEB}").text
    assert "lacked 1 pod for 40 min, until revision 8 added the toleration" in page
    assert "old:NoSchedule" in page  # five minutes before the spell ended
    assert "private-ledger</code>:" not in page
    marks = re.findall(r'<a href="([^"]+)" tabindex="-1">', page)
    opened = [owner.get(html.unescape(address)) for address in marks]
    assert {response.status_code for response in opened} == {200}
    assert any(f"<h1>{WEB}: revision 7 dropped the toleration" in response.text for response in opened)
    assert 'class="spell"' in owner.get(f"/c/prod/workloads/{WEB}/").text


def test_a_past_diagnosis_leads_to_the_change_that_broke_it(incident, owner):
    at = (incident.taken_at - timedelta(minutes=30)).strftime("%FT%TZ")
    page = owner.get(f"/c/prod/workloads/{WEB}/?at={at}").text
    assert "when revision 7 dropped the toleration" in page
    assert owner.get(re.search(r'href="([^"]+)">See that change', page)[1]).status_code == 200


def test_a_limited_viewer_sees_nothing_of_another_namespace(incident, owner, shopper):
    paths = [f"/c/prod/history{rest}" for rest in ("/?kind=all", f"/?workload={WEB}", ".md", f".md?workload={WEB}")]
    paths += ["/api/v1/clusters/prod/history", "/c/prod/history/?workload=ledger", f"/c/prod/workloads/{WEB}/"]
    paths += [f"/c/prod/history/entries/{entry.pk}/" for entry in Entry.objects.exclude(kind="nodes")]
    paths += [f"/c/prod/history/spells/{spell.pk}/" for spell in Spell.objects.all()]
    assert [path for path in paths if "private" in site.text_of(shopper.get(path))] == []
    assert sum("private" in site.text_of(owner.get(path)) for path in paths) >= 11
    page = shopper.get("/c/prod/history/?kind=all").text
    assert (len(rows(page)), page.count("1 pod preempted"), page.count('class="spell"')) == (7, 1, 1)
    assert "2 changes from" not in shopper.get("/c/prod/history/?kind=workloads").text


@pytest.mark.parametrize("path", ["/c/prod/history/", "/c/prod/history.md", "/api/v1/clusters/prod/history"])
def test_a_hidden_workload_is_refused_like_one_that_never_was(incident, shopper, path):
    def answer(prefix):
        response = shopper.get(f"{path}?workload=Deployment/{prefix}-team/{prefix}-ledger")
        text = site.text_of(response).replace(prefix, "x")
        return response.status_code, re.search(r"There is no [^<]*", text)[0]

    assert answer("private") == answer("missing")


def test_markdown_tells_the_range_in_order_and_keeps_names_as_text(incident, owner):
    at = incident.taken_at - timedelta(minutes=2)
    Entry.objects.create(cluster=incident, kind="label", at=at, last_at=at, label="a|b", previous="[x](y)\n@all<b>")
    text = site.text_of(owner.get("/c/prod/history.md?range=24h"))
    told = ["revision 7 dropped", "fell short of pods", "old:NoSchedule was added", "the shortage ended after 40 min"]
    assert sorted(told, key=text.index) == told
    assert r"a\|b=\[x\](y) \@all\<b\>" in text
    assert "what happened before that is unknown" in text
    until = (incident.taken_at - timedelta(minutes=30)).strftime("%FT%TZ")
    earlier = site.text_of(owner.get(f"/c/prod/history.md?until={until}"))
    assert ("had not ended" in earlier, "revision 8" in earlier) == (True, False)


def test_scripts_get_toleration_changes_and_changes_stay_taints(podfit, owner):
    answer = json.loads(podfit(f"history -o json --workload {WEB}").stdout)
    changes = [(each["workload"], each["change"], each["toleration"]) for each in answer["toleration_changes"]]
    assert (changes, answer["changes"]) == ([(WEB, "removed", PCI), (WEB, "added", PCI)], [])
    assert [spell["ending"] for spell in answer["spells"]] == ["change"]
    from_api = owner.get("/api/v1/clusters/prod/history?workload=deploy/web").json()
    assert {name: from_api[name] for name in answer} == answer
    assert [each["taint"] for each in json.loads(podfit("history -o json").stdout)["changes"]] == ["old:NoSchedule"]
    assert json.loads(podfit("history -o json --key old").stdout)["toleration_changes"] == []


def test_until_ends_the_range(podfit):
    text = podfit("history --until 30m --workload deployment/web").stdout
    assert ("revision 7 dropped the toleration" in text, "Deployment/shop/web: revision 8" in text) == (True, False)
    assert "ends before it starts" in podfit("history --since 1m --until 2h").stderr


def test_explain_at_judges_what_was_stored_then(podfit):
    then = podfit("explain -n shop --at 40m -o json")
    [diagnosis] = json.loads(then.stdout)["diagnoses"]
    assert (then.exit_code, diagnosis["fixes"][0]["checked"]) == (1, True)
    assert "revision 7 dropped the toleration" in diagnosis["since"]
    assert json.loads(podfit("explain deployment/web --at now -o json").stdout)["diagnoses"][0]["verdict"] == "fits"
    too_old = podfit("explain --at 9d")
    assert (too_old.exit_code, "No snapshot is that old" in too_old.stderr) == (2, True)


def test_a_printed_time_takes_in_the_change_that_it_is_the_time_of(podfit, owner):
    dropped = json.loads(podfit(f"history -o json --workload {WEB}").stdout)["toleration_changes"][0]
    at, api = dropped["at"], "/api/v1/clusters/prod"
    assert json.loads(podfit(f"history -o json --workload {WEB} --until {at}").stdout)["toleration_changes"] == [
        dropped
    ]
    assert owner.get(f"{api}/history?workload={WEB}&until={at}").json()["toleration_changes"] == [dropped]
    assert podfit(f"explain -n shop --at {at}").exit_code == 1
    assert owner.get(f"{api}/explain?namespace=shop&at={at}").json()["diagnoses"][0]["verdict"] == "blocked"
    assert "when revision 7 dropped" in owner.get(f"/c/prod/workloads/{WEB}/?at={at}").text


def test_a_key_that_is_only_tolerated_is_known_to_those_who_see_its_workload(owner, shopper):
    site.store(b.node("n1"), b.deployment("web", "spot", namespace="shop"), b.deployment("db", "private-key"))
    for path in ("/c/prod/history/", "/c/prod/history.csv", "/c/prod/history.md", "/api/v1/clusters/prod/history"):
        assert shopper.get(f"{path}?key=spot").status_code == 200
        assert owner.get(f"{path}?key=private-key").status_code == 200
        refused = shopper.get(f"{path}?key=spto")
        assert (refused.status_code, "choose spot." in refused.text, "private" in refused.text) == (400, True, False)


def test_local_time_holds_on_every_page_and_an_address_means_the_same_to_everyone(incident, owner):
    owner.cookies["podfit_zone"] = "Asia/Kolkata"
    at = incident.taken_at - timedelta(minutes=30)
    for path in ("history/?kind=all", "?", f"workloads/{WEB}/?at={at:%FT%TZ}", "pools/spot/"):
        page = re.sub(r"<textarea.*?</textarea>", "", owner.get(f"/c/prod/{path}").text, flags=re.DOTALL)
        assert ("As of (Asia/Kolkata)" in page, re.findall(r"\d\d UTC", page)) == (True, []), path
    typed = f"until={at + timedelta(hours=5.5):%FT%T}&until_zone=Asia/Kolkata"
    owner.cookies["podfit_zone"] = "../nowhere"
    assert f'value="{at:%FT%T}"' in owner.get(f"/c/prod/history/?{typed}").text
