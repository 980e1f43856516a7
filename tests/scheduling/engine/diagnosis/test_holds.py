import pytest

from tests.scheduling.engine.diagnosis.test_unmade_pods import ask
from tests.support import builders as b
from tests.support.questions import explain, table

SUSPENDED = {"suspend": True, "parallelism": 2}
IN_QUEUE = {"kueue.x-k8s.io/queue-name": "team"}
UNREAD = dict.fromkeys(("Workload", "LocalQueue", "ClusterQueue"), "the dump has none")
SPOT = "spot=true:NoSchedule"
SPOT_NODE = b.node("spot-1", SPOT, labels={"kind": "spot"})
FULL = "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor spot, 2 more needed"


def kueue(kind, name, namespace=None, owner=None, version="v1beta2", **body):
    return b.resource(f"kueue.x-k8s.io/{version}", kind, name, namespace, owner=owner, **body)


def flavor(name, *taints, version="v1beta2", **spec):
    spec = {"nodeLabels": {"kind": name}, "nodeTaints": [b.taint(each) for each in taints], **spec}
    return kueue("ResourceFlavor", name, version=version, spec=spec)


def queues(*flavors, version="v1beta2", **spec):
    group = {"coveredResources": ["cpu"], "flavors": [{"name": name} for name in flavors]}
    return [
        kueue("LocalQueue", "team", "default", version=version, spec={"clusterQueue": "shared"}),
        kueue("ClusterQueue", "shared", version=version, spec={"resourceGroups": [group], **spec}),
    ]


def entry(message=FULL, reason="Pending", owner="Job/app", version="v1beta2", **spec):
    status = {"conditions": [{"type": "QuotaReserved", "status": "False", "reason": reason, "message": message}]}
    return kueue("Workload", "app-1a", "default", owner, version, spec={"queueName": "team", **spec}, status=status)


def queued(*tolerations, cpu="1", **more):
    return b.job("app", *tolerations, labels=IN_QUEUE, spec=SUSPENDED, cpu=cpu, **more)


NEVER = {
    "a flavor's taint": ([queued(), queues("spot"), flavor("spot", SPOT)], f"does not tolerate {SPOT}"),
    "a flavor's labels": ([queued(selector={"kind": "gpu"}), queues("spot"), flavor("spot")], "contradicts"),
    "no such queue": ([queued()], "has no LocalQueue team"),
    "no ClusterQueue": ([queued(), queues("spot")[0]], "ClusterQueue shared, which does not exist"),
    "no such flavor": ([queued(), queues("spot")], "no ResourceFlavor spot"),
    "a stopped queue": ([queued(), queues("spot", stopPolicy="Hold"), flavor("spot")], "shared is stopped"),
    "deactivated": ([queued(), queues("spot"), flavor("spot"), entry(active=False)], "is deactivated"),
    "larger than the queue": (
        [queued(), queues("spot"), flavor("spot"), entry("insufficient quota, request > maximum capacity (9 > 4)")],
        "maximum capacity (9 > 4)",
    ),
}


@pytest.mark.parametrize(("objects", "words"), **table(NEVER))
def test_a_job_that_kueue_can_never_admit_is_blocked(objects, words):
    [diagnosis], assessment = ask(objects)
    assert (diagnosis.verdict, diagnosis.state) == ("blocked", "suspended")
    assert diagnosis.headline == "Suspended, and held by Kueue, which cannot admit it."
    assert words in diagnosis.cause.text
    assert diagnosis.fixes
    assert [stuck.cause for stuck in assessment.stuck] == [diagnosis.cause]


WAITING = {
    "it tolerates the flavor": [queued(SPOT), queues("spot"), flavor("spot", SPOT)],
    "the flavor tolerates for it": [queued(), queues("spot"), flavor("spot", SPOT, tolerations=[b.toleration(SPOT)])],
    "another flavor takes it": [queued(), queues("spot", "plain"), flavor("spot", SPOT), flavor("plain")],
    "the taint is soft": [queued(), queues("spot"), flavor("spot", "spot=true:PreferNoSchedule")],
    "no node has room": [queued(SPOT, cpu="64"), queues("spot"), flavor("spot", SPOT)],
}


