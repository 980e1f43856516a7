import pytest

from tests.support import site
from tests.support.maintenance import OBJECTS

BASE = "/api/v1/clusters/prod/what-if"
PLAN = {"steps": [{"cordon": {"pool": "old"}}, {"drain": {"nodes": ["old-1"]}}]}


@pytest.fixture(autouse=True)
def stored(db):
    site.store(OBJECTS)


def post(client, plan, address=f"{BASE}/plan"):
    return client.post(address, plan, "application/json")


def test_a_posted_plan_is_paged_but_for_its_commands(owner):
    whole = post(owner, PLAN).json()
    first = post(owner, PLAN, f"{BASE}/plan?limit=1").json()
    second = post(owner, PLAN, first["next"]).json()
    assert (whole["outcome"], whole["plan"], len(whole["moves"])) == ("completes", PLAN, 2)
    assert first["steps"][1]["moves"] + second["steps"][1]["moves"] == whole["steps"][1]["moves"]
    assert first["commands"] == whole["commands"]


def test_a_single_drain_says_what_holds_it(owner):
    answer = owner.get(f"{BASE}?action=drain&nodes=old-2").json()
    assert (answer["outcome"], [each["budget"] for each in answer["held"]]) == ("hangs", ["shop/db"])


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({"steps": [{"apply": {"file": "app.yaml"}}]}, "command line"),
        ({"steps": [{"cordon": {"pool": "old"}}] * 51}, "at most 50 steps"),
        ({"steps": [{"drain": {"pool": "absent"}}]}, "Step 1 (drain): There is no pool absent"),
        ("{", "not valid YAML"),
    ],
)
def test_a_bad_plan_is_refused(owner, plan, words):
    response = post(owner, plan)
    assert (response.status_code, words in response.json()["error"]) == (400, True)


def test_a_written_plan_can_be_posted_back(owner):
    written = owner.get(f"{BASE}/replace?pool=new&new_pool=v2").json()
    assert written["moves"]
    assert post(owner, written["plan"]).json()["moves"] == written["moves"]


def test_a_limited_viewer_is_not_given_a_plan_that_changes_anothers_workload(owner, shopper):
    address = f"{BASE}/replace?pool=new&new_pool=v2"
    assert "private-api" in owner.get(address).text
    refused = shopper.get(address)
    assert (refused.status_code, "private" in refused.text) == (400, False)


def test_an_answer_that_is_remembered_is_still_narrowed(owner, shopper):
    plan = {"steps": [{"drain": {"nodes": ["old-3"]}}]}
    assert ["private" in post(client, plan).text for client in (owner, shopper, owner)] == [True, False, True]
