"""Stands in for the kubelets of a control plane, and keeps count of the ready pods at every change."""

import json
import threading
from collections import Counter
from contextlib import suppress

import urllib3

from tests.support.kube_client import ApiError

# Long enough for a runbook that does not wait to take a second pod down.
_SECONDS_TO_START = 0.4


class Kubelets:
    """Counts are by namespace/app."""

    def __init__(self, plane):
        self._plane = plane
        self._pods = {}
        self._starting = set()
        self.dead = set()  # the nodes on which nothing starts
        self.lowest = {}

    def __enter__(self):
        http = urllib3.PoolManager(ca_certs=str(self._plane.ca_file))
        headers = {"Authorization": f"Bearer {self._plane.token}"}
        url = f"{self._plane.url}/api/v1/pods?watch=true&resourceVersion=0"
        self._watch = http.request("GET", url, headers=headers, preload_content=False)
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._watch.shutdown()
        self._thread.join()
        self._watch.close()

    @property
    def pods(self):
        return list(self._pods.copy().values())

    @property
    def ready(self):
        return Counter(app_of(pod) for pod in self.pods if _is_ready(pod))

    def count_lowest_from_now(self):
        self.lowest = dict(self.ready)

    def _follow(self):
        with suppress(urllib3.exceptions.HTTPError):  # the watch is shut down
            for line in self._watch:
                event = json.loads(line)
                self._take(event["type"], event["object"])

    def _take(self, change, pod):
        uid, node = pod["metadata"]["uid"], pod["spec"].get("nodeName")
        self._pods[uid] = pod
        if change == "DELETED":
            del self._pods[uid]
        elif node and node not in self.dead and uid not in self._starting:
            self._starting.add(uid)
            threading.Timer(_SECONDS_TO_START, self._start, [pod]).start()
        ready = self.ready
        self.lowest = {app: min(fewest, ready[app]) for app, fewest in self.lowest.items()}

    def _start(self, pod):
        meta = pod["metadata"]
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}/status"
        with suppress(ApiError, urllib3.exceptions.HTTPError):  # It may have been deleted since.
            self._plane.patch(path, {"metadata": {"uid": meta["uid"]}, "status": status})


def app_of(pod):
    return f"{pod['metadata']['namespace']}/{pod['metadata']['labels']['app']}"


def _is_ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]
