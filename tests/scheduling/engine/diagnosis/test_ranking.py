import pytest
from click.testing import CliRunner

from dashboard.cli import main
from scheduling.engine.diagnosis.diagnose import diagnose_pods
from tests.support import builders as b


def diagnose(*objects, **facts):
    cluster = b.cluster(*objects, **facts)
    return diagnose_pods(cluster, [cluster.objects.pods["default/web"]], b.NOW)[0]


def test_it_lands_away_from_a_soft_taint():
    diagnosis = diagnose(b.node("a", "spot:PreferNoSchedule"), b.node("b"), b.pod("web"))
    assert [ranked.node for ranked in diagnosis.ranking] == ["b", "a"]
    assert "land on b, which leads a by 300 points" in diagnosis.landing


def test_ties_sampling_and_unread_services_are_said():
    diagnosis = diagnose(b.nodes("n", 101), b.pod("web"), unknown={"Service": "forbidden"})
    assert len(diagnosis.ranking) == 100
    for words in ("they tie", "only a sample", "Services were not read", "ImageLocality"):
        assert words in diagnosis.landing


def test_a_running_pod_does_not_count_against_its_own_node():
    assert "they tie" in diagnose(b.nodes("n", 2), b.pod("web", on="n-1", cpu="2")).landing


def test_steering_is_offered_only_where_it_would_work():
    def note(*taints):
        pool = b.nodes("pci", 1, "dedicated=pci:NoSchedule", *taints)
        return diagnose(b.nodes("n", 1), pool, b.pod("web", "dedicated=pci:NoSchedule", on="n-1")).notes[-1]

    assert f"{b.POOL}=pci with weight 100 would steer it" in note()
    assert "n-1 leads pci-1 by 300" in note("old:PreferNoSchedule")
    assert "would steer" not in note("old:PreferNoSchedule")


def test_from_1_36_balance_scores_the_change():
    objects = [b.nodes("n", 2), b.pod("web", cpu="2")]
    for version, expected in (("v1.35.0", 75), ("v1.36.0", 62)):
        assert diagnose(objects, version=version).ranking[0].by["NodeResourcesBalancedAllocation"] == expected


def test_a_pod_on_a_soft_taint_is_told_what_outweighs_it_today():
    def note(other_node):
        return diagnose(b.node("a", "spot:PreferNoSchedule"), other_node, b.pod("web", on="a", cpu="2")).notes[-1]

    assert "Today no node without it fits the pod" in note(b.node("b", cpu="1"))
    assert "a replacement would most likely move" in note(b.node("b"))


@pytest.mark.parametrize(("strategy", "best"), [("LeastAllocated", "n-2"), ("MostAllocated", "n-1")])
def test_the_setting_chooses_the_strategy(tmp_path, monkeypatch, strategy, best):
    pods = [b.pod("other", on="n-1", cpu="2", memory="8Gi"), b.pod("web", cpu="1", memory="4Gi")]
    (dump := tmp_path / "dump.json").write_text(b.dump_text(b.nodes("n", 2), pods))
    monkeypatch.setenv("PODFIT_SCORING_STRATEGY", strategy)
    assert f"land on {best}" in CliRunner().invoke(main, ["explain", "--from", str(dump)]).stdout
