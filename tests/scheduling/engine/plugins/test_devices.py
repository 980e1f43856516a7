"""DynamicResources: what it says, and what the differential test's one version of Kubernetes cannot show."""

import pytest
from msgspec.structs import replace

from scheduling.engine.audit.finding import Clock
from scheduling.engine.audit.nodes import unguarded_pool
from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.diagnosis.document import for_viewer
from scheduling.engine.indexes.devices import selecting
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.workloads.differences import differences
from scheduling.engine.workloads.grouping import workloads
from scheduling.store import codec
from scheduling.store.snapshots.bodies import encode_delta
from tests.support import builders as b
from tests.support import devices as d
from tests.support.devices import ATTRIBUTES
from tests.support.questions import explain, reasons, table

NODES = [b.node("cpu"), b.node("gpu"), d.device_class()]
APP = b.pod("app", **d.using("c"))
TWO = d.resource_slice("gpu", d.device("gpu-0", model="small", numa=0), d.device("gpu-1", model="small", numa=1))
RESERVED = "example.com/reserved=ml:NoSchedule"
HOLDER = [b.pod("train", on="gpu", namespace="ml"), d.holding("train", "gpu", "gpu-0", "gpu-1", namespace="ml")]
HALF = d.resource_slice("gpu", d.device("gpu-0"), of=2)
PARTITION = {"consumesCounters": [{"counterSet": "whole"}]}

CAUSES = {
    "no such class": (
        [TWO, d.claim("c", d.ask(of="gpus"))],
        "device class gpus, which does not exist (was gpu meant?)",
    ),
    "no such claim": ([TWO], "Claim c does not exist."),
    "no slice": ([d.claim("c")], "no ResourceSlice offers any device"),
    "a selector misses": (
        [TWO, d.claim("c", d.ask(f"{ATTRIBUTES}.numa == 0", f"{ATTRIBUTES}.model == 'big'"))],
        f"meets the selector of claim c, {ATTRIBUTES}.model == 'big'.",
    ),
    "too few": ([TWO, d.claim("c", d.ask(count=3))], "needs 3 devices, and a node here has only 2"),
    "a constraint": ([TWO, d.claim("c", d.ask(count=2), same="numa")], "with the same gpu.example.com/numa"),
    "held": ([TWO, d.claim("c"), HOLDER], "all 2 devices that suit claim c are held by other claims (ml/train)."),
    "tainted": ([d.gpus("gpu", 1, RESERVED), d.claim("c")], f"is tainted {RESERVED}, and no toleration of the claim"),
    "tainted by a rule": ([TWO, d.taint_rule("r", RESERVED, pool="gpu"), d.claim("c")], f"is tainted {RESERVED}"),
    "a near miss": (
        [d.gpus("gpu", 1, RESERVED), d.claim("c", d.ask(tolerating=["example.com/reserved=ML"]))],
        "the claim tolerates example.com/reserved=ML: the value differs in case.",
    ),
    "a selector's error": ([TWO, d.claim("c", d.ask(f"{ATTRIBUTES}.link"))], "fails on a device (no such key: link)"),
    "too many consumers": (
        [TWO, d.allocated(d.claim("c"), "gpu", "gpu-0", to=map(str, range(256)))],
        "already has 256 consumers",
    ),
}


@pytest.mark.parametrize(("objects", "words"), **table(CAUSES))
def test_the_cause_says_why(objects, words):
    diagnosis = explain(NODES, APP, objects)

    assert (diagnosis.verdict, diagnosis.cause.rule) == ("blocked", "DynamicResources")
    assert words in diagnosis.cause.text
    assert diagnosis.fixes


def test_a_toleration_on_the_pod_is_pointed_out():
    diagnosis = explain(NODES, d.gpus("gpu", 1, RESERVED), d.claim("c"), b.pod("app", RESERVED, **d.using("c")))

    assert "it belongs on the claim" in diagnosis.cause.text
    assert (diagnosis.cause.taint, diagnosis.cause.device_taint) == (None, RESERVED)


def test_the_nodes_with_its_devices_are_the_ones_that_it_was_meant_for():
    nodes = [b.nodes("cpu", 5), b.node("gpu", "dedicated=gpu:NoSchedule")]

    diagnosis = explain(nodes, d.device_class(), TWO, d.claim("c"), APP)

    assert diagnosis.cause.taint == "dedicated=gpu:NoSchedule"
    assert diagnosis.fixes[0].opens == ["gpu"]


