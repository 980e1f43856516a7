"""For each field of a kubeconfig, podfit sends what the real kubectl sends, or both refuse."""

import json
import os
import pty
import subprocess
import sys
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from scheduling.engine.errors import InputError
from scheduling.sources.kube.api import Api
from scheduling.sources.kube.kubeconfig_entries import ClusterEntry
from scheduling.sources.kube.proxies import proxy_for
from scheduling.sources.kube.target import ClusterError, Target
from tests.support.loopback import self_signed
from tests.support.processes import clean_environment, free_port, wait_until
from tests.support.programs import program
from tests.support.witnesses import ForwardProxy, RotatingProvider, Witness, id_token

V1 = "client.authentication.k8s.io/v1"
PLUGIN = f"""#!{sys.executable}
import json, os, sys
request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
with open(sys.argv[0] + ".log", "a") as log:
    print(json.dumps(request), file=log)
status = json.loads(os.environ.get("STATUS", "{{}}"))
status["token"] = input() if request["spec"]["interactive"] else "from-plugin"
print(json.dumps({{"kind": "ExecCredential", "apiVersion": os.environ.get("VERSION", request["apiVersion"]), "status": status}}))
"""  # noqa: E501
CERTIFICATE = {"client-certificate": "me.pem", "client-key": "me.pem"}
NO_AUTHORITY = {"certificate-authority": ""}
VALID_ID_TOKEN = id_token(86400)


def plugin(variables=None, **more):
    env = [{"name": name, "value": value} for name, value in (variables or {}).items()]
    return {"exec": {"apiVersion": V1, "command": "./plugin", "interactiveMode": "IfAvailable", "env": env} | more}


def oidc(**config):
    required = {"idp-issuer-url": "https://127.0.0.1:1", "client-id": "kubectl"}
    return {"auth-provider": {"name": "oidc", "config": required | config}}


def bearer(token):
    return {"authorization": [f"Bearer {token}"]}


class Bench:
    def __init__(self, folder, server):
        self.folder, self.server, self.path = folder, server, folder / "config"
        self.variables = {}

    def write(self, user=None, cluster=None):
        cluster = {"server": self.server.url, "certificate-authority": "server.pem"} | (cluster or {})
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user or {"token": "written"}}],
        }
        self.path.write_text(json.dumps(config))

    def api(self, timeout=30):
        return Api(Target(str(self.path)), timeout)

    def podfit_sends(self):
        assert self.api().version() == "v1.34.0"
        return self.server.seen.pop()

    def kubectl_sends(self, path="/version"):
        """None where it refuses."""
        environment = clean_environment(self.folder, {"KUBECONFIG": self.path} | self.variables)
        command = [program("kubectl"), "get", f"--raw={path}"]
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=90)
        return None if done.returncode else self.server.seen.pop()

    def plugin_requests(self):
        return [json.loads(line) for line in (self.folder / "plugin.log").read_text().splitlines()]


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "token").write_text("from-file\n")
    (tmp_path / "plugin").write_text(PLUGIN)
    (tmp_path / "plugin").chmod(0o700)
    with Witness(self_signed(tmp_path / "server.pem"), self_signed(tmp_path / "me.pem")) as server:
        yield Bench(tmp_path, server)


