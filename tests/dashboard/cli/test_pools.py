import json

import pytest

from tests.support import builders as b
from tests.support import devices as d
from tests.support.pools import NODE_POOL, TYPE, made_by


def ml(*taints):
    return b.node_pool("ml", *taints, requirements=[f"{TYPE} In m5.xlarge"], limits={"cpu": 12})


def app(replicas, name="app"):
    return b.deployment(name, selector={NODE_POOL: "ml"}, cpu="3", spec={"replicas": replicas})


@pytest.fixture
def explain(run, tmp_path):
    live = [ml(), made_by("ml", "ml-1", "m5.xlarge"), b.with_pods(app(1, "old"), "ml-1"), b.daemon_set("logs", "*")]
    (tmp_path / "dump.json").write_text(b.dump_text(live))

    def explained(written, *flags):
        (tmp_path / "app.json").write_text(json.dumps(written))
        return run("explain", "--from", tmp_path / "dump.json", "-f", tmp_path / "app.json", *flags)

    return explained


def test_a_manifest_that_only_needs_new_nodes_passes_within_the_limits(explain):
    result = explain(app(2))
    assert result.exit_code == 0
    assert "2 of 2 placed, with 2 new nodes in pool ml" in result.stdout
    [diagnosis] = json.loads(explain(app(2), "-o", "json").stdout)["diagnoses"]
    assert (diagnosis["verdict"], diagnosis["resolves_by"], diagnosis["new_nodes"]) == (
        "blocked",
        "scale-up",
        {"ml": 2},
    )
    assert explain(app(3)).exit_code == 1


def test_a_node_pool_alone_is_previewed(explain):
    assert explain(ml()).exit_code == 0
    result = explain(ml("x:NoSchedule"))
    assert result.exit_code == 1
    assert "Deployment default/old: A new node of pool ml would be tainted x:NoSchedule" in result.stdout
    [loss] = json.loads(explain(ml("x:NoSchedule"), "-o", "json").stdout)["pool_losses"]
    assert (loss["subject"], loss["pool"], loss["is_harmful"]) == ("default/old", "ml", True)


def test_a_what_if_lets_pools_grow_on_request(run, tmp_path):
    dump = tmp_path / "dump.json"
    dump.write_text(b.dump_text(ml(), made_by("ml", "ml-1", "m5.xlarge"), b.with_pods(app(1), "ml-1")))
    answers = [run("what-if", "drain", "ml-1", "--from", dump, "-o", "json", *grow).stdout for grow in ([], ["--grow"])]
    assert [json.loads(answer)["new_nodes"] for answer in answers] == [{}, {"ml": 1}]


def test_a_manifests_device_taint_rule_names_whom_it_would_evict(run, tmp_path):
    holder = [b.pod("train", on="n1", **d.from_template()), d.holding("train", "n1", "gpu-0")]
    dump = tmp_path / "dump.json"
    dump.write_text(b.dump_text(b.node("n1"), d.device_class(), d.gpus("n1", 1), holder))
    written = b.dump_text(b.deployment("web"), d.taint_rule("repair", "repair:NoExecute", driver=d.DRIVER))
    answer = json.loads(run("explain", "--from", dump, "-f", "-", "-o", "json", stdin=written).stdout)
    assert "its DeviceTaintRules would evict default/train" in answer["caveats"]
