"""The manual's commands run, and its lists match the code. tests/deploy/ does this for docs/deploying.md."""

import json
import re
import sys
from collections.abc import Iterator

import pytest
import yaml

from scheduling import environment
from scheduling.engine.audit import finding as findings
from scheduling.engine.model.catalogue import KnownTaint
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.judging import Judged, judge
from scheduling.sources.files.dumps import DUMP_COMMAND
from tests.support import builders as b
from tests.support import manual
from tests.support.control_plane import ControlPlane
from tests.support.deployment import Deployment
from tests.support.programs import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
MAKE_TOKEN = """
from dashboard.ops import database; database.prepare()
from django.contrib.auth.models import User
from dashboard.access.secrets import issue
from dashboard.models import ApiToken
print(issue(ApiToken, User.objects.get(), None, name="manual"))
"""


def test_every_command_of_the_command_line_page_runs(tmp_path):
    (templates := tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
    for path in (templates / "app.yaml", tmp_path / "rendered.yaml"):
        path.write_text(yaml.safe_dump(b.deployment("new")))
    checkout = b.with_pods(b.deployment("checkout", namespace="shop", pool="spot"), None)
    with ControlPlane() as plane, Deployment(tmp_path, plane.kubeconfig) as site:
        nodes = [b.node("general-1", pool="general"), b.node("spot-1", "spot=true:NoSchedule", pool="spot")]
        plane.create_all([b.namespace("shop"), *nodes, *checkout])
        given = {"KUBECONFIG": plane.kubeconfig, "PODFIT_URL": site.web("--demo").url}
        given["TOKEN"] = manual.run([sys.executable, "-c", MAKE_TOKEN], tmp_path).strip()
        for line in "".join(manual.examples("command-line", "sh")).splitlines():
            # Exit code 1 is an answer: something is blocked.
            printed = manual.run(f"{line} || [ $? = 1 ]", tmp_path, **given)
            assert printed or "> dump.json" in line, line
    assert '"subject":"shop/checkout-0","verdict":"blocked"' in printed


def test_the_dump_command_is_the_one_that_messages_give():
    assert DUMP_COMMAND in manual.page("command-line")


def test_every_setting_is_documented_and_no_other():
    def names(*patterns):
        files = [path for pattern in patterns for path in REPOSITORY.glob(pattern)]
        return [
            set(re.findall(form, "".join(path.read_text() for path in files)))
            for form in (r'"(PODFIT_\w+)"', r"`(PODFIT_\w+)`")
        ]

    read, _ = names("dashboard/**/*.py", "scheduling/**/*.py")
    _, documented = names("docs/settings.md", "docs/deploying.md")
    assert read == documented - {"PODFIT_PORT", "PODFIT_KUBE_DIR", "PODFIT_UID"}


def test_the_catalogue_example_loads_and_every_field_is_described(tmp_path, monkeypatch):
    (path := tmp_path / "taints.yaml").write_text(manual.example("runbook", "settings"))
    monkeypatch.setenv("PODFIT_TAINT_CATALOGUE", str(path))
    assert [each.owner for each in environment.policy().known_taints] == ["Payments team", ""]
    assert all(f"`{name}`" in manual.page("settings") for name in KnownTaint.__struct_fields__)


def test_every_finding_is_described():
    assert tuple(re.findall(r"^\| `([a-z-]+)` \|", manual.page("using"), re.MULTILINE)) == findings.FINDING_IDS


PLUGIN_IMPORTS = """
from scheduling.engine.indexes.node_index import nodes_matching
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.plugins.base import *
from scheduling.engine.plugins.plugin import Plugin, Reads
"""
RUN_WITH_PLUGIN = """
from scheduling.engine.plugins import in_tree; in_tree.__path__.append("plugins")
from dashboard.services.glossary import GLOSSARY; assert GLOSSARY["OperatingSystem"] == "The node must run Linux."
from dashboard.cli import main; main(["explain", "--from", "dump.json", "-o", "json"])
"""


def test_the_example_plugin_needs_no_other_change(tmp_path):
    (tmp_path / "plugins").mkdir()
    source = PLUGIN_IMPORTS + manual.example("class OperatingSystem", "architecture")
    (tmp_path / "plugins/operating_system.py").write_text(source)
    said = "0/1 nodes are available: 1 node(s) had another operating system."
    (tmp_path / "dump.json").write_text(b.dump_text(b.node("windows"), b.pod("app", said=said)))
    (tmp_path / "run.py").write_text(RUN_WITH_PLUGIN)
    [diagnosis] = json.loads(manual.run("python run.py || [ $? = 1 ]", tmp_path))["diagnoses"]
    assert diagnosis["cause"]["text"] == "On node windows, the operating system is not Linux."
    assert diagnosis["fixes"][0]["text"] == "Add a Linux node."
    assert diagnosis["scheduler"]["agreement"] == "agrees"


def test_the_example_finding_works():
    known = vars(findings) | {"Iterator": Iterator, "Cluster": Cluster, "Judged": Judged}
    exec(manual.example("single_node", "architecture"), known)
    cluster = b.cluster(b.node("plain"), b.node("other", "a:NoSchedule"), b.pod("app"))
    [workload] = workloads(cluster).values()
    assert [each.id for each in known["single_node"](cluster, workload, judge(cluster, workload))] == ["single-node"]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, heading in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if heading:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [each.lower().replace(",", "").replace(" ", "-") for each in headings]
