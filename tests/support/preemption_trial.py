"""Lets the real scheduler preempt in many small random clusters, and compares its choices with podfit's.

The clusters, called labs, share one control plane. With no kubelet, a victim stays terminating until it is replaced.
"""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from random import Random

from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.simulation.preemption import find_preemption
from scheduling.engine.simulation.preemption_victims import select_victims
from scheduling.engine.workloads.incoming import incoming_for_pod
from tests.support import builders as b
from tests.support.preemption_builders import budget
from tests.support.programs import program
from tests.support.referee import pod_key

_PRIORITIES = {"below": -10, "low": 5, "middle": 50, "high": 500, "top": 5000}
_APPS = ("a", "b", "c")


class Lab:
    def __init__(self, name, seed):
        self.name = name
        self.random = Random(f"{name} {seed}")
        self.nodes = [f"{name}-n{number}" for number in range(self.random.randint(2, 4))]
        self._numbers = count()
        self._port_holders = {}  # by node: a kubelet would admit only one

    def objects(self):
        yield b.namespace(self.name)
        for name in self.nodes:
            taints = ["kept:NoSchedule"] if self._chance(0.05) else []
            room = {"pods": self.random.choice(["4", "30", "30", "30"])}
            zone = f"{self.name}-z{self.random.randrange(2)}"
            yield b.node(name, *taints, pool=self.name, zone=zone, memory="8Gi", has=room)
            for _ in range(self.random.randint(3, 5)):
                yield self.resident(name)
        for app in self.random.sample(_APPS, self.random.randint(0, 3)):
            yield self._budget(app)

    def resident(self, node):
        name = f"p{next(self._numbers)}"
        asks = {"cpu": self.random.choice(["500m", "1", "1", "1500m"]), "memory": self.random.choice(["1Gi", "2Gi"])}
        if self._chance(0.2) and node not in self._port_holders:
            asks["port"] = 80
            self._port_holders[node] = name
        if self._chance(0.08):
            asks["affinity"] = b.apart_from(self.random.choice(_APPS), self._topology_key())
        if priority_class := self.random.choice([None, None, "below", "low", "low", "middle", "high"]):
            asks["priorityClassName"] = priority_class
        status = {} if self._chance(0.04) else {"startTime": b.ago(self.random.randrange(100 * b.DAY, 200 * b.DAY))}
        labels = None if self._chance(0.1) else {"app": self.random.choice(_APPS)}
        pod = b.pod(name, on=node, namespace=self.name, labels=labels, status=status, **asks)
        if self._chance(0.04):
            pod["metadata"]["deletionTimestamp"] = b.ago(0)
        return pod

    def successor(self, victim):
        node = victim["spec"]["nodeName"]
        if self._port_holders.get(node) == victim["metadata"]["name"]:
            del self._port_holders[node]
        return self.resident(node)

    def probe(self):
        asks = {"cpu": self.random.choice(["1", "2", "2", "3"]), "memory": self.random.choice(["1Gi", "3Gi", "5Gi"])}
        app = self.random.choice(_APPS)
        if self._chance(0.25):
            asks["port"] = 80
        if self._chance(0.35):
            term = self.random.choice([b.apart_from, b.apart_from, b.near])
            asks["affinity"] = term(self.random.choice(_APPS), self._topology_key())
        if self._chance(0.35):
            asks["topologySpreadConstraints"] = b.spread(app, self._topology_key())
        asks["priorityClassName"] = self.random.choice(["low", "middle", "high", "top", "top"])
        pod = b.pod("probe", namespace=self.name, labels={"app": app}, pool=self.name, **asks)
        return {**pod, "status": None}

    def _budget(self, app):
        selectors = [None, None, None, {}, {"matchExpressions": [b.expression(f"app NotIn {app}")]}]
        counted = {f"p{self.random.randrange(8)}": b.ago(100 * b.DAY)}
        allowed = self.random.choice([0, 0, 1, 2])
        return budget(app, allowed, self.name, self.random.choice(selectors), disruptedPods=counted)

    def _topology_key(self):
        return self.random.choice([b.HOST, b.HOST, b.ZONE])

    def _chance(self, probability):
        return self.random.random() < probability


