import pytest

from scheduling.models import Spell
from scheduling.store.history import telling, timeline
from tests.scheduling.store.history.entries.reading import PAYMENTS, PCI, WEB, seconds, spells, web
from tests.support import builders as b

SMALL = b.node("small", cpu="1")


def made_at(second, objects):
    """Its Pending pods were made then."""
    for each in objects:
        if each["kind"] == "Pod" and each["status"]["phase"] == "Pending":
            each["metadata"]["creationTimestamp"] = b.ago(-second)
    return objects


def test_a_spell_has_its_times_its_cause_and_the_changes_at_both_ends(store):
    store.list(PAYMENTS, web(PCI, revision=6))
    store.list(PAYMENTS, made_at(50, web(revision=7, on=[None])))
    assert spells(store) == []
    store.list(PAYMENTS, made_at(50, web(revision=7, on=[None])))
    assert [(each.workload, each.end) for each in spells(store)] == [(WEB, None)]
    store.list(PAYMENTS, web(PCI, revision=8))
    (spell,) = spells(store)
    assert [seconds(time) for time in (spell.start, spell.end_after, spell.end)] == [50, 120, 180]
    assert telling.length_of(spell) == "up to 3 min"
    assert (spell.blocked, spell.wanted, spell.lacking) == (True, 1, 1)
    assert timeline.cause_of(spell, None).taint == PCI
    assert (spell.starting_entry.revision, spell.ending_entry.revision) == ("7", "8")
    assert spell.ending_text == f"revision 8 added the toleration {PCI}"


def test_a_taint_can_start_and_end_one(store):
    store.list(b.node("n1"), web(on=["n1"]))
    store.list(b.node("n1", PCI), web(on=["n1"]))
    store.list(b.node("n1", PCI), made_at(b.DAY, web(on=[None])), after=b.DAY)
    store.list(b.node("n1"), made_at(b.DAY, web(on=[None])))
    store.list(b.node("n1"), web(on=["n1"]))
    (spell,) = spells(store)
    assert (spell.starting_action.change, spell.ending_text) == ("added", f"{PCI} was removed from node n1")


HOG = b.pod("hog", on="small", cpu="1", namespace="private")


@pytest.mark.parametrize(
    ("then", "ending", "text"),
    [
        ([web(on=["small"], cpu="1")], "placed", "it got its pods"),
        ([HOG, web(on=[], cpu="1")], "scaled-down", "it no longer wanted those pods"),
        ([HOG], "gone", "it was deleted, or had finished"),
        ([HOG, web(on=["small"], revision=2)], "rollout", "revision 2 was rolled out"),
        ([HOG, b.node("big", pool="new"), web(on=["big"], cpu="1")], "change", "node big joined pool new"),
    ],
)
def test_what_ended_it(store, then, ending, text):
    store.list(SMALL, HOG, web(on=[None], cpu="1"))
    store.list(SMALL, then)
    assert [(each.ending, each.ending_text) for each in spells(store)] == [(ending, text)]


def test_a_pod_that_waits_two_seconds_is_no_spell(store):
    store.list(SMALL, HOG, web(on=[], cpu="1"))
    store.watch([SMALL, HOG, made_at(1, web(on=[None], cpu="1"))])
    store.watch([SMALL, web(on=["small"], cpu="1")], after=2)
    assert not Spell.objects.exists()


def test_a_workload_that_always_has_some_new_pod_is_not_short(store):
    for minute in range(4):
        store.list(SMALL, made_at(minute * 60 - 1, web(on=["small", None])))
    assert not Spell.objects.exists()


@pytest.mark.parametrize(("minutes", "expected"), [(2, 0), (6, 1)])
def test_a_rollouts_extra_pod_or_a_job_may_wait_some_minutes_for_room(store, minutes, expected):
    surging = made_at(0, web(on=["small", None], cpu="1", spec={"replicas": 1}))
    job = made_at(0, b.with_pods(b.job("crunch", cpu="1"), None))
    store.list(SMALL, surging, job)
    store.watch([SMALL, web(on=["small"], cpu="1")], after=minutes * 60)
    assert len(spells(store)) == 2 * expected


def test_pods_that_are_refused_are_a_spell(store):
    refused = b.deployment("web", priorityClassName="gone", spec={"replicas": 3})
    for _ in range(2):
        store.list(SMALL, refused)
    (spell,) = spells(store)
    assert (spell.lacking, timeline.cause_of(spell, None).rule) == (3, "PriorityClass")


def test_a_limited_viewer_sees_no_other_namespace_in_spells(store):
    store.list(SMALL, b.pod("holder", on="small", port=80, namespace="private"), web(on=[None], port=80))
    (spell,) = spells(store)
    assert "private/holder" in timeline.cause_of(spell, None).text
    assert "private" not in str(timeline.cause_of(spell, {"default"}))
    assert not timeline.spells(store.stored, timeline.Selection(), {"private"})
