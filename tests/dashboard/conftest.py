import pytest

from tests.support import site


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
