import pytest

from scheduling.engine.diagnosis.document import Replicas, for_viewer
from scheduling.engine.release import diagnose_manifest
from tests.support import admission_builders as a
from tests.support import builders as b
from tests.support.questions import manifest, table

NODES = [b.node("n1", zone="a"), b.node("n2", zone="a"), b.node("n3", zone="b")]
PARALLEL = {"podManagementPolicy": "Parallel"}
URGENT = a.priority_class("urgent", 1000)


def judged(live, *written):
    return diagnose_manifest(b.cluster(NODES, live), manifest(*written)).diagnoses


def app(replicas, name="app", kind="Deployment", spec=None, image="app", **pod):
    workload = b.workload(kind, name, spec={"replicas": replicas, **(spec or {})}, **pod)
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return workload


def rolling(surge, unavailable, field="strategy"):
    return {field: {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}


def everywhere(workload):
    return b.with_pods(workload, "n1", "n2", "n3")


def db(replicas, spec=None, **more):
    return app(replicas, "db", "StatefulSet", spec, **more)


def with_disks(replicas, storage_class="local", spec=PARALLEL):
    claim = {"metadata": {"name": "data"}, "spec": b.claim("data", storageClassName=storage_class)["spec"]}
    return db(replicas, {"volumeClaimTemplates": [claim], **spec})


def disks(*hosts, mode="WaitForFirstConsumer"):
    volumes = [
        b.volume(f"on-{host}", f"{b.HOST} In {host}", phase="Available", storageClassName="local") for host in hosts
    ]
    return [b.storage_class("local", "kubernetes.io/no-provisioner", mode), *volumes]


FULL = everywhere(app(3, cpu="3"))
FULL_OF_DB = everywhere(db(3, cpu="3"))
AGENT = everywhere(b.daemon_set("agent", port=9100))
BY_REVISION = b.spread("app", b.HOST, matchLabelKeys=["pod-template-hash"])
PLACED = {
    "replicas fill the room": ([], [app(20, cpu="1")], [12]),
    "a full zone holds the other back": ([], [app(20, cpu="1", topologySpreadConstraints=b.spread("app"))], [9]),
    "affinity keeps them on one node": ([], [app(6, cpu="1", affinity=b.near("app"))], [4]),
    "its friend comes later in the file": ([], [app(2, affinity=b.near("db")), db(1)], [2, 1]),
    "a Job runs no more than it must complete": ([], [b.job("j", spec={"parallelism": 9, "completions": 2})], [2]),
    "a Job's pods have its name as a label": (
        [],
        [
            b.job(
                "j",
                spec={"parallelism": 5},
                affinity=b.apart_from("j", labelSelector={"matchLabels": {"job-name": "j"}}),
            )
        ],
        [3],
    ),
    "CronJobs take no room from each other": ([], [b.cron_job(name, cpu="4") for name in "abcd"], [1, 1, 1, 1]),
    "but need some beside the rest": ([], [b.cron_job("a", cpu="4"), app(3, cpu="1", port=80)], [0, 3]),
    "a new image needs room to surge": (FULL, [app(3, cpu="3", image="app:2")], [0]),
    "or leave to go first": (FULL, [app(3, cpu="3", image="app:2", spec=rolling(0, 1))], [3]),
    "an unchanged template only scales": (FULL, [app(4, cpu="3")], [3]),
    "scaling down makes room": (FULL, [db(2, cpu="3"), app(1, cpu="3")], [2, 1]),
    "a paused Deployment keeps its pods": (FULL, [app(3, cpu="2", spec={"paused": True})], [3]),
    "a spread by revision counts no old pod": (
        b.with_pods(app(3), "n1", "n1", "n1") + [b.pod(f"big-{host}", on=host, cpu="4") for host in ("n2", "n3")],
        [app(3, cpu="1", topologySpreadConstraints=BY_REVISION)],
        [1],
    ),
    "a StatefulSet replaces its pods in place": (FULL_OF_DB, [db(3, cpu="4")], [3]),
    "and stops at the first that fails": (FULL_OF_DB, [db(3, cpu="5")], [0]),
    "its partition keeps the lower ones": (
        FULL_OF_DB,
        [db(3, {"updateStrategy": {"rollingUpdate": {"partition": 2}}}, cpu="5")],
        [2],
    ),
    "each replica needs a volume": (disks("n1", "n2"), [with_disks(3)], [2]),
    "also where they bind at once": (disks("n1", "n2", mode="Immediate"), [with_disks(3)], [2]),
    "which the manifest may bring": ([], [*disks("n1", "n2", "n3"), with_disks(3)], [3]),
    "a claim that exists is reused": (
        [disks("n1"), b.claim("data-db-1", "old"), b.volume("old")],
        [with_disks(2)],
        [2],
    ),
    "a class that is nowhere gives none": (disks("n1"), [with_disks(1, "fast")], [0]),
    "claims count against a quota": (
        [disks("n1", "n2", "n3"), a.quota("team", {"persistentvolumeclaims": "2"})],
        [with_disks(3)],
        [2],
    ),
    "a DaemonSet needs room on each node": ([b.pod("big", on="n2", cpu="4")], [b.daemon_set("agent", cpu="1")], [2]),
    "its old pod goes first": (AGENT, [b.daemon_set("agent", port=9100, cpu="1")], [3]),
    "unless it surges": (AGENT, [b.daemon_set("agent", port=9100, cpu="1", spec=rolling(1, 0, "updateStrategy"))], [0]),
    "a pod that waits takes the room that is freed": (
        [FULL, b.pod("waiting", cpu="3")],
        [app(3, cpu="3", image="app:2", spec={"strategy": {"type": "Recreate"}})],
        [2],
    ),
    "the later of two namesakes overwrites the other": ([], [app(3, cpu="4"), app(3, cpu="3")], [3, 3]),
    "a million are counted": ([], [app(1_000_000, cpu="10m")], [330]),
}


@pytest.mark.parametrize(("live", "written", "placed"), **table(PLACED))
def test_how_many_are_placed(live, written, placed):
    assert [each.replicas.ready for each in judged(live, *written)] == placed


def test_a_shortfall_has_its_figures_and_its_cause():
    [diagnosis] = judged([], app(20, cpu="1"))
    assert (diagnosis.placed, diagnosis.headline) == ("12 of 20 placed", "12 of 20 placed. 8 would stay Pending.")
    assert (diagnosis.verdict, diagnosis.fits, diagnosis.replicas_left_over) == ("fits", ["n1", "n2", "n3"], 8)
    assert (diagnosis.cause.rule, diagnosis.replicas) == ("NodeResourcesFit", Replicas(20, 12, 8, 0))
    assert diagnosis.fixes


@pytest.mark.parametrize(("spec", "pending"), [({}, 1), (PARALLEL, 997)])
def test_a_stateful_set_in_order_makes_no_pod_after_one_that_waits(spec, pending):
    [diagnosis] = judged([], db(1000, spec, cpu="4"))
    assert diagnosis.replicas == Replicas(1000, 3, pending, 997 - pending)


def test_two_that_compete_do_not_both_fit():
    first, second = judged([], app(8, "first", cpu="1"), app(8, "second", cpu="1"))
    assert (first.verdict, first.replicas_left_over, second.replicas_left_over) == ("unknown", 0, 4)
    assert second.cause.text.startswith("The manifest's own Deployment default/first took the room.")
    assert all("one possible end" in each.headline for each in (first, second))


def test_two_with_room_to_spare_are_not_hedged():
    for diagnosis in judged([], app(3, "first", cpu="1"), app(3, "second", cpu="1")):
        assert (diagnosis.verdict, diagnosis.headline) == ("fits", "3 of 3 placed. 3 of 3 nodes fit.")


def test_a_stalled_rollout_says_where_another_strategy_is_not_enough():
    [enough], [too_many] = (judged(FULL, app(replicas, cpu="2")) for replicas in (6, 7))
    assert not any("strategy" in note for note in enough.notes)
    assert "with its old pods gone first, only 6 would be placed" in too_many.notes[0]


def test_the_first_pod_has_its_ranking():
    [diagnosis] = judged([b.pod(f"on-{host}", on=host, cpu="2") for host in ("n1", "n2")], app(2, cpu="1"))
    assert (diagnosis.ranking[0].node, "n3" in diagnosis.landing) == ("n3", True)


def test_a_workload_that_waits_for_the_quota_may_take_what_a_rollout_frees():
    live = [FULL_OF_DB, a.quota("team", {"pods": "3"})]
    [alone], [raced] = (judged(live + others, db(3, cpu="2")) for others in ([], [app(2, "starved")]))
    assert (alone.verdict, raced.verdict, "one possible end" in raced.headline) == ("fits", "unknown", True)


def test_an_exact_fit_is_called_tight():
    [diagnosis] = judged([], app(12, cpu="1"))
    assert (diagnosis.verdict, "tight fit" in diagnosis.notes[0]) == ("fits", True)


def test_many_replicas_are_counted_to_the_last():
    nodes = b.nodes("w", 9, cpu="7")
    counts = [
        diagnose_manifest(b.cluster(nodes), manifest(app(replicas, cpu="70m"))).diagnoses[0].placed
        for replicas in (899, 900, 901)
    ]
    assert counts == ["899 of 899 placed", "900 of 900 placed", "900 of 901 placed"]


def test_pods_that_stay_are_no_failure_although_they_could_not_come_back():
    stranded = app(3, pool="gone")
    [diagnosis] = judged(everywhere(stranded), stranded)
    assert (diagnosis.verdict, diagnosis.placed, diagnosis.cause.rule) == ("unknown", "3 of 3 placed", "NodeAffinity")


def test_preemption_names_the_victims_of_every_replica():
    batch = everywhere(app(3, "batch", cpu="3", namespace="jobs"))
    [diagnosis] = judged([batch, URGENT], app(2, cpu="2", port=80, priorityClassName="urgent"))
    assert (diagnosis.placed, diagnosis.resolves_by, diagnosis.replicas_left_over) == ("2 of 2 placed", "preemption", 0)
    assert [victim.fate for victim in diagnosis.preemption.fates] == ["pending", "pending"]
    assert "batch" not in str(for_viewer(diagnosis, lambda namespace: namespace == "default"))


def test_preemption_that_is_not_enough_resolves_nothing():
    batch = everywhere(app(3, "batch", cpu="3"))
    [diagnosis] = judged([batch, URGENT], app(4, cpu="3", priorityClassName="urgent"))
    assert (diagnosis.replicas_left_over, diagnosis.resolves_by, diagnosis.preemption.victim_count) == (1, None, 3)


def test_pods_that_are_pending_already_go_first():
    waiting = b.with_pods(app(2, "waiting", cpu="3"), None, None)
    [diagnosis] = judged(waiting, app(2, cpu="3"))
    assert (diagnosis.placed, diagnosis.cause.text.startswith("Pods that are Pending already")) == (
        "1 of 2 placed",
        True,
    )


def test_so_does_one_that_only_waited_for_the_release():
    follower = b.pod("follower", cpu="3", affinity=b.near("app"))
    [diagnosis] = judged([follower], app(12, cpu="1"))
    assert diagnosis.is_short_of_pods


def test_an_end_that_may_leave_a_pod_waiting_fails_even_in_a_large_release():
    live = b.cluster(b.nodes("plain", 20, cpu="10"), b.nodes("ssd", 20, cpu="10"))
    picky, easy = app(150, "picky", cpu="1", pool="ssd"), app(2000, "easy", cpu="100m")
    first, _ = diagnose_manifest(live, manifest(picky, easy)).diagnoses
    assert (first.placed, first.verdict, first.is_short_of_pods) == ("150 of 150 placed", "unknown", True)


def test_spare_nodes_prove_nothing_where_one_pod_closes_a_zone():
    live = b.cluster(b.nodes("a", 9, zone="a"), b.nodes("b", 9, zone="b"))
    written = manifest(app(1, "shy", affinity=b.apart_from("many", b.ZONE)), app(2, "many"))
    assert diagnose_manifest(live, written).diagnoses[0].replicas_at_risk == 1


def test_replicas_that_were_not_tried_do_not_pass(monkeypatch):
    monkeypatch.setattr("scheduling.engine.release.running.MOST_FOLLOWED", 10)
    [diagnosis] = judged([], app(30))
    assert (diagnosis.placed, diagnosis.replicas_at_risk) == ("At least 10 of 30 placed", 20)


def autoscaler(fewest, most=50, name="app"):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": name}, "minReplicas": fewest, "maxReplicas": most}
    return b.resource("autoscaling/v2", "HorizontalPodAutoscaler", name, spec=spec)


KEDA = b.resource(
    "keda.sh/v1alpha1", "ScaledObject", "s", spec={"scaleTargetRef": {"name": "app"}, "minReplicaCount": 7}
)


@pytest.mark.parametrize(
    ("replicas", "scaler", "wanted"),
    [(None, autoscaler(20), 20), (2, autoscaler(5), 5), (9, autoscaler(1, 4), 4), (0, autoscaler(5), 0), (1, KEDA, 7)],
)
def test_an_autoscaler_overrules_the_replicas(replicas, scaler, wanted):
    assert judged([], scaler, app(replicas, cpu="1"))[0].replicas.wanted == wanted


def test_an_autoscaler_of_a_workload_outside_the_manifest_is_named_as_unjudged():
    assert [each.may_make_pods for each in manifest(app(1), autoscaler(5, name="other")).skipped] == [True]


@pytest.mark.parametrize(("gate", "old_pods_left"), [({}, 2), ({"maxUnavailable": 1}, 1)])
def test_a_stateful_sets_max_unavailable_counts_where_the_cluster_honours_it(gate, old_pods_left):
    live = everywhere(db(3, {"updateStrategy": {"rollingUpdate": gate}}, cpu="3"))
    [diagnosis] = judged(live, db(3, {"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}}, cpu="5"))
    assert diagnosis.old_pods_left == old_pods_left


def hook(when, annotation="helm.sh/hook", **pod):
    return b.job("migrate", annotations={annotation: when}, **pod)


HOOKS = {
    "it ends before the release": ([], hook("pre-install,pre-upgrade", cpu="3"), "fits"),
    "as Argo CD's does": ([], hook("PreSync", "argocd.argoproj.io/hook", cpu="3"), "fits"),
    "so the old pods are still in its way": (FULL, hook("pre-upgrade", cpu="3"), "blocked"),
    "a later one finds the new pods there": ([], hook("post-upgrade", cpu="3"), "blocked"),
    "also if it runs at both times": ([], hook("pre-upgrade, post-upgrade", cpu="3"), "blocked"),
    "a test is no part of the release": ([], hook("test", cpu="3"), "unknown"),
}


@pytest.mark.parametrize(("live", "job", "verdict"), **table(HOOKS))
def test_a_hook_takes_no_room_from_the_release(live, job, verdict):
    of_hook, of_app = judged(live, job, app(3, cpu="2", port=80, spec={"strategy": {"type": "Recreate"}}))
    assert (of_hook.verdict, of_hook.is_short_of_pods, of_app.verdict) == (verdict, verdict == "blocked", "fits")


def test_no_replicas_that_fit_no_node_are_a_caution():
    [diagnosis] = judged([], app(0, pool="none"))
    assert (diagnosis.verdict, diagnosis.is_short_of_pods, diagnosis.cause.rule) == ("unknown", False, "NodeAffinity")


def test_a_cron_job_is_told_what_is_in_its_way():
    nightly = b.cron_job("nightly", cpu="3")
    waits, _ = judged([], nightly, b.job("once", cpu="3", spec={"parallelism": 3}))
    assert (waits.verdict, "must wait for the manifest's own Job default/once" in waits.headline) == ("unknown", True)
    blocked, _ = judged([], nightly, app(3, cpu="3"))
    assert blocked.cause.text.startswith("The manifest's own Deployment default/app took the room.")


def test_a_claim_template_is_edited_and_not_recreated():
    [diagnosis] = judged([b.storage_class("fast")], with_disks(1, "fats"))
    assert diagnosis.fixes[0].text == "Set storageClassName to fast where the manifest asks for claim data-db-0."


def test_preemption_by_a_later_replica_fails_the_gate_too():
    batch = b.with_pods(app(1, "batch", cpu="3"), "n1")
    [diagnosis] = judged([batch, URGENT], app(3, cpu="3", priorityClassName="urgent"))
    assert (diagnosis.is_short_of_pods, diagnosis.preemption.victims) == (True, ["default/batch-0"])
