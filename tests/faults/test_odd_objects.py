"""Objects that the real API server accepts and podfit cannot read, through a list, a watch and Postgres."""

import json
import secrets

from scheduling.engine.indexes.unreadable import unreadable_objects
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import combined
from scheduling.store.snapshots.bodies import decode_delta
from tests.faults.staging import following
from tests.support import builders as b


def long_name():
    """Postgres compresses what it indexes, so only a name with no pattern is too long."""
    return secrets.token_hex(2000)


def stored_cluster(site):
    bodies = [row["body"] for row in site.rows("snapshot") if row["body"]]
    return Cluster().apply(combined(decode_delta(body) for body in bodies))


def stored_as_unreadable(site):
    return [each.name for each in unreadable_objects(stored_cluster(site))]


def test_collection_goes_on_and_a_repair_or_a_delete_clears_the_object(plane, edits, deploy):
    huge = plane.create(b.pod("huge", memory="1e1002"))
    plane.create(b.node("ancient", {"key": "a", "effect": "NoExecute", "timeAdded": "0000-01-01T00:00:00Z"}))
    site = deploy()
    following(site)
    assert stored_as_unreadable(site) == ["huge"]

    owned = b.pod("owned", on=edits.name, owner=f"Job/{long_name()}")
    owned["metadata"]["ownerReferences"][0]["uid"] = "1"
    plane.create(owned)
    deployment = plane.create(b.deployment("web", cpu="1e19"))
    site.wait_until(lambda: stored_as_unreadable(site) == ["huge", "owned", "web"])
    edits.add("NoExecute")
    edits.assert_all_stored(site)
    explained = site.podfit("explain", "huge", "-o", "json")
    assert json.loads(explained.stdout)["diagnoses"][0]["verdict"] == "unknown"
    assert "Pod default/huge cannot be read: 1e1002 of memory" in explained.stderr

    plane.patch(plane.path_of(owned), {"metadata": {"ownerReferences": None}})
    plane.delete(plane.path_of(huge))
    plane.delete(plane.path_of(deployment))
    site.wait_until(lambda: stored_as_unreadable(site) == [])
    assert (site.cluster()["error"], site.rows("gap")) == ("", [])


def test_a_dumps_long_names_are_stored(deploy, tmp_path):
    site, node, path = deploy(), long_name(), tmp_path / "dump.json"
    pool, key, namespace = long_name(), long_name(), long_name()
    for taints in ([], ["a=b:NoExecute", f"{key}:NoSchedule"]):
        pods = [b.pod(node, on=node, namespace=namespace), b.pod("web", on="n1", owner=f"{key}/{key}")]
        path.write_text(b.dump_text(b.node(node, *taints, pool=pool), b.node("n1", *taints), pods))
        result = site.podfit("snapshot", "--from", path, "--cluster", "long")
        assert result.returncode == 0, result.stderr
    assert [change for _, *change in site.changes("long")] == [["added", "a=b:NoExecute"]] * 2


def test_a_pod_nested_nearly_as_deep_as_the_api_server_allows_is_listed_and_watched(plane, deploy):
    def create(name):
        pod = b.pod(name)
        owner = {"manager": "deep", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
        pod["metadata"]["managedFields"] = [{**owner, "fieldsV1": "FIELDS"}]
        text = json.dumps(pod).replace('"FIELDS"', '{"f:a":' * 9000 + "{}" + "}" * 9000)
        plane.request("POST", "/api/v1/namespaces/default/pods", text)

    create("listed")
    site = deploy()
    following(site)
    create("watched")
    site.wait_until(lambda: {"default/listed", "default/watched"} <= stored_cluster(site).objects.pods.keys())
    assert (site.cluster()["error"], site.rows("gap")) == ("", [])
