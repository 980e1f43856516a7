import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.release import diagnose_manifest
from tests.support import builders as b
from tests.support.preemption_builders import budget, preempted, running
from tests.support.questions import explain, manifest, table

WEB = {"owner": "ReplicaSet/web"}
FULL = [b.node("n1"), running("batch", "n1", **WEB), running("db", "n1", priority=900)]
SAID = "0/1 nodes are available: 1 Insufficient cpu."
NO_VICTIMS = f"{SAID} preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod."
SMALL = b.node("n2", cpu="2", memory="1Gi")


def app(name="app", **more):
    return b.pod(name, **{"cpu": "2", "memory": "2Gi", "priority": 10, **more})


def test_it_is_blocked_and_will_run_by_evicting():
    diagnosis = explain(FULL, SMALL, app())

    assert (diagnosis.verdict, diagnosis.resolves_by) == ("blocked", "preemption")
    assert (diagnosis.preemption.node, diagnosis.preemption.victims) == ("n1", ["default/batch"])
    assert diagnosis.headline == "No node fits as it is, but it will run by evicting 1 pod of lower priority on n1."
    assert "by evicting others (default/batch)" in diagnosis.fixes[0].text
    assert not any("capacity" in fix.text for fix in diagnosis.fixes)
    assert diagnosis.preemption.notes == []


