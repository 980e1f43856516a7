import gzip
import json
import re

import pytest

from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.processes import podfit

SECRET = "s3cret-value"
QUESTIONS = (["explain", "-A"], ["explain", "deploy/web"], ["audit"], ["what-if", "drain", "n1"])


@pytest.fixture(scope="module")
def plane():
    main = b.container(requests={"cpu": "1"}, env=[{"name": "TOKEN", "value": SECRET}], args=[SECRET])
    web = b.deployment("web", containers=[main], annotations={"note": SECRET})
    with ControlPlane() as plane:
        stuck = b.pod("stuck", cpu="99", annotations={"note": SECRET})
        plane.create_all(b.flatten([b.node("n1"), b.node("n2", "a=b:NoSchedule"), b.with_pods(web, "n1", "n1"), stuck]))
        yield plane


@pytest.fixture
def dumped(run, plane):
    return run("dump", "--kubeconfig", plane.kubeconfig).stdout_bytes


def ageless(text):
    return re.sub(r"for \d+ (s|min)", "", text)


def test_it_gives_the_answers_of_the_live_cluster(run, plane, dumped):
    for question in QUESTIONS:
        live = run(*question, "--kubeconfig", plane.kubeconfig)
        from_dump = run(*question, "--from", "-", stdin=dumped)
        assert live.stdout
        assert (from_dump.exit_code, ageless(from_dump.stdout)) == (live.exit_code, ageless(live.stdout))


def test_it_holds_no_value_and_names_the_kinds_that_were_read(dumped):
    assert SECRET.encode() not in dumped
    document = json.loads(dumped)
    assert {"Pod", "PodDisruptionBudget", "ResourceSlice"} <= set(document["kinds"])
    assert "unknown" not in document["facts"]


def test_a_dump_of_kubectls_is_shrunk_and_keeps_what_it_lacked(run, shop_dump):
    shrunk = run("dump", "--from", shop_dump).stdout_bytes
    assert len(shrunk) < shop_dump.stat().st_size
    assert run("audit", "--from", "-", stdin=shrunk).stdout == run("audit", "--from", shop_dump).stdout


def test_it_is_read_as_people_save_it_and_can_be_stored(run, dumped, tmp_path):
    pretty = json.dumps(json.loads(dumped), indent=2, sort_keys=True)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/prod.json.gz").write_bytes(gzip.compress(pretty.encode("utf-16")))
    assert run("audit", "--from", tmp_path / "in").stdout == run("audit", "--from", "-", stdin=dumped).stdout
    assert "2 nodes, 3 live pods" in podfit("snapshot", "--from", tmp_path / "in").stdout


def test_a_kind_that_its_writer_did_not_know_is_unknown(run, dumped):
    older = dumped.replace(b'"PodDisruptionBudget",', b"")
    assert "PodDisruptionBudgets" in run("what-if", "drain", "n1", "--from", "-", stdin=older).stdout


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:-100], "cut short"),
        (lambda text: text.replace(b"podfit/1", b"podfit/2"), "written by a newer podfit"),
        (lambda text: text.replace(b'"nodes":', b'"racks":'), "or written by a newer podfit"),
        (lambda text: text.replace(b'"name":"n1"', b'"name":"n9"'), "it was edited"),
    ],
)
def test_a_spoilt_one_is_refused_with_its_cause(run, dumped, spoil, cause):
    result = run("audit", "--from", "-", stdin=spoil(dumped))
    assert (result.exit_code, cause in result.stderr) == (2, True)
