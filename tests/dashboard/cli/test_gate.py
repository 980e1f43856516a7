import json

import pytest
import yaml

from tests.support import builders as b
from tests.support import manual

PROMETHEUS = b.resource("monitoring.coreos.com/v1", "Prometheus", "k8s", spec={"replicas": 2})
TYPO = b.deployment("typo", {"key": "gpu", "operator": "Exist"})
NONE_OF = ("ResourceQuota", "LimitRange", "MutatingWebhookConfiguration")


@pytest.fixture
def dump(tmp_path):
    web = b.with_pods(b.deployment("web", cpu="3"), "w-1")
    empty_lists = [json.dumps({"kind": f"{kind}List", "items": []}) for kind in NONE_OF]
    objects = b.dump_text(b.nodes("w", 3), web, b.pod("bare", namespace="ops", on="w-3"))
    (path := tmp_path / "dump.json").write_text("\n".join([objects, *empty_lists]))
    return path


@pytest.fixture
def gate(run, dump):
    def gate(objects, *flags):
        documents = [
            f"---\n# Source: chart/{each['kind']}.yaml\n{yaml.dump(each, default_flow_style=True, width=9999)}"
            for each in objects
        ]
        return run("explain", "-f", "-", "--from", dump, *flags, stdin="".join(documents))

    return gate


@pytest.mark.parametrize(
    ("objects", "codes"),
    [
        ([b.deployment("app"), b.resource("v1", "ConfigMap", "app")], [0, 0, 0]),
        ([b.deployment("app", schedulerName="other")], [0, 1, 0]),
        ([b.deployment("app"), PROMETHEUS], [0, 1, 0]),
        ([b.deployment("app", pool="none")], [1, 1, 0]),
        ([b.deployment("app"), TYPO], [2, 2, 2]),
    ],
)
def test_what_fails_a_release(gate, objects, codes):
    flags = ([], ["--fail-on", "unknown"], ["--fail-on", "never"])
    assert [gate(objects, *each).exit_code for each in flags] == codes


@pytest.mark.parametrize(("nodes", "codes"), [(["w-1"], [1, 0]), (["w-3"], [1, 1]), (["-l", b.POOL], [1, 1])])
def test_a_drain_passes_only_if_every_pod_comes_back(run, dump, nodes, codes):
    flags = ([], ["--fail-on", "blocked"])
    assert [run("what-if", "drain", *nodes, "--from", dump, *each).exit_code for each in flags] == codes


def test_an_audit_fails_from_a_severity_up(run, tmp_path):
    unsteered = b.with_pods(b.deployment("app", "gpu=true:NoSchedule"), "n1")
    (path := tmp_path / "dump.json").write_text(
        b.dump_text(b.node("n1"), b.nodes("gpu", 2, "gpu=true:NoSchedule"), unsteered)
    )
    assert [run("audit", "--from", path, *flags).exit_code for flags in ([], ["--fail-on", "high"])] == [1, 0]


def test_the_last_line_sums_up(gate):
    assert gate([b.deployment("app")]).stdout.endswith("\nEvery pod of every workload is placed.\n")
    last = gate([b.deployment("app", pool="none"), PROMETHEUS]).stdout.splitlines()[-1]
    assert last == "1 of 1 workload would fit on no node; Prometheus k8s may make pods that were not judged."


def test_markdown_places_each_problem(gate):
    text = gate([b.deployment("app", pool="none"), TYPO, PROMETHEUS], "-o", "markdown").stdout
    assert text.startswith("### ✕ The manifest has 1 mistake")
    assert "| chart/Deployment.yaml (standard input:3) |\n" in text
    assert "| chart/Deployment.yaml (standard input:6) | Deployment typo: spec" in text
    assert "| Prometheus k8s | not judged | chart/Prometheus.yaml (standard input:9) |" in text


def test_mistakes_alone_still_give_a_comment(gate):
    result = gate([TYPO], "-o", "markdown")
    assert (result.exit_code, "write Exists" in result.stdout) == (2, True)


def test_names_stay_text_in_markdown(gate):
    text = gate([b.deployment("a|<img>\n# @all", pool="[x](y)")], "-o", "markdown").stdout
    assert r"a\|\<img\> \# \@all" in text
    assert ("<img>" in text, "[x](y)" in text) == (False, False)


@pytest.mark.parametrize("command", [["explain"], ["explain", "deploy/web"], ["audit"], ["what-if", "drain", "w-1"]])
def test_every_answer_has_markdown(run, dump, command):
    assert run(*command, "--from", dump, "-o", "markdown").stdout.startswith("### ")


