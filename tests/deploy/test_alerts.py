"""deploy/alerts.yaml in a real Prometheus."""

import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from threading import Thread
from urllib.parse import urlsplit

import pytest
import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support import builders as b
from tests.support import site
from tests.support.deployment import Deployment
from tests.support.processes import free_port
from tests.support.programs import REPOSITORY, program

ALERTS = REPOSITORY / "deploy/alerts.yaml"
# Troubles that would take a real podfit many minutes to show: each series, when all is well and when not.
SERIES = {
    "podfit_collection_failing{%s}": (0, 1),
    "podfit_snapshot_age_seconds{%s}": (59, 900),
    "podfit_processing_lag_seconds{%s}": (3, 180),
    "podfit_stranded_workloads{%s}": (0, 3),
    'podfit_findings{%s,id="stuck-taint",severity="high"}': (0, 1),
}


class StandIn(BaseHTTPRequestHandler):
    scrapes = count()

    def do_GET(self):
        failures = {"podfit_collection_failures_total{%s}": (50, 20 * next(self.scrapes))}
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        for series, (healthy, troubled) in (SERIES | failures).items():
            for cluster, value in (('cluster="good"', healthy), ('cluster="bad"', troubled)):
                self.wfile.write(f"{series % cluster} {value}\n".encode())


@pytest.fixture
def stand_in():
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_each_alert_fires_on_its_trouble_and_on_nothing_else(tmp_path, control_plane, stand_in):
    stuck = b.with_pods(b.deployment("checkout", namespace="shop"), None)
    control_plane.create_all(b.flatten([b.namespace("shop"), b.node("n1", "a=b:NoSchedule"), stuck]))
    (tmp_path / "alerts.yaml").write_text(re.sub(r"for: \w+", "for: 1s", ALERTS.read_text()))
    with Deployment(tmp_path, control_plane.kubeconfig, PODFIT_METRICS_TOKEN="token") as deployment:
        web = deployment.web()
        real = {"authorization": {"credentials": "token"}, "static_configs": [{"targets": [urlsplit(web.url).netloc]}]}
        jobs = [{"job_name": "podfit", **real}, {"job_name": "stand-in", "static_configs": [{"targets": [stand_in]}]}]
        every = {"scrape_interval": "2s", "evaluation_interval": "1s"}
        config = {"global": every, "rule_files": ["alerts.yaml"], "scrape_configs": jobs}
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        prometheus = deployment.start("prometheus", [program("prometheus"), f"--web.listen-address={address}"])

        def firing():
            alerts = requests.get(f"http://{address}/api/v1/alerts", timeout=10).json()["data"]["alerts"]
            return {
                (alert["labels"]["alertname"], alert["labels"].get("cluster")): alert["annotations"]["summary"]
                for alert in alerts
                if alert["state"] == "firing"
            }

        names = set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
        blocked, down = ("PodfitWorkloadsBlocked", "test"), ("PodfitDown", None)
        expected = {blocked} | {(name, "bad") for name in names - {blocked[0], down[0]}}
        prometheus.wait_until(lambda: firing().keys() == expected, ignoring=requests.RequestException, interval=0.3)
        assert firing()[blocked] == "Workloads in shop of test blocked by TaintToleration: 1."
        assert firing()["PodfitSnapshotStale", "bad"] == "The newest snapshot of bad is 15m 0s old."
        web.kill()
        prometheus.wait_until(lambda: down in firing(), interval=0.3)


@pytest.mark.django_db
def test_the_namespaces_in_a_metric_are_bounded_and_still_add_up(client, settings):
    settings.PODFIT_METRICS_TOKEN = "token"
    pods = [b.pod("big", namespace=f"team-{number}", cpu="99") for number in range(60)]
    site.store(b.node("n1"), pods, b.pod("too", namespace="team-59", pool="none"))
    text = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    samples = {family.name: family.samples for family in text_string_to_metric_families(text)}
    by_cause = {
        (sample.labels["namespace"], sample.labels["cause"]): sample.value
        for sample in samples["podfit_blocked_workloads_by_cause"]
    }
    assert len(by_cause) == 52
    assert (by_cause["team-59", "NodeAffinity"], by_cause["(others)", "NodeResourcesFit"]) == (1, 10)
    assert sum(by_cause.values()) == samples["podfit_blocked_workloads"][0].value == 61
