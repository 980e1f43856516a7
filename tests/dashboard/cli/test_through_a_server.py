"""--server, against a real one."""

import json
import re
import shlex
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import requests
import yaml
from click.testing import CliRunner

from dashboard.cli import main
from dashboard.services.questions import explain, protocol
from tests.support import builders as b
from tests.support.processes import clean_environment
from tests.support.tls_proxy import TlsProxy

SECRET = "hunter2-do-not-send"
FROM_THE_HISTORY = re.compile(r"\s+The taint was already there when podfit first looked, at .*? UTC\.")
PLAN = """\
steps:
  - add-nodes: {like: general, pool: general-v2, count: 2}
  - apply: {file: release.yaml}
  - drain: {pool: general, at-a-time: 1}
"""
QUESTIONS = [
    "explain",
    "explain -v",
    "explain -n shop deploy/checkout proxy",
    "explain -l app=nothing --fail-on unknown",
    "explain -f release.yaml",
    "explain -f release.yaml -f mistaken.yaml deploy/checkout",
    "explain chekout",
    "explain -n shpo",
    "audit",
    "audit -n private-team --ignore not-steered",
    "what-if taint --pool general patching:NoExecute",
    "what-if drain --pool payments -n shop",
    "what-if cordon node/gpu-1",
    "what-if fail -l topology.kubernetes.io/zone=a",
    "what-if label gpu-1 disk=ssd",
    "what-if remove-nodes general-2",
    "what-if tolerate deploy/checkout dedicated=pci:NoSchedule",
    "what-if plan plan.yaml",
    "what-if dedicate --pool general team=tools:NoSchedule deploy/private-tools",
    "what-if replace --pool general --new-pool general-v2",
    "what-if drain --pool nowhere",
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    secret = b.resource("v1", "Secret", "keys", "shop", stringData={"password": SECRET})
    stuck = b.deployment("stuck", namespace="shop", pool="payments")
    stuck["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": SECRET}]
    mistaken = b.deployment("mistaken", "a=b:NoSchedul", namespace="shop")
    (tmp_path / "release.yaml").write_text(yaml.dump_all([secret, b.deployment("web", namespace="shop"), stuck]))
    (tmp_path / "mistaken.yaml").write_text(yaml.dump(mistaken))
    (tmp_path / "theirs.yaml").write_text(yaml.dump(b.deployment("spy", namespace="private-team")))
    (tmp_path / "plan.yaml").write_text(PLAN)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ask(run, served):
    def ask(command, token=served.token, cluster="ours"):
        environment = {"PODFIT_SERVER": served.url, "PODFIT_TOKEN": token}
        return run(*shlex.split(command), *["--cluster", cluster] * bool(cluster), env=environment)

    return ask


@pytest.fixture
def ask_for_shop(ask, served):
    return lambda command: ask(command, served.shop_token, cluster="")


def without_ages(text):
    """The clock moves on between two commands."""
    return re.sub(r"\b\d+(\.\d+)? ?(s|m|h|d)\b|\b\d+ (second|minute)s?\b", "AGE", text)


def errors_of(result):
    return [line for line in result.stderr.splitlines() if line.startswith("podfit:")]


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
@pytest.mark.parametrize("command", QUESTIONS)
def test_it_prints_what_it_would_print_locally_and_then_the_age_and_a_link(run, ask, served, command, output):
    local = run(*shlex.split(command), "-o", output, "--from", served.dump)
    remote = ask(f"{command} -o {output}")

    assert (remote.exit_code, errors_of(remote)) == (local.exit_code, errors_of(local))
    if not local.stdout:
        assert errors_of(local)
        assert not remote.stdout
    elif output == "json":
        answer = json.loads(remote.stdout)
        assert answer.pop("link").startswith(f"{served.url}/c/ours/")
        assert answer.pop("snapshot")["source"] == "files"
        for diagnosis in answer.get("diagnoses", []):
            diagnosis["since"] = ""  # Only a store has a history.
        assert answer == json.loads(local.stdout)
    else:
        expected, printed = without_ages(local.stdout), without_ages(FROM_THE_HISTORY.sub("", remote.stdout))
        assert printed[: len(expected)] == expected
        assert re.fullmatch(rf"As of .*dump.*\s.*{served.url}/c/ours/\S*\s+", printed[len(expected) :])