def run_preemptions(plane, *, labs, rounds, seed=0):
    """Yields for each round a tally of outcomes, and a report of each disagreement."""
    labs = {f"lab{number}": Lab(f"lab{number}", seed) for number in range(labs)}
    classes = [b.resource("scheduling.k8s.io/v1", "PriorityClass", name, value=n) for name, n in _PRIORITIES.items()]
    plane.create_all([*classes, *(each for lab in labs.values() for each in lab.objects())])
    unchanging = [*plane.items("v1", "Node"), *plane.items("policy/v1", "PodDisruptionBudget")]
    version = plane.get("/version")["gitVersion"]
    scheduler = _start_scheduler(plane)
    for _ in range(rounds):
        residents = plane.items("v1", "Pod")
        with ThreadPoolExecutor(4) as pool:
            probes = list(pool.map(plane.create, [lab.probe() for lab in labs.values()]))
        scheduler.wait_until(lambda: _all_judged(plane), "a verdict on every probe", interval=0.3, timeout=120)
        after = plane.items("v1", "Pod")
        tally, reports = Counter(), []
        for name in labs:
            objects = [each for each in (*unchanging, *residents, *probes) if _lab_of(each) == name]
            real = _real_choice([pod for pod in after if _lab_of(pod) == name])
            outcome, said = _compare(b.cluster(objects, version=version), name, *real)
            tally[outcome] += 1
            if outcome == "differs":
                reports.append({"scheduler": real, "podfit": said, "objects": objects})
        yield tally, reports
        _replace_victims(plane, labs, after)
    scheduler.kill()


def _lab_of(obj):
    return obj["metadata"].get("namespace") or obj["metadata"]["labels"][b.POOL]


def _start_scheduler(plane):
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": False},
    }
    path = plane.folder / "preempting-scheduler.json"
    path.write_text(json.dumps(config))
    # So that every victim is terminating by the time that the nomination shows.
    in_order = "--feature-gates=SchedulerAsyncPreemption=false"
    return plane.launch(program("kube-scheduler"), f"--config={path}", "--secure-port=0", in_order)


def _all_judged(plane):
    probes = plane.get("/api/v1/pods?fieldSelector=metadata.name=probe")["items"]
    return all(probe["status"].get("conditions") for probe in probes)


def _is_victim(pod):
    return any(condition.get("reason") == "PreemptionByScheduler" for condition in pod["status"].get("conditions", []))


def _real_choice(pods):
    [probe] = [pod for pod in pods if pod["metadata"]["name"] == "probe"]
    return probe["status"].get("nominatedNodeName"), sorted(pod_key(pod) for pod in pods if _is_victim(pod))


def _compare(cluster, lab, node, victims):
    evaluation = evaluate(cluster, incoming_for_pod(cluster, cluster.objects.pods[f"{lab}/probe"]))
    found = find_preemption(evaluation)
    said = found and (found.node, [pod.key for pod in found.victims])
    if not (found and node):
        return "differs" if found or node else "no preemption", said

    def newly_evicted(pods):
        return {pod.key for pod in pods if not pod.terminating}

    evicted = newly_evicted(cluster.objects.pods[key] for key in victims)
    if node == found.node and evicted == newly_evicted(found.victims):
        return "same node and victims", said
    there = select_victims(evaluation, node)
    is_tied_node = node in found.tied_nodes and evicted == newly_evicted(there.pods)
    is_tied_order = there and (there.may_differ or found.victims_may_differ)
    return "a tie that podfit reports" if is_tied_node or is_tied_order else "differs", said


def _replace_victims(plane, labs, pods):
    probes = [pod for pod in pods if pod["metadata"]["name"] == "probe"]
    victims = [pod for pod in pods if _is_victim(pod)]
    with ThreadPoolExecutor(4) as pool:
        # The probes go first, or they would take the room.
        for leaving in (probes, victims):
            list(pool.map(plane.delete, [f"{plane.path_of(pod)}?gracePeriodSeconds=0" for pod in leaving]))
    plane.create_all(labs[_lab_of(pod)].successor(pod) for pod in victims)
