import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.processes import PODFIT, Process, clean_environment, podfit
from tests.support.programs import program
from tests.support.proxy import Proxy, fail, hang, lists


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        pods = [b.pod("web", cpu="99"), b.pod("web", namespace="shop")]
        plane.create_all([b.namespace("shop"), b.node("n1", pool="spot"), *pods])
        yield plane


def test_a_name_is_looked_for_in_the_contexts_namespace(run, plane, tmp_path):
    config = json.loads(plane.kubeconfig.read_text())
    config["contexts"].append({"name": "shop", "context": {"cluster": "test", "user": "test", "namespace": "shop"}})
    (tmp_path / "config").write_text(json.dumps(config))
    environment = {"KUBECONFIG": str(tmp_path / "config")}
    assert run("explain", "web", env=environment).stdout.startswith("Pod default/web: blocked")
    assert run("--context", "shop", "explain", "web", env=environment).stdout.startswith("Pod shop/web: fits")
    assert "shop/web" in run("what-if", "tolerate", "web", "a:NoSchedule", "--context", "shop", env=environment).stdout


def test_a_bad_kubeconfig_is_exit_code_2_and_a_refusing_cluster_3(run, plane):
    for flags, code in (
        ([], 2),
        (["--kubeconfig", "missing"], 2),
        (["--kubeconfig", plane.kubeconfig, "--context", "gone"], 2),
        (["--kubeconfig", plane.kubeconfig_for("wrong")], 3),
    ):
        result = run("audit", *flags)
        assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (code, "", 1)


def test_kinds_that_may_not_be_listed_are_named(run, plane):
    with Proxy(plane) as proxy:
        proxy.cause(fail(403), lists("daemonsets"))
        assert "Could not list daemonsets" in run("audit", "--kubeconfig", proxy.kubeconfig).stderr


def test_it_runs_as_a_kubectl_plugin(plane, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [program("kubectl"), "podfit", "explain", "-n", "default"],
        env=clean_environment(tmp_path, {"KUBECONFIG": plane.kubeconfig, "PATH": path}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stdout.startswith("Pod default/web: blocked")
    assert not (tmp_path / "podfit").exists()


def test_ctrl_c_is_quiet_and_does_not_wait_for_a_server_that_hangs(plane, tmp_path):
    with Proxy(plane) as proxy:
        proxy.cause(hang(), lists("namespaces"))
        command = [*PODFIT, "explain", "--kubeconfig", proxy.kubeconfig]
        # A test run in the background would hand on its own deafness to SIGINT.
        heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
        with Process(command, tmp_path / "log", env=clean_environment(tmp_path), **heeding) as process:
            process.wait_until(lambda: any(map(lists("namespaces"), proxy.requests)))
            assert process.stop(signal.SIGINT) == 130
            assert [line for line in process.output.splitlines() if not line.startswith("Connecting")] == []


def test_snapshots_become_history_until_the_cluster_is_forgotten(plane, tmp_path, shop_dump):
    def run(line, *more, code=0, stdin=None):
        done = podfit(*line.split(), *more, env={"PODFIT_HOME": tmp_path, "KUBECONFIG": plane.kubeconfig}, stdin=stdin)
        assert done.returncode == code, done.stderr
        return done.stderr if code else done.stdout

    assert "Nothing is stored yet" in run("history", code=2)
    assert run("snapshot") == "Stored snapshot 1 of test: 1 node, 2 live pods.\n"
    assert "No cluster is stored as ''" in run("forget --yes", "", code=2)
    plane.kubectl("taint", "nodes", "n1", "a=b:PreferNoSchedule")
    assert json.loads(run("snapshot --context test -o json"))["snapshot"] == 2
    assert "5 nodes" in run("snapshot --cluster customer-a --from", shop_dump.parent)
    [change] = json.loads(run("history -o json"))["changes"]
    expected = {"node": "n1", "change": "added", "taint": "a=b:PreferNoSchedule", "previous": None}
    assert change.items() >= expected.items()
    assert run("history --cluster test --pool spot").splitlines()[1].split()[3:] == ["n1", "added", change["taint"]]
    assert json.loads(run("history --since 1h -o json"))["changes"] == [change]
    assert "No such taint change" in run("history --since 2999-01-01")
    assert "is not a time" in run("history --since lately", code=2)
    assert "of test from podfit?" in run("forget test", code=1, stdin="n\n")
    assert run("forget test --yes") == "Forgot test.\n"
    assert "name customer-a" in run("history --cluster test", code=2)
