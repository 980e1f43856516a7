"""Devices against the real scheduler. benchmarks/differential.py --devices does the same on more seeds."""

import json
import re

import pytest

from tests.support.trial import run_device_trial

REASONS = [
    "cannot allocate all claims",
    "device class missing does not exist",
    "CEL runtime error: no such key",
    "CEL runtime error: no such overload",
    "Insufficient example.com/gpu",
    "Insufficient example.com/other",
]


@pytest.fixture(scope="module")
def trial():
    return run_device_trial(1)


def test_podfit_agrees_with_the_scheduler(trial):
    reports = list(trial.disagreements().values())

    assert not reports, f"{len(reports)} pods disagree; the first of them:\n\n" + "\n\n".join(reports[:5])
    assert {each["verdict"] for each in json.loads(trial.explained.stdout)["diagnoses"]} == {"fits", "blocked"}


def test_the_cluster_draws_each_reason_from_the_scheduler(trial):
    messages = "\n".join(ruling.message for ruling in trial.rulings.values() if ruling.message)

    assert [reason for reason in REASONS if not re.search(reason, messages)] == []
