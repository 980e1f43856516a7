"""A real server with one web process, whose rehearsals compute until the test lets them end."""

import re
import socket
import sys
from contextlib import closing

import pytest
import requests
from playwright.sync_api import expect

from dashboard.services.long_work import MOST_AT_ONCE
from tests.support.deployment import Deployment
from tests.support.processes import free_port, wait_until

# Each rehearsal has a file for as long as it runs.
SERVE = """
import pathlib, sys, threading
from dashboard.ops import database; database.prepare()
from dashboard.services import previewing
run_plan = previewing.run_plan

def run_plan_slowly(cluster, plan, *, progress, now):
    running = pathlib.Path(f"running-{threading.get_ident()}")
    running.touch()
    try:
        while not pathlib.Path("may-end").exists():
            sum(range(20_000))
            progress("Placing pod 7")
    finally:
        running.unlink()
    return run_plan(cluster, plan, progress=progress, now=now)

previewing.run_plan = run_plan_slowly
from dashboard.cli import main; main(["serve", "--demo", "--port", sys.argv[1]])
"""


class Server:
    def __init__(self, site):
        self.folder = site.folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        process = site.start("web", [sys.executable, "-c", SERVE, self.port], PODFIT_URL=self.url)
        link = process.wait_until(lambda: re.search(rf"{self.url}/login/\S+\n", process.output))
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.get(link[0].strip())

    def get(self, path):
        return self.session.get(self.url + path, stream=True, timeout=60)

    @property
    def running(self):
        return len(list(self.folder.glob("running-*")))


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("slow")) as site:
        yield Server(site)


@pytest.fixture
def server(started):
    (started.folder / "may-end").unlink(missing_ok=True)
    return started


def read_until(pieces, words):
    text = ""
    while words not in text:
        text += next(pieces)
    return text


def test_a_page_shows_its_form_and_progress_and_then_the_answer(server):
    pieces = server.get("/c/demo/what-if/?1=drain&1.nodes=general-5").iter_content(None, decode_unicode=True)
    assert 'value="general-5"' in read_until(pieces, "Placing pod 7")
    (server.folder / "may-end").touch()
    rest = "".join(pieces)
    assert "Hangs" in rest
    assert rest.rstrip().endswith("</html>")


def test_a_mistake_that_is_found_late_is_shown(server):
    response = server.get("/c/demo/what-if/?1=cordon&1.pool=gpu&2=taint&2.pool=gpu&2.taints=absent-")
    (server.folder / "may-end").touch()
    assert 'href="#step-2"' in response.text


def test_other_pages_are_served_and_only_so_many_run_until_their_readers_leave(server):
    readers = [server.get(f"/c/demo/what-if/?1=drain&1.nodes=spot-{number + 1}") for number in range(MOST_AT_ONCE)]
    assert "shop/checkout" in server.get("/c/demo/").text
    for path in ("/c/demo/what-if/?1=cordon&1.pool=gpu", "/api/v1/clusters/demo/what-if?action=cordon&pool=gpu"):
        refused = server.get(path)
        assert (refused.status_code, refused.headers["Retry-After"], "is busy" in refused.text) == (503, "5", True)
    wait_until(lambda: server.running == MOST_AT_ONCE)
    for reader in readers:
        reader.close()
    wait_until(lambda: server.running == 0)
    with closing(server.get("/c/demo/what-if/?1=cordon&1.pool=gpu")) as again:
        assert again.status_code == 200


def test_the_apis_work_stops_when_its_client_hangs_up(server):
    wait_until(lambda: server.running == 0)
    cookie = f"podfit_session={server.session.cookies['podfit_session']}"
    request = "GET /api/v1/clusters/demo/what-if?action=drain&pool=gpu HTTP/1.1"
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(f"{request}\r\nHost: 127.0.0.1\r\nCookie: {cookie}\r\n\r\n".encode())
        wait_until(lambda: server.running == 1)
    wait_until(lambda: server.running == 0)


def test_a_plan_past_the_limits_is_refused_before_any_work(server):
    refused = server.get("/c/demo/what-if/?1=add-nodes&1.like=gpu&1.count=2001")
    assert (refused.status_code, "at most 2,000 nodes" in refused.text) == (400, True)


def test_a_browser_shows_the_progress_until_the_answer_takes_its_place(server, browser):
    page = browser.new_page()
    session = server.session.cookies["podfit_session"]
    page.context.add_cookies([{"name": "podfit_session", "value": session, "url": server.url}])
    page.goto(f"{server.url}/c/demo/what-if/?1=drain&1.nodes=general-6", wait_until="commit")
    expect(page.locator(".working:visible")).to_contain_text("Placing pod 7", timeout=30_000)
    (server.folder / "may-end").touch()
    expect(page.locator(".answer:visible")).to_contain_text("Hangs", timeout=30_000)
