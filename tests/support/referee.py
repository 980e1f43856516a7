"""Asks the real kube-scheduler where each unscheduled pod fits, without letting it place any.

The scheduler shows an extender the nodes that passed every filter. Ours records them and refuses them all.
"""

import json
import re
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.programs import program

_REFUSAL = "node(s) were withheld by the referee"
_COUNTED_REASON = re.compile(r"(?:available:|,) (\d+) (.+?)(?=, \d+ |\.$|\. )")


class Ruling(NamedTuple):
    fits: list[str]
    message: str | None  # None when some node fits.

    @property
    def reason_counts(self):
        """Empty when the message has no counts, as after a rejection in PreFilter."""
        return {reason: int(count) for count, reason in _COUNTED_REASON.findall(self.message or "")}


def judge(control_plane, flags=(), *, errors_expected=False):
    """A Ruling by "namespace/name" for every pod that awaits the default scheduler, which is given these flags.

    A pod that fits nowhere is left with the scheduler's message in its PodScheduled condition.
    """
    before = _waiting_pods(control_plane)
    for pod in before.values():
        _forget_verdict(control_plane, pod)

    def pods_once_all_judged():
        pods = _waiting_pods(control_plane)
        return all(map(_verdict, pods.values())) and [pods]

    with _extender() as (url, offered):
        scheduler = _start_scheduler(control_plane, url, flags)
        try:
            [after] = scheduler.wait_until(pods_once_all_judged, "a verdict on every pod", interval=0.5, timeout=300)
        finally:
            scheduler.kill()

    errors = {name: _verdict(pod) for name, pod in after.items() if _verdict(pod)["reason"] != "Unschedulable"}
    if errors and not errors_expected:
        raise RuntimeError(f"The scheduler failed instead of ruling: {errors}")
    if _nominations(after) != _nominations(before):
        raise RuntimeError("The scheduler changed a nomination, so the pods were not judged against one cluster")
    for name in offered:
        _forget_verdict(control_plane, after[name])
    return {
        name: Ruling(sorted(offered[name]), None) if name in offered else Ruling([], _verdict(pod)["message"])
        for name, pod in after.items()
    }


def pod_key(pod):
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _waiting_pods(control_plane):
    selector = "spec.nodeName=,spec.schedulerName=default-scheduler,status.phase=Pending"
    pods = control_plane.get(f"/api/v1/pods?fieldSelector={selector}")["items"]
    return {
        pod_key(pod): {"apiVersion": "v1", "kind": "Pod", **pod}
        for pod in pods
        if not pod["spec"].get("schedulingGates") and "deletionTimestamp" not in pod["metadata"]
    }


def _verdict(pod):
    return next((each for each in pod["status"].get("conditions", []) if each["type"] == "PodScheduled"), None)


def _forget_verdict(control_plane, pod):
    if verdict := _verdict(pod):
        others = [each for each in pod["status"]["conditions"] if each is not verdict]
        control_plane.patch(f"{control_plane.path_of(pod)}/status", {"status": {"conditions": others}})


def _nominations(pods):
    return {name: pod["status"].get("nominatedNodeName") for name, pod in pods.items()}


def _start_scheduler(control_plane, extender_url, flags):
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(control_plane.kubeconfig), "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        # Preemption would delete pods, and withdraw the nomination of a pod that it cannot help.
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        "extenders": [
            {"urlPrefix": extender_url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "60s"}
        ],
    }
    path = control_plane.folder / "scheduler.json"
    path.write_text(json.dumps(config))
    return control_plane.launch(program("kube-scheduler"), f"--config={path}", "--secure-port=0", *flags)


@contextmanager
def _extender():
    offered = defaultdict(set)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            # A nominated pod comes twice: with its nominated node alone, then with all that pass.
            offered[pod_key(request["Pod"])].update(request["NodeNames"])
            refusal = {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(request["NodeNames"], _REFUSAL)}
            with suppress(ConnectionError):  # The scheduler may be stopped while it retries a pod.
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(refusal).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", offered
        finally:
            server.shutdown()
