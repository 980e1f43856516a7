"""The chart, rendered and then installed on a real API server. No kubelet runs its pods."""

import json
import subprocess
from base64 import b64decode

import pytest
import yaml

from scheduling.sources.kube.api import Api
from scheduling.sources.kube.live import list_cluster
from scheduling.sources.kube.target import Target
from scheduling.sources.wire.kinds import KINDS
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.deployment import Deployment
from tests.support.kube_client import ApiError, KubeClient
from tests.support.manual import example, run, shell_environment
from tests.support.processes import freeze_for_minutes, wait_until
from tests.support.programs import REPOSITORY, program
from tests.support.witnesses import ForwardProxy

CHART = REPOSITORY / "deploy/helm/podfit"
TEAM = yaml.safe_load(example("ingress:"))
COLLECTORS = {"worker", "follower"}


def helm(*args, values):
    given = json.dumps({"image": {"repository": "podfit"}} | values)
    return subprocess.run([program("helm"), *args, CHART, "--values=-"], input=given, capture_output=True, text=True)


def render(**values):
    result = helm("template", "podfit", "--namespace=podfit", values=values)
    assert result.returncode == 0, result.stderr
    return list(filter(None, yaml.safe_load_all(result.stdout)))


def only(kind, objects):
    (found,) = [each for each in objects if each["kind"] == kind]
    return found


def pod_specs(objects):
    specs = [each["spec"]["template"]["spec"] for each in objects if each["kind"] in ("Deployment", "Job")]
    return {spec["containers"][0]["name"]: spec for spec in specs}


def variables(spec):
    return {each["name"]: each.get("value") for each in spec["containers"][0]["env"]}


@pytest.mark.parametrize("values", [{}, TEAM, {"readerOnly": True}], ids=["default", "team", "remote"])
def test_it_lints(values):
    result = helm("lint", "--strict", values=values)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("values", [{}, {"readerOnly": True}], ids=["local", "remote"])
def test_the_role_grants_list_and_watch_on_exactly_what_is_read(values):
    granted = {
        (group, resource, verb)
        for rule in only("ClusterRole", render(**values))["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    assert granted == {(kind.group, kind.resource, verb) for kind in KINDS.values() for verb in ("list", "watch")}
    assert "secrets" not in {resource for _, resource, _ in granted}


def test_only_collectors_get_credentials_for_a_cluster():
    specs = pod_specs(render(**TEAM))
    assert specs.keys() == {"web", "beat", "migrate"} | COLLECTORS
    for name, spec in specs.items():
        has_kubeconfig = any("secret" in volume for volume in spec["volumes"])
        held = {spec["automountServiceAccountToken"], "serviceAccountName" in spec, has_kubeconfig}
        assert held == {name in COLLECTORS}, name
        assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert variables(specs["worker"])["PODFIT_CONTEXTS"] == "in-cluster,*"


def test_reading_only_other_clusters_needs_no_role_and_no_token():
    objects = render(clusters={"local": False, "kubeconfigSecret": "others"})
    assert not [each for each in objects if each["kind"].startswith("ClusterRole")]
    assert {spec["automountServiceAccountToken"] for spec in pod_specs(objects).values()} == {False}


def test_there_is_never_a_second_beat():
    (beat,) = [each["spec"] for each in render(beat={"replicas": 3}) if each["metadata"]["name"] == "podfit-beat"]
    assert (beat["replicas"], beat["strategy"]) == (1, {"type": "Recreate"})


def test_the_ingress_follows_the_url():
    (rule,) = only("Ingress", render(**TEAM))["spec"]["rules"]
    assert (rule["host"], rule["http"]["paths"][0]["path"]) == ("tools.example.com", "/podfit")


def test_settings_reach_the_environment_as_written():
    given = {"PODFIT_INTERVAL": 1000000, "PODFIT_GUEST_LINKS": True, "PODFIT_POOL_LABELS": "a,b"}
    found = variables(pod_specs(render(settings=given))["web"])
    assert [found[name] for name in (*given, "PODFIT_LOG_FORMAT")] == ["1000000", "true", "a,b", "json"]


def test_what_yaml_reads_as_a_number_renders_as_if_it_were_quoted():
    def values(text):
        term = {"matchExpressions": [{"key": text, "operator": "Gt", "values": [text]}]}
        preferred = [{"weight": 1, "preference": term}]
        return {
            "image": {"repository": "podfit", "tag": text, "pullSecrets": [text]},
            "url": "https://example.com",
            "ingress": {"enabled": True, "className": text, "tlsSecret": text, "annotations": {"a": text}},
            "clusters": {"kubeconfigSecret": text, "contexts": [text]},
            "serviceAccount": {"annotations": {"a": text}},
            "taintCatalogue": [{"key": "a", "value": text, "tolerable": False}],
            "tolerations": [{"key": "a", "value": text, "tolerationSeconds": 3000000}],
            "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
            "extraVolumes": [{"name": text, "secret": {"secretName": text, "defaultMode": 256}}],
            "extraVolumeMounts": [{"name": text, "mountPath": "/extra", "readOnly": True}],
            "podSecurityContext": {"runAsUser": 1000680000},
            **dict.fromkeys(("existingSecret", "priorityClassName"), text),
            **{name: {"a": text} for name in ("podLabels", "podAnnotations", "nodeSelector", "settings")},
        }

    assert render(**values(True)) == render(**values("true"))
    objects = render(**values(20270104))
    assert objects == render(**values("20270104"))
    web = pod_specs(objects)["web"]
    assert web["containers"][0]["image"] == "podfit:20270104"
    assert web["tolerations"] == [{"key": "a", "value": "20270104", "tolerationSeconds": 3000000}]
    assert web["securityContext"]["runAsUser"] == 1000680000


def test_the_web_server_is_reached_over_ipv4_and_ipv6():
    objects = render()
    assert "--host *" in " ".join(pod_specs(objects)["web"]["containers"][0]["command"])
    assert only("Service", objects)["spec"]["ipFamilyPolicy"] == "PreferDualStack"


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"image": {"repository": ""}}, "Set image.repository"),
        ({"image": {"repository": "podfit", "tag": 1.10}}, "tag in quotes"),
        ({"image": {"repository": "podfit", "tag": 2.0}}, "tag in quotes"),
        ({"podLabels": {"version": 1.10}}, "version in quotes"),
        ({"settings": {"PODFIT_OIDC_CLIENT_ID": 123456789012345678}}, "PODFIT_OIDC_CLIENT_ID in quotes"),
        ({"ingress": {"enabled": True}}, "set url"),
        ({"clusters": {"local": False}}, "no cluster to read"),
        ({"settings": {"PODFIT_OIDC_CLIENT_SECRET": "x"}}, "put it in existingSecret"),
    ],
)
def test_values_that_cannot_work_are_refused(values, advice):
    assert advice in helm("template", values=values).stderr


