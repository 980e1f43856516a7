from scheduling.collection.backlog import Backlog
from scheduling.engine.model.delta import Objects, combined
from scheduling.sources.kube.live import Listing
from scheduling.sources.kube.watch import Changed, Listed
from scheduling.sources.wire.kinds import KINDS, NODE, POD
from tests.scheduling.store.recorder import evicted, second
from tests.support.builders import cluster, daemon_set, deployment, node, pod

STORED = cluster(node("n1"), pod("lone", on="n1"), deployment("web"), daemon_set("agent"))


def listed(kind, at=0):
    table = {key: each for key, each in STORED.objects.table(kind.table).items() if key.startswith(kind.key_prefix)}
    objects = Objects(shapes=STORED.objects.shapes if kind is POD else {}, **{kind.table: table})
    return Listed(second(at), second(at + 1), Listing(kind, objects, "1"), follows_break=True)


def caught_up():
    backlog = Backlog(STORED, STORED.facts)
    for kind in KINDS.values():
        assert not backlog.is_complete
        backlog.add(listed(kind))
    assert backlog.is_complete
    assert not combined(step.delta for step in backlog.steps)
    backlog.clear()
    return backlog


def test_an_event_that_changes_nothing_kept_is_only_a_sign_of_life():
    backlog = caught_up()
    backlog.add(Changed(second(5), NODE, cluster(node("n1")).objects))
    assert (backlog.steps, backlog.nodes_seen_at) == ([], second(5))


def test_only_a_taint_is_urgent():
    backlog = caught_up()
    backlog.add(Changed(second(5), NODE, cluster(node("n1", cpu="8")).objects))
    assert not backlog.is_urgent
    backlog.add(Changed(second(6), NODE, cluster(node("n1", "a:NoSchedule")).objects))
    assert backlog.is_urgent


def test_a_deleted_pods_last_state_is_kept():
    backlog = caught_up()
    backlog.add(Changed(second(5), POD, cluster(node("n1"), evicted(pod("lone", on="n1"))).objects, "default/lone"))
    last, gone = (step.delta for step in backlog.steps)
    assert last.put.pods["default/lone"].evicted_by_taint
    assert gone.gone == {"pods": ["default/lone"]}


def test_a_kind_that_becomes_forbidden_is_unknown_until_it_is_listed_again():
    backlog, kind = caught_up(), KINDS["Deployment"]
    backlog.add(Listed(second(5), second(6), Listing(kind, Objects(), unknown="forbidden"), follows_break=True))
    state = STORED.apply(backlog.steps[0].delta)
    assert (state.facts.unknown, list(state.objects.controllers)) == (
        {"Deployment": "forbidden"},
        ["DaemonSet/default/agent"],
    )
    backlog.add(listed(kind, at=9))
    state = state.apply(backlog.steps[1].delta)
    assert (state.facts, state.objects) == (STORED.facts, STORED.objects)


def test_a_relist_of_nodes_runs_from_the_last_sign_of_life():
    backlog = caught_up()
    backlog.add(Changed(second(5), NODE, cluster(node("n1")).objects))
    backlog.set_version("v1.35.0")
    backlog.add(listed(NODE, at=9))
    [step] = backlog.steps
    assert (step.last_seen, step.at, backlog.nodes_seen_at) == (second(5), second(10), second(9))
    assert step.delta.facts.version == "v1.35.0"


def test_pods_that_are_listed_again_or_told_of_late_changed_since_they_were_last_seen():
    backlog = caught_up()
    backlog.add(Changed(second(20), POD, Objects(), "default/lone", after=second(5)))
    backlog.add(listed(POD, at=30))
    assert [(step.pods_last_seen, step.at) for step in backlog.steps] == [
        (second(5), second(20)),
        (second(5), second(31)),
    ]