def test_a_manifest_is_told_the_same():
    urgent = b.resource("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=10)
    wanted = manifest(b.deployment("app", cpu="2", priorityClassName="urgent"))
    [diagnosis] = diagnose_manifest(b.cluster(FULL, urgent), wanted).diagnoses

    assert (diagnosis.verdict, diagnosis.resolves_by) == ("blocked", "preemption")
    assert diagnosis.preemption.victims == ["default/batch"]
    assert "by evicting" in diagnosis.headline
    assert "by evicting" in diagnosis.fixes[0].text


FATES = {
    "room elsewhere": (WEB, [SMALL], "moves", "finds a place on n2", "on n1."),
    "no room": (WEB, [], "pending", "fits no node", "That leaves 1 replacement Pending."),
    "a bare pod": ({}, [SMALL], "lost", "nothing replaces it", "That ends 1 pod for good."),
    "a daemon": ({"owner": "DaemonSet/agent"}, [SMALL], "pending", "only on this node", "1 replacement Pending."),
    "a cascade": (WEB, [SMALL, running("idle", "n2", priority=-1)], "preempts", "1 pod from n2", "more evictions."),
    "a budget": (WEB, [SMALL, budget("batch")], "moves", "Budget default/batch", "violates 1 disruption budget."),
    "a static pod": ({"owner": "Node/n1"}, [], "stays", "goes on running", "it may run by evicting"),
}


@pytest.mark.parametrize(("victim", "others", "fate", "words", "headline"), **table(FATES))
def test_what_becomes_of_a_victim(victim, others, fate, words, headline):
    diagnosis = explain(b.node("n1"), running("batch", "n1", **victim), FULL[2], others, app())
    [victim] = diagnosis.preemption.fates
    assert victim.fate == fate
    assert words in victim.text
    assert headline in diagnosis.headline


def test_replacements_compete_for_room():
    victims = [running("a", "n1", **WEB), running("b", "n1", started=1, **WEB)]
    diagnosis = explain(b.node("n1"), victims, SMALL, app(cpu="4"))
    assert [victim.fate for victim in diagnosis.preemption.fates] == ["moves", "pending"]


def test_only_the_victims_draw_on_a_budget():
    pods = [running("a", "n1", "1", started=b.DAY), running("b", "n1", "3", labels={"app": "a"})]
    [victim] = explain(b.node("n1"), pods, budget("a", 1), app()).preemption.fates
    assert (victim.pod, victim.budgets) == ("default/b", [])


def many(how_many):
    return [b.nodes("n", how_many), [running(f"p{n}", f"n-{n}", "4") for n in range(1, how_many + 1)]]


CAVEATS = {
    "a tie": (many(2), {}, "It ties with n-2"),
    "a sample": (many(120), {}, "it may choose another"),
    "no budgets": (FULL, {"unknown": {"PodDisruptionBudget": "the dump has none"}}, "but the dump has none"),
    "no start times": ([b.node("n1"), running("a", "n1", "4", started=0)], {}, "Start times were not read"),
    "equal start times": ([b.node("n1"), running("a", "n1"), running("b", "n1")], {}, "same priority and start time"),
}


@pytest.mark.parametrize(("objects", "facts", "words"), **table(CAVEATS))
def test_what_is_uncertain_is_said(objects, facts, words):
    [note] = explain(objects, app(), **facts).preemption.notes
    assert words in note


NO_PREEMPTION = {
    "the victims are too small": (app(cpu="3", said=SAID), "makes room on no node"),
    "no pod is below it": (app(priority=0, said=SAID), "no pod has a lower priority"),
    "it never preempts": (app(preemptionPolicy="Never", said=SAID), "never preempts"),
    "the scheduler found no victims": (app(said=NO_VICTIMS, age=5), "has tried this pod and evicted nobody"),
    "the scheduler has long not preempted": (app(said=SAID), "has tried this pod and evicted nobody"),
    "another scheduler": (app(schedulerName="volcano", age=5), "Whether volcano preempts is not known"),
}


@pytest.mark.parametrize(("pod", "words"), **table(NO_PREEMPTION))
def test_why_it_evicts_nobody(pod, words):
    diagnosis = explain(FULL, pod)
    [note] = diagnosis.notes
    assert words in note
    assert (diagnosis.preemption, diagnosis.resolves_by) == (None, None)


def test_a_gated_pod_evicts_nobody():
    assert explain(FULL, app(schedulingGates=[{"name": "wait"}])).resolves_by is None


def test_a_nominated_pod_waits_for_its_victims():
    pods = [preempted(running("old", "n1", started=b.DAY, **WEB)), running("young", "n1")]
    diagnosis = explain(b.node("n1"), pods, app(said=SAID, status={"nominatedNodeName": "n1"}))

    assert diagnosis.headline == "It will run on n1, where the scheduler is evicting 1 pod of lower priority for it."
    assert [(victim.pod, victim.fate) for victim in diagnosis.preemption.fates] == [("default/old", "terminating")]


def test_pods_that_wait_together_cannot_share_a_victim():
    diagnosis = explain(FULL, [app(name, owner="ReplicaSet/app") for name in ("app", "app-2", "app-3")])
    assert "Only 1 of the 3 pods like it will run" in diagnosis.headline
    assert any("Add capacity" in fix.text for fix in diagnosis.fixes)


def test_a_running_pod_could_come_back_by_evicting():
    cordoned = b.node("n0", unschedulable=True)
    diagnosis = explain(FULL, cordoned, app(on="n0", owner="ReplicaSet/app"))
    assert diagnosis.headline.startswith("Runs on n0. No node fits a replacement, which would run by evicting 1 pod")


def test_a_long_list_names_all_victims_and_places_the_replacements_of_the_first():
    built = b.cluster(FULL, [app(f"app-{number}", priority=10 + number) for number in range(12)])
    fates = [each.preemption.fates[0].fate for each in diagnose_pods(built, built.pods_on(""), b.NOW)]
    assert fates == ["pending"] * 10 + ["unknown"] * 2


def test_a_higher_class_for_a_daemon_set_is_checked_and_names_who_would_go():
    pin = b.node_affinity("metadata.name In n1")
    waiting = b.pod("app", cpu="1", owner="DaemonSet/app", affinity=pin)
    fix = explain(FULL, budget("batch"), budget("db"), b.daemon_set("app", cpu="1"), waiting).fixes[0]

    assert (fix.checked, fix.opens) == (True, ["n1"])
    assert fix.text.endswith("preempts others (default/batch).")
    assert "It evicts 1 pod in violation of a PodDisruptionBudget." in fix.notes
