import pytest

from scheduling.engine.errors import InputError
from tests.support import builders as b
from tests.support.drain_builders import app, budget, zonal_database
from tests.support.rollouts import DEFAULTS

USUAL = {"tolerations": [b.toleration(each) for each in DEFAULTS]}


def counts(preview):
    return {each.subject: (each.ready_before, each.lowest, each.ready_after) for each in preview.workloads}


def commands(preview):
    return [each.text for each in preview.commands]


def test_new_nodes_get_their_daemons_before_the_pods_that_wait(run):
    waiting = [b.pod(name, cpu=cpu, pool="new", priority=9, preemptionPolicy="Never") for name, cpu in ("a4", "b3")]
    cluster = b.cluster(b.nodes("old", 1), app("agent", "old-1", kind="DaemonSet", cpu="1"), waiting)
    preview = run(cluster, "add-nodes: {like: old, pool: new}")

    assert counts(preview) == {"default/b": (0, 0, 1)}
    assert [(use.pool, use.after.nodes, use.after.cpu_percent) for use in preview.pools] == [("new", 1, 100)]


def test_new_nodes_take_turns_among_the_zones_and_lack_what_earlier_steps_did(run):
    cluster = b.cluster([b.node(f"old-{zone}", pool="old", zone=zone) for zone in "ab"], app("web", "old-a", "old-b"))
    steps = [
        "taint: {pool: old, taints: ['retiring:NoSchedule']}",
        "add-nodes: {like: old, pool: new, count: 3, cpu: 8}",
    ]
    preview = run(cluster, *steps, "drain: {pool: old}")

    assert "add 3 nodes like old to pool new, 2 in a, 1 in b, with allocatable cpu 8" in commands(preview.steps[1])[0]
    assert (preview.workloads[0].to_pools, preview.stranded) == ({"new": 2}, [])
    assert preview.steps[0].state == "bad"


def test_a_daemon_set_that_the_new_pool_lacks_is_a_gap(run):
    cluster = b.cluster(b.nodes("old", 1), app("agent", "old-1", kind="DaemonSet", pool="old"))
    [gap] = run(cluster, "add-nodes: {like: old, pool: new}").daemonset_gaps
    assert (gap.subject, gap.nodes) == ("default/agent", ["new-new-1"])


def test_a_replacement_that_waits_gets_its_turn_after_a_later_step(run):
    cluster = b.cluster(b.nodes("old", 1), app("web", "old-1", "old-1"))
    preview = run(cluster, "drain: {pool: old}", "add-nodes: {like: old, pool: new}")

    assert preview.steps[0].unplaced == ["default/web-0", "default/web-1"]
    assert (preview.unplaced, [move.to for move in preview.moves]) == ([], ["new-new-1"] * 2)
    assert (counts(preview), preview.state) == ({"default/web": (2, 0, 2)}, "caveat")


def test_a_plan_stops_where_it_hangs_and_keeps_the_later_commands(run):
    cluster = b.cluster(
        b.nodes("a", 2), app("web", "a-1", namespace="shop"), budget("web", namespace="shop", minAvailable=1)
    )
    preview = run(cluster, "drain: {nodes: [a-1]}", "remove-nodes: {nodes: [a-1]}")

    assert (preview.outcome, preview.evicted, [each.budget for each in preview.held]) == ("hangs", [], ["shop/web"])
    assert preview.headline.startswith("Hangs at a-1: budget shop/web")
    assert preview.hangs[0].commands
    assert [step.is_reached for step in preview.steps] == [True, False]
    assert commands(preview)[-1] == "kubectl delete nodes a-1 --ignore-not-found"

    limited = preview.within(lambda namespace: namespace == "other")
    assert "shop" not in repr(limited)
    assert limited.headline == "Hangs at a-1, on something in another namespace."
    assert all(map(limited.fails, ("evicted", "blocked", "unknown")))


def test_harm_to_others_keeps_a_limited_answer_from_being_green(run):
    cluster = b.cluster(b.nodes("a", 1), b.pod("bare", on="a-1", namespace="shop"))
    limited = run(cluster, "drain: {pool: a}").within(lambda namespace: False)
    assert (limited.state, "shop" in repr(limited)) == ("caveat", False)


