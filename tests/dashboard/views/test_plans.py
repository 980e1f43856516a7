"""The page of a plan, as a browser with no script uses it."""

import pytest
import yaml

from dashboard.services import plan_addresses
from dashboard.services.plan_drafts import VERBS, DraftStep, drafts_of, finished_plan
from dashboard.views.plan_editor import inputs_of
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.steps import STEP_KINDS
from tests.support import builders as b
from tests.support import site
from tests.support.drain_builders import app
from tests.support.maintenance import OBJECTS
from tests.support.pages import follow, words

PAGE = "/c/prod/what-if/"
FORM = {"1": "cordon", "1.pool": "old", "1.nodes": " ", "2": "drain", "2.nodes": "old-1"}
CORDON_FIRST = "1=cordon&1.pool=old&2=drain&2.nodes=old-1"


@pytest.fixture
def stored(db):
    return site.store(OBJECTS, minutes_ago=1)


def test_every_step_but_apply_has_a_form():
    assert set(VERBS) == set(STEP_KINDS) - {"apply"}
    assert all(inputs_of(DraftStep(verb)) for verb in VERBS)


def test_a_plan_is_the_same_after_the_form():
    steps = [
        {"add-nodes": {"like": "a", "count": 3, "labels": {"x": "", "y": None, "z": "b-"}, "taints": ["a-", "b-"]}},
        {"retarget": {"workloads": ["Job/a/b"], "label": "l", "from": "1", "to": "2", "keep": True}},
        {"select": {"workloads": ["Job/a/b"], "labels": {"a": "b"}, "max-unavailable": 0}},
        {"drain": {"selector": "a in (b, c)", "pod-selector": "app notin (a,b)", "at-a-time": 2}},
    ]
    plan = Plan.from_data({"steps": steps})
    assert finished_plan(drafts_of(plan)) == plan


@pytest.mark.parametrize(
    ("button", "query", "focus"),
    [
        ({}, CORDON_FIRST, ""),
        ({"up": 2}, "1=drain&1.nodes=old-1&2=cordon&2.pool=old", "step-1"),
        ({"down": 1}, "1=drain&1.nodes=old-1&2=cordon&2.pool=old", "step-2"),
        ({"remove": 1}, "1=drain&1.nodes=old-1", "step-1"),
        ({"add": "add-nodes"}, f"{CORDON_FIRST}&3=add-nodes", "step-3-like"),
        ({"paste": "", "yaml": "steps: [fail: {pool: new}]"}, "1=fail&1.pool=new", ""),
    ],
)
def test_each_button_leads_to_the_address_of_the_new_plan(stored, owner, button, query, focus):
    at = stored.taken_at.isoformat().replace("+00:00", "Z")
    assert owner.post(PAGE, FORM | button).url == f"{PAGE}?at={at}&{query}#{focus}".removesuffix("#")


def test_a_sent_address_shows_the_senders_snapshot_and_offers_the_present(stored, owner):
    address = owner.post(PAGE, {"1": "drain", "1.nodes": "old-2"}).url
    site.store(b.nodes("old", 3), app("web", "old-1"), app("api", "old-1", namespace="shop"))
    sent = owner.get(address)
    assert "✕ Hangs" in words(sent)
    assert "✕ Hangs" not in words(follow(owner, sent, "Rehearse it in the present"))


@pytest.mark.parametrize(
    ("mistake", "error"),
    [("2.at-a-time=two", "takes a whole number"), ("2.pool=absent", "no pool absent"), ("2.x=1", "no setting")],
)
def test_a_mistake_stands_beside_its_step_and_loses_nothing(stored, owner, mistake, error):
    response = owner.get(f"{PAGE}?{CORDON_FIRST}&{mistake}")
    first, _, second = response.text.partition('id="step-2"')
    assert (response.status_code, error in first, error in second) == (400, False, True)
    assert ('value="old"' in first, 'value="old-1"' in second) == (True, True)


def test_a_bad_paste_keeps_both_the_text_and_the_steps(stored, owner):
    page = owner.post(PAGE, FORM | {"paste": "", "yaml": "steps: [apply: {file: a}]"}).text
    assert all(text in page for text in ("for the command line", "steps: [apply: {file: a}]", 'value="old-1"'))


def test_a_long_plan_is_packed_and_a_longer_one_is_still_answered(stored, owner, monkeypatch):
    form = {"1": "drain", "1.nodes": "old-2 " * 400}
    address = owner.post(PAGE, form).url
    assert len(address) < 200
    assert "✕ Hangs" in words(owner.get(address))
    assert "cut short" in words(owner.get(address[:-8]))
    monkeypatch.setattr(plan_addresses, "_LONGEST_ADDRESS", 50)
    assert all(text in words(owner.post(PAGE, form)) for text in ("✕ Hangs", "too long for an address"))


def test_why_is_the_diagnosis_in_the_cluster_that_the_plan_leaves(stored, owner):
    why = words(follow(owner, owner.get(f"{PAGE}?1=drain&1.nodes=old-2"), "why · fix"))
    assert "as the plan would leave it" in why
    assert "cordoned" in why


def test_a_step_has_its_own_answer_and_the_files_can_be_downloaded(stored, owner):
    assert "3 → 3 ready" in words(owner.get(f"{PAGE}?{CORDON_FIRST}"))
    assert "3 → 3 ready" not in words(owner.get(f"{PAGE}?{CORDON_FIRST}&step=1"))
    assert "kubectl drain old-1" in owner.get(f"{PAGE}?{CORDON_FIRST}&download=runbook").text
    assert yaml.safe_load(owner.get(f"{PAGE}?{CORDON_FIRST}&download=plan").text)["steps"][0] == {
        "cordon": {"pool": "old"}
    }


def test_the_answer_stays_small(db, owner):
    crowd = [app(f"app{number}", *["old-1"] * 8) for number in range(120)]
    site.store(b.nodes("old", 1, has={"pods": "2000"}), b.nodes("new", 1, has={"pods": "2000"}), crowd)
    page = owner.get(f"{PAGE}?1=drain&1.pool=old")
    assert len(page.content) < 100_000
    assert "1–25 of 120" in words(page)
    assert "default/app0-7" not in page.text
    assert "default/app0-7" in follow(owner, page, "Show more").text


def test_a_written_plan_opens_in_the_editor(stored, owner):
    written = owner.get(f"{PAGE}replace/?pool=new&new_pool=v2&cpu=&at_a_time=")
    edited = follow(owner, written, "Edit this plan")
    assert edited.context["yaml"] == written.context["yaml"]
    assert 'value="add-nodes"' in edited.text.partition("Add a step")[0]


def test_a_job_with_a_mistake_keeps_its_form(stored, owner):
    response = owner.get(f"{PAGE}dedicate/?pool=new&taint=a:Never&stay=Deployment/shop/web")
    assert (response.status_code, 'value="a:Never"' in response.text) == (400, True)


def test_those_on_a_pool_are_offered_and_can_be_ticked(stored, owner, shopper):
    form = f"{PAGE}dedicate/?pool=new"
    assert [key for key, _ in shopper.get(form).context["residents"]] == ["Deployment/shop/web"]
    staying = "stay=Deployment/shop/web&stay=Deployment/private-team/private-api&stay="
    page = owner.get(f"{form}&taint=a:NoSchedule&{staying}")
    assert page.text.count(" checked>") == 2
    assert "kubectl -n shop patch deployment web" in words(page)
    assert "kubectl -n private-team patch deployment private-api" in words(page)
