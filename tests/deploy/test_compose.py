"""docker-compose.yml as Compose resolves it, and its commands run as ordinary processes."""

import json
import re
import secrets
import subprocess
from urllib.parse import urlsplit

import psycopg
import pytest
import redis
import requests

from tests.support import builders as b
from tests.support.compose import generate_secrets, initialise_as_its_image_would, resolve
from tests.support.deployment import Deployment
from tests.support.manual import example, run, shell_environment
from tests.support.processes import free_port, freeze_for_minutes
from tests.support.programs import REPOSITORY, program

PODFIT_SERVICES = {"web", "worker", "beat", "follower"}


@pytest.fixture
def services(tmp_path):
    return resolve(tmp_path)


def test_only_the_web_port_is_published_and_on_loopback(services):
    ports = [
        (name, port["host_ip"], port["published"]) for name in services for port in services[name].get("ports", [])
    ]
    assert ports == [("web", "127.0.0.1", "8000")]


def test_only_collectors_see_the_kubeconfig_and_as_its_owner(tmp_path):
    (tmp_path / ".env").write_text("PODFIT_UID=4321\nPODFIT_PORT=8123\nPODFIT_CONTEXTS=*\n")
    services = resolve(tmp_path)
    mounts = {
        name: (volume["source"], volume["read_only"], service["user"], service["environment"]["PODFIT_CONTEXTS"])
        for name, service in services.items()
        for volume in service["volumes"]
        if volume["type"] == "bind"
    }
    assert mounts == dict.fromkeys(["worker", "follower"], (str(tmp_path / ".kube"), True, "4321:10001", "*"))
    assert {services[name]["environment"]["PODFIT_URL"] for name in PODFIT_SERVICES} == {"http://127.0.0.1:8123"}


def test_each_service_waits_for_what_it_needs(services):
    waits = {
        name: {other: how["condition"] for other, how in service.get("depends_on", {}).items()}
        for name, service in services.items()
    }
    assert waits == {
        "secrets": {},
        **{name: {"secrets": "service_completed_successfully"} for name in ("postgres", "redis")},
        "web": {"postgres": "service_healthy", "redis": "service_healthy"},
        **{name: {"web": "service_healthy"} for name in PODFIT_SERVICES - {"web"}},
    }


def test_passwords_differ_between_installations_and_outlast_a_restart(services, tmp_path):
    first, other = (generate_secrets(services, tmp_path / name) for name in ("first", "other"))
    assert generate_secrets(services, tmp_path / "first") == first
    generated = {
        each[name] for each in (first, other) for name in ("postgres-password", "redis-password", "secret-key")
    }
    assert [bool(re.fullmatch("[0-9a-f]{64}", each)) for each in generated] == [True] * 6


def test_it_comes_up_with_no_kubeconfig_and_collects_once_there_is_one(tmp_path, postgres, control_plane):
    program("redis-server")
    web_port, redis_port = free_port(), free_port()
    native = {
        "/secrets": f"{tmp_path}/secrets",
        "/kube/": f"{tmp_path}/",
        "/tmp": str(tmp_path),
        "@postgres": "@127.0.0.1",
        "@redis": "@127.0.0.1",
        "0.0.0.0": "127.0.0.1",
        "5432": str(postgres.port),
        "6379": str(redis_port),
        "8000": str(web_port),
    }
    resolved = json.dumps(resolve(tmp_path))
    services = json.loads(re.sub("|".join(map(re.escape, native)), lambda found: native[found[0]], resolved))
    files = generate_secrets(services, tmp_path / "secrets")
    initialise_as_its_image_would(postgres, services["postgres"]["environment"])
    image = dict(re.findall(r"(DJANGO_\w+)=(\S+)", (REPOSITORY / "Dockerfile").read_text()))

    def environment(name):
        given = image | services[name].get("environment", {})
        # Each container has a /tmp of its own.
        return shell_environment(
            tmp_path, given | {"PODFIT_HEARTBEAT_FILE": f"{given.get('PODFIT_HEARTBEAT_FILE')}-{name}"}
        )

    def is_healthy(name):
        how, *words = services[name]["healthcheck"]["test"]
        return not subprocess.run(
            words, shell=how == "CMD-SHELL", env=environment(name), capture_output=True
        ).returncode

    def in_web(command, **variables):
        return run(command, tmp_path, **environment("web"), **variables)

    with Deployment(tmp_path, database_url=files["database-url"].strip()) as site:
        # The file alone must tell the processes where the database is.
        del site.environment["DATABASE_URL"]
        processes = {}
        assert not any(map(is_healthy, {"redis", *PODFIT_SERVICES}))
        assert is_healthy("postgres")
        for name in ("redis", "web", "worker", "beat", "follower"):
            processes[name] = site.start(name, services[name]["command"], **environment(name))
            processes[name].wait_until(lambda name=name: is_healthy(name), interval=0.3)

        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", redis_port, retry=None).ping()
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(postgres.url)

        link = in_web(example("login-link").partition("docker compose exec web")[2]).strip()
        assert urlsplit(link).port == web_port
        assert "There is no cluster to look at yet" in requests.Session().get(link, timeout=60).text

        password, browser, url = secrets.token_urlsafe(), requests.Session(), f"http://127.0.0.1:{web_port}"
        in_web("django-admin createsuperuser --no-input --username=local --email=", DJANGO_SUPERUSER_PASSWORD=password)
        token = browser.get(f"{url}/login/", timeout=60).cookies["podfit_csrf"]
        browser.post(f"{url}/login/", {"username": "local", "password": password, "csrfmiddlewaretoken": token})
        assert browser.get(f"{url}/access/", allow_redirects=False, timeout=60).status_code == 200
        assert "Waiting for a kubeconfig" in processes["follower"].output

        control_plane.create(b.node("n1"))
        control_plane.kubeconfig.rename(services["follower"]["environment"]["KUBECONFIG"])
        site.wait_until(lambda: site.cluster()["head"] and site.cluster()["lease_holder"].startswith("follower"))
        assert "n1" in browser.get(f"{url}/c/test/nodes/n1/", timeout=60).text
        assert {name: each.returncode for name, each in processes.items()} == dict.fromkeys(processes)

        # From here on, a snapshot can only come from beat and the worker.
        processes["follower"].stop()
        control_plane.patch("/api/v1/nodes/n1", {"spec": {"taints": [b.taint("listed=yes:NoSchedule")]}})
        assert site.wait_until(site.changes) == [("n1", "added", "listed=yes:NoSchedule")]

        for name in ("worker", "beat"):
            assert is_healthy(name)
            freeze_for_minutes(processes[name], environment(name)["PODFIT_HEARTBEAT_FILE"])
            assert not is_healthy(name)
    assert not list(tmp_path.rglob("*.sqlite3"))
    assert list(tmp_path.rglob("secret-key")) == [tmp_path / "secrets/secret-key"]