def test_a_drain_in_batches_waits_for_what_no_budget_guards(run):
    guarded = [app("web", "a-1", "a-2"), budget("web", maxUnavailable=1)]
    cluster = b.cluster(b.nodes("a", 3), b.nodes("b", 1), guarded, app("plain", "a-1", "a-3"))
    preview = run(cluster, "drain: {pool: a, at-a-time: 2}")

    assert (preview.state, set(counts(preview).values())) == ("good", {(2, 1, 2)})
    assert commands(preview) == [
        f"kubectl cordon --selector={b.POOL}=a",
        "printf '%s\\n' a-1 a-2 | xargs -P 2 -I {} kubectl drain '{}' --ignore-daemonsets",
        "kubectl -n default rollout status deployment plain --timeout=30m",
        "kubectl drain a-3 --ignore-daemonsets",
        "kubectl -n default rollout status deployment plain --timeout=30m",
    ]


def test_a_replacement_that_lands_back_under_no_execute_does_not_move(run):
    cluster = b.cluster(b.node("n1"), app("web", "n1", tolerations=[b.toleration("x:NoExecute:60")]))
    preview = run(cluster, "taint: {nodes: [n1], taints: ['x:NoExecute']}")

    assert (preview.moves, preview.returning, preview.state) == ([], ["default/web-0"], "bad")
    assert preview.workloads[0].text == "1 evicted again and again"
    assert [finding.id for finding in preview.findings] == ["eviction-loop"]


def test_no_execute_says_which_budget_it_breaks(run):
    cluster = b.cluster(b.nodes("a", 3), app("web", "a-1", "a-1", "a-2"), budget("web", minAvailable=2))
    preview = run(cluster, "taint: {nodes: [a-1], taints: ['x:NoExecute']}")
    assert "budget default/web needs 2 ready and would fall to 1" in preview.headline


GUARDED = b.cluster(
    b.nodes("cpu", 1),
    b.nodes("gpu", 2, "gpu:NoSchedule", has={"nvidia.com/gpu": "1"}),
    app("web", "cpu-1"),
    app("pinned", "cpu-1", pool="cpu"),
)


def test_removing_a_guard_says_who_is_let_in_and_what_the_audit_would_find(run):
    preview = run(GUARDED, "taint: {pool: gpu, taints: [gpu-]}")

    assert [(each.subject, each.text) for each in preview.let_in] == [("default/web", "could then land on pool gpu")]
    assert ([finding.id for finding in preview.findings], preview.state) == (["unguarded-pool"], "caveat")
    assert not preview.fails("evicted")


def test_a_taint_that_is_there_already_is_said_to_be(run):
    preview = run(GUARDED, "taint: {pool: gpu, taints: ['gpu:NoSchedule']}")
    assert preview.headline == "Nothing would change: gpu:NoSchedule is already on pool gpu."


def test_a_taint_is_taken_off_only_the_nodes_that_have_it(run):
    preview = run(GUARDED, "taint: {selector: kubernetes.io/hostname, taints: [gpu-]}")
    assert commands(preview) == ["kubectl taint nodes gpu-1 gpu-2 gpu-"]


def test_a_label_brings_a_daemon_and_a_waiting_pod_and_its_loss_strands(run):
    fast = {"selector": {"disk": "ssd"}}
    cluster = b.cluster(b.nodes("a", 2), b.daemon_set("agent", cpu="1", **fast), app("web", None, **fast))
    preview = run(cluster, "label: {nodes: [a-1], labels: {disk: ssd}}", "label: {pool: a, labels: {disk: null}}")
    given, taken = preview.steps

    assert [each.subject for each in given.unblocked] == ["default/agent", "default/web"]
    assert (given.pools[0].after.cpu, taken.pools[0].after.cpu) == (1000, 0)
    assert [each.subject for each in taken.stranded + taken.daemonset_gaps] == ["default/web", "default/agent"]


def test_a_cordon_that_a_later_step_lifts_strands_nobody_in_the_end(run):
    preview = run(GUARDED, "cordon: {pool: cpu}", "uncordon: {pool: cpu}")
    assert [each.state for each in (*preview.steps, preview)] == ["bad", "good", "good"]
    assert preview.unblocked == []


def on_a_disk(name, node, mode="ReadWriteOnce"):
    return [app(name, node, claims=[name], **USUAL), b.claim(name, name), b.volume(name, accessModes=[mode])]


def dying():
    database = zonal_database("db", n1="a")
    database[1]["spec"] |= USUAL
    loyal = app("loyal", "n1", tolerations=[b.toleration("*:NoExecute")])
    apps = [app("web", "n1", "n2", **USUAL), on_a_disk("disk", "n1"), on_a_disk("share", "n1", "ReadWriteMany")]
    return b.cluster([b.node(name, zone="a") for name in ("n1", "n2")], database, loyal, apps)


