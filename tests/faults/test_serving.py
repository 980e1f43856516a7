import os
import resource
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from dashboard.cli import server
from tests.faults.staging import first_snapshot, signed_in
from tests.support.deployment import Deployment, merge_kubeconfigs


def collectors_of(web):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if os.getpgid(pid := int(command.parent.name)) == web.pid and b"\0follow\0" in command.read_bytes():
                found.append(pid)
    return found


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_serve_follows_the_current_context_with_one_collector_that_ends_with_it(plane, edits, tmp_path, ending):
    with Deployment(tmp_path, plane.kubeconfig, PODFIT_WEB_WORKERS=2) as site:
        web = site.web()
        site.wait_until(lambda: site.cluster()["was_followed"])
        edits.remove(edits.add())
        edits.assert_all_stored(site)
        assert len(collectors_of(web)) == 1
        os.kill(web.pid, ending)
        site.wait_until(lambda: not collectors_of(web), "the collector to end")
        assert site.cluster()["lease_holder"] == ""


def test_serve_starts_its_collector_again_when_it_dies_and_on_the_same_context(plane, edits, tmp_path):
    kubeconfig = merge_kubeconfigs(tmp_path / "kubeconfig", {"test": plane.kubeconfig})
    with Deployment(tmp_path, kubeconfig) as site:
        web = site.web()
        site.wait_until(lambda: site.cluster()["was_followed"])
        merge_kubeconfigs(kubeconfig, {"other": plane.kubeconfig, "test": plane.kubeconfig})
        os.kill(*collectors_of(web), signal.SIGKILL)
        edits.add()
        edits.assert_all_stored(site)
        assert len(collectors_of(web)) == 1
        assert site.query("SELECT name FROM scheduling_storedcluster") == [{"name": "test"}]


def test_login_link_leads_to_a_server_that_is_running(tmp_path):
    with Deployment(tmp_path) as site:
        older, newer = site.web(), site.web()
        assert site.podfit("login-link").stdout.startswith(f"{newer.url}/")
        newer.kill()
        assert site.podfit("login-link").stdout.startswith(f"{older.url}/")
        older.kill()
        printed = site.podfit("login-link")
        assert printed.stdout.startswith("http://127.0.0.1:8000/")
        assert "No podfit serve is running" in printed.stderr


def test_it_serves_over_ipv6(tmp_path):
    with Deployment(tmp_path) as site:
        web = site.web("--host", "::1")
        assert web.url.startswith("http://[::1]:")
        assert "Sign out" in signed_in(web)("/")


@pytest.mark.parametrize("has_ipv6", [True, False])
def test_a_star_listens_on_ipv4_whether_or_not_there_is_ipv6(monkeypatch, has_ipv6):
    create_server = socket.create_server
    on_loopback = {"::": "::ffff:127.0.0.1", "0.0.0.0": "127.0.0.1"}
    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: has_ipv6)
    monkeypatch.setattr(socket, "create_server", lambda at, **how: create_server((on_loopback[at[0]], at[1]), **how))
    with server.listen("*", 0) as listener:
        port = listener.getsockname()[1]
        socket.create_connection(("127.0.0.1", port)).close()
        assert (listener.family == socket.AF_INET6) == has_ipv6
        assert server.local_url(listener, "*") == f"http://127.0.0.1:{port}"


def test_pages_keep_the_last_good_snapshot_while_the_api_server_is_down(plane, edits, deploy, tmp_path):
    polled = deploy()
    polled.worker(), polled.beat()
    with Deployment(tmp_path, plane.kubeconfig) as embedded:
        page, sites = signed_in(embedded.web()), (embedded, polled)
        for site in sites:
            first_snapshot(site)
        taint = edits.add()
        for site in sites:
            edits.assert_all_stored(site)

        plane.stop_api_server()
        for site in sites:
            failing = site.wait_until(lambda site=site: "Cannot reach" in site.cluster()["error"] and site.cluster())
            site.wait_until(lambda site=site, failing=failing: site.cluster()["failures"] > failing["failures"])
            assert site.cluster()["head"] == failing["head"]
        shown = page(f"/c/test/nodes/{edits.name}/")
        assert taint in shown
        assert "The last good snapshot is" in shown
        assert "Cannot reach the API server" in shown

        plane.start_api_server()
        edits.remove(taint)
        for site in sites:
            edits.assert_all_stored(site)
            assert site.rows("gap")
        embedded.wait_until(lambda: "Collection is failing" not in page("/c/test/"))


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder], capture_output=True)
    yield folder
    if mount.returncode == 0:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(disk, writer):
    """Where no disk could be mounted, the writer's files cannot grow past a size that only its log stays below."""
    if disk.is_mount():
        with suppress(OSError):
            (disk / "ballast").write_bytes(bytes(16 * 2**20))
        yield
        (disk / "ballast").unlink()
    else:
        limits = resource.prlimit(writer, resource.RLIMIT_FSIZE)
        resource.prlimit(writer, resource.RLIMIT_FSIZE, (4096, limits[1]))
        yield
        resource.prlimit(writer, resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_under_sqlite(plane, edits, tmp_path, small_disk):
    with Deployment(tmp_path, plane.kubeconfig, PODFIT_HOME=small_disk) as site:
        web = site.web()
        page = signed_in(web)
        site.wait_until(lambda: site.cluster()["was_followed"])
        taint = edits.add()
        edits.assert_all_stored(site)
        with full(small_disk, *collectors_of(web)):
            # SQLite may have some room left in its own files.
            web.wait_until(lambda: edits.at_random() or "Following test: " in web.output)
            edits.remove(edits.add())
            assert taint in page(f"/c/test/nodes/{edits.name}/")
        edits.assert_nothing_false_doubled_or_silently_missing(site)
        assert site.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
        assert "Traceback" not in web.output