@pytest.mark.parametrize(
    ("user", "cluster", "sent"),
    [
        ({"token": "stale", "tokenFile": "token"}, {}, bearer("from-file")),
        ({"token": "written", "tokenFile": "missing"}, {}, bearer("written")),
        ({"username": "zoë", "password": "p:w"}, {}, {"authorization": ["Basic em/DqzpwOnc="]}),
        (CERTIFICATE | {"token": "written"}, {}, bearer("written") | {"certificate": True}),
        (plugin(), {}, bearer("from-plugin")),
        (plugin(apiVersion=f"{V1}beta1", interactiveMode=""), {}, bearer("from-plugin")),
        (plugin() | {"token": "written"}, {}, bearer("written")),
        (plugin() | CERTIFICATE, {}, {"certificate": True}),
        (oidc(**{"id-token": VALID_ID_TOKEN}), {}, bearer(VALID_ID_TOKEN)),
        (oidc() | {"token": "written"}, {}, bearer("written")),
        (None, NO_AUTHORITY | {"insecure-skip-tls-verify": True}, bearer("written")),
        (
            CERTIFICATE | {"as": "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["1", "2"]}},
            {},
            {
                "certificate": True,
                "impersonate-user": ["zoë".encode().decode("latin-1")],
                "impersonate-uid": ["7"],
                "impersonate-group": ["a", "b"],
                "impersonate-extra-x%2fy": ["1", "2"],
            },
        ),
    ],
)
def test_it_sends_what_kubectl_sends(bench, user, cluster, sent):
    bench.write(user, cluster)
    assert bench.podfit_sends() == sent | {"path": "/version"} == bench.kubectl_sends()


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        ({"token": "a", "username": "b"}, {}, "both a token and a username"),
        ({"token": "a", "as-groups": ["b"]}, {}, "without as"),
        ({"client-certificate": "me.pem"}, {}, "without a client-key"),
        (CERTIFICATE | {"client-key-data": "YQ=="}, {}, "both client-key and client-key-data"),
        ({"auth-provider": {"name": "azure"}}, {}, "exec entry for kubelogin"),
        (oidc(**{"id-token": id_token(-60)}), {}, "there is no refresh-token"),
        (oidc() | plugin(), {}, "both exec and auth-provider"),
        (plugin(apiVersion=f"{V1}alpha1"), {}, "needs the apiVersion"),
        (plugin(interactiveMode=""), {}, "needs an interactiveMode"),
        (plugin(interactiveMode="Always"), {}, "needs a terminal"),
        (plugin({"VERSION": f"{V1}beta1"}), {}, f"did not answer in {V1}"),
        (plugin({"STATUS": '{"clientKeyData": "a"}'}), {}, "only one of a certificate and its key"),
        (plugin(command="podfit-no-such-plugin", installHint="Get it\n  from IT."), {}, ": Get it from IT."),
        (None, {"insecure-skip-tls-verify": True}, "both a certificate authority and insecure"),
        (None, {"certificate-authority": "token"}, "not a PEM certificate"),
        (None, {"tls-server-name": "other.test"}, "Cannot trust the certificate"),
        (None, {"proxy-url": "socks4://127.0.0.1:1"}, "proxy-url is not"),
        (oidc(**{"id-token": VALID_ID_TOKEN}), NO_AUTHORITY, "Cannot trust the certificate"),
    ],
)
def test_it_refuses_what_kubectl_refuses(bench, user, cluster, cause):
    bench.write(user, cluster)
    with pytest.raises((InputError, ClusterError), match=cause):
        bench.api().version()
    assert bench.kubectl_sends() is None


def test_no_credential_is_sent_in_the_clear(bench):
    with Witness() as bench.server:
        bench.write({"token": "written", "as": "me"})
        assert bench.podfit_sends() == {"path": "/version", "impersonate-user": ["me"]} == bench.kubectl_sends()


def test_an_address_keeps_its_path_and_its_login(bench):
    bench.write(cluster={"server": bench.server.url.replace("//", "//me:p%40ss@") + "/k8s/"})
    sent = {"path": "/k8s/version", "authorization": ["Basic bWU6cEBzcw=="]}
    assert bench.podfit_sends() == sent == bench.kubectl_sends("/k8s/version")
    assert "me" not in bench.api().server


def test_a_plugin_is_told_what_kubectl_tells_it(bench):
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]
    cluster = {"tls-server-name": "localhost", "disable-compression": True, "extensions": extensions}
    bench.write(plugin(provideClusterInfo=True), cluster)
    assert bench.podfit_sends() == bench.kubectl_sends()
    requests = bench.plugin_requests()
    assert requests[0] == requests[-1]


