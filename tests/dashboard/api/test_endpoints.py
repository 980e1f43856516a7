import json

import pytest
from click.testing import CliRunner

from dashboard.cli import main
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
    assert len(schema["paths"]) == 5
    assert "scheduler_reasons: {name: integer}" in owner.get("/api/v1/docs").text
