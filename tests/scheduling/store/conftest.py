import pytest

from tests.scheduling.store.recorder import Recorder


@pytest.fixture
def store(db):
    return Recorder()