@pytest.mark.parametrize(("mode", "token"), [("IfAvailable", "typed"), ("Always", "typed"), ("Never", "from-plugin")])
def test_at_a_terminal_a_plugin_may_prompt(bench, mode, token):
    bench.write(plugin(interactiveMode=mode))
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as typing, os.fdopen(terminal, "rb") as stdin:
        typing.write(b"typed\n")
        code = "from scheduling.sources.kube.api import Api, Target; Api(Target()).version()"
        environment = clean_environment(bench.folder, {"KUBECONFIG": bench.path})
        subprocess.run([sys.executable, "-c", code], env=environment, stdin=stdin, check=True, timeout=90)
    assert bench.server.seen[-1]["authorization"] == [f"Bearer {token}"]


@pytest.mark.parametrize(("hours_left", "runs"), [(1, 1), (-1, 2)])
def test_a_plugin_runs_again_once_its_credential_has_expired(bench, hours_left, runs):
    expiry = (datetime.now(UTC) + timedelta(hours=hours_left)).isoformat()
    bench.write(plugin({"STATUS": json.dumps({"expirationTimestamp": expiry})}))
    api = bench.api()
    api.version(), api.version()
    assert len(bench.plugin_requests()) == runs


def test_a_plugin_that_fails_is_not_run_again_by_each_waiting_thread(bench):
    bench.write(plugin({"STATUS": '{"expirationTimestamp": "2020-01-01T00:00:00Z"}'}))
    api = bench.api()
    api.version()
    (bench.folder / "plugin").write_text('#!/bin/sh\necho {} >> "$0.log"; sleep 2; exit 1')
    with ThreadPoolExecutor(4) as threads:
        attempts = [threads.submit(api.version) for _ in range(4)]
    assert all("exit code 1" in str(each.exception()) for each in attempts)
    assert len(bench.plugin_requests()) == 2


def test_a_token_file_is_read_again_each_minute_for_the_same_context_and_server(bench, monkeypatch):
    monkeypatch.setattr("scheduling.sources.kube.identity._REREAD_FILES_SECONDS", 0)
    bench.write({"tokenFile": "token"})
    api = bench.api()
    api.version()
    (bench.folder / "token").write_text("rotated")
    bench.path.write_text(bench.path.read_text().replace('"current-context": "test"', '"current-context": "other"'))
    api.version()
    (bench.folder / "token").write_text("")
    api.version()
    assert [each["authorization"] for each in bench.server.seen] == [["Bearer from-file"], *[["Bearer rotated"]] * 2]
    bench.write(cluster={"server": f"{bench.server.url}/other"})
    with pytest.raises(ClusterError, match="moved to another server"):
        api.version()


@pytest.mark.parametrize("login", ["", "me:p@ss/wörd"])
@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_proxy_url_is_used_whatever_no_proxy_says(bench, monkeypatch, scheme, login):
    monkeypatch.setenv("NO_PROXY", "*")
    bench.variables = {"NO_PROXY": "*"}
    with ForwardProxy(scheme, bench.server.certificate) as proxy:
        proxy.login = login
        url = proxy.url.replace("//", "//me:p%40ss%2Fw%C3%B6rd@") if login else proxy.url
        bench.write(cluster={"proxy-url": url})
        sent = bench.podfit_sends()
        assert proxy.seen == [("localhost", login)]
        proxy.seen.clear()
        assert sent == bench.kubectl_sends()
        assert set(proxy.seen) == {("localhost", login)}


@pytest.mark.parametrize(("scheme", "cause"), [("http", "refused its credentials"), ("socks5", "through the proxy")])
def test_a_proxy_that_refuses_is_named_without_its_password(bench, scheme, cause):
    with ForwardProxy(scheme) as proxy:
        bench.write(cluster={"proxy-url": proxy.url.replace("//", "//me:s3cret@")})
        with pytest.raises(ClusterError, match=cause) as caught:
            bench.api().version()
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(("disabled", "encoding"), [(False, "gzip"), (True, "identity")])
def test_https_proxy_carries_a_remote_server(bench, monkeypatch, disabled, encoding):
    server = f"https://cluster.test:{bench.server.server_port}"
    bench.write(cluster={"server": server, "tls-server-name": "localhost", "disable-compression": disabled})
    with ForwardProxy("http") as proxy:
        bench.variables = {"https_proxy": proxy.url.removeprefix("http://")}
        monkeypatch.setenv("https_proxy", bench.variables["https_proxy"])
        sent = bench.podfit_sends()
        assert bench.server.encoding == encoding
        assert sent == bench.kubectl_sends()
        assert set(proxy.seen) == {("cluster.test", "")}