@pytest.mark.parametrize("words", ["", "--pool payments --since 2h -o json"])
def test_history_is_that_of_the_servers_own_store(ask, served, words):
    local = served.deployment.podfit("history", "--cluster", "prod", *words.split())
    remote = ask(f"history {words}", cluster="prod")

    assert "dedicated=pci:NoSchedule" in local.stdout
    assert without_ages(remote.stdout).startswith(without_ages(local.stdout).rstrip("}\n"))
    assert f"{served.url}/c/prod/history/" in remote.stdout


def test_only_a_plan_is_ready_to_save(run, ask, served):
    command = "what-if replace --pool general --new-pool next --only plan"
    remote = ask(command)

    assert remote.stdout == run(*command.split(), "--from", served.dump).stdout
    assert f"{served.url}/c/ours/what-if/?" in remote.stderr


def test_each_link_opens_the_page_of_its_answer(ask, served):
    with requests.Session() as browser:
        sign_in = browser.get(served.web.login_url)
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', sign_in.text)
        if token and "/login/" in sign_in.url:
            browser.post(sign_in.url, {"csrfmiddlewaretoken": token[1]})
        for command, words in {
            "explain deploy/checkout": "dedicated=pci:NoSchedule",
            "what-if drain --pool general": "Drain pool general",
            "history --pool payments --since 2h": "dedicated=pci:NoSchedule",
        }.items():
            page = browser.get(ask(command, cluster="prod").stdout.split()[-1])
            assert page.status_code == 200
            assert urlsplit(page.url).path.startswith("/c/prod/")
            assert words in page.text


def test_a_past_snapshot_is_judged(ask):
    assert ask("explain deploy/checkout", cluster="prod").exit_code == 1
    assert ask("explain deploy/checkout --at 45m", cluster="prod").exit_code == 0
    assert "No snapshot is that old" in ask("explain --at 9d", cluster="prod").stderr


def test_a_stale_snapshot_is_not_green(ask, served):
    def coloured(cluster):
        words = ["explain", "private-holder", "--server", served.url, "--cluster", cluster]
        return CliRunner().invoke(main, words, env={"PODFIT_TOKEN": served.token}, color=True).stdout

    green = "\x1b[32m"
    assert green in coloured("ours")
    assert green not in coloured("prod")
    assert "Stale: nothing is known after the snapshot of" in coloured("prod")
    assert ask("explain private-holder --fail-on unknown", cluster="prod").exit_code == 1
    assert "the snapshot is 10" in ask("what-if cordon general-2 -o markdown", cluster="prod").stdout
    assert "Stale" in ask("explain made-a-minute-ago", cluster="prod").stderr


@pytest.mark.parametrize(
    "command",
    [
        "explain -v",
        "explain proxy -o json",
        "explain -f release.yaml -o json",
        "explain -f theirs.yaml",
        "explain ledger",
        "explain -n team",
        "explain -n privat-team",
        "audit -o json",
        "what-if drain --pool general -o json",
        "what-if drain --pool payments -n shop -o json",
        "what-if tolerate deploy/ledger a:NoSchedule",
        "what-if plan plan.yaml -o json",
        "what-if replace --pool payments --new-pool next -o json",
        "what-if dedicate --pool general a=b:NoSchedule deploy/checkout -o json",
        "history -o json",
        "history --workload ledger",
    ],
)
def test_a_limited_token_sees_no_other_team(ask_for_shop, command):
    result = ask_for_shop(command)

    assert result.exit_code in (0, 1, 2)
    assert result.output
    assert "private" not in result.output


