import json
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from dashboard.cli import main
from scheduling.models import Action, Consequence, Snapshot, StoredCluster
from scheduling.store.snapshots import states
from tests.support import builders as b
from tests.support import site

BASE = "/api/v1/clusters/prod"


def everything(client, address, field):
    items = []
    while address:
        page = client.get(address).json()
        items, address = items + page[field], page["next"]
    return items


@pytest.mark.parametrize(
    ("endpoint", "command", "field", "keys"),
    [
        (
            "explain?",
            ["explain"],
            "diagnoses",
            ("subject", "verdict", "fits", "rejections", "scheduler_reasons", "cause", "fixes"),
        ),
        ("audit?", ["audit"], "findings", ("id", "severity", "subject", "text")),
        (
            "what-if?action=drain&pool=payments&",
            ["what-if", "drain", "--pool", "payments"],
            "evicted",
            ("pod", "after_seconds"),
        ),
    ],
)
def test_the_pages_add_up_to_what_the_command_line_prints(prod, owner, tmp_path, endpoint, command, field, keys):
    dump = tmp_path / "dump.json"
    dump.write_text(b.dump_text(site.two_teams(tainted=True)))
    printed = json.loads(CliRunner().invoke(main, [*command, "--from", str(dump), "-o", "json"]).stdout)[field]
    served = everything(owner, f"{BASE}/{endpoint}limit=1", field)
    assert len(served) > 1
    assert [set(each) for each in served] == [set(each) for each in printed]
    assert [[each[key] for key in keys] for each in served] == [[each[key] for key in keys] for each in printed]


def test_history_is_oldest_first_and_filtered(prod, owner):
    changes = everything(owner, f"{BASE}/history?limit=3", "changes")
    assert [(each["node"], each["change"]) for each in changes[:2]] == [
        ("general-2", "added"),
        ("general-2", "removed"),
    ]
    assert len(changes) == 4
    assert len(owner.get(f"{BASE}/history?pool=payments").json()["changes"]) == 2


def test_a_past_time_gives_the_answer_of_then(prod, owner):
    then = prod.snapshots.get(number=1).taken_at.strftime("%FT%T.%fZ")
    address = f"{BASE}/explain?name=deploy/checkout&namespace=shop"
    assert owner.get(address).json()["diagnoses"][0]["verdict"] == "blocked"
    assert owner.get(f"{address}&at={then}").json()["diagnoses"][0]["fits"] == ["payments-1", "payments-2"]


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/api/v1/clusters/other/audit", 404),
        (f"{BASE}/explain?name=nothing", 404),
        (f"{BASE}/explain?selector=((", 400),
        (f"{BASE}/history?limit=0", 400),
        (f"{BASE}/history?since=soon", 400),
        (f"{BASE}/what-if", 400),
    ],
)
def test_an_error_is_one_sentence_in_json(prod, owner, address, status):
    response = owner.get(address)
    assert (response.status_code, list(response.json())) == (status, ["error"])


def test_the_description_covers_what_is_returned(prod, owner):
    schema = owner.get("/api/v1/openapi.json").json()
    diagnosis = owner.get(f"{BASE}/explain").json()["diagnoses"][0]
    assert set(schema["components"]["schemas"]["Diagnosis"]["properties"]) == set(diagnosis)
    assert len(schema["paths"]) == 8
    reasons = schema["components"]["schemas"]["Diagnosis"]["properties"]["scheduler_reasons"]
    assert reasons["additionalProperties"] == {"type": "integer"}


def test_history_lists_the_taints_that_pools_have_lost(owner):
    def database_node(uid, *taints):
        node = b.node("db-1", *taints, pool="db")
        node["metadata"]["uid"] = uid
        return node

    site.store(database_node("old", site.TAINT), b.nodes("edge-v1", 1, "edge:NoSchedule"), minutes_ago=2)
    assert owner.get(f"{BASE}/history").json()["lost"] == []
    site.store(database_node("new"), minutes_ago=1)
    missing = {"pool": "db", "taint": site.TAINT, "pool_gone": False}
    gone = {"pool": "edge-v1", "taint": "edge:NoSchedule", "pool_gone": True}
    assert everything(owner, f"{BASE}/history?limit=1", "lost") == [missing, gone]
    narrowed = {"pool=db": [missing], "node=db-1": [missing], "key=edge": [gone], "effect=NoExecute": []}
    for query, lost in narrowed.items():
        assert owner.get(f"{BASE}/history?{query}").json()["lost"] == lost