@pytest.fixture(scope="module")
def plane():
    """With the chart installed, and the cluster added as a remote one, by the manual's commands."""
    program("helm"), program("kubectl"), program("openssl")
    with ControlPlane() as plane:
        signing = "--service-account-private-key-file=signing.key"
        plane.start_controllers(["deployment", "replicaset", "job", "serviceaccount-token"], [signing])
        (plane.folder / "deploy").symlink_to(REPOSITORY / "deploy")
        (plane.folder / "team.yaml").write_text(example("ingress:"))
        enforce = "kubectl label namespace podfit pod-security.kubernetes.io/enforce=restricted"
        # Helm would wait for ever for the migration, so that is applied by itself.
        install = example("helm install").replace("helm install", f"{enforce}\nhelm install --no-hooks -f team.yaml")
        script = f"""{install}
            helm get hooks podfit --namespace podfit | kubectl apply --filename -
            {example("add-cluster")}
            {example("--from-file")}"""
        given = {"DATABASE_URL": "unused", "REDIS_URL": "unused", "IMAGE": "podfit", "CONTEXT": "test"}
        run(script, plane.folder, KUBECONFIG=plane.kubeconfig, **given)
        plane.create(b.node("n1"))
        yield plane


@pytest.fixture(params=["local", "remote"])
def reader(request, plane):
    """A ServiceAccount's own token, and a kubeconfig that presents it."""
    if request.param == "remote":
        return (plane.folder / "podfit-clusters/prod-eu.token").read_text(), plane.folder / "podfit-clusters/config"
    account = pod_specs(plane.items("apps/v1", "Deployment"))["follower"]["serviceAccountName"]
    token = plane.kubectl("--namespace=podfit", "create", "token", account).strip()
    return token, plane.kubeconfig_for(token)


def test_every_pod_is_admitted_where_the_restricted_level_is_enforced(plane):
    def admitted():
        return sorted(pod["spec"]["containers"][0]["name"] for pod in plane.items("v1", "Pod"))

    wait_until(lambda: len(admitted()) == 5, "the controllers to make the pods")
    assert admitted() == ["beat", "follower", "migrate", "web", "worker"]
    with pytest.raises(ApiError, match="violates PodSecurity"):
        plane.create(b.pod("unrestricted", namespace="podfit"))


def test_the_service_leads_to_the_web_pod_alone(plane):
    selector = plane.get("/api/v1/namespaces/podfit/services/podfit-web")["spec"]["selector"]
    templates = [each["spec"]["template"] for each in plane.items("apps/v1", "Deployment")]
    (web,) = [
        each["spec"]["containers"][0] for each in templates if selector.items() <= each["metadata"]["labels"].items()
    ]
    assert [web[probe]["httpGet"]["path"] for probe in ("livenessProbe", "readinessProbe")] == ["/healthz", "/readyz"]


