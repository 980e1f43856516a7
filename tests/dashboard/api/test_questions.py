"""What only a server adds to an answer. cli/test_through_a_server.py compares the rest with the local commands."""

import pytest
from django.test import Client
from django.utils import timezone

from dashboard.access import secrets
from dashboard.models import ApiToken, Mute
from dashboard.services.questions import explain, protocol
from scheduling.store.snapshots import assessments, forecasts
from tests.support import builders as b
from tests.support import site


@pytest.fixture
def ask(prod, owner):
    token = secrets.issue(ApiToken, owner.user, None, name="ci")
    headers = {"Authorization": f"Bearer {token}", protocol.VERSION_HEADER: protocol.own_version()}
    return lambda verb, **fields: Client().post(f"/{protocol.PATH}{verb}", fields, "application/json", headers=headers)


def test_a_sign_in_is_no_token(prod, owner):
    assert owner.post(f"/{protocol.PATH}audit", {}, "application/json").status_code == 401


def test_a_muted_finding_is_left_out_with_a_caveat(ask, prod):
    before = ask("audit").json()["findings"]
    finding = assessments.newest_assessment(prod).findings[0]
    Mute.objects.create(cluster=prod, finding=finding.key, particulars=finding.particulars, note="Known")
    answer = ask("audit").json()

    assert len(answer["findings"]) == len(before) - 1
    assert "1 finding is muted" in answer["caveats"]


def test_a_look_ahead_from_an_earlier_snapshot_is_a_caveat(ask, prod):
    forecasts.renew_if_due(prod, timezone.now())
    assert "last tried" not in str(ask("audit").json()["caveats"])

    site.store(site.two_teams(tainted=True), b.node("new"))
    assert "last tried" in str(ask("audit").json()["caveats"])


def test_too_large_an_answer_is_refused_unless_it_is_brief(ask, monkeypatch):
    monkeypatch.setattr(explain, "_MOST_NODE_NAMES_SENT", 5)

    assert "more than a server sends in full" in ask("explain").json()["error"]
    assert ask("explain", is_brief=True).json()["diagnoses"]
