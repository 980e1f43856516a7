import json
import subprocess
import sys

import pytest
import yaml

from tests.support import builders as b
from tests.support.drain_builders import budget
from tests.support.processes import clean_environment


@pytest.fixture
def on_shop(run, shop_dump):
    return lambda line, *more, **options: run(*line.split(), *more, "--from", shop_dump, **options)


def subjects_of(result):
    return [f"{each['kind']} {each['subject']}" for each in json.loads(result.stdout)["diagnoses"]]


def test_explain_gives_the_fixed_fields_on_stdout_and_what_it_read_on_stderr(on_shop):
    result = on_shop("explain shop/checkout-0 -o json")
    [found] = json.loads(result.stdout)["diagnoses"]
    assert result.exit_code == 1
    assert result.stderr == "Read 5 nodes, 8 pods and 6 other objects from 1 file.\n"
    assert (found["verdict"], found["fits"], found["unchecked"]) == ("blocked", [], [])
    assert (found["cause"]["rule"], sum(found["scheduler_reasons"].values())) == ("TaintToleration", 5)
    [reason] = next(each["reasons"] for each in found["rejections"] if "payments-1" in each["nodes"])
    assert (reason["taint"], reason["near_miss"]) == ("dedicated=pci:NoSchedule", "value")
    assert found["fixes"][0]["opens"] == ["payments-1", "payments-2"]
    assert found["fixes"][0]["commands"][0].startswith("kubectl -n shop patch")


