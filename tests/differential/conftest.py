import pytest

from tests.support.control_plane import ControlPlane


@pytest.fixture(scope="module")
def shared_plane():
    """One for all the tests of a file, which keep out of each other's way by name."""
    with ControlPlane() as plane:
        yield plane