@pytest.mark.parametrize("objects", **table(WAITING))
def test_a_job_that_waits_its_turn_is_not_blocked(objects):
    [diagnosis], assessment = ask(objects, SPOT_NODE, entry(f"{FULL}, untolerated taint in flavor other"))
    assert (diagnosis.verdict, diagnosis.state, diagnosis.replicas.missing) == ("unknown", "suspended", 2)
    assert diagnosis.cause.text.startswith(f"It waits its turn in queue team. Kueue says: {FULL}")
    assert (assessment.stuck, assessment.suspended, assessment.short) == ([], {"default": 1}, {})


def test_flavors_alone_give_the_toleration_to_add():
    [diagnosis], _ = ask(queued("own"), flavor("spot", SPOT), SPOT_NODE, unknown=UNREAD)
    [fix] = diagnosis.fixes
    assert (diagnosis.cause.taint, fix.checked, fix.opens) == (SPOT, True, ["spot-1"])
    assert all(words in fix.commands[0] for words in ("patch job app", '"key":"own"', '"key":"spot"'))


def test_the_workload_alone_gives_the_toleration_to_add():
    said = entry("couldn't assign flavors to pod set main: untolerated taint {spot true NoSchedule <nil>} in flavor a")
    [diagnosis], _ = ask(queued(), said, unknown={"LocalQueue": "the dump has none"})
    assert (diagnosis.verdict, diagnosis.fixes[0].text) == ("blocked", f"Add a toleration for {SPOT}.")


def test_with_none_of_kueues_kinds_read_it_claims_no_more_than_the_label():
    [diagnosis], _ = ask(queued(), unknown=UNREAD)
    assert (diagnosis.verdict, diagnosis.fixes) == ("unknown", [])
    assert "were not read: the dump has none" in diagnosis.cause.text


@pytest.mark.parametrize(
    ("objects", "headline", "resumes"),
    [
        ([b.job("app", spec=SUSPENDED)], "Suspended. Once it is released, 1 of 1 node fits.", True),
        ([b.job("app", spec=SUSPENDED | {"managedBy": "a.io/b"})], "Suspended, and held by a.io/b.", False),
        ([b.job("app", spec=SUSPENDED, owner="JobSet/all")], "Suspended, and held by JobSet all.", False),
        ([b.cron_job("app", spec={"suspend": True})], "Suspended.", True),
        ([b.cron_job("app"), b.job("app-1", owner="CronJob/app", spec=SUSPENDED)], "Suspended.", True),
    ],
)
def test_it_says_who_holds_it_and_resumes_only_what_nobody_does(objects, headline, resumes):
    [diagnosis], _ = ask(objects)
    assert (diagnosis.state, diagnosis.verdict) == ("suspended", "unknown")
    assert diagnosis.headline.startswith(headline)
    assert any('"suspend":false' in fix.commands[0] for fix in diagnosis.fixes) == resumes


@pytest.mark.parametrize(
    ("tolerations", "verdict", "fits"), [([], "blocked", []), ([b.toleration(SPOT)], "unknown", ["spot-1"])]
)
def test_a_pod_behind_kueues_gate_is_judged_with_its_flavor(tolerations, verdict, fits):
    gated = b.pod("app", cpu="1", labels=IN_QUEUE, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    of_kueue = [queues("spot"), flavor("spot", SPOT, tolerations=tolerations), entry(owner="Pod/app")]
    of_kueue[-1]["metadata"]["ownerReferences"][0] |= {"apiVersion": "v1", "controller": False}
    diagnosis = explain(b.node("n1"), SPOT_NODE, gated, of_kueue)
    assert (diagnosis.state, diagnosis.verdict, diagnosis.fits) == ("gated", verdict, fits)
    assert diagnosis.headline.startswith("Gated, and held by Kueue")
    assert ("waits its turn" in diagnosis.cause.text) == (verdict == "unknown")


def test_resuming_does_not_lead_where_no_node_could_take_the_job():
    [diagnosis], _ = ask(b.job("app", spec=SUSPENDED, selector={"kind": "spot"}), SPOT_NODE)
    assert (diagnosis.verdict, diagnosis.state, diagnosis.cause.taint) == ("blocked", "suspended", SPOT)
    assert '"suspend":false' in diagnosis.fixes[-1].commands[0]