QUESTIONS = ("explain", "explain?name=shop/proxy", "history", "audit", "what-if?action=drain&pool=gpu")


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_answer_says_how_fresh_it_is(prod, owner, question):
    snapshot = owner.get(f"{BASE}/{question}").json()["snapshot"]
    assert (datetime.fromisoformat(snapshot["taken_at"]), snapshot["stale"]) == (prod.taken_at, False)
    StoredCluster.objects.update(error="Connection refused.")
    failing = owner.get(f"{BASE}/{question}").json()["snapshot"]
    assert failing == snapshot | {"stale": True, "error": "Connection refused."}


def test_old_data_is_stale_even_with_no_error_and_a_miss_in_it_says_so(owner):
    site.store(b.node("n1"), minutes_ago=60)
    assert owner.get("/api/v1/clusters").json()["clusters"][0]["stale"] is True
    assert "Stale: nothing is known after" in owner.get(f"{BASE}/explain?name=web").json()["error"]


def test_a_past_answer_is_stale_only_where_its_time_was_not_seen(prod, owner):
    def snapshot(minutes):
        at = prod.snapshots.get(number=1).taken_at + timedelta(minutes=minutes)
        return owner.get(f"{BASE}/audit", {"at": at.isoformat()}).json()["snapshot"]

    assert snapshot(0)["stale"] is False
    assert snapshot(20) == snapshot(0) | {"stale": True}


def test_harm_is_paged_and_has_only_the_viewers_namespaces(prod, owner, shopper):
    def harm(client, query=""):
        return {
            (each["kind"], each["subject"]) for each in everything(client, f"{BASE}/history?limit=1{query}", "harm")
        }

    assert harm(shopper) == {("evicted", "shop/victim"), ("stranded", "Deployment/shop/checkout")}
    assert len(harm(owner)) == 4
    entry = Action.objects.get(key="patching", change="added")
    assert harm(owner, f"&action={entry.pk}") == {
        ("evicted", "shop/victim"),
        ("evicted", "private-team/private-victim"),
    }
    Consequence.objects.filter(pod="victim").update(confirmed=False)
    assert harm(shopper, "&node=general-2") == {("gone", "shop/victim")}


def test_another_clusters_harm_is_not_reached_by_a_filter(prod, owner):
    site.store(b.node("general-2"), name="other")
    address = "/api/v1/clusters/other/history"
    assert owner.get(f"{address}?node=general-2").json()["harm"] == []
    assert owner.get(f"{address}?action={Action.objects.first().pk}").status_code == 400


@pytest.mark.parametrize(
    ("question", "choices"),
    [
        ("history?pool=paymnts", "choose payments, "),
        ("history?change=add", "choose added, "),
        ("history?effect=NoExec", "choose NoExecute, "),
        ("history?pol=payments", "choose pool, "),
        ("audit?namespace=shpo", "choose shop"),
        ("explain?namespace=shpo", "choose shop"),
        ("explain?ns=shop", "namespace"),
    ],
)
def test_a_mistyped_filter_names_the_choices(prod, owner, question, choices):
    response = owner.get(f"{BASE}/{question}")
    assert (response.status_code, choices in response.json()["error"]) == (400, True)


def test_a_namespace_with_nothing_in_it_is_an_empty_success(owner):
    site.store(b.node("n1"), {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "idle"}})
    assert owner.get(f"{BASE}/audit?namespace=idle&_=123").json()["findings"] == []


def test_the_choices_hide_other_namespaces(prod, shopper):
    for name in ("private-team", "private-teem"):
        error = shopper.get(f"{BASE}/audit?namespace={name}").json()["error"]
        assert error == f"There is no namespace '{name}': choose shop."


def test_a_snapshot_that_is_pruned_meanwhile_is_a_miss_in_json(prod, owner, monkeypatch):
    def pruned(*arguments):
        raise Snapshot.DoesNotExist

    monkeypatch.setattr(states, "state_of", pruned)
    response = owner.get(f"{BASE}/explain")
    assert (response.status_code, "pruned" in response.json()["error"]) == (404, True)