def test_a_viewer_is_not_told_who_holds_devices_in_another_namespace():
    cluster = b.cluster(NODES, APP, TWO, d.claim("c"), HOLDER)
    [diagnosis] = diagnose_pods(cluster, [cluster.objects.pods["default/app"]], b.NOW)

    seen = for_viewer(diagnosis, lambda namespace: namespace == "default")

    assert "1 pod outside your namespaces" in seen.cause.text
    assert "train" not in repr(seen)


def test_preemption_frees_no_device():
    diagnosis = explain(NODES, TWO, d.claim("c"), HOLDER, b.pod("app", priority=1000, **d.using("c")))

    assert (diagnosis.verdict, diagnosis.preemption) == ("blocked", None)


FITS = {
    "an incomplete pool serves in 1.34": ("v1.34.3", [HALF, d.claim("c")], ["gpu"]),
    "and not from 1.35": ("v1.35.0", [HALF, d.claim("c")], []),
    "a taint with the effect None": ("v1.36.0", [d.gpus("gpu", 1, "note:None"), d.claim("c")], ["gpu"]),
    "admin access holds nothing": (
        "v1.36.0",
        [d.gpus("gpu", 1), d.allocated(d.claim("watch"), "gpu", "gpu-0", adminAccess=True), d.claim("c")],
        ["gpu"],
    ),
    "1.34 takes one device for All as a later alternative": (
        "v1.34.3",
        [d.gpus("gpu", 2), d.claim("c", [d.ask("false"), d.ask(count="All")], d.ask())],
        ["gpu"],
    ),
    "1.36 takes them all": (
        "v1.36.0",
        [d.gpus("gpu", 2), d.claim("c", [d.ask("false"), d.ask(count="All")], d.ask())],
        [],
    ),
    "distinct attributes": (
        "v1.36.0",
        [
            TWO,
            d.gpus("cpu", 2, numa=0),
            d.claim("c", d.ask(count=2), constraints=[{"distinctAttribute": f"{d.DRIVER}/numa"}]),
        ],
        ["gpu"],
    ),
    "twenty of nineteen, at once": ("v1.36.0", [d.gpus("gpu", 19), d.claim("c", d.ask(count=20))], []),
}


@pytest.mark.parametrize(("version", "objects", "fits"), **table(FITS))
def test_where_it_fits(version, objects, fits):
    diagnosis = explain(NODES, APP, objects, version=version)

    assert (diagnosis.fits, diagnosis.unchecked) == (fits, [])


UNKNOWN = {
    "slices unread": ([d.claim("c")], {"unknown": {"ResourceSlice": "the dump has none"}}),
    "claims unread": ([TWO], {"unknown": {"ResourceClaim": "the dump has none"}}),
    "rules forbidden": ([TWO, d.claim("c")], {"unknown": {"DeviceTaintRule": "podfit is not allowed to list them"}}),
    "a function that podfit lacks": ([TWO, d.claim("c", d.ask("isURL('x')"))], {}),
    "a partitionable device": ([d.resource_slice("gpu", d.device("half", more=PARTITION)), d.claim("c")], {}),
    "shared capacity": ([TWO, d.claim("c", d.ask(capacity={"requests": {"memory": "1Gi"}}))], {}),
    "an unreadable claim may hold anything": ([TWO, d.claim("c"), {**d.claim("odd"), "status": 3}], {}),
}


@pytest.mark.parametrize(("objects", "facts"), **table(UNKNOWN))
def test_what_is_not_known_is_never_a_fit(objects, facts):
    diagnosis = explain(NODES, APP, objects, **facts)

    assert (diagnosis.verdict, diagnosis.fits, diagnosis.fitting) == ("unknown", [], [])
    assert [each.rule for each in diagnosis.unchecked] == ["DynamicResources"]


def test_what_is_left_out_touches_only_the_nodes_and_pods_that_meet_it():
    partitioned = d.resource_slice("cpu", d.device("half", model="mig", more=PARTITION))

    beside = explain(NODES, APP, TWO, partitioned, d.claim("c"))
    apart = explain(NODES, APP, partitioned, d.claim("c", d.ask(f"{ATTRIBUTES}.model == 'big'")))

    assert (beside.verdict, beside.fits) == ("fits", ["gpu"])
    assert "partitionable devices" in reasons(beside)["cpu"][0]
    assert (apart.verdict, apart.unchecked) == ("blocked", [])


