"""A file's tests share a control plane and a database; each has its own node, and its own name for the cluster."""

from contextlib import ExitStack
from itertools import count

import pytest

from tests.faults.edits import Edits
from tests.support.control_plane import ControlPlane
from tests.support.deployment import Deployment, merge_kubeconfigs
from tests.support.proxy import Proxy
from tests.support.services import Postgres

_numbers = count(1)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as started:
        yield started


@pytest.fixture(scope="module")
def database():
    with Postgres() as server:
        yield server


@pytest.fixture
def proxy(plane):
    with Proxy(plane) as started:
        yield started


@pytest.fixture
def edits(plane):
    return Edits(plane, f"node-{next(_numbers)}")


@pytest.fixture
def deploy(plane, database, redis_server, tmp_path):
    with ExitStack() as cleanup:

        def start(kubeconfig=plane.kubeconfig, **settings):
            name = f"cluster-{next(_numbers)}"
            (folder := tmp_path / name).mkdir()
            merged = merge_kubeconfigs(folder / "kubeconfig", {name: kubeconfig})
            return cleanup.enter_context(Deployment(folder, merged, database.url, redis_server.url, name, **settings))

        yield start