def test_the_account_collects_every_kind(reader):
    objects, facts = list_cluster(Api(Target(str(reader[1])), 60))
    assert not facts.unknown
    assert list(objects.nodes) == ["n1"]
    assert "Deployment/podfit/podfit-web" in objects.controllers


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/api/v1/secrets"),
        ("GET", "/api/v1/namespaces/podfit/secrets/podfit"),
        ("GET", "/api/v1/configmaps"),
        ("PUT", "/api/v1/nodes/n1"),
        ("POST", "/api/v1/namespaces/podfit/pods"),
        ("DELETE", "/apis/apps/v1/namespaces/podfit/deployments/podfit-web"),
    ],
)
def test_the_account_can_neither_read_secrets_nor_write(plane, reader, method, path):
    with pytest.raises(ApiError, match=r": 403 .*serviceaccount.* cannot "):
        KubeClient(plane.url, plane.ca_file, reader[0]).request(method, path)


def test_adding_a_remote_cluster_again_changes_nothing_and_keeps_its_token_private(plane):
    def files():
        return {
            path.name: (path.read_text(), path.stat().st_mode & 0o777)
            for path in (plane.folder / "podfit-clusters").iterdir()
        }

    before = files()
    run(example("add-cluster"), plane.folder, KUBECONFIG=plane.kubeconfig, CONTEXT="test")
    assert files() == before
    assert {name: mode for name, (_, mode) in before.items()} == {"config": 0o600, "prod-eu.token": 0o600}
    assert plane.token not in before["config"][0]


def test_a_remote_cluster_keeps_the_way_that_it_is_reached(plane, tmp_path):
    with ForwardProxy("http") as proxy:
        cluster = {"server": plane.url, "proxy-url": proxy.url, "insecure-skip-tls-verify": True}
        config = json.loads(plane.kubeconfig.read_text()) | {"clusters": [{"name": "test", "cluster": cluster}]}
        (tmp_path / "given").write_text(json.dumps(config))
        (tmp_path / "deploy").symlink_to(REPOSITORY / "deploy")
        run(example("add-cluster"), tmp_path, KUBECONFIG=tmp_path / "given", CONTEXT="test")
    assert yaml.safe_load((tmp_path / "podfit-clusters/config").read_text())["clusters"][0]["cluster"] == cluster


def test_the_migration_and_the_collectors_run_with_what_their_pods_are_given(plane, postgres, redis_server, tmp_path):
    specs = pod_specs(render(**TEAM | {"clusters": TEAM["clusters"] | {"local": False}}))
    secret = plane.get("/api/v1/namespaces/podfit/secrets/podfit-clusters")["data"]
    contents = {
        "kubeconfig": {name: b64decode(data).decode() for name, data in secret.items()},
        "catalogue": plane.get("/api/v1/namespaces/podfit/configmaps/podfit-catalogue")["data"],
    }
    for mount in specs["follower"]["containers"][0]["volumeMounts"]:
        (folder := tmp_path / mount["mountPath"].lstrip("/")).mkdir(parents=True)
        for name, text in contents.get(mount["name"], {}).items():
            (folder / name).write_text(text)

    with Deployment(tmp_path, None, postgres.create_database(), redis_server.url, name="prod-eu") as site:

        def environment(name):
            given = {key: value for key, value in variables(specs[name]).items() if value}
            given |= {key: f"{tmp_path}{value}" for key, value in given.items() if value.startswith("/")}
            return shell_environment(tmp_path, given)

        def start(name):
            return site.start(name, specs[name]["containers"][0]["command"], **environment(name))

        def is_alive(name):
            probe = specs[name]["containers"][0]["livenessProbe"]["exec"]["command"]
            return not subprocess.run(probe, env=environment(name), capture_output=True).returncode

        assert not any(map(is_alive, ("follower", "worker", "beat")))
        migration = start("migrate")
        site.wait_until(lambda: migration.returncode is not None)
        assert (migration.returncode, site.query("SELECT * FROM scheduling_storedcluster")) == (0, [])
        follower = start("follower")
        site.wait_until(lambda: site.cluster()["head"])
        plane.kubectl("taint", "node", "n1", "watched=yes:NoSchedule")
        assert site.wait_until(site.changes) == [("n1", "added", "watched=yes:NoSchedule")]

        assert is_alive("follower")
        follower.stop()
        worker, beat = start("worker"), start("beat")
        plane.kubectl("taint", "node", "n1", "watched-")
        assert site.wait_until(lambda: site.changes()[1]) == ("n1", "removed", "watched=yes:NoSchedule")
        (tmp_path / "etc/podfit/kube/prod-eu.token").write_text("revoked")
        logged = site.wait_until(lambda: [line for line in worker.output.splitlines() if "No snapshot" in line])
        assert json.loads(logged[0])["levelname"] == "WARNING"
        for name, process in (("worker", worker), ("beat", beat)):
            assert is_alive(name)
            freeze_for_minutes(process, environment(name)["PODFIT_HEARTBEAT_FILE"])
            assert not is_alive(name)
