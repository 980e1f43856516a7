import pytest

from tests.support.deployment import Deployment
from tests.support.visitor import Visitor


@pytest.fixture(scope="module")
def demo_site(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("demo"), name="demo", PODFIT_GUEST_LINKS="true") as site:
        site.web("--demo")
        yield site


@pytest.fixture
def visitor(demo_site, browser):
    with Visitor(browser, demo_site) as signed_in:
        yield signed_in
