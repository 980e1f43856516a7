"""A real control plane that holds a generated cluster, and the bare download of it."""

import re
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import msgspec
import urllib3
from google.protobuf import any_pb2, empty_pb2, unknown_fields

from benchmarks.shapes import Generator
from scheduling.sources.wire.kinds import KINDS, POD, Kind
from tests.support.control_plane import ControlPlane
from tests.support.processes import wait_until

_MAGIC, _POD_TYPE = b"k8s\0", "\n\x02v1\x12\x03Pod"


@contextmanager
def filled_control_plane(size: int, seed: int) -> Iterator[ControlPlane]:
    """The objects are written straight into etcd, which is several times quicker than creating them one by one."""
    with ControlPlane(etcd_quota_bytes=8 * 10**9, go_gc_percent=100) as plane:
        plane.stop_api_server()
        _put(plane, _as_json(Generator("mixed", size, seed).objects()))
        plane.start_api_server(timeout=900)
        _wait_for_cache(plane)
        # An API server stores protobuf, and reads that back much faster than JSON.
        headers = _headers(plane, "application/vnd.kubernetes.protobuf")
        pods = _client(plane).request("GET", f"{plane.url}{POD.path}?resourceVersion=0", headers=headers)
        plane.stop_api_server()
        _put(plane, _as_protobuf(pods.data))
        del pods
        plane.start_api_server(timeout=900)
        _wait_for_cache(plane)
        yield plane


def download(plane: ControlPlane) -> float:
    """The baseline: the same lists in pages of 5,000, with nothing decoded."""
    http, began = _client(plane), time.perf_counter()
    for kind in KINDS.values():
        accept = f"application/json{';as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' * kind.metadata_only}"
        headers, token = _headers(plane, accept), ""
        while True:
            query = {"limit": "5000", "continue": token}
            data = http.request("GET", plane.url + kind.path, fields=query, headers=headers).data
            if not (more := re.search(rb'"continue":"([^"]+)"', data[:2000])):
                break
            token = more[1].decode()
    return time.perf_counter() - began


def _as_json(objects: Iterator[dict]) -> Iterator[tuple[str, bytes]]:
    for each in objects:
        meta = each["metadata"]
        yield _etcd_key(KINDS[each["kind"]], meta.get("namespace", ""), meta["name"]), msgspec.json.encode(each)


def _as_protobuf(pod_list: bytes) -> Iterator[tuple[str, bytes]]:
    [items] = _field(pod_list.removeprefix(_MAGIC), 2)
    for pod in _field(items, 2):
        [meta] = _field(pod, 1)
        [name], [namespace] = _field(meta, 1), _field(meta, 3)
        # Kubernetes' envelope is laid out as protobuf's Any is: the type, then the object.
        stored = any_pb2.Any(type_url=_POD_TYPE, value=pod).SerializeToString()
        yield _etcd_key(POD, namespace.decode(), name.decode()), _MAGIC + stored


def _field(message: bytes, number: int) -> list[bytes]:
    fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [each.data for each in fields if each.field_number == number]


def _etcd_key(kind: Kind, namespace: str, name: str) -> str:
    return "/".join(filter(None, ("/registry", "minions" if kind.name == "Node" else kind.resource, namespace, name)))


def _put(plane: ControlPlane, entries: Iterator[tuple[str, bytes]]) -> None:
    http = urllib3.PoolManager(timeout=120)
    while batch := list(islice(entries, 100)):
        puts = [
            {"request_put": {"key": b64encode(key.encode()).decode(), "value": b64encode(value).decode()}}
            for key, value in batch
        ]
        response = http.request("POST", f"{plane.etcd_url}/v3/kv/txn", body=msgspec.json.encode({"success": puts}))
        assert response.status == 200, response.data


def _wait_for_cache(plane: ControlPlane) -> None:
    """A watch is refused until the server's cache is full."""
    watch = f"{plane.url}{POD.path}?watch=true&timeoutSeconds=1&fieldSelector=metadata.name=none"
    headers = _headers(plane, "application/json")
    wait_until(lambda: _client(plane).request("GET", watch, headers=headers).status == 200, timeout=900, interval=2)


def _client(plane: ControlPlane) -> urllib3.PoolManager:
    return urllib3.PoolManager(ca_certs=str(plane.ca_file), timeout=120, retries=False)


def _headers(plane: ControlPlane, accept: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {plane.token}", "Accept": accept}
