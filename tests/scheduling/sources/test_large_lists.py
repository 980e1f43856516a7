"""Large kinds come from the API server's cache, and pods as protobuf. Both must give what paged JSON gives."""

import pytest
from msgspec import Struct

from scheduling.collection.snapshots import take_snapshot
from scheduling.engine.model import features
from scheduling.sources.kube import lists as paging
from scheduling.sources.kube.api import Api
from scheduling.sources.kube.lists import CacheUse
from scheduling.sources.kube.live import list_kind
from scheduling.sources.kube.target import Target
from scheduling.sources.wire.common import Annotations
from scheduling.sources.wire.kinds import NODE, POD
from scheduling.sources.wire.pod_spec import Disk
from scheduling.sources.wire.pods import Pod
from scheduling.sources.wire.protobuf import declared_fields
from tests.support import builders as b
from tests.support import proxy as faults
from tests.support.control_plane import ControlPlane
from tests.support.processes import wait_until
from tests.support.proxy import Proxy
from tests.support.random_clusters import random_cluster

DISKS = [
    {"gcePersistentDisk": {"pdName": "a", "readOnly": True}},
    {"awsElasticBlockStore": {"volumeID": "vol-1", "readOnly": True}},
    {"azureDisk": {"diskName": "d", "diskURI": "https://d/d.vhd", "readOnly": True}},
    {"cinder": {"volumeID": "c", "readOnly": True}},
    {"iscsi": {"targetPortal": "p", "iqn": "iqn.2001-04.com.example:a", "lun": 0, "readOnly": True}},
    {"rbd": {"monitors": ["m"], "image": "i", "pool": "p", "readOnly": True}},
    {"csi": {"driver": "inline.example.com"}},
    {"emptyDir": {}},
    {"hostPath": {"path": "/var"}},
]


def siblings():
    """They differ in what the copying of pods must keep apart."""
    yield b.daemon_set("agent")
    yield b.workload("ReplicaSet", "agent")
    for number, (node, pin) in enumerate([("n00", "n00"), ("n01", "n01"), ("n02", "n00"), ("n03", "n03")]):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [pin]}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
        token = {"name": f"kube-api-access-abcd{number}", "projected": {"sources": []}}
        status = {"startTime": b.ago(60 * number + 1)}
        for kind in ("DaemonSet", "ReplicaSet"):
            more = {"owner": f"{kind}/agent", "affinity": affinity, "volumes": [token], "status": status}
            yield b.pod(f"{kind.lower()}-{number}", on=node, **more)
        scratch = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        ephemeral = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": scratch}}}
        yield b.pod(f"ephemeral-{number}", on=node, volumes=[ephemeral])
        yield b.pod(f"mirror-{number}", on=node, annotations={"kubernetes.io/config.mirror": "x"} if number % 2 else {})


def oddities():
    volumes = [{"name": f"v{number}", **source} for number, source in enumerate(DISKS)]
    yield b.pod("disks", on="n00", volumes=volumes, hostUsers=False, activeDeadlineSeconds=5, dnsPolicy="Default")
    yield b.pod("huge", on="n00", memory="7Ei")
    yield b.pod("too-large", on="n00", cpu="1e30")
    yield b.pod("refused", said="a\0b")
    yield b.pod("gated", schedulingGates=[{"name": "example.com/gate"}], schedulerName="other")
    yield b.pod("claims", resourceClaims=[{"name": "a", "resourceClaimName": "b"}])
    yield b.pod("templated", resourceClaims=[{"name": "a", "resourceClaimTemplateName": "b"}])
    waiting = {"name": "main", "image": "i", "imageID": "", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    yield b.pod("waits", on="n01", status={"containerStatuses": [waiting]})
    yield b.pod("failed", on="n01", status={"phase": "Failed", "reason": "Evicted"})


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        plane.create_all(random_cluster(3, (1, 34, 3), placed=200, waiting=100))
        plane.create_all([*siblings(), *oddities()])
        yield plane


@pytest.fixture(scope="module")
def from_json(plane):
    return list_kind(Api(Target(str(plane.kubeconfig))), POD).objects


@pytest.fixture
def proxy(plane, from_json, monkeypatch):
    monkeypatch.setattr(paging, "FIRST_PAGE_SIZE", 1)
    with Proxy(plane) as proxy:
        yield proxy


def listed(proxy, cache_use, kind=POD):
    return list_kind(Api(Target(str(proxy.kubeconfig))), kind, cache_use=cache_use).objects


def of_the_cache(request):
    return "resourceVersion" in request.query


def test_protobuf_from_the_cache_gives_what_json_gives(proxy, from_json):
    wait_until(lambda: len(listed(proxy, CacheUse.AS_IT_IS).pods) == len(from_json.pods))
    objects = listed(proxy, CacheUse.AS_IT_IS)
    assert (objects.pods, objects.shapes) == (from_json.pods, from_json.shapes)
    assert proxy.requests[-1].query["resourceVersion"] == "0"
    assert "protobuf" in proxy.requests[-1].accept
    assert [objects.pods[f"default/daemonset-{number}"].pin for number in range(4)] == ["n00", "n01", "n00", "n03"]
    assert objects.shapes[objects.pods["default/too-large"].shape].flaw


def test_an_older_server_is_asked_for_pages(proxy, from_json, monkeypatch):
    monkeypatch.setattr(features, "LISTS_ARE_STREAMED", features.Feature((1, 99)))
    monkeypatch.setattr(paging, "PAGE_SIZE", 100)
    assert listed(proxy, CacheUse.AS_IT_IS) == from_json
    assert not any(map(of_the_cache, proxy.requests))
    assert sum("protobuf" in request.accept for request in proxy.requests) == 4


@pytest.mark.parametrize("fault", [faults.fail(504, "Timeout"), faults.cut(), faults.cut(cleanly=True)])
def test_a_cache_that_is_behind_or_breaks_off_gives_way_to_pages(proxy, from_json, fault):
    proxy.cause(fault, of_the_cache)
    assert listed(proxy, CacheUse.ONCE_CURRENT) == from_json
    assert sum(map(of_the_cache, proxy.requests)) == 1


def test_nodes_never_come_from_the_cache(proxy):
    assert len(listed(proxy, CacheUse.AS_IT_IS, NODE).nodes) == 25
    assert not any(map(of_the_cache, proxy.requests))


def test_only_a_first_snapshot_takes_the_cache_as_it_is(proxy, transactional_db):
    def versions_asked_for():
        proxy.requests.clear()
        take_snapshot(Target(str(proxy.kubeconfig)), "test")
        asked = [request.query for request in filter(of_the_cache, proxy.requests)]
        return {query.get("resourceVersionMatch", query["resourceVersion"]) for query in asked}

    assert versions_asked_for() == {"0"}
    # This etcd cannot tell a quiet cache that it is current, so each kind would wait to be refused.
    proxy.cause(faults.fail(504, "Timeout"), of_the_cache)
    assert versions_asked_for() == {"NotOlderThan"}


def test_every_field_that_is_read_of_a_pod_has_a_number():
    unnumbered = set()

    def visit(hint):
        for inner in getattr(hint, "__args__", ()):
            visit(inner)
        if isinstance(hint, type) and issubclass(hint, Struct) and hint not in (Disk, Annotations):
            for field in declared_fields(hint):
                if not field.path:
                    unnumbered.add(field.name)
                visit(field.type)

    visit(Pod)
    assert unnumbered == {"kind", "api_version"}
