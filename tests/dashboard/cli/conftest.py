import gc

import pytest
from click.testing import CliRunner

from dashboard.cli import main
from tests.support import builders as b
from tests.support.served import serving


@pytest.fixture(scope="session")
def shop_dump(tmp_path_factory):
    """A cluster with every name that the examples in --help use."""
    stuck = b.deployment("checkout", "dedicated=PCI:NoSchedule", namespace="shop", pool="payments")
    objects = [
        b.node("node-1", pool="general", zone="eu-west-1a"),
        b.nodes("payments", 2, "dedicated=pci:NoSchedule"),
        b.nodes("spot", 2, "lifecycle=spot:NoSchedule"),
        b.with_pods(stuck, None, None),
        b.pod("checkout-7d9f-x2x4k", namespace="shop", on="node-1"),
        b.with_pods(b.deployment("web", namespace="jobs"), "node-1"),
        b.with_pods(b.stateful_set("web", namespace="data"), "node-1", None),
        b.with_pods(b.daemon_set("log-agent", namespace="ops"), "node-1"),
        b.pod("canary-0", namespace="shop", on="node-1", owner="Rollout/canary"),
    ]
    path = tmp_path_factory.mktemp("shop") / "dump.json"
    path.write_text(b.dump_text(objects))
    return path


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as server:
        yield server


@pytest.fixture
def run():
    """Runs a command that needs no database in this process."""

    def run(*args, stdin=None, env=None):
        return CliRunner().invoke(main, list(map(str, args)), stdin, env, catch_exceptions=False, prog_name="podfit")

    yield run
    gc.enable()
