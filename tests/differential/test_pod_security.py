"""A manifest is `unknown` for its namespace's Pod Security level exactly where the API server refuses its pod."""

from itertools import product

from scheduling.engine.release import diagnose_manifest
from tests.support import builders as b
from tests.support.kube_client import ApiError
from tests.support.questions import manifest

LEVELS = ("baseline", "restricted")
POD_CONTEXT = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
CONTEXT = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
EITHER = [
    {},
    {"runAsNonRoot": False},
    {"runAsNonRoot": None},
    {"runAsUser": 0},
    {"seccompProfile": None},
    {"seccompProfile": {"type": "Unconfined"}},
    {"appArmorProfile": {"type": "Unconfined"}},
    {"seLinuxOptions": {"type": "spc_t"}},
    {"seLinuxOptions": {"level": "s0"}},
]
OF_POD = [{"sysctls": [{"name": name, "value": "1"}]} for name in ("kernel.msgmax", "net.ipv4.tcp_syncookies")]
OF_CONTAINER = [
    {"allowPrivilegeEscalation": None},
    {"capabilities": {}},
    *({"capabilities": {"drop": ["ALL"], "add": [name]}} for name in ("NET_BIND_SERVICE", "CHOWN", "NET_ADMIN")),
]
SOURCES = ({"hostPath": {"path": "/"}}, {"nfs": {"server": "s", "path": "/"}}, {"emptyDir": {}})


def spec(of_pod=None, of_container=None, container=None, **more):
    main = b.container(securityContext=CONTEXT | (of_container or {}), **(container or {}))
    return {"containers": [main], "securityContext": POD_CONTEXT | (of_pod or {})} | more


SPECS = [
    *(spec(of_pod=change) for change in EITHER + OF_POD),
    *(spec(of_container=change) for change in EITHER + OF_CONTAINER),
    *(spec(**{name: True}) for name in ("hostNetwork", "hostPID", "hostIPC")),
    *(spec(volumes=[{"name": "v", **source}]) for source in SOURCES),
    spec(container={"port": 80}),
    spec(container={"livenessProbe": {"tcpSocket": {"host": "other", "port": 80}}}),
    spec(initContainers=[b.container("init")]),
]


def is_admitted(plane, pod):
    try:
        plane.request("POST", f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All", pod)
    except ApiError as error:
        assert "violates PodSecurity" in str(error)
        return False
    return True


def test_a_pod_fits_only_if_the_server_admits_it(shared_plane):
    namespaces = [b.namespace(level, {"pod-security.kubernetes.io/enforce": level}) for level in LEVELS]
    shared_plane.create_all(namespaces)
    cluster = b.cluster(b.node("n1"), namespaces)
    verdicts = set()
    for level, written in product(LEVELS, SPECS):
        pod = b.pod("app", namespace=level) | {"spec": written}
        [diagnosis] = diagnose_manifest(cluster, manifest(pod)).diagnoses
        assert diagnosis.verdict == ("fits" if is_admitted(shared_plane, pod) else "unknown"), (level, written)
        verdicts.add((level, diagnosis.verdict))
    assert len(verdicts) == 4