def test_a_snapshot_from_before_devices_were_read_is_unknown():
    cluster = b.cluster(NODES, APP)
    shapes = {digest: replace(shape, device_claims=()) for digest, shape in cluster.objects.shapes.items()}
    old = cluster.apply(Delta(Objects(shapes=shapes)))

    [diagnosis] = diagnose_pods(old, [old.objects.pods["default/app"]], b.NOW)

    assert (diagnosis.verdict, diagnosis.fits) == ("unknown", [])


def test_a_running_pods_replacement_gets_its_devices_back():
    running = b.pod("app", on="gpu", **d.from_template())

    assert explain(NODES, d.gpus("gpu", 1), d.template("gpu"), d.holding("app", "gpu", "gpu-0"), running).fits == [
        "gpu"
    ]


def test_a_waiting_pod_keeps_the_claim_that_was_made_for_it():
    own = d.made_for("app", d.claim("app-gpu", d.ask(count=3)))

    assert explain(NODES, TWO, d.template("gpu"), own, b.pod("app", **d.from_template())).verdict == "blocked"
    assert explain(NODES, TWO, d.template("gpu"), b.pod("app", **d.from_template())).fits == ["gpu"]


def test_from_1_35_an_earlier_alternative_scores_higher():
    big_or_any = d.claim("c", [d.ask(f"{ATTRIBUTES}.model == 'big'"), d.ask()])
    objects = [NODES, APP, d.gpus("cpu", 1, model="small"), d.gpus("gpu", 1, model="big"), big_or_any]

    ranking = explain(objects, version="v1.35.0").ranking

    assert [(each.node, each.by["DynamicResources"]) for each in ranking] == [("gpu", 200), ("cpu", 174)]
    assert "DynamicResources" not in explain(objects).ranking[0].by


def test_devices_that_differ_only_in_serial_numbers_are_evaluated_once(monkeypatch):
    calls = []
    evaluate = selecting.evaluate
    monkeypatch.setattr(selecting, "evaluate", lambda *given: calls.append(given) or evaluate(*given))
    slices = [d.resource_slice(f"gpu-{n}", d.device("gpu-0", model="once", uuid=f"u{n}")) for n in range(1, 41)]
    objects = [b.nodes("gpu", 40), slices, d.device_class("gpu", f"{ATTRIBUTES}.model == 'once'"), APP]

    assert len(explain(objects, d.claim("c")).fits) == 40
    assert len(calls) == 1
    assert explain(objects, d.claim("c", d.ask(f"{ATTRIBUTES}.uuid == 'u7'"))).fits == ["gpu-7"]


def test_v1beta1_is_read_like_v1():
    api = "resource.k8s.io/v1beta1"
    nested = {**TWO["spec"], "devices": [{"name": "gpu-0", "basic": {"attributes": {"numa": {"int": 1}}}}]}
    flat = {"devices": {"requests": [{"name": "r0", **d.ask(f"{ATTRIBUTES}.numa == 1")}]}}
    objects = [b.resource(api, "ResourceSlice", "s", spec=nested), b.resource(api, "ResourceClaim", "c", spec=flat)]

    assert explain(NODES, APP, objects).fits == ["gpu"]


def test_opaque_config_is_never_stored():
    config = [{"opaque": {"driver": d.DRIVER, "parameters": {"password": "hunter2"}}}]
    held = d.allocated(d.claim("c", config=config), "gpu", "gpu-0")
    held["status"]["allocation"]["devices"]["config"] = config
    cluster = b.cluster(b.node("gpu"), d.device_class(config=config), d.template("t", config=config), held)

    stored = repr(codec.decode(encode_delta(Delta(cluster.objects)), Delta))

    assert "gpu-0" in stored
    assert "hunter2" not in stored


GPU = "example.com/gpu"
MAPPING = d.device_class(extendedResourceName=GPU)
EXTENDED = {
    "no class maps it": ([d.device_class()], ["plugin"]),
    "a class maps it": ([MAPPING], ["drained", "gpu", "plugin"]),
    "of two classes the newer wins": (
        [MAPPING, d.device_class("none", "false", extendedResourceName=GPU, age=b.HOUR)],
        ["plugin"],
    ),
}


