import pytest

from scheduling.engine.history.steering import steering_change
from scheduling.models import Entry
from scheduling.store.history import timeline
from tests.scheduling.store.history.entries.reading import PAYMENTS, PCI, WEB, impacts, seconds, told, tolerations, web
from tests.support import builders as b

DEFAULTS = [f"node.kubernetes.io/{outage}:NoExecute:300" for outage in ("not-ready", "unreachable")]
UNREAD = dict.fromkeys(("Deployment", "ReplicaSet"), "forbidden")


def test_a_rollout_that_drops_a_toleration_is_one_entry_and_strands(store):
    store.list(PAYMENTS, web(PCI, revision=6))
    store.list(PAYMENTS, web(revision=7, pods_tolerate=[PCI]))
    store.list(PAYMENTS, web(revision=7, on=[None]))
    store.list(PAYMENTS, web(PCI, revision=8))
    assert told(store) == [f"revision 7 dropped the toleration {PCI}", f"revision 8 added the toleration {PCI}"]
    assert impacts(store) == [("template", "stranded", WEB, 2), ("template", "unblocked", WEB, 2)]
    assert tolerations(store) == [(WEB, "dedicated", 0, 60), (WEB, "dedicated", 180, None)]
    first = Entry.objects.earliest("at")
    assert (seconds(first.after), seconds(first.at)) == (0, 60)


def test_a_watched_change_has_its_own_time_and_gets_its_number_later(store):
    store.list(PAYMENTS, web(PCI, revision=6))
    dropped = [PAYMENTS, web(revision=6, pods_tolerate=[PCI])]
    store.watch(dropped, [dropped, b.pod("other")], after=20)
    assert told(store) == [f"the new template dropped the toleration {PCI}"]
    store.watch([PAYMENTS, web(revision=7, pods_tolerate=[PCI])])
    assert told(store) == [f"revision 7 dropped the toleration {PCI}"]
    assert (Entry.objects.get().after, seconds(Entry.objects.get().at)) == (None, 20)
    assert tolerations(store) == [(WEB, "dedicated", 0, 20)]


def test_of_several_unseen_revisions_none_is_singled_out(store):
    store.list(PAYMENTS, web(PCI, revision=6))
    store.list(PAYMENTS, web(PCI, revision=9, pool="gone"))
    assert told(store) == [f"one of revisions 7 to 9 changed it so that it selects {b.POOL}=gone"]


def test_tolerations_are_paired_by_key(store):
    store.list(PAYMENTS, web("a=1:NoSchedule", "b:NoExecute:60", "c"))
    store.list(PAYMENTS, web("d", "b:NoExecute:90", "a=2:NoSchedule"))
    changes = timeline.toleration_changes(store.stored, timeline.Selection(), None)
    assert [(each.change, each.toleration.key) for _, each in changes] == [
        *[("changed", "b"), ("changed", "a")],
        *[("removed", "c"), ("added", "d")],
    ]


def versioned(version, **more):
    made = b.deployment("web", topologySpreadConstraints=b.spread("web", matchLabelKeys=["version"]), **more)
    made["spec"]["template"]["metadata"]["labels"]["version"] = version
    return made


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b.deployment("web", PCI, "a"), b.deployment("web", "a", PCI, cpu="1")),
        (b.deployment("web", {"key": "a", "value": "1"}), b.deployment("web", "a=1")),
        (versioned("1"), versioned("2")),
        (
            b.deployment("web", affinity=b.node_affinity("a In 1,2", "b Exists")),
            b.deployment("web", affinity=b.node_affinity("b Exists", "a In 2,1")),
        ),
        (b.job("train", spec={"suspend": True}), b.job("train", PCI, pool="payments")),
        ([], b.deployment("web", PCI)),
    ],
)
def test_what_steers_no_differently_is_no_entry(store, before, after):
    store.list(PAYMENTS, before)
    store.list(PAYMENTS, after)
    assert told(store) == []


