"""A small Kubernetes client that shares no code with podfit's own."""

import json
from concurrent.futures import ThreadPoolExecutor

import urllib3

from tests.support.processes import wait_until

_THREADS = 6
_ADMISSION_READS = {"Namespace", "PriorityClass", "RuntimeClass", "CustomResourceDefinition"}


class ApiError(Exception):
    pass


class _AdmissionLagError(ApiError):
    """Admission reads priority classes from a cache that trails their creation."""


class KubeClient:
    def __init__(self, url, ca_file, token):
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}"}
        self._http = urllib3.PoolManager(maxsize=_THREADS, ca_certs=str(ca_file), retries=False, timeout=60)
        self._resources = {}
        self._uids = {}

    def request(self, method, path, body=None, content_type="application/json"):
        headers = {**self._headers, "Content-Type": content_type}
        content = {"body": body} if isinstance(body, str) else {"json": body}
        response = self._http.request(method, self.url + path, headers=headers, **content)
        if response.status >= 400:
            error = _AdmissionLagError if b"no PriorityClass with name" in response.data else ApiError
            raise error(f"{method} {path}: {response.status} {response.data.decode()}\n{json.dumps(body)}")
        return response.json() if "json" in response.headers.get("Content-Type", "") else response.data.decode()

    def get(self, path):
        return self.request("GET", path)

    def patch(self, path, body):
        """A JSON merge patch: lists are replaced whole, and None removes a field."""
        return self.request("PATCH", path, body, "application/merge-patch+json")

    def delete(self, path):
        return self.request("DELETE", path)

    def items(self, api_version, kind):
        """Every object of a kind, in all namespaces, with the type fields that raw list items lack."""
        listed = self.get(self._collection(api_version, kind))
        return [{"apiVersion": api_version, "kind": kind, **item} for item in listed["items"]]

    def path_of(self, obj):
        return f"{self._collection_of(obj)}/{obj['metadata']['name']}"

    def create(self, obj):
        """Creates the object as written, even the parts that a POST ignores.

        A status is set, a deletionTimestamp leaves it terminating, and an owner reference without a uid
        gets that of the object which was created under that name.
        """
        metadata = dict(obj["metadata"])
        terminating = metadata.pop("deletionTimestamp", None)
        namespace = metadata.get("namespace", "default")
        if owners := metadata.get("ownerReferences"):
            metadata["ownerReferences"] = [
                {**owner, "uid": owner.get("uid") or self._uids[owner["kind"], namespace, owner["name"]]}
                for owner in owners
            ]
        created = wait_until(
            lambda: self.request("POST", self._collection_of(obj), {**obj, "metadata": metadata}),
            "the priority class",
            timeout=10,
            ignoring=_AdmissionLagError,
        )
        self._uids[obj["kind"], namespace, created["metadata"]["name"]] = created["metadata"]["uid"]
        if obj.get("status") and obj["kind"] != "Node":
            created = self.patch(f"{self.path_of(created)}/status", {"status": obj["status"]})
        return self.delete(self.path_of(created)) if terminating else created

    def create_all(self, objects):
        """Creates the objects in parallel, but after those that they depend on."""
        objects = list(objects)
        independent = [obj for obj in objects if not _awaits_owner(obj)]
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(self.create, [obj for obj in independent if obj["kind"] in _ADMISSION_READS]))
            list(pool.map(self.create, [obj for obj in independent if obj["kind"] not in _ADMISSION_READS]))
        for obj in filter(_awaits_owner, objects):  # In order, since these may own one another.
            self.create(obj)

    def _collection_of(self, obj):
        return self._collection(obj["apiVersion"], obj["kind"], obj["metadata"].get("namespace", "default"))

    def _collection(self, api_version, kind, namespace=None):
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (api_version, kind) not in self._resources:
            served = self.get(root)["resources"]
            self._resources |= {(api_version, each["kind"]): each for each in served if "/" not in each["name"]}
        resource = self._resources[api_version, kind]
        scope = f"/namespaces/{namespace}" if namespace and resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"


def _awaits_owner(obj):
    return any("uid" not in owner for owner in obj["metadata"].get("ownerReferences", []))
