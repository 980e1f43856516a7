import json
from pathlib import Path

import pytest
import yaml

from tests.support import builders as b
from tests.support import manual
from tests.support.maintenance import OBJECTS

PLAN = "steps:\n- cordon: {pool: old}\n- drain: {nodes: [old-1]}\n"


@pytest.fixture
def what_if(run, tmp_path):
    (dump := tmp_path / "dump.json").write_text(b.dump_text(OBJECTS))

    def what_if(line, stdin=None):
        return run("what-if", *line.split(), "--from", dump, stdin=stdin)

    return what_if


def test_a_hang_leads_with_where_and_the_way_out_and_fails_the_gate(what_if):
    result = what_if("drain old-2 --fail-on blocked")
    headline = result.stdout.splitlines()[1]
    assert (result.exit_code, headline[0], "old-2" in headline) == (1, "✕", True)
    assert "Way out (checked): " in result.stdout
    assert "2 → 1 ready" in result.stdout


def test_a_drain_that_completes_passes_it_and_ends_with_its_commands(what_if):
    result = what_if("drain old-1 --fail-on blocked")
    assert result.exit_code == 0
    assert "3 → 3 ready" in result.stdout
    assert "kubectl drain old-1" in result.stdout.partition("Runbook:")[2]
    assert "shop/web-0  evicted from old-1; moves to " in what_if("drain old-1 -v").stdout


def test_what_is_lost_is_said_with_the_flags_that_lose_it(what_if):
    text = what_if("drain old-3").stdout
    assert all(words in text for words in ("private-team/private-bare", "--force", "--delete-emptydir-data"))


def test_a_plan_answers_for_its_end_and_for_each_step(what_if):
    answer = json.loads(what_if("plan - -o json", PLAN).stdout)
    assert (answer["outcome"], answer["plan"]) == ("completes", yaml.safe_load(PLAN))
    assert [len(step["moves"]) for step in answer["steps"]] == [0, 2]
    assert "<summary>Runbook</summary>" in what_if("plan - -o markdown", PLAN).stdout


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("fail node/old-1", {"fail": {"nodes": ["old-1"]}}),
        ("remove-nodes --pool old", {"remove-nodes": {"pool": "old"}}),
        ("drain --pool old --at-a-time 2", {"drain": {"pool": "old", "at-a-time": 2}}),
        ("label old-1 disk=ssd tier-", {"label": {"nodes": ["old-1"], "labels": {"disk": "ssd", "tier": None}}}),
    ],
)
def test_a_single_what_if_is_a_plan_of_one_step(what_if, line, step):
    assert yaml.safe_load(what_if(f"{line} --only plan").stdout) == {"steps": [step]}


@pytest.mark.parametrize("job", ["dedicate --pool new a=b:NoSchedule deploy/web", "replace --pool new --new-pool v2"])
def test_a_written_plan_can_be_run_again(what_if, job):
    written = json.loads(what_if(f"{job} -o json").stdout)
    again = json.loads(what_if("plan - -o json", what_if(f"{job} --only plan").stdout).stdout)
    assert len(again["steps"]) > 1
    assert (again["plan"], again["moves"]) == (written["plan"], written["moves"])
    assert "The plan (" in what_if(job).stdout


def test_a_manifest_is_found_beside_the_plan(what_if, tmp_path):
    (tmp_path / "app.yaml").write_text(yaml.dump(b.deployment("huge", namespace="shop", cpu="64")))
    (plan := tmp_path / "plan.yaml").write_text("steps: [apply: {file: app.yaml}]")
    result = what_if(f"plan {plan} --fail-on blocked")
    assert (result.exit_code, "shop/huge" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("line", "stdin", "words"),
    [
        ("plan", None, "plan takes one file"),
        ("plan absent.yaml", None, "Cannot read absent.yaml"),
        ("plan .", None, "is a folder"),
        ("plan - --pool old", PLAN, "plan does not take --pool"),
        ("plan - --from -", PLAN, "Only one of"),
        ("plan -", PLAN.replace("old-1", "old-9"), "Step 2 (drain): There is no node old-9"),
        ("plan -", "steps: [apply: {file: absent.yaml}]", "Step 1 (apply): Cannot read absent.yaml"),
        ("cordon old-1 --at-a-time 2", None, "cordon does not take --at-a-time"),
        ("dedicate --pool old a:NoSchedule", None, "the workloads that stay"),
        ("replace --pool old", None, "--new-pool"),
    ],
)
def test_a_mistake_is_named(what_if, line, stdin, words):
    result = what_if(line, stdin)
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_the_manuals_commands_run(run, shop_dump, tmp_path):
    for line in manual.example("--only runbook", "maintenance").splitlines():
        command, _, file = line.replace("plan.yaml", str(tmp_path / "plan.yaml")).partition(" > ")
        result = run(*command.split()[1:], "--from", shop_dump)
        assert (result.exit_code in (0, 1), bool(result.stdout)) == (True, True), result.stderr
        if file:
            Path(file).write_text(result.stdout)
