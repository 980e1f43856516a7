"""What --server sends, and to whom. The other end is a stand-in, as podfit itself never answers like this."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from tests.support import builders as b
from tests.support.processes import free_port

TOKEN = "the-token"
SECRET = "hunter2"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append((self.headers["Authorization"], body))
        status, headers, text = self.server.replies.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def other_end():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.asked, server.replies = [], [(422, {}, '{"error": "No."}')]
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(run, other_end):
    def ask(*words, stdin=None, **variables):
        return run(*words, stdin=stdin, env={"PODFIT_SERVER": other_end.url, "PODFIT_TOKEN": TOKEN} | variables)

    return ask


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((200, {}, "<html>Sign in</html>"), "answered is not podfit's"),
        ((200, {}, '{"findings": []}'), "answered is not podfit's"),
        ((502, {}, "<html>Bad gateway</html>"), "answered 502 with a page that is not podfit's"),
        ((404, {}, '{"error": "Not found."}'), "its podfit is older, or the address is wrong"),
        ((500, {}, '{"error": "podfit has a \\u001b[2Jfault."}'), "answered 500: podfit has a \\x1b[2Jfault."),
    ],
)
def test_a_strange_reply_is_never_taken_for_an_answer(ask, other_end, reply, words):
    other_end.replies = [reply]
    result = ask("audit")

    assert (result.exit_code, result.stdout) == (3, "")
    assert words in result.stderr


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(ask, other_end, status):
    other_end.replies.insert(0, (status, {"Location": f"{other_end.url}/sign-in?state=abc"}, ""))
    result = ask("audit")

    assert (result.exit_code, len(other_end.asked)) == (3, 1)
    assert f"redirects to {other_end.url}/sign-in, and the token was not sent there" in result.stderr


def test_a_busy_server_is_asked_again(ask, other_end):
    other_end.replies.insert(0, (429, {"Retry-After": "0"}, '{"error": "Busy."}'))

    assert ask("audit").stderr == "The server is busy: waiting for a turn.\npodfit: No.\n"


def test_nothing_at_the_address_is_unreachable(ask):
    result = ask("audit", "--server", f"http://127.0.0.1:{free_port()}")

    assert result.exit_code == 3
    assert "Connection refused. Check the address." in result.stderr


def test_plain_http_goes_through_no_proxy(ask, other_end):
    ask("audit", "--server", f"http://127.0.0.1:{free_port()}", http_proxy=other_end.url, no_proxy="")

    assert not other_end.asked


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("http://podfit.invalid", "would go to podfit.invalid unencrypted"),
        ("http://127.0.0.1.invalid", "unencrypted"),
        (f"https://me:{SECRET}@podfit.invalid", "no user or password"),
        ("podfit.invalid", "such as https://"),
        ("https://podfit.invalid:port", "such as https://"),
        ("https://[", "such as https://"),
    ],
)
def test_an_unsafe_or_malformed_address_is_refused_before_anything_is_sent(ask, address, words):
    result = ask("audit", "--server", address, PODFIT_TOKEN="")

    assert result.exit_code == 2
    assert words in result.stderr
    assert SECRET not in result.stderr


@pytest.mark.parametrize("text", [f"{TOKEN}\n", f"\ufeff{TOKEN}\r\n"])
def test_a_token_can_be_in_a_file(ask, other_end, tmp_path, text):
    (tmp_path / "token").write_text(text)
    ask("audit", PODFIT_TOKEN="", PODFIT_TOKEN_FILE=str(tmp_path / "token"))

    assert other_end.asked[0][0] == f"Bearer {TOKEN}"


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"PODFIT_TOKEN": ""}, "A server needs a token"),
        ({"PODFIT_TOKEN": f"{SECRET}\nX: y"}, "PODFIT_TOKEN must hold a token and nothing else"),
        ({"PODFIT_TOKEN": "", "PODFIT_TOKEN_FILE": "/no/such/file"}, "cannot be read"),
    ],
)
def test_an_unusable_token_is_not_sent_or_shown(ask, other_end, variables, words):
    result = ask("audit", **variables)

    assert (result.exit_code, other_end.asked) == (2, [])
    assert words in result.stderr
    assert SECRET not in result.stderr


def test_a_flag_for_a_local_cluster_overrules_the_variable_but_not_the_flag(ask, other_end, shop_dump):
    assert "Pod shop/" in ask("explain", "--from", shop_dump).stdout
    assert "cannot go with --from" in ask("explain", "--from", shop_dump, "--server", other_end.url).stderr
    assert "no kubeconfig at" in ask("explain", "--kubeconfig", "/no/such/file").stderr
    assert not other_end.asked


def test_no_secret_of_a_manifest_is_sent(ask, other_end, tmp_path):
    secret = b.resource("v1", "Secret", "keys", "shop", stringData={"password": SECRET})
    web = b.deployment("web", annotations={"kubectl.kubernetes.io/last-applied-configuration": SECRET})
    web["spec"]["template"]["spec"]["containers"][0] |= {"env": [{"name": "A", "value": SECRET}], "args": [SECRET]}
    template = b.deployment("inner")["spec"]["template"]
    documents = [
        secret,
        {"apiVersion": "v1", "kind": "List", "items": [secret, web]},
        b.resource("v1", "ConfigMap", "settings", data={"url": SECRET}),
        b.resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", "db", spec={"chart": {}, "values": {"pass": SECRET}}),
        b.resource("example.com/v1", "Bundle", "all", spec={"template": template, "objects": [secret]}),
    ]
    text = f"# {SECRET}\n{yaml.dump_all(documents)}"
    (tmp_path / "good.yaml").write_text(text)
    other_end.replies *= 2

    ask("explain", "-f", "-", stdin=f"{text}---\nkind: Secret\nstringData: {{password: {SECRET}: ]\n")
    ask("what-if", "plan", "-", stdin=json.dumps({"steps": [{"apply": {"file": str(tmp_path / "good.yaml")}}]}))

    assert len(other_end.asked) == 2
    for _, body in other_end.asked:
        assert b'"name":"web"' in body
        assert SECRET.encode() not in body
