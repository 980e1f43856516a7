"""Each file is read in a process that could afford neither to hold nor to expand it."""

import gzip
import io
import json
import subprocess
import sys

import pytest

from scheduling.sources.files.dumps import Dump
from scheduling.sources.files.streams import read_bytes
from scheduling.sources.limits import DEEPEST_NESTING, LARGEST_FILE
from tests.support.builders import dump_text, node
from tests.support.processes import clean_environment

CAPPED_PODFIT = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from dashboard.cli import main
main()
"""
ALIAS_BOMB = "kind: Node\na0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
MERGE_BOMB = "kind: Node\na0: &a0 {k: v}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: *a{n}, k{n}: *a{n}}}\n" for n in range(60)
)
ALIAS_TOWER = "kind: Node\na0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} {'[' * 99}*a{n}{']' * 99}\n" for n in range(99))


def refusal(path, flag="--from", stdin=None):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED_PODFIT, "explain", flag, "-" if stdin else path],
        env=clean_environment(path.parent),
        input=stdin,
        capture_output=True,
    )
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1), done.stderr[-2000:]
    return done.stderr.decode()


@pytest.mark.parametrize("flag", ["--from", "-f"])
@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param("[" * 10**6, "nested more than 200 deep", id="JSON arrays"),
        pytest.param('{"a":' * 10**6, "nested more than 200 deep", id="JSON objects"),
        pytest.param("kind: " + "[" * 10**6, "nested more than 200 deep", id="YAML flow"),
        pytest.param("- " * 10**6 + "a", "nested more than 200 deep", id="YAML block"),
        pytest.param(ALIAS_TOWER, "nested more than 200 deep", id="YAML aliases, nested"),
        pytest.param(ALIAS_BOMB, "aliases expand to more than 16 MiB", id="YAML aliases"),
        pytest.param(MERGE_BOMB, "aliases expand to more than 16 MiB", id="YAML merges"),
    ],
)
def test_nesting_and_aliases_past_the_limit_are_refused(tmp_path, flag, text, limit):
    (tmp_path / "file").write_text(text)
    assert limit in refusal(tmp_path / "file", flag)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "file").open("wb") as sparse:
        sparse.truncate(LARGEST_FILE + 1)
    assert "more than 4,096 MiB" in refusal(tmp_path / "file")


@pytest.mark.parametrize(("flag", "limit"), [("--from", "400 times its size"), ("-f", "64 MiB")])
def test_a_gzip_bomb_is_refused_without_being_held(tmp_path, flag, limit):
    (tmp_path / "file").write_bytes(gzip.compress(bytes(2**24)) * (LARGEST_FILE // 2**24 + 1))
    assert f"more than {limit}" in refusal(tmp_path / "file", flag)


def test_a_pipe_is_read_no_further_than_the_limit(tmp_path):
    assert "standard input: it holds more than 64 MiB" in refusal(tmp_path / "file", "-f", stdin=bytes(66 * 2**20))


def test_too_little_memory_for_a_file_within_the_limit_is_said(tmp_path):
    with (tmp_path / "file").open("wb") as sparse:
        sparse.truncate(2**30)
    assert "not enough memory" in refusal(tmp_path / "file")


@pytest.mark.parametrize("start", ["", "---\n"], ids=["JSON", "YAML"])
def test_nesting_up_to_the_limit_is_read(start):
    depth = DEEPEST_NESTING - 3  # It lies in an item, in the items, in the list.
    text = start + dump_text(node("n1") | {"deep": "here"}).replace('"here"', "[" * depth + "]" * depth)
    dump = Dump()
    dump.add_file("file", io.BytesIO(text.encode()))
    assert list(dump.objects.nodes) == ["n1"]


def test_the_most_repetitive_dump_is_not_taken_for_a_bomb():
    item = json.dumps(node("a"), indent=4).encode()
    text = item * (2**27 // len(item))
    assert read_bytes(io.BytesIO(gzip.compress(text, 6)), LARGEST_FILE) == text