@pytest.mark.parametrize(("classes", "fits"), **table(EXTENDED))
def test_an_extended_resource_goes_to_dra_on_the_nodes_that_do_not_count_it(classes, fits):
    nodes = [b.node("cpu"), b.node("gpu"), b.node("plugin", has={GPU: "1"}), b.node("drained", has={GPU: "0"})]
    slices = [d.gpus("gpu", 1), d.gpus("drained", 1)]

    diagnosis = explain(nodes, slices, classes, b.pod("app", needs={GPU: "1"}), version="v1.36.0")

    assert (diagnosis.verdict, diagnosis.fits) == ("fits", fits)


@pytest.mark.parametrize("unknown", [{}, {"DeviceClass": "the dump has none"}])
def test_a_gpu_pod_with_no_gpu_anywhere_is_blocked(unknown):
    diagnosis = explain(b.nodes("cpu", 2), b.pod("app", needs={GPU: "1"}), version="v1.36.0", unknown=unknown)

    assert (diagnosis.verdict, diagnosis.cause.rule) == ("blocked", "NodeResourcesFit")
    assert bool(diagnosis.unchecked) == bool(unknown)


BROKEN = "example.com/unhealthy:NoExecute"
EVICTED = {
    "its shared claim has the device": (d.allocated(d.claim("c"), "gpu", "gpu-0"), "which evicts the claim's pods"),
    "its toleration names no effect": (d.claim("c", d.ask(tolerating=["example.com/unhealthy"])), "evicted at once"),
    "its toleration runs out": (d.claim("c", d.ask(tolerating=[f"{BROKEN}:600"])), "once that is 10 min old"),
    "it is tolerated for good": (d.claim("c", d.ask(tolerating=[BROKEN])), ""),
}


@pytest.mark.parametrize(("claim", "words"), **table(EVICTED))
def test_a_pod_that_fits_is_told_of_the_device_taint_that_would_evict_it(claim, words):
    diagnosis = explain(NODES, APP, d.gpus("gpu", 1, BROKEN), claim, version="v1.36.0")

    assert diagnosis.fits == ["gpu"]
    assert [words in note for note in diagnosis.notes if BROKEN in note] == [True] * bool(words)


def test_a_quota_on_devices_leaves_a_claim_that_is_yet_to_be_made_unchecked():
    hard = {"gpu.deviceclass.resource.k8s.io/devices": "0"}
    objects = [
        NODES,
        TWO,
        d.template("gpu"),
        d.claim("c"),
        b.resource("v1", "ResourceQuota", "gpus", spec={"hard": hard}),
    ]

    assert explain(objects, b.pod("app", **d.from_template())).verdict == "unknown"
    assert explain(objects, APP).verdict == "fits"


def test_another_claim_template_makes_another_revision():
    pods = [b.pod(name, **d.from_template(name)) for name in ("small", "big")]
    cluster = b.cluster(NODES, pods)

    assert differences(*map(cluster.shape_of, cluster.objects.pods.values())) == [
        "claims devices by big instead of small"
    ]


def test_waiting_siblings_are_judged_by_their_own_claims():
    pods = [b.pod(name, owner="ReplicaSet/app", **d.from_template()) for name in ("app-0", "app-1")]
    claims = [d.made_for(f"app-{n}", d.claim(f"c{n}", d.ask(count=count))) for n, count in enumerate((1, 3))]
    cluster = b.cluster(NODES, TWO, d.template("gpu"), pods, claims)
    diagnoses = diagnose_pods(cluster, cluster.objects.pods.values(), b.NOW)
    assert [diagnosis.fits for diagnosis in diagnoses] == [["gpu"], []]
    [workload] = workloads(cluster).values()
    assert [diagnosis.fits for diagnosis in diagnose_workload(cluster, workload, b.NOW)] == [[], ["gpu"]]


@pytest.mark.parametrize(("driver", "is_found"), [(d.DRIVER, True), ("dra.net", False)])
def test_a_pool_whose_gpus_are_given_by_claim_needs_a_guard(driver, is_found):
    nodes = [b.node("cpu", pool="general"), b.node("gpu", pool="ml")]
    cluster = b.cluster(nodes, d.resource_slice("gpu", d.device("0"), driver=driver))
    assert [each.subject for each in unguarded_pool(cluster, Clock(b.NOW))] == ["ml"] * is_found