def test_what_a_token_may_not_see_looks_like_what_is_not_there(ask, ask_for_shop, served):
    for command in ("explain -n {}", "explain {}/x", "audit -n {}"):
        hidden, absent = (ask_for_shop(command.format(name)) for name in ("private-team", "nobodys-team"))
        assert hidden.exit_code == 2
        assert hidden.stderr.replace("private", "nobodys") == absent.stderr
    assert "prod" not in ask("explain", served.shop_token, cluster="prd").stderr
    assert "No pod in your namespaces that matches a=b" in ask_for_shop("explain -l a=b").stdout


def test_of_several_clusters_one_must_be_named(ask):
    result = ask("audit", cluster="")

    assert (result.exit_code, result.stderr) == (2, "podfit: Say which cluster: pass --cluster with ours or prod.\n")


def test_a_manifest_leaves_no_trace_on_the_server(ask, served):
    assert "shop/stuck" in ask("explain -f release.yaml").stdout

    for file in served.deployment.folder.rglob("*"):
        assert not file.is_file() or b"release.yaml" not in file.read_bytes()


def test_over_https_the_certificate_is_checked(run, served, tmp_path):
    with TlsProxy(tmp_path, "/podfit") as proxy:
        proxy.upstream, proxy.strips_prefix = served.url, True
        environment = {"PODFIT_SERVER": proxy.url, "PODFIT_TOKEN": served.shop_token}
        untrusted = run("explain", "proxy", env=environment)
        trusted = run("explain", "proxy", env=environment | {"SSL_CERT_FILE": str(tmp_path / "proxy.pem")})

    assert untrusted.exit_code == 3
    assert "Cannot trust" in untrusted.stderr
    assert "Pod shop/proxy: blocked" in trusted.stdout


def test_a_short_answer_about_many_pods_is_the_same_without_their_evidence(run, tmp_path, monkeypatch):
    waiting = [b.with_pods(b.deployment(f"app-{number}", pool="payments"), None, None) for number in range(20)]
    nodes = [b.node("payments-1", "dedicated=pci:NoSchedule", pool="payments"), b.node("general-1")]
    (tmp_path / "many.json").write_text(b.dump_text(nodes, b.pod("a-fitting-one"), waiting))

    def printed():
        return [run("explain", "--from", "many.json", "-o", output).stdout for output in ("text", "markdown")]

    brief = printed()
    monkeypatch.setattr(explain, "_MOST_IN_FULL", 1000)
    assert printed() == brief
    monkeypatch.setattr(explain, "_MOST_IN_FULL", 1)
    assert printed() != brief


def test_a_bad_token_is_told_apart_from_a_bad_question(ask):
    result = ask("audit", token="wrong")

    assert result.exit_code == 3
    assert "The token is unknown, expired or revoked" in result.stderr


def test_a_server_of_another_version_says_which_to_install(ask, monkeypatch):
    ours = protocol.own_version()
    monkeypatch.setattr(protocol, "own_version", lambda: "9.9.0")
    result = ask("audit")

    assert result.exit_code == 3
    assert f"It runs podfit {ours}, and yours is 9.9.0: install {ours}." in result.stderr


@pytest.mark.parametrize("body", [b"", b"[]", b'{"unheard_of": 1}', b"\xff", b"[" * 100_000])
def test_a_body_that_is_no_question_is_refused(served, body):
    headers = {"Authorization": f"Bearer {served.token}", protocol.VERSION_HEADER: protocol.own_version()}
    reply = requests.post(f"{served.url}/{protocol.PATH}explain?cluster=ours", body, headers=headers)

    assert reply.status_code == protocol.BAD_QUESTION


def test_explaining_through_a_server_loads_neither_django_nor_the_rules(served, tmp_path):
    words = ["explain", "proxy", "--server", served.url, "--cluster", "ours"]
    environment = clean_environment(tmp_path, {"PODFIT_TOKEN": served.token})
    command = [sys.executable, "-X", "importtime", "-m", "dashboard.cli", *words]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert "Pod shop/proxy: blocked" in result.stdout
    assert not re.findall(r"\b(django|numpy|urllib3|in_tree|scheduling\.sources)\b", result.stderr)
