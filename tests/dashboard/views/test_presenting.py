"""One line for the workload, unwanted pools in one line, and no sentence twice."""

import re
from collections import Counter

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from dashboard.cli import main
from dashboard.services import presenting
from dashboard.services.markdown import markdown
from scheduling.engine.diagnosis.document import Replicas, Revision
from tests.support import builders as b
from tests.support import site
from tests.support.agents import agent, waiting
from tests.support.questions import explain, table

GPU = "nvidia.com/gpu=present:NoSchedule"
OTHER_POOLS = [b.nodes("web", 2), b.nodes("spot", 2, "spot=true:NoSchedule"), b.nodes("db", 1, "db:NoSchedule")]
TRAINING = [b.nodes("gpu", 2, GPU), OTHER_POOLS, b.with_pods(b.deployment("train", pool="gpu"), None, None)]


def terminal(tmp_path, objects, *arguments):
    (dump := tmp_path / "dump.json").write_text(b.dump_text(objects))
    return CliRunner().invoke(main, ["explain", "--from", str(dump), *arguments]).stdout


def repeated_sentences(text):
    sentences = Counter(re.findall(r"[A-Z][^.\n]{25,}\.(?= |$)", text, re.MULTILINE))
    return [sentence for sentence, times in sentences.items() if times > 1]


def folded_pools(line):
    return sorted(re.search(r"5 other nodes in (\w+), (\w+) and (\w+), which it was not meant for", line).groups())


def test_the_terminal_folds_unwanted_pools_until_asked(tmp_path):
    short = terminal(tmp_path, TRAINING)
    assert folded_pools(short) == ["db", "spot", "web"]
    assert "spot=true" not in short
    assert repeated_sentences(short) == []
    assert "spot=true" in terminal(tmp_path, TRAINING, "-v")


def test_the_page_and_its_markdown_fold_them_too(owner):
    site.store(TRAINING)
    page = owner.get("/c/prod/workloads/Deployment/default/train/")
    assert folded_pools(page.text) == folded_pools(page.context["markdown"]) == ["db", "spot", "web"]
    article = page.text.partition("<article")[2]
    assert repeated_sentences(re.sub(r"\s*<[^>]*>\s*", "\n", article)) == []


def test_the_nodes_that_a_daemon_set_misses_are_not_folded(tmp_path):
    assert "tainted spot=true:NoSchedule" in terminal(tmp_path, [OTHER_POOLS, b.daemon_set("agent")], "ds/agent")


STANDINGS = {
    "whole": (Replicas(3, 3, 0, 0), "3 of 3 ready", False),
    "short": (Replicas(5, 1, 2, 2), "1 of 5 ready, 2 Pending, 2 not created", True),
    "crashing": (Replicas(2, 1, 0, 0), "1 of 2 ready", True),
    "no count is known": (Replicas(None, 2, 1, 0), "2 ready, 1 Pending", True),
}


@pytest.mark.parametrize(("replicas", "text", "is_short"), **table(STANDINGS))
def test_how_a_workload_stands(replicas, text, is_short):
    standing = presenting.standing(replace(explain(TRAINING, name="train-0"), replicas=replicas))
    assert (standing.workload.key, standing.text, standing.is_short) == ("Deployment/default/train", text, is_short)


def test_markdown_leads_with_the_workload_and_labels_each_revision():
    revision = Revision(True, "7", ["it drops the toleration gpu"])
    diagnosis = replace(explain(TRAINING, name="train-0"), replicas=Replicas(2, 0, 2, 0), revision=revision)
    _, standing, answer, *_ = markdown([diagnosis], "prod", b.NOW).split("\n\n")
    assert standing == "Deployment default/train: 0 of 2 ready, 2 Pending."
    assert answer.startswith("**New revision 7:** No node fits.")
    assert answer.endswith("What the new revision changes: it drops the toleration gpu.")


def test_a_second_card_is_folded_into_a_line_that_says_whom_it_is_about(prod, owner):
    page = owner.get("/c/prod/workloads/Deployment/shop/checkout/").text
    assert "1 running pod, which could not come back" in page.partition('class="card other-pods"')[2]


def test_a_fix_for_another_workload_says_to_whom_it_opens_nodes(tmp_path):
    plugin = agent("nvidia-device-plugin")
    text = terminal(tmp_path, [b.node("gpu-1", GPU), plugin, b.pod("app", GPU, needs={"nvidia.com/gpu": "1"})])
    assert "Fix (checked: opens 1 node to DaemonSet nvidia-device-plugin)" in text


def test_a_blocked_pods_nodes_are_not_said_to_fit(tmp_path):
    windows = b.node("win", "os=windows:NoSchedule", labels={"kubernetes.io/os": "windows"})
    linux = b.node("linux", labels={"kubernetes.io/os": "linux"})
    text = terminal(tmp_path, [windows, linux, b.pod("app", "*", on="win", status=waiting("ImagePullBackOff"))], "app")
    assert "passes the filters" in text
    assert not re.search("  fits$", text, re.MULTILINE)


def test_refused_workloads_are_not_counted_as_waiting_pods(tmp_path):
    refused = b.deployment("etl", spec={"replicas": 1})
    refused["status"] = {"conditions": [{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}]}
    text = terminal(tmp_path, [b.node("n"), refused, [b.pod(name, cpu="99") for name in "abcd"]])
    assert text.startswith("1 workload cannot make pods.\n4 pods waiting for a node: 4 blocked.")