@pytest.mark.parametrize(
    ("line", "expected", "code"),
    [
        ("explain", ["data/web-1", "shop/checkout-0", "shop/checkout-1"], 1),
        ("explain -A -n data", ["data/web-1", "shop/checkout-0", "shop/checkout-1"], 1),
        ("explain -n data", ["data/web-1"], 0),
        ("explain -n=data", ["data/web-1"], 0),
        ("-n=shop explain -o=json", ["shop/checkout-0", "shop/checkout-1"], 1),
        ("-n data explain", ["data/web-1"], 0),
        ("explain -l app=checkout", ["shop/checkout-0", "shop/checkout-1"], 1),
        ("explain -n shop -l app!=checkout", [], 0),
    ],
)
def test_flags_choose_among_the_unscheduled_pods(on_shop, line, expected, code):
    result = on_shop(f"{line} -o json")
    assert (subjects_of(result), result.exit_code) == ([f"Pod {each}" for each in expected], code)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        *((name, "Pod shop/checkout-0") for name in ("checkout-0", "po/checkout-0", "pod checkout-0")),
        *((name, "Pod shop/checkout-0") for name in ("shop/checkout-0", "Pod/shop/checkout-0", "-n shop checkout-0")),
        *((name, "Deployment shop/checkout") for name in ("checkout", "deploy/checkout", "deployments checkout")),
        *((name, "Deployment shop/checkout") for name in ("deployment.apps/checkout", "deployments.v1.apps/checkout")),
        *((name, "Rollout shop/canary") for name in ("rollout/canary", "rollouts.argoproj.io/canary")),
        ("rs/checkout-5d8f7c9b6", "ReplicaSet shop/checkout-5d8f7c9b6"),
        ("ds/log-agent", "DaemonSet ops/log-agent"),
        ("sts/web", "StatefulSet data/web"),
        ("jobs/web", "Deployment jobs/web"),
    ],
)
def test_a_name_may_take_any_of_kubectls_forms(on_shop, words, expected):
    assert set(subjects_of(on_shop(f"explain -o json {words}"))) == {expected}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("explain web", "in the namespaces data and jobs: choose one with -n"),
        ("explain chekout", "Did you mean Deployment/shop/checkout?"),
        ("explain log-agent-zz9zz-that-is-long-gone", "Did you mean DaemonSet/ops/log-agent?"),
        ("explain -n data checkout", "no pod or workload checkout in namespace data"),
        ("explain widget/shop/checkout", "no pod or workload widget/shop/checkout"),
        ("explain web -l a=b", "names or -l, not both"),
        ("explain -l a=(", "selector"),
        ("explain -f - --from -", "Only one of -f and --from"),
        ("explain -f missing.yaml", "Cannot read missing.yaml: No such file"),
        ("explain --from missing.json", "Cannot read missing.json: No such file"),
        ("explain --from=", "A path is empty"),
        ("explain -o yaml", "'text', 'json'"),
        ("what-if taint node-1 gpu", "taint takes a taint"),
        ("what-if taint node-1 a=b", "must end in :NoSchedule"),
        ("what-if taint node-9 a:NoSchedule", "no node node-9"),
        ("what-if taint a:NoSchedule", "Say which nodes"),
        ("what-if drain node-1 a:NoSchedule", "takes nodes, not a taint"),
        ("what-if tolerate a:NoSchedule", "takes one workload"),
    ],
)
def test_bad_usage_is_exit_code_2_and_nothing_on_stdout(on_shop, line, cause):
    result = on_shop(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_pods_that_wait_for_one_reason_are_told_of_once(on_shop):
    text = on_shop("explain").stdout
    assert text.startswith(
        "Deployment shop/checkout: 0 ready, 2 Pending\nPod shop/checkout-0 and 1 more like it: blocked"
    )
    assert "checkout-1" not in text
    assert "Pod shop/checkout-1: blocked" in on_shop("explain -v").stdout


def test_many_waiting_pods_make_a_short_report_with_the_blocked_first(run):
    dump = b.dump_text(b.node("n1"), [b.pod(f"a-{n}") for n in range(99)], b.pod("z", namespace="z", cpu="99"))
    lines = run("explain", "--from", "-", stdin=dump).stdout.splitlines()
    assert lines[0] == "100 pods waiting for a node: 1 blocked and 99 with a node that fits."
    assert lines[2].startswith("Pod z/z: blocked")
    assert "… and 90 others: -v shows all" in lines
    assert len(lines) < 50


@pytest.mark.parametrize("line", ["explain", "explain checkout", "audit", "what-if drain node-1"])
def test_a_mistyped_namespace_is_an_error_that_names_the_close_ones(on_shop, line):
    result = on_shop(f"{line} -n shpo")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "There is no namespace shpo in the dump. Did you mean shop?" in result.stderr


QUIET = [b.node("n1"), b.node("n2"), b.pod("a", on="n1"), b.pod("b", on="n1", namespace="b")]
BUDGET = budget("idle", minAvailable=1)


def test_a_namespace_that_exists_may_be_empty(run):
    result = run("explain", "-n", "idle", "--from", "-", stdin=b.dump_text(QUIET, b.namespace("idle")))
    assert (result.exit_code, result.stdout) == (0, "No pod in namespace idle is waiting for a node.\n")


@pytest.mark.parametrize("line", ["explain", "audit", "what-if cordon n2"])
@pytest.mark.parametrize(
    ("objects", "caveat"),
    [
        (QUIET[:2], "the dump has no pods"),
        (QUIET[:3], "the dump has pods of one namespace only"),
        ([*QUIET, b.volume("disk", size="big")], "1 object could not be read"),
    ],
)
def test_an_all_clear_says_what_it_does_not_cover(run, line, objects, caveat):
    def answer(objects, *flags):
        return run(*line.split(), *flags, "--from", "-", stdin=b.dump_text(objects, BUDGET)).stdout

    assert f", but {caveat}.\n" in answer(objects)
    assert json.loads(answer(objects, "-o", "json"))["caveats"] == [caveat]
    assert json.loads(answer(QUIET, "-o", "json"))["caveats"] == []


def test_an_all_clear_counts_the_ignored_findings(on_shop):
    text = on_shop("audit -n ops --ignore daemonset-gap").stdout
    assert text.startswith("No findings in namespace ops, but ")
    assert text.endswith("--ignore left out 1 finding.\n")


def test_a_mistake_in_a_manifest_hides_no_other_verdict(on_shop):
    manifest = yaml.dump_all([b.deployment("typo", {"key": "a", "operator": "Exist"}), b.job("b", pool="spot")])
    result = on_shop("explain -f - -n not-made-yet", stdin=manifest)
    assert result.exit_code == 2
    assert result.stdout.startswith("Job default/b: blocked")
    assert "write Exists" in result.stderr
    result = on_shop("explain -f - -o json", stdin=manifest)
    assert (subjects_of(result), result.exit_code) == (["Job default/b"], 2)
    assert "write Exists" in json.loads(result.stdout)["mistakes"][0]


def test_a_manifest_gates_on_its_verdicts(on_shop):
    manifest = yaml.dump_all([b.deployment("a", namespace=None), b.job("b", namespace="own", pool="spot")])
    result = on_shop("explain -f - -n shop -o json", stdin=manifest)
    assert (subjects_of(result), result.exit_code) == (["Deployment shop/a", "Job own/b"], 1)
    assert on_shop("explain -f - -l app=a", stdin=manifest).exit_code == 0
    assert on_shop("explain -f - -l app=typo", stdin=manifest).exit_code == 2


def test_in_a_folder_of_manifests_only_json_and_yaml_count(on_shop, tmp_path):
    (tmp_path / "README.md").write_text("Usage: run: this")
    (tmp_path / "app.yml").write_text(yaml.dump(b.deployment("a")))
    assert subjects_of(on_shop("explain -o json -f", tmp_path)) == ["Deployment default/a"]


@pytest.mark.parametrize("nodes", ["node-1", "nodes node-1", "node/node-1", "--pool general", f"-l {b.HOST}=node-1"])
def test_what_if_takes_nodes_in_any_form(on_shop, nodes):
    result = on_shop(f"what-if taint {nodes} a=b:NoExecute -n data -o json")
    preview = json.loads(result.stdout)
    assert result.exit_code == 1
    assert [(each["pod"], each["after_seconds"]) for each in preview["evicted"]] == [("data/web-0", 0)]
    assert (preview["stranded"][0]["subject"], preview["unblocked"], preview["daemonset_gaps"]) == ("data/web", [], [])


@pytest.mark.parametrize("change", ["taint payments-1 dedicated-", "tolerate deploy checkout dedicated=pci:NoSchedule"])
def test_a_change_that_only_unblocks_is_exit_code_0(on_shop, change):
    result = on_shop(f"what-if {change}")
    assert result.exit_code == 0
    assert "shop/checkout" in result.stdout.partition("Unblocked: ")[2]


def test_audit_lists_and_filters_findings(on_shop):
    def found(flags):
        result = on_shop(f"audit -o json {flags}")
        findings = json.loads(result.stdout)["findings"]
        assert result.exit_code == bool(findings)
        assert all(each["severity"] and each["text"] for each in findings)
        return {(each["id"], each["subject"]) for each in findings}

    gap = ("daemonset-gap", "ops/log-agent")
    assert gap in found("")
    assert found("-n ops") == found("-l app=log-agent") == {gap}
    assert found("-n ops --ignore daemonset-gap") == set()
    assert "No finding has the id 'daemonset': choose from stranded" in on_shop("audit --ignore daemonset").stderr
    assert "DaemonSet  ops/log-agent" in on_shop("audit").stdout


@pytest.mark.parametrize("line", ["explain", "audit", "what-if drain n1", "explain gone"])
def test_control_characters_stay_text(run, line):
    odd = "\x1b]0;x\x07\x9b\r\nPod forged"
    dump = b.dump_text(b.node("n1"), b.pod(f"gone{odd}", "*", said=odd), b.pod(odd, "*", on="n1"))
    output = run(*line.split(), "--from", "-", stdin=dump).output
    assert r"\x1b]0;x\x07\x9b\r" in output
    assert output.replace("\n", "").isprintable()
    assert "\nPod forged" not in output


@pytest.mark.parametrize("line", ["explain checkout", "what-if cordon node-1", "audit"])
def test_a_dump_is_judged_without_a_kubeconfig_a_database_or_their_imports(shop_dump, tmp_path, line):
    (tmp_path / "config").write_text("{broken")
    environment = {"KUBECONFIG": tmp_path / "config", "DATABASE_URL": "broken://"}
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dashboard.cli", *line.split(), "--from", shop_dump],
        env=clean_environment(tmp_path, environment),
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, bool(done.stdout)) == (1, True)
    assert "msgspec" in imported
    assert imported.isdisjoint({"django", "kubernetes", "urllib3", "celery", "rich"})
    assert [path.name for path in tmp_path.iterdir()] == ["config"]
