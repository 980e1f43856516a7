"""A version of Kubernetes that podfit does not know yet is said once in each answer."""

import io

import pytest
from click.testing import CliRunner

from dashboard.cli import main
from scheduling.collection.snapshots import import_dump
from scheduling.sources.files.dumps import Dump
from tests.support import builders as b

WORDS = "Kubernetes 1.99 is judged by the rules of"


def dump_of(version):
    node = b.node("n1", "gpu=true:NoSchedule")
    node["status"]["nodeInfo"] = {"kubeletVersion": version}
    return b.dump_text(
        node, b.pod("one"), b.pod("two", cpu="1"), b.with_pods(b.deployment("web", namespace="shop"), "n1")
    )


@pytest.mark.parametrize(
    "command", ["audit", "explain", "explain pod/one", "audit -o json", "explain -o json", "explain -o markdown"]
)
@pytest.mark.parametrize(("version", "times"), [("v1.99.0", 1), ("v1.37.9", 0)])
def test_on_the_command_line(tmp_path, command, version, times):
    path = tmp_path / "dump.json"
    path.write_text(dump_of(version))
    output = CliRunner().invoke(main, [*command.split(), "--from", str(path)], catch_exceptions=False).output
    assert " ".join(output.split()).count("is judged by the rules of") == times


@pytest.mark.parametrize(
    "path", ["/c/prod/", "/c/prod/audit/", "/c/prod/pods/default/one/", "/api/v1/clusters/prod/explain"]
)
def test_on_pages_and_in_the_api(owner, path):
    dump = Dump()
    dump.add_file("dump.json", io.BytesIO(dump_of("v1.99.0").encode()))
    import_dump(dump, "prod")
    assert owner.get(path).text.count(WORDS) == 1
