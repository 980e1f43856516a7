import pytest

from tests.support.builders import DAY, apart_from, claim, node, nodes, pod
from tests.support.questions import explain, table

NODES = [node("cp", "role=cp:NoSchedule"), nodes("small", 2, cpu="1")]
HEAD = "0/3 nodes are available: "
PREEMPTION = "preemption: 0/3 nodes are available: 3 Preemption is not helpful for scheduling."
WORDINGS = {
    "1.17": ("node(s) had taints that the pod didn't tolerate", ""),
    "1.18": ("node(s) had taint {role: cp}, that the pod didn't tolerate", ""),
    "1.24": ("node(s) had untolerated taint {role: cp}", f" {PREEMPTION}"),
    "1.28": ("node(s) had untolerated taint {role: cp}", f" {PREEMPTION}."),
    "1.34.1": ("node(s) had untolerated taint {role: cp}", f" no new claims to deallocate, {PREEMPTION}"),
    "1.34.2": ("node(s) had untolerated taint(s)", f" no new claims to deallocate, {PREEMPTION}"),
}


@pytest.mark.parametrize("release", WORDINGS)
def test_each_wording_is_predicted_and_opened_into_its_nodes(release):
    words, suffix = WORDINGS[release]
    app = pod("app", cpu="2", said=f"{HEAD}1 {words}, 2 Insufficient cpu.{suffix}")
    diagnosis = explain(NODES, app, version=f"v{release}.0")

    assert diagnosis.scheduler_reasons == {words: 1, "Insufficient cpu": 2}
    assert diagnosis.scheduler.agreement == "agrees"
    assert [(each.nodes, each.taints) for each in diagnosis.scheduler.counts] == [
        (["cp"], ["role=cp:NoSchedule"]),
        (["small-1", "small-2"], []),
    ]


WEB = [pod(f"web-{name}", on=name, labels={"app": "web"}) for name in ("cp", "small-1", "small-2")]
UNBOUND = "pod has unbound immediate PersistentVolumeClaims"
OLDER_WORDS = {
    "a selector until 1.19": ({"pool": "x"}, f"{HEAD}3 node(s) didn't match node selector."),
    "a selector in 1.20": ({"pool": "x"}, f"{HEAD}3 node(s) didn't match Pod's node affinity."),
    "anti-affinity, counted twice": (
        {"affinity": apart_from("web")},
        f"{HEAD}3 node(s) didn't match pod affinity/anti-affinity, 3 node(s) didn't match pod anti-affinity rules.",
    ),
    "a claim in 1.17": (
        {"claims": ["data"]},
        f'error while running "VolumeBinding" filter plugin for pod "app": {UNBOUND}',
    ),
    "a claim, counted": ({"claims": ["data"]}, f"{HEAD}3 {UNBOUND}."),
    "a claim, not counted": ({"claims": ["data"]}, f"{HEAD}{UNBOUND}. {PREEMPTION}"),
    "a missing claim, bare": ({"claims": ["nope"]}, 'persistentvolumeclaim "nope" not found'),
    "a missing claim in 1.34": ({"claims": ["nope"]}, f'{HEAD}persistentvolumeclaim "nope" not found. not found'),
}


@pytest.mark.parametrize(("spec", "said"), **table(OLDER_WORDS))
def test_reworded_reasons_agree(spec, said):
    assert explain(NODES, WEB, claim("data"), pod("app", "*", said=said, **spec)).scheduler.agreement == "agrees"


GONE_TAINT = f"{HEAD}3 node(s) had untolerated taint {{node.kubernetes.io/not-ready: }}."
DISAGREEMENTS = {
    "an old word on a taint that is gone": (GONE_TAINT, DAY, "stale", "fits", "which is true of 0 now"),
    "the same, but fresh": (GONE_TAINT, 10, "differs", "unknown", "changed since its last try"),
    "another number of nodes": ("0/1 nodes are available: 1 Too many pods.", DAY, "stale", "fits", "speaks of 1 node"),
    "an empty cluster": ("no nodes available to schedule pods", DAY, "stale", "fits", "speaks of 0 nodes"),
    "a plugin that podfit lacks": (f"{HEAD}3 node(s) failed the licence check.", DAY, "differs", "unknown", "extender"),
    "a known plugin's error": ('running PreBind plugin "VolumeBinding": late', DAY, "differs", "unknown", "at PreBind"),
    "a known plugin's count": (f"{HEAD}3 Insufficient cpu.", DAY, "differs", "unknown", "snapshot lacks something"),
    "an error": ("running PreBind plugin: timed out", DAY, "differs", "unknown", "finds no such problem"),
}


@pytest.mark.parametrize(("said", "age", "agreement", "verdict", "words"), **table(DISAGREEMENTS))
def test_a_fit_is_certain_only_against_a_stale_message(said, age, agreement, verdict, words):
    diagnosis = explain(NODES, pod("app", said=said, age=age))

    assert (diagnosis.scheduler.agreement, diagnosis.verdict) == (agreement, verdict)
    assert words in diagnosis.scheduler.text
