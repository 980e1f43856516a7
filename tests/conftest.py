import os

import pytest

from tests.support.browser import chromium
from tests.support.control_plane import ControlPlane
from tests.support.services import Postgres, Redis


@pytest.fixture
def control_plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def browser():
    # Playwright keeps an event loop running, in which Django refuses queries, so it must not outlive the test.
    with chromium() as launched:
        yield launched


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip_in_ci((yield))


def _forbid_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        _file, _line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped under CI=true. {reason}"
    return report