def rollout_pod(revision, *tolerated, age, on="payments-1"):
    replica_set = b.workload("ReplicaSet", f"api-{revision}", *tolerated, owner="Rollout/api")
    pod = b.pod(f"api-{revision}-x", *tolerated, *DEFAULTS, on=on, owner=f"ReplicaSet/api-{revision}", age=age)
    return [replica_set, pod]


def test_a_custom_kind_is_known_by_its_newest_pods(store):
    old, new = rollout_pod(1, PCI, age=b.DAY), rollout_pod(2, age=0, on=None)
    for pods in ([old], [old, new], [old, new, b.pod("other")], [old]):
        store.list(PAYMENTS, pods)
    key = "Rollout/default/api"
    assert told(store) == [
        f"the new template dropped the toleration {PCI}",
        f"the new template added the toleration {PCI}",
    ]
    assert impacts(store) == [("template", "stranded", key, 2), ("template", "unblocked", key, 2)]
    assert tolerations(store) == [(key, "dedicated", 0, 60), (key, "dedicated", 180, None)]


def test_pods_in_other_roles_are_no_change_but_all_have_rows(store):
    driver = b.pod("driver", "a", on="payments-1", owner="SparkApplication/etl", containers=[b.container("driver")])
    store.list(PAYMENTS, driver)
    store.list(PAYMENTS, driver, b.pod("executor", "b", on="payments-1", owner="SparkApplication/etl", age=0))
    assert told(store) == []
    assert [row[1:] for row in tolerations(store)] == [("a", 0, None), ("b", 60, None)]


def test_what_admission_adds_has_no_row(store):
    scheduling = {"tolerations": [b.toleration("sandbox")], "nodeSelector": {"sandbox": "true"}}
    sandbox = b.resource("node.k8s.io/v1", "RuntimeClass", "gvisor", handler="runsc", scheduling=scheduling)
    gpu = {"needs": {"nvidia.com/gpu": "1"}, "runtimeClassName": "gvisor", "selector": {"sandbox": "true"}}
    daemon = b.pod("agent", "node.kubernetes.io/disk-pressure:NoSchedule", on="payments-1", owner="DaemonSet/agent")
    store.list(PAYMENTS, sandbox, daemon, b.pod("app", PCI, owner="Custom/app"))
    added = [*DEFAULTS, "nvidia.com/gpu:NoSchedule", "sandbox"]
    store.list(PAYMENTS, sandbox, daemon, b.pod("app-2", PCI, *added, owner="Custom/app", age=0, **gpu))
    assert told(store) == []
    assert tolerations(store) == [("Custom/default/app", "dedicated", 0, None)]


def test_an_operators_workload_has_its_own_rows_and_is_in_its_owners_timeline(store):
    store.list(PAYMENTS, b.stateful_set("db", PCI, owner="Postgres/main"))
    store.list(PAYMENTS, b.stateful_set("db", owner="Postgres/main"))
    assert tolerations(store) == [("StatefulSet/default/db", "dedicated", 0, 60)]
    for key in ("StatefulSet/default/db", "Postgres/default/main"):
        assert timeline.entries(store.stored, timeline.Selection(workload=key), None).count() == 1


def test_only_a_job_that_lasts_keeps_its_rows(store):
    nightly = b.cron_job("nightly", PCI)
    brief = b.job("brief", PCI)
    brief["metadata"]["creationTimestamp"] = b.ago(0)
    store.list(PAYMENTS, nightly, b.job("long", PCI))
    store.list(PAYMENTS, b.with_pods(nightly, "payments-1"), b.job("long", PCI), brief)
    store.list(PAYMENTS, nightly)
    assert tolerations(store) == [
        ("CronJob/default/nightly", "dedicated", 0, None),
        ("Job/default/long", "dedicated", 0, 120),
    ]