def test_what_does_not_come_back_from_a_dead_node(run):
    preview = run(dying(), "fail: {nodes: [n1]}")

    assert {each.after_seconds for each in preview.evicted} == {300}
    assert {each.subject.removeprefix("default/"): each.ready_after for each in preview.workloads} == {
        "db": 0,
        "disk": 0,
        "loyal": 0,
        "share": 1,
        "web": 2,
    }
    stateful, attached, tolerating = (each.text for each in preview.stuck)
    assert "stays Terminating" in stateful
    assert attached == "the volume of claim disk stays attached to n1"
    assert "never evicted" in tolerating


@pytest.mark.parametrize(
    "rescue",
    ["remove-nodes: {nodes: [n1]}", "taint: {nodes: [n1], taints: ['node.kubernetes.io/out-of-service:NoExecute']}"],
)
def test_a_dead_node_lets_go_once_it_is_deleted_or_out_of_service(run, rescue):
    preview = run(dying(), "fail: {nodes: [n1]}", rescue)
    still_stuck = [] if rescue.startswith("remove") else ["default/loyal-0"]

    assert [each.pod for each in preview.stuck] == still_stuck
    assert counts(preview)["default/db"] == counts(preview)["default/disk"] == (1, 0, 1)


@pytest.mark.parametrize(
    ("size", "failing", "has_other_zone", "evicts"),
    [(4, 2, True, True), (4, 3, True, False), (4, 4, True, True), (4, 4, False, False), (51, 40, True, True)],
)
def test_the_node_controller_holds_back_when_too_many_nodes_are_down(run, size, failing, has_other_zone, evicts):
    other = b.nodes("b", int(has_other_zone), zone="b")
    cluster = b.cluster(b.nodes("a", size, zone="a"), other, app("web", "a-1", **USUAL))
    preview = run(cluster, f"fail: {{nodes: {[f'a-{number + 1}' for number in range(failing)]}}}")
    assert (bool(preview.evicted), preview.workloads[0].ready_after) == (evicts, int(evicts))


def test_removing_a_node_that_runs_pods_says_what_is_lost(run):
    local = [b.claim("data", "pv"), b.volume("pv", f"{b.HOST} In n1", driver=None)]
    scratch = app("cache", "n1", volumes=[{"name": "tmp", "emptyDir": {}}])
    cluster = b.cluster(b.node("n1"), b.node("n2"), b.pod("bare", on="n1"), scratch, local)
    preview = run(cluster, "remove-nodes: {nodes: [n1]}", "cordon: {nodes: [n2]}")
    remarks = " ".join(remark.text for remark in preview.remarks)

    assert [each.pod for each in preview.lost] == ["default/bare"]
    assert "pod default/cache-0 would lose the data in its emptyDir" in remarks
    assert "the data of claim default/data goes with the nodes" in remarks


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("add-nodes: {like: nothing}", "no pool or node nothing"),
        ("add-nodes: {like: cpu, cpu: 0}", "No node has cpu 0"),
        ("add-nodes: {like: cpu, pool: 'a; rm'}", "not a label's value"),
        ("label: {pool: cpu, labels: {--all: x}}", "not a label's key"),
        ("drain: {pool: cpu, pod-selector: '$(id)'}", "not a label selector"),
        ("taint: {pool: cpu, taints: ['a=1:NoSchedule', 'a=2:NoSchedule']}", "named twice"),
        ("apply: {file: /etc/passwd}", "only on the command line"),
    ],
)
def test_a_step_that_makes_no_sense_is_refused_by_its_number(run, step, words):
    with pytest.raises(InputError, match=f"Step 2 .*{words}"):
        run(GUARDED, "cordon: {pool: gpu}", step)


def test_too_many_nodes_are_refused_before_any_work(run):
    def progress(text):
        pytest.fail("It has begun.")

    with pytest.raises(InputError, match="at most 10,000 nodes"):
        run(b.cluster(b.nodes("a", 201)), *["drain: {pool: a}"] * 50, progress=progress)


def test_a_pending_replacement_is_explained_by_the_nodes_that_are_left(run):
    cluster = b.cluster(b.nodes("a", 2), b.nodes("b", 1, cpu="1"), app("web", "a-1", cpu="2"))
    why = run(cluster, "drain: {pool: a}").workloads[0].why
    assert ("cpu" in why, "cordoned" in why) == (True, False)
