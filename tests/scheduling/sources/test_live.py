"""Listing a real API server: what is asked of it, with which credentials, and what happens when it misbehaves."""

import io
import json
import sys
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.model import features
from scheduling.sources.files.dumps import DUMP_COMMAND, Dump
from scheduling.sources.kube import connection
from scheduling.sources.kube import lists as paging
from scheduling.sources.kube.api import Api
from scheduling.sources.kube.live import list_cluster, list_kind
from scheduling.sources.kube.target import ClusterError, Target
from scheduling.sources.wire.kinds import KINDS, NODE, NODE_POOL, POD
from tests.support import builders as b
from tests.support import proxy as faults
from tests.support.control_plane import ControlPlane
from tests.support.kube_client import ApiError
from tests.support.processes import free_port, wait_until
from tests.support.proxy import Proxy, later_pages, lists

RBAC = "rbac.authorization.k8s.io"
PLUGIN_VERSION = "client.authentication.k8s.io/v1beta1"
NODE_NAMES = {"gpu-1", "gpu-2", "gpu-3"}


def self_signed_admin():
    """A client certificate that is its own authority, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=admin,O=system:masters")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    certificate = builder.add_extension(x509.BasicConstraints(True, None), True).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem).decode(), private.decode()


CERTIFICATE, KEY = self_signed_admin()


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    authority = tmp_path_factory.mktemp("authority") / "clients.crt"
    authority.write_text(CERTIFICATE)
    with ControlPlane([f"--client-ca-file={authority}"]) as plane:
        plane.create_all(
            b.flatten(
                [
                    b.nodes("gpu", 3, "gpu=true:NoSchedule"),
                    b.with_pods(b.deployment("web", "gpu:NoSchedule", cpu="1"), "gpu-1", "gpu-2", None, None),
                    b.with_pods(b.cron_job("nightly"), None),
                    b.pod("huge", namespace="kube-system", memory="7Ei", said="a\0b"),
                    b.claim("data"),
                    b.storage_class("fast"),
                    b.event("web-2", "NotTriggerScaleUp", "It would not fit."),
                    b.event("web-2", "Pulled", "An image.", source="kubelet"),
                    b.event("web-2", "FailedScheduling", "0/3", source="default-scheduler"),
                ]
            )
        )
        yield plane


@pytest.fixture
def proxy(plane, monkeypatch):
    monkeypatch.setattr(paging, "FIRST_PAGE_SIZE", 2)
    monkeypatch.setattr(paging, "PAGE_SIZE", 2)
    monkeypatch.setattr(features, "LISTS_ARE_STREAMED", features.Feature(None))
    with Proxy(plane) as proxy:
        yield proxy


@pytest.fixture
def kubeconfig(plane, tmp_path):
    def write(user=None, **cluster):
        config = json.loads(plane.kubeconfig.read_text())
        config["users"][0]["user"] = user or {"token": plane.token}
        config["clusters"][0]["cluster"] |= {name.replace("_", "-"): value for name, value in cluster.items()}
        (tmp_path / "config").write_text(json.dumps(config))
        return tmp_path / "config"

    return write


@pytest.fixture
def plugin(tmp_path):
    def write(code, **more):
        (tmp_path / "plugin").write_text(f"#!{sys.executable}\nimport json, os, sys, time\n{code}")
        (tmp_path / "plugin").chmod(0o700)
        return {"exec": {"apiVersion": PLUGIN_VERSION, "command": "./plugin", **more}}

    return write


def client(path, timeout=30):
    return Api(Target(str(path)), timeout)


def listed(path, timeout=30):
    return list_cluster(client(path, timeout))


def node_names(connected):
    return set(list_kind(connected, NODE).objects.nodes)


def failure(path, timeout=30):
    with pytest.raises(ClusterError) as caught:
        listed(path, timeout)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def token_that_may_list(plane, name, resources):
    rule = {"apiGroups": [""], "resources": resources, "verbs": ["list"]}
    subject, role = (
        {"kind": "ServiceAccount", "name": name, "namespace": "default"},
        {"kind": "ClusterRole", "name": name},
    )
    plane.create(b.resource("v1", "ServiceAccount", name, "default"))
    plane.create(b.resource(f"{RBAC}/v1", "ClusterRole", name, rules=[rule]))
    plane.create(b.resource(f"{RBAC}/v1", "ClusterRoleBinding", name, subjects=[subject], roleRef=role))
    token = plane.request("POST", f"/api/v1/namespaces/default/serviceaccounts/{name}/token", {})["status"]["token"]
    kind = NODE if "nodes" in resources else POD
    wait_until(lambda: list_kind(client(plane.kubeconfig_for(token)), kind), timeout=20, ignoring=ClusterError)
    return token


def test_small_pages_give_the_same_cluster_and_only_get_is_sent(plane, proxy, monkeypatch):
    objects, facts = listed(proxy.kubeconfig)
    monkeypatch.undo()
    assert (objects, facts) == listed(plane.kubeconfig)
    assert (set(objects.nodes), len(objects.pods), facts.unknown) == (NODE_NAMES, 6, {})
    assert facts.version.startswith("v1.")
    assert len(list(filter(later_pages("pods"), proxy.requests))) == 2
    assert {each.method for each in proxy.requests} == {"GET"}
    older = {replace(kind, api_version=version).path for kind in KINDS.values() for version in kind.older_versions}
    assert {each.path for each in proxy.requests} - older == {"/version", *(kind.path for kind in KINDS.values())}


def test_replica_sets_and_jobs_are_listed_without_their_specs(plane, proxy):
    controllers = listed(proxy.kubeconfig)[0].controllers
    assert controllers["ReplicaSet/default/web-5d8f7c9b6"].owner.name == "web"
    assert controllers["Job/default/nightly-29000000"].owner.name == "nightly"
    [item] = next(paging.pages(client(plane.kubeconfig), KINDS["ReplicaSet"])).json_items
    assert "spec" not in json.loads(bytes(item))


def test_the_server_sends_only_the_events_that_may_be_an_autoscalers(plane):
    assert len(next(paging.pages(client(plane.kubeconfig), KINDS["Event"])).json_items) == 1
    [event] = listed(plane.kubeconfig)[0].events.values()
    assert (event.subject, event.reason) == ("default/web-2", "NotTriggerScaleUp")


def test_node_pools_are_none_until_their_kind_is_installed(plane, monkeypatch):
    listing = list_kind(client(plane.kubeconfig), NODE_POOL)
    assert (listing.objects.node_pools, listing.unknown) == ({}, "")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"kind": "NodePool", "plural": "nodepools"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = plane.create(
        b.resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "nodepools.karpenter.sh", spec=spec)
    )
    made = wait_until(lambda: plane.create(b.node_pool("spot", "spot:NoSchedule")), ignoring=(ApiError, KeyError))
    try:
        pools = wait_until(lambda: list_kind(client(plane.kubeconfig), NODE_POOL).objects.node_pools)
        assert str(pools["spot"].taints[0]) == "spot:NoSchedule"
        plane.create(b.node_pool("other"))
        monkeypatch.setattr(paging, "FIRST_PAGE_SIZE", 1)
        monkeypatch.setattr(features, "LISTS_ARE_STREAMED", features.Feature(None))
        assert set(list_kind(client(plane.kubeconfig), NODE_POOL).objects.node_pools) == {"spot", "other"}
    finally:
        plane.delete(plane.path_of(made))
        plane.delete(plane.path_of(crd))


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_kubectls_files_give_what_the_live_cluster_gives(plane, output, tmp_path):
    live, _ = listed(plane.kubeconfig)

    def read(text):
        dump = Dump()
        dump.add_file("dump", io.BytesIO(text.encode()))
        return dump.objects

    advised = read(plane.kubectl(*DUMP_COMMAND.split()[1:-3], output, "--show-managed-fields"))
    # Only the metadata of ReplicaSets is listed.
    replica_set = "ReplicaSet/default/web-5d8f7c9b6"
    advised.controllers[replica_set] = replace(advised.controllers[replica_set], replicas=None, selector=None)
    for table in ("nodes", "pods", "shapes", "controllers", "namespaces", "claims", "storage_classes"):
        assert advised.table(table) == live.table(table)
    appended = [plane.kubectl("get", *what.split(), "-o", output) for what in ("nodes", "pv", "pods -A", "node gpu-1")]
    cluster_info = ("cluster-info", "dump", "-A", "-o", output)
    plane.kubectl(*cluster_info, "--output-directory", tmp_path)
    for objects in (
        read("".join(appended)),
        read(plane.kubectl(*cluster_info)),
        Dump().add_paths([str(tmp_path)]).objects,
    ):
        assert (set(objects.nodes), objects.pods) == (NODE_NAMES, live.pods)


def test_a_forbidden_optional_kind_is_unknown(plane):
    objects, facts = listed(plane.kubeconfig_for(token_that_may_list(plane, "least", ["nodes", "pods"])))
    assert (set(objects.nodes), objects.claims) == (NODE_NAMES, {})
    assert facts.unknown == dict.fromkeys(KINDS.keys() - {"Node", "Pod"}, "podfit is not allowed to list them")


@pytest.mark.parametrize(("allowed", "forbidden"), [("nodes", "pods"), ("pods", "nodes")])
def test_forbidden_nodes_or_pods_fail(plane, allowed, forbidden):
    token = token_that_may_list(plane, f"only-{allowed}", [allowed])
    assert f"forbids reading {forbidden} (403): grant" in failure(plane.kubeconfig_for(token))


def test_an_administrator_who_impersonates_reads_only_what_that_user_may(plane, kubeconfig):
    assert "forbids reading nodes as jo (403)" in failure(kubeconfig({"token": plane.token, "as": "jo"}))
    in_groups = {"token": plane.token, "as": "jo", "as-groups": ["other", "system:masters"]}
    assert node_names(client(kubeconfig(in_groups))) == NODE_NAMES


def test_a_refused_token_is_not_quoted(plane):
    message = failure(plane.kubeconfig_for("s3cret-token"))
    assert "refused the credentials (401)" in message
    assert "s3cret" not in message


def test_a_token_file_is_read_again_once_its_token_is_refused(plane, kubeconfig, tmp_path):
    (tmp_path / "token").write_text("expired\n")
    connected = client(kubeconfig({"tokenFile": "token"}))
    (tmp_path / "token").write_text(f"{plane.token}\n")
    assert node_names(connected) == NODE_NAMES


def test_a_client_certificate_signs_in(kubeconfig, tmp_path):
    (tmp_path / "me.crt").write_text(CERTIFICATE)
    (tmp_path / "me.key").write_text(KEY)
    path = kubeconfig({"client-certificate": "me.crt", "client-key": "me.key"})
    assert node_names(client(path)) == NODE_NAMES
    (tmp_path / "me.key").write_text(self_signed_admin()[1])
    with pytest.raises(InputError, match="not a matching, unencrypted PEM pair"):
        client(path)


def test_an_untrusted_server_is_refused_unless_the_kubeconfig_says_not_to_check(kubeconfig, tmp_path):
    (tmp_path / "other.crt").write_text(CERTIFICATE)
    assert "Cannot trust the certificate" in failure(kubeconfig(certificate_authority="other.crt"))
    assert node_names(client(kubeconfig(certificate_authority="", insecure_skip_tls_verify=True))) == NODE_NAMES


def test_a_plugin_gets_its_arguments_and_gives_a_token(plane, kubeconfig, plugin):
    code = f"""