def test_loopback_is_not_proxied(bench, monkeypatch):
    bench.variables = {"HTTPS_PROXY": f"http://127.0.0.1:{free_port()}"}
    monkeypatch.setenv("HTTPS_PROXY", bench.variables["HTTPS_PROXY"])
    bench.write()
    assert bench.podfit_sends() == bench.kubectl_sends()


@pytest.mark.parametrize(
    ("host", "exempting", "not_exempting"),
    [
        ("api.a.test", ["*", "A.test", ".a.test", "*.a.test", "x, api.a.test:443"], ["pi.a.test", "a.test:80", ""]),
        ("a.test:6443", ["a.test", "a.test:6443"], [".a.test", "*.a.test", "a.test:443", "10.0.0.0/8"]),
        ("10.1.2.3", ["10.0.0.0/8", "10.1.2.3", "10.1.2.3:443"], ["10.2.0.0/16", "2.3", "10.1.2.3:80", "::/0"]),
        ("[fd00::443]", ["fd00::/8", "fd00::443", "[fd00::443]:443"], ["fd00::1", "[fd00::443]:80"]),
        ("[::1]", [""], []),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, host, exempting, not_exempting):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    for value in exempting + not_exempting:
        monkeypatch.setenv("NO_PROXY", value)
        assert (proxy_for(ClusterEntry(f"https://{host}")) is None) == (value in exempting), value


@pytest.fixture
def provider(bench):
    """With a kubeconfig whose id-token has expired."""
    with RotatingProvider(bench.folder) as provider:
        authority = b64encode(provider.certificate.read_bytes()).decode()
        config = {"idp-issuer-url": provider.url, "idp-certificate-authority-data": authority}
        bench.write(oidc(**config, **{"id-token": id_token(-60), "refresh-token": "refresh"}))
        yield provider


def saved_login(bench):
    return yaml.safe_load(bench.path.read_text())["users"][0]["user"]["auth-provider"]["config"]


def test_a_refresh_token_is_spent_once_and_kubectl_keeps_its_login(bench, provider):
    with ThreadPoolExecutor() as threads:
        versions = list(threads.map(lambda _: bench.api().version(), range(4)))
    assert (versions, provider.seen) == (["v1.34.0"] * 4, ["refresh"])
    saved = saved_login(bench)
    assert saved["refresh-token"] == provider.refresh_token
    assert bench.podfit_sends() == bearer(saved["id-token"]) | {"path": "/version"} == bench.kubectl_sends()


def test_a_renewal_that_podfit_stops_waiting_for_is_still_saved(bench, provider):
    provider.delay = 1.5
    with pytest.raises(ClusterError, match="did not renew it in 1 s"):
        bench.api(timeout=1)
    wait_until(lambda: saved_login(bench)["refresh-token"] == "refresh+", timeout=30, ignoring=TypeError)


@pytest.mark.parametrize("obstacle", ["is read-only", "config.lock is in the way", "put kubectl on PATH"])
def test_a_refresh_token_is_not_spent_where_the_next_could_not_be_saved(bench, provider, monkeypatch, obstacle):
    if "read-only" in obstacle:
        # Permissions do not stop root.
        monkeypatch.setattr(os, "access", lambda path, mode: path != bench.folder)
    elif "lock" in obstacle:
        (bench.folder / "config.lock").touch()
    else:
        monkeypatch.setenv("PATH", str(bench.folder))
    before = bench.path.read_text()
    with pytest.raises(ClusterError, match=obstacle):
        bench.api()
    assert (provider.seen, bench.path.read_text()) == ([], before)


def test_a_refused_refresh_token_gets_advice(bench, provider):
    provider.refresh_token = "another"
    with pytest.raises(ClusterError, match=r"kubectl could not renew it: .* sign in again"):
        bench.api()
