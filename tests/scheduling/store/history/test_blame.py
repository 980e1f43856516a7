"""Which change a diagnosis blames, and the undo that it offers."""

import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.workloads.grouping import workloads
from scheduling.store.history.descriptions import Hindsight
from scheduling.store.snapshots import states
from tests.support import builders as b
from tests.support import rollouts

PCI = "dedicated=pci:NoSchedule"
SSD = {"disk": "ssd"}


def web(revision, *tolerations, on=None, **spec):
    return b.with_pods(rollouts.deployment(revision, *tolerations, **spec), on, revision=f"5d8f7c9b{revision}")


def diagnosed(store):
    cluster = states.newest_state(store.stored)
    pods = [pod for pod in cluster.objects.pods.values() if pod.name.startswith("web")]
    [diagnosis] = diagnose_pods(cluster, pods, store.now.timestamp())
    return Hindsight(store.stored, cluster, store.now).added_to(diagnosis)


def test_a_dropped_toleration_is_named_and_putting_it_back_leads(store):
    store.list(b.node("n1", PCI), web(6, PCI, on="n1"))
    store.watch([b.node("n1", PCI), web(7)])
    diagnosis = diagnosed(store)
    assert (
        diagnosis.since
        == f"It fitted 1 node until 2027-01-15 08:00:01 UTC, when revision 7 dropped the toleration {PCI}."
    )
    undo, *others = diagnosis.fixes
    assert (undo.text, undo.checked, undo.opens) == (
        f"Tolerate {PCI} again, as it did before revision 7.",
        True,
        ["n1"],
    )
    assert '"tolerations":[{"key":"dedicated","operator":"Equal","value":"pci"' in undo.commands[0]
    assert undo.commands not in [fix.commands for fix in others]


def test_a_workload_with_no_pod_is_judged_by_its_template(store):
    store.list(b.node("n1", PCI), b.cron_job("nightly", PCI))
    store.watch([b.node("n1", PCI), b.cron_job("nightly")])
    cluster = states.newest_state(store.stored)
    [diagnosis] = diagnose_workload(cluster, workloads(cluster)["CronJob/default/nightly"], store.now.timestamp())
    assert (
        "the new template dropped the toleration"
        in Hindsight(store.stored, cluster, store.now).added_to(diagnosis).since
    )


def test_a_removed_label_is_named_and_put_back(store):
    store.list(b.nodes("db", 2, labels=SSD), web(1, on="db-1", selector=SSD))
    store.watch([b.nodes("db", 2), web(1, selector=SSD)])
    diagnosis = diagnosed(store)
    assert diagnosis.since.endswith("when the label disk=ssd was removed from 2 nodes of pool db.")
    undo = diagnosis.fixes[0]
    assert (undo.commands, undo.checked) == (["kubectl label nodes db-1 db-2 disk=ssd --overwrite"], True)


def test_a_cordon_is_named(store):
    store.list(b.node("n1"), web(1, on="n1"))
    store.watch([b.node("n1") | {"spec": {"unschedulable": True}}, web(1)])
    assert diagnosed(store).since.endswith("when node n1 was cordoned.")


def test_nothing_is_blamed_where_undoing_it_would_not_be_enough(store):
    store.list(b.node("n1", PCI), web(6, PCI, on="n1"))
    store.watch([b.node("n1", PCI), web(7)])
    store.watch([b.node("n1", PCI), web(8, cpu="64")])
    diagnosis = diagnosed(store)
    assert (diagnosis.since_entry, [fix for fix in diagnosis.fixes if "again" in fix.text]) == (0, [])


def test_nor_is_a_taint(store):
    store.list(b.node("n1"), web(6, on="n1"))
    store.watch([b.node("n1", PCI), web(6)])
    assert "was added" in diagnosed(store).since
    store.watch([b.node("n1", PCI), web(7, cpu="64")])
    assert "was added" not in diagnosed(store).since


def test_correcting_a_slip_comes_before_undoing_what_the_revision_was_for(store):
    nodes = [b.nodes("general", 1), b.nodes("batch", 1)]
    store.list(nodes, web(6, on="batch-1", pool="batch"))
    store.watch([nodes, web(7, pool="genral")])
    first, second, *_ = diagnosed(store).fixes
    assert (first.opens, second.opens) == (["general-1"], ["batch-1"])
    assert second.text.startswith("Undo the change by which revision 7")


def test_a_blanket_toleration_is_blamed_but_not_offered_again(store):
    store.list(b.node("n1", PCI), web(6, "*", on="n1"))
    store.watch([b.node("n1", PCI), web(7)])
    diagnosis = diagnosed(store)
    assert "dropped the toleration every key" in diagnosis.since
    assert not any("every key" in fix.text for fix in diagnosis.fixes)


@pytest.mark.parametrize(("seconds", "is_blamed"), [(60, True), (86_400, False)])
def test_a_change_that_left_too_few_nodes_is_blamed_only_soon_after(store, seconds, is_blamed):
    nodes = [b.node("n1", PCI), b.node("n2")]
    store.list(nodes, web(6, PCI, on="n1", cpu="3"))
    store.watch([nodes, web(7, on="n2", cpu="3")])
    waiting = web(7, cpu="3")
    waiting[-1]["metadata"]["creationTimestamp"] = b.ago(-seconds)
    store.watch([nodes, waiting, b.pod("hog", on="n2", cpu="3")], after=seconds)
    assert diagnosed(store).since.startswith("It would fit but for a change of 2027-01-15 08:00:01") == is_blamed
