"""The real scheduler places a random cluster's pods. podfit follows it, and scores each pod in its turn."""

import json
import re

from scheduling.engine.diagnosis.scoreboard import Scoreboard
from scheduling.engine.model.policy import Policy
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.workloads.incoming import incoming_for_pod
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.programs import program
from tests.support.random_clusters.preferences import preferring_cluster
from tests.support.referee import pod_key

_ATTEMPT = re.compile(r'"Attempting to schedule pod".* pod="(.+?)"')
_SCORE = re.compile(r'"Plugin scored node for pod".* pod="(.+?)" plugin="(.+?)" node="(.+?)" score=(\d+)')


def compare_scores(seed, strategy, **sizes):
    """For each pod that was scored, the scheduler's scores and podfit's, by plugin and node. Zeros are left out."""
    with ControlPlane() as plane:
        plane.create_all(preferring_cluster(seed, plane.version, **sizes))
        objects = plane.dump()["items"] + plane.items("v1", "Service")
        version = plane.get("/version")["gitVersion"]
        log = _schedule_all(plane, strategy)
        nodes = {pod_key(pod): pod["spec"].get("nodeName") for pod in plane.items("v1", "Pod")}
    simulator = Simulator(b.cluster(objects, version=version, policy=Policy(scoring_strategy=strategy)))
    fork = simulator.fork
    pairs = {}
    for key, logged in _last_attempts(log).items():
        incoming = incoming_for_pod(fork, fork.objects.pods[key])
        if logged:
            ranking = Scoreboard(evaluate(fork, incoming)).ranking(len(fork.names))
            own = {(plugin, each.node): points for each in ranking for plugin, points in each.by.items() if points}
            pairs[key] = logged, own
        if nodes[key]:
            simulator.bind(incoming, nodes[key])
    return pairs


def _last_attempts(log):
    """In the scheduler's order."""
    attempts = {}
    for line in log.splitlines():
        if attempt := _ATTEMPT.search(line):
            attempts.pop(attempt[1], None)
            attempts[attempt[1]] = {}
        elif (score := _SCORE.search(line)) and int(score[4]):
            attempts[score[1]][score[2], score[3]] = int(score[4])
    return attempts


def _schedule_all(plane, strategy):
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": strategy}}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}, "pluginConfig": [fit]}],
    }
    path = plane.folder / "scheduler.json"
    path.write_text(json.dumps(config))
    flags = [f"--config={path}", "--secure-port=0", "--vmodule=schedule_one=10"]
    scheduler = plane.launch(program("kube-scheduler"), *flags)

    def are_all_judged():
        unbound = plane.get("/api/v1/pods?fieldSelector=spec.nodeName=")["items"]
        return all(pod["status"].get("conditions") for pod in unbound)

    scheduler.wait_until(are_all_judged, "a verdict on every pod", interval=0.5, timeout=120)
    scheduler.kill()
    return (plane.folder / "kube-scheduler.log").read_text()
