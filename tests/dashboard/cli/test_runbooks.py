import subprocess

import pytest

from tests.support import builders as b
from tests.support.maintenance import OBJECTS

PLAN = """
steps:
  - add-nodes: {like: new, count: 2}
  - drain: {nodes: [old-1]}
  - remove-nodes: {nodes: [old-1]}
"""
# The pool has two nodes, and gains one while the runbook sleeps. The drain fails.
SHELL = """
nodes=2
sleep() { nodes=$((nodes + 1)); echo sleep; }
kubectl() { if [ "$1" = get ]; then seq $nodes; else echo "$1"; [ "$1" != drain ]; fi; }
"""


@pytest.fixture
def dump(tmp_path):
    (path := tmp_path / "dump.json").write_text(b.dump_text(OBJECTS))
    return path


def test_a_runbook_waits_for_new_nodes_and_stops_at_a_drain_that_fails(run, dump):
    runbook = run("what-if", "plan", "-", "--from", dump, "--only", "runbook", stdin=PLAN).stdout
    ran = subprocess.run(["bash"], input=SHELL + runbook, capture_output=True, text=True, check=False)
    assert (ran.stdout.split(), ran.returncode) == (["sleep", "sleep", "wait", "drain"], 1)


@pytest.mark.parametrize(("node", "verdict"), [("old-1", "Completes"), ("old-2", "Hangs")])
def test_the_first_line_says_how_a_drain_ends(run, dump, node, verdict):
    assert run("what-if", "drain", node, "--from", dump).stdout.startswith(f"Drain node {node} · {verdict}")
