import pytest
from django.http import HttpResponse

from dashboard.services import long_work
from tests.support import site
from tests.support.markup import folded_text


@pytest.fixture(autouse=True)
def pages_on_one_line(monkeypatch):
    """So that what a test finds in `response.text` does not depend on where a template breaks its lines."""
    monkeypatch.setattr(HttpResponse, "text", property(folded_text))


@pytest.fixture
def prod(db):
    return site.store_two_teams()


@pytest.fixture
def owner(db):
    return site.administrator()


@pytest.fixture
def shopper(db):
    """Sees the namespace shop of the cluster prod."""
    return site.viewer()


@pytest.fixture(autouse=True)
def no_answer_is_streamed(monkeypatch):
    """However slow the machine is."""
    monkeypatch.setattr(long_work, "QUICK_SECONDS", 300)