def test_a_kind_that_cannot_be_read_for_a_while_is_no_change(store):
    idle, doomed = b.deployment("idle", PCI), b.deployment("doomed", PCI)
    deployment, replica_set, pod = web(PCI, pods_tolerate=[PCI, "injected"])
    store.list(PAYMENTS, deployment, replica_set, pod, idle, doomed)
    store.list(PAYMENTS, pod, unknown=UNREAD)
    store.list(PAYMENTS, pod, b.pod("other"), unknown=UNREAD)
    store.list(PAYMENTS, deployment, replica_set, pod, idle)
    assert told(store) == []
    assert tolerations(store) == [
        ("Deployment/default/doomed", "dedicated", 0, 180),
        ("Deployment/default/idle", "dedicated", 0, None),
        (WEB, "dedicated", 0, None),
    ]


def test_a_template_that_cannot_be_read_is_no_change(store):
    broken = b.deployment("web", PCI)
    broken["spec"]["template"]["spec"]["tolerations"] = "nonsense"
    for deployment in (b.deployment("web", PCI), broken, b.deployment("web", PCI)):
        store.list(PAYMENTS, deployment)
    assert (told(store), tolerations(store)) == ([], [(WEB, "dedicated", 0, None)])


def test_undoing_a_change_keeps_what_came_after_it():
    def shape(*tolerated, **more):
        return b.cluster(PAYMENTS, b.deployment("web", *tolerated, **more)).objects.controllers[WEB].template

    change = steering_change(shape("a", selector={"disk": "ssd"}), shape("b", selector={"disk": "hdd"}))
    later = shape("b", "c", selector={"disk": "hdd", "zone": "a"}, cpu="1")
    assert steering_change(change.undone(later), shape("c", "a", selector={"disk": "ssd", "zone": "a"})) is None
    assert change.undone(later).requests == later.requests


def test_where_controllers_are_never_read_a_workload_ends_with_its_pods(store):
    store.list(PAYMENTS, web(PCI)[2], unknown=UNREAD)
    store.list(PAYMENTS, unknown=UNREAD)
    assert tolerations(store) == [(WEB, "dedicated", 0, 60)]


def test_a_dump_of_one_namespace_ends_nothing_in_the_others(store):
    store.list(PAYMENTS, web(PCI), b.deployment("doomed", PCI, namespace="shop"))
    store.list(PAYMENTS, b.pod("app", namespace="shop"), partial_pods="only shop")
    assert tolerations(store) == [(WEB, "dedicated", 0, None), ("Deployment/shop/doomed", "dedicated", 0, 60)]


def test_another_kind_coming_into_sight_hides_no_change_of_pods(store):
    store.list(PAYMENTS, web(PCI)[2], unknown=UNREAD | {"Job": "not in the dump"})
    store.list(PAYMENTS, web()[2], b.job("first"), unknown=UNREAD)
    assert told(store) == [f"the new template dropped the toleration {PCI}"]


@pytest.mark.parametrize("partial_pods", ["", "the dump has no pods"])
def test_a_brief_job_leaves_no_row_though_undated_and_the_last_of_its_kind(store, partial_pods):
    job, others = b.job("brief", PCI), [PAYMENTS, b.deployment("web")]
    del job["metadata"]["creationTimestamp"]
    store.list(others, job, partial_pods=partial_pods)
    store.list(others, unknown={"Job": "not in the dump"}, partial_pods=partial_pods)
    assert tolerations(store) == []


def test_the_last_deployment_of_a_dump_ends_with_its_pods(store):
    store.list(PAYMENTS, web(PCI))
    store.list(PAYMENTS, unknown=UNREAD)
    assert tolerations(store) == [(WEB, "dedicated", 0, 60)]


def test_a_dump_with_no_pods_shows_that_a_deployment_has_gone(store):
    store.list(PAYMENTS, b.deployment("web", PCI), b.deployment("api"), partial_pods="the dump has no pods")
    store.list(PAYMENTS, b.deployment("api"), partial_pods="the dump has no pods")
    assert tolerations(store) == [(WEB, "dedicated", 0, 60)]
