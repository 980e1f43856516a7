"""A real policy quotes a pod's environment and command in its refusal, which a follower lists and then watches."""

import msgspec

from scheduling.store.snapshots.bodies import decode_delta
from tests.faults.staging import following
from tests.support import builders as b
from tests.support.policies import SECRET, WITH_SECRETS, echoing_policy, is_refused
from tests.support.processes import wait_until


def stored_deltas(site):
    return [decode_delta(row["body"]) for row in site.rows("snapshot") if row["body"]]


def stored_refusals(site):
    """The names of what is stored as refused by the policy."""
    refused = set()
    for delta in stored_deltas(site):
        refused |= {
            each.name for each in delta.put.controllers.values() if each.refusal and each.refusal.name == "echo"
        }
        refused |= {each.subject for each in delta.put.events.values() if each.refusal and each.refusal.name == "echo"}
    return refused


def test_neither_reaches_the_store_a_log_or_a_diagnosis(plane, deploy):
    plane.create_all([b.node("n1"), b.namespace("policy"), *echoing_policy()])
    wait_until(lambda: is_refused(plane, b.pod("probe", namespace="policy")), "the policy")
    plane.start_controllers(["deployment", "replicaset", "statefulset"])
    plane.create(b.deployment("listed", namespace="policy", containers=[WITH_SECRETS]))
    wait_until(lambda: f"{SECRET}-env {SECRET}-command" in b.dump_text(plane.items("v1", "Event")), "the refusal")
    site = deploy(REDIS_URL="")
    follower = following(site)
    plane.create(b.stateful_set("watched", namespace="policy", containers=[WITH_SECRETS]))
    site.wait_until(lambda: {"listed", "policy/watched"} <= stored_refusals(site), "both refusals")
    site.wait_until(lambda: not site.cluster()["unprocessed_since"], "their audit")
    explained = site.podfit("explain", "-n", "policy", "deployment/listed", "-o", "json")
    assert "ValidatingAdmissionPolicy echo" in explained.stdout

    tables = site.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [site.query(f"SELECT * FROM {table['tablename']}") for table in tables]
    kept = [msgspec.json.encode(stored_deltas(site)).decode(), repr(rows), follower.output, repr(explained)]
    assert [SECRET in text for text in kept] == [False] * 4
