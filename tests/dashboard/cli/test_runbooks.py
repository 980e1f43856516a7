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


def test_a_dump_with_no_budgets_is_told_how_to_show_that(run, tmp_path):
    path = tmp_path / "dump.json"
    path.write_text(b.dump_text([each for each in b.flatten(OBJECTS) if each["kind"] != "PodDisruptionBudget"]))
    command = ["what-if", "drain", "old-1", "--from", path, "--fail-on", "unknown"]
    doubted = run(*command)
    assert doubted.exit_code == 1
    assert "kubectl get --raw /apis/policy/v1/poddisruptionbudgets >> dump.json" in doubted.stderr
    with path.open("a") as file:
        file.write('{"kind": "PodDisruptionBudgetList", "apiVersion": "policy/v1", "items": []}')
    assert run(*command).exit_code == 0
