"""The built image runs the compose file's commands, as the users that the file names."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import urljoin

import pytest
import requests

from tests.support import builders as b
from tests.support.compose import generate_secrets, initialise_as_its_image_would, resolve
from tests.support.deployment import Deployment
from tests.support.image import built_image
from tests.support.manual import shell_environment
from tests.support.processes import free_port


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    with built_image(tmp_path_factory.mktemp("image")) as built:
        yield built


def test_it_runs_as_no_root_and_cannot_change_itself(image):
    def output_of(script):
        return subprocess.run(image.inside(["sh", "-c", script]), capture_output=True, text=True).stdout

    assert output_of("id -u; podfit --version").split()[:2] == ["10001", "podfit,"]
    assert output_of("find /opt/podfit -writable ! -type l") == ""
    assert image.command[:2] == ["podfit", "serve"]


def test_the_compose_files_services_collect_and_serve_from_it(image, tmp_path, postgres, control_plane):
    web_port = free_port()
    on_loopback = {
        "@postgres": "@127.0.0.1",
        "@redis": "@127.0.0.1",
        "0.0.0.0": "127.0.0.1",
        "5432": str(postgres.port),
        "6379": str(free_port()),
        "8000": str(web_port),
    }
    resolved = json.dumps(resolve(tmp_path))
    services = json.loads(re.sub("|".join(map(re.escape, on_loopback)), lambda found: on_loopback[found[0]], resolved))
    secrets = image.root / "secrets"
    files = generate_secrets(services, secrets)
    password_file = {"POSTGRES_PASSWORD_FILE": secrets / "postgres-password"}
    initialise_as_its_image_would(postgres, services["postgres"]["environment"] | password_file)
    control_plane.create(b.node("n1"))
    mount_kubeconfig(image, control_plane, owner=services["follower"]["user"])

    def inside(name, command):
        # Each container has a /tmp of its own.
        own = {"PODFIT_HOME": f"/tmp/{name}", "PODFIT_HEARTBEAT_FILE": f"/tmp/heartbeat-{name}"}
        return image.inside(command, services[name].get("user"), services[name]["environment"] | own)

    def is_healthy(name):
        how, *words = services[name]["healthcheck"]["test"]
        command = ["sh", "-c", *words] if how == "CMD-SHELL" else words
        return subprocess.run(inside(name, command), capture_output=True).returncode == 0

    with Deployment(tmp_path, database_url=files["database-url"].strip()) as site:
        redis = [word.replace("/secrets", str(secrets)) for word in services["redis"]["command"]]
        site.start("redis", redis, **shell_environment(tmp_path, {}))
        for name in ("web", "worker", "beat", "follower"):
            process = site.start(name, inside(name, services[name]["command"]))
            process.wait_until(lambda name=name: is_healthy(name), interval=0.5)

        site.wait_until(lambda: site.cluster()["head"] and site.cluster()["lease_holder"].startswith("follower"))
        control_plane.patch("/api/v1/nodes/n1", {"spec": {"taints": [b.taint("seen=yes:NoSchedule")]}})
        assert site.wait_until(site.changes) == [("n1", "added", "seen=yes:NoSchedule")]
        site.wait_until(lambda: not site.cluster()["unprocessed_since"], "the worker")

        link = subprocess.check_output(inside("web", ["podfit", "login-link"]), text=True).strip()
        browser = requests.Session()
        browser.get(link, timeout=60)
        page = browser.get(urljoin(link, "/c/test/nodes/n1/"), timeout=60).text
        assert "seen" in page
        stylesheet = browser.get(urljoin(link, re.search(r'href="(/[^"]+\.css)"', page)[1]), timeout=60)
        assert stylesheet.headers["Content-Type"].startswith("text/css")


def mount_kubeconfig(image, control_plane, owner):
    folder = image.root / "kube"
    folder.mkdir()
    config = json.loads(control_plane.kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    if "certificate-authority" in cluster:
        shutil.copy(cluster["certificate-authority"], folder / "ca.crt")
        cluster["certificate-authority"] = "ca.crt"
    (folder / "config").write_text(json.dumps(config))
    for path in folder.iterdir():
        path.chmod(0o600)
        os.chown(path, *map(int, owner.split(":")))