assert json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]["cluster"]["server"] == {plane.url!r}
print(json.dumps({{"apiVersion": {PLUGIN_VERSION!r}, "status": {{"token": sys.argv[1] + os.environ["REST"]}}}}))
"""
    user = plugin(
        code, args=[plane.token[:9]], env=[{"name": "REST", "value": plane.token[9:]}], provideClusterInfo=True
    )
    assert node_names(client(kubeconfig(user))) == NODE_NAMES


def test_a_plugin_gives_a_client_certificate(kubeconfig, plugin):
    status = {"clientCertificateData": CERTIFICATE, "clientKeyData": KEY}
    answer = json.dumps({"apiVersion": PLUGIN_VERSION, "status": status})
    assert node_names(client(kubeconfig(plugin(f"print({answer!r})", args=None, env=None)))) == NODE_NAMES


@pytest.mark.parametrize(
    ("code", "more", "cause"),
    [
        ("sys.exit('s3cret')", {}, "failed with exit code 1"),
        ("time.sleep(60)", {}, "did not finish within 2 s"),
        ("print('s3cret')", {}, "printed no credential"),
        ("print('{\"status\": {}}')", {}, "printed no credential"),
        ("", {"command": "podfit-no-such-plugin"}, "could not be started (No such file or directory)"),
    ],
)
def test_a_plugin_that_fails_is_named_but_not_quoted(kubeconfig, plugin, capfd, code, more, cause):
    message = failure(kubeconfig(plugin(code, **more)), timeout=2)
    assert f"plugin {cause}: run kubectl" in message
    assert "s3cret" not in message + capfd.readouterr().err


def test_a_pod_uses_its_service_account(plane, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    monkeypatch.setattr(connection, "SERVICE_ACCOUNT", tmp_path)
    (tmp_path / "ca.crt").write_bytes(plane.ca_file.read_bytes())
    with pytest.raises(InputError, match="no service account token"):
        Api(Target())
    (tmp_path / "token").write_text(plane.token)
    assert node_names(Api(Target())) == NODE_NAMES


def test_an_unreachable_server_is_named(kubeconfig):
    address = f"127.0.0.1:{free_port()}"
    assert f"Cannot reach the API server at {address}: " in failure(kubeconfig(server=f"https://{address}"))


@pytest.mark.parametrize(
    ("fault", "on", "cause"),
    [
        (faults.hang(), later_pages("pods"), "No answer in time"),
        (faults.cut(), later_pages("nodes"), "broke while reading nodes"),
        (faults.cut(cleanly=True), lists("pods"), "for pods was cut short"),
        (faults.cut(cleanly=True), lists("storageclasses"), "for storageclasses was cut short"),
        (faults.fail(500), lists("persistentvolumes"), "answered 500 when asked for persistentvolumes"),
        (faults.fail(200), lists("nodes"), "is not Kubernetes'"),
        (faults.fail(404), faults.anything, "check the server address"),
        (faults.expire(), later_pages("pods"), "kept expiring the list of pods"),
    ],
)
def test_a_list_that_fails_is_never_taken_for_data(proxy, fault, on, cause):
    proxy.cause(fault, on)
    assert cause in failure(proxy.kubeconfig, timeout=3)


@pytest.mark.parametrize("kind", ["NodePool", "Event"])
def test_a_kind_that_no_verdict_needs_may_fail_alone(proxy, kind):
    proxy.cause(faults.fail(), on=lists(KINDS[kind].resource))
    objects, facts = listed(proxy.kubeconfig)
    assert (set(objects.nodes), facts.unknown) == (NODE_NAMES, {kind: "the API server failed to list them"})


def test_an_expired_token_restarts_the_list(proxy):
    proxy.cause(faults.expire(), later_pages("pods"), times=1)
    assert len(list_kind(client(proxy.kubeconfig), POD).objects.pods) == 6
    asked = filter(lists("pods"), proxy.requests)
    assert ["continue" in each.query for each in asked] == [False, True, False, True, True]


def test_retry_after_is_honoured_but_not_for_ever(proxy, monkeypatch):
    waits = []
    monkeypatch.setattr("urllib3.util.retry.time.sleep", waits.append)
    proxy.cause(faults.throttle(seconds=7), lists("nodes"), times=2)
    assert node_names(client(proxy.kubeconfig)) == NODE_NAMES
    assert waits == [7, 7]
    proxy.cause(faults.throttle(seconds=3600))
    assert "overloaded (429)" in failure(proxy.kubeconfig)
    assert max(waits) == 30


def test_a_slow_server_and_a_hidden_version_do_no_harm(proxy):
    proxy.cause(faults.fail(403), lists("version"))
    proxy.cause(faults.slow(0.3), lists("nodes"))
    objects, facts = listed(proxy.kubeconfig)
    assert (set(objects.nodes), facts.version) == (NODE_NAMES, "")


def test_a_dropped_watch_is_an_error_and_not_a_quiet_end(plane, proxy):
    connected = client(proxy.kubeconfig)
    events = connected.watch(NODE, list_kind(connected, NODE).version)
    plane.patch("/api/v1/nodes/gpu-3", {"metadata": {"annotations": {"touched": "yes"}}})
    assert any(event.type == "MODIFIED" for event in events)
    proxy.drop_watches()
    with pytest.raises(ClusterError, match="broke while reading nodes"):
        list(events)