def test_a_template_is_borrowed_from_the_cluster(gate):
    spec = {"replicas": 9, "workloadRef": {"kind": "Deployment", "name": "web"}}
    result = gate([b.resource("argoproj.io/v1alpha1", "Rollout", "web", spec=spec), PROMETHEUS], "-o", "json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["diagnoses"][0]["replicas_left_over"]) == (1, 7)
    assert (answer["sources"][0]["line"], answer["sources"][0]["path"]) == (3, "spec.workloadRef")
    assert [(each["kind"], each["may_make_pods"]) for each in answer["skipped"]] == [("Prometheus", True)]


@pytest.mark.parametrize(("cpu", "code", "heading"), [("1", "0", "### ✓"), ("64", "1", "### ✕")])
def test_the_manuals_gate_runs(dump, tmp_path, cpu, code, heading):
    (templates := tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
    (templates / "app.yaml").write_text(yaml.dump(b.deployment("app", cpu=cpu)))
    (tmp_path / "gate.sh").write_text(manual.example("comment.md", "command-line"))
    assert manual.run("bash -e gate.sh && echo 0 || echo $?", tmp_path).strip() == code
    comment = (tmp_path / "comment.md").read_text()
    assert comment.startswith(heading)
    line = int(comment.partition("app/templates/app.yaml (rendered.yaml:")[2].partition(")")[0])
    first_word = (tmp_path / "rendered.yaml").read_text().splitlines()[line - 1].split()[0]
    assert first_word == ("resources:" if code == "1" else "apiVersion:")


def test_a_dump_that_lacks_quotas_says_how_to_settle_that(run, shop_dump):
    result = run("explain", "-f", "-", "--from", shop_dump, stdin=yaml.dump(b.deployment("app")))
    assert "kubectl get --raw /api/v1/resourcequotas >> dump.json" in result.stderr


@pytest.mark.parametrize(("namespace", "code"), [("default", 1), ("ops", 0)])
def test_a_drain_that_hangs_is_blocked(run, dump, namespace, code):
    budget = b.resource("policy/v1", "PodDisruptionBudget", "web", namespace, spec={"minAvailable": 1, "selector": {}})
    flags = ("--from", dump, "--from", "-", "--fail-on", "blocked")
    assert run("what-if", "drain", "w-1", *flags, stdin=json.dumps(budget)).exit_code == code


def test_a_workload_that_preempts_is_not_said_to_fit_no_node(gate):
    urgent = b.deployment("urgent", cpu="3", priorityClassName="system-cluster-critical", selector={b.HOST: "w-1"})
    assert gate([urgent]).stdout.endswith("1 of 1 workload would run only by preempting other pods.\n")


def test_a_partly_placed_workload_is_not_headed_fits(gate):
    text = gate([b.deployment("many", cpu="3", spec={"replicas": 9})]).stdout
    assert text.startswith("Deployment default/many: partly placed\n")


def test_a_victim_is_named_in_the_summary(gate):
    urgent = b.deployment("urgent", cpu="3", priorityClassName="system-cluster-critical", selector={b.HOST: "w-1"})
    result = gate([urgent])
    assert (result.exit_code, "1 of 1 placed, by evicting default/web-0" in result.stdout) == (1, True)
    assert "tight" not in result.stdout


def test_a_changed_value_is_a_rollout_that_is_summed_up_as_stalled(run, tmp_path):
    def web(value):
        return b.deployment("web", containers=[b.container(requests={"cpu": "3"}, env=[{"name": "A", "value": value}])])

    (path := tmp_path / "dump.json").write_text(b.dump_text(b.node("n1"), b.with_pods(web("old"), "n1")))
    same, changed = (run("explain", "-f", "-", "--from", path, stdin=yaml.dump(web(each))) for each in ("old", "new"))
    assert (same.exit_code, changed.exit_code) == (0, 1)
    assert "1 of 1 workload would stall in a rollout" in changed.stdout


def test_another_possible_end_fails_the_gate(gate):
    picky = b.deployment("picky", cpu="3", selector={b.HOST: "w-2"})
    result = gate([picky, b.deployment("easy", cpu="3")])
    assert (result.exit_code, "1 of 1 placed, 1 at risk" in result.stdout) == (1, True)


ROLLOUT = TYPO | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}


@pytest.mark.parametrize(
    ("written", "field"),
    [
        (TYPO, "operator: Exist"),
        (ROLLOUT, "operator: Exist"),
        ({"apiVersion": "v1", "kind": "List", "items": [b.deployment("fine"), TYPO]}, "operator: Exist"),
        (b.deployment("app", spec={"replicas": "two"}), "replicas: two"),
        (b.deployment("app", pool="none"), "nodeSelector:"),
        (b.cron_job("app", cpu="64"), "resources:"),
    ],
)
def test_markdown_points_at_the_field(run, dump, written, field):
    text = yaml.dump_all([b.resource("v1", "ConfigMap", "first"), written])
    comment = run("explain", "-f", "-", "--from", dump, "-o", "markdown", stdin=text).stdout
    line = int(comment.partition("standard input:")[2].split()[0])
    assert text.splitlines()[line - 1].strip(" -") == field
