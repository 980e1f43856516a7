"""The command line as a shell sees it: terminals, pipes, completion and help."""

import fcntl
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from dashboard.cli import main
from tests.support import builders as b
from tests.support.processes import PODFIT, clean_environment

STYLE = re.compile(r"\x1b\[[0-9;]*m")


@pytest.fixture
def in_terminal(shop_dump, tmp_path):
    def run(line, columns=80, **environment):
        screen, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
        command = [*PODFIT, *line.split(), "--from", shop_dump]
        output = b""
        with subprocess.Popen(
            command, env=clean_environment(tmp_path, environment), stdout=terminal, stderr=subprocess.DEVNULL
        ):
            os.close(terminal)
            with suppress(OSError):  # Linux ends a terminal's output with EIO.
                while chunk := os.read(screen, 2**16):
                    output += chunk
        os.close(screen)
        return output.decode().replace("\r\n", "\n")

    return run


def test_colour_is_only_for_a_terminal_that_wants_it(in_terminal, run, shop_dump):
    coloured = in_terminal("explain")
    assert STYLE.search(coloured)
    assert STYLE.sub("", coloured) == in_terminal("explain", NO_COLOR=1)
    assert "\x1b" not in run("explain", "--from", shop_dump).output


@pytest.mark.parametrize("columns", [80, 160])
@pytest.mark.parametrize("line", ["explain -v", "audit", "what-if taint node-1 a:NoExecute"])
def test_text_fits_the_terminal_and_loses_no_word(in_terminal, run, shop_dump, line, columns):
    text = in_terminal(line, columns, NO_COLOR=1)
    assert max(len(each) for each in text.splitlines() if not each.lstrip().startswith("kubectl ")) <= columns
    assert text.split() == run(*line.split(), "--from", shop_dump).stdout.split()


def test_a_command_is_never_broken(in_terminal):
    [found] = json.loads(in_terminal("explain checkout-0 -o json"))["diagnoses"]
    command = found["fixes"][0]["commands"][0]
    assert len(command) > 40
    assert f"    {command}" in in_terminal("explain checkout-0", columns=40).splitlines()


def test_a_terminal_that_lacks_the_glyphs_still_gets_the_answer(in_terminal):
    assert "?  2 nodes" in in_terminal("explain", PYTHONIOENCODING="latin-1", NO_COLOR=1)


@pytest.mark.parametrize("output", ["text", "json"])
def test_a_closed_pipe_is_quiet(shop_dump, tmp_path, output):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PODFIT, "explain", "-o", output, "--from", shop_dump]
    done = subprocess.run(command, env=clean_environment(tmp_path), stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 141
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["Read"]


def test_help_imports_nothing_heavy(tmp_path):
    command = [sys.executable, "-X", "importtime", *PODFIT[1:], "--help"]
    done = subprocess.run(command, env=clean_environment(tmp_path), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"django", "kubernetes", "msgspec", "yaml", "rich"})
    assert "..." not in done.stdout.partition("Commands:")[2]


@pytest.mark.parametrize(
    ("typed", "kubeconfig", "offered"),
    [
        ("podfit ex", "", ["explain"]),
        ("podfit what-if d", "", ["drain", "dedicate"]),
        ("podfit audit --context p", "contexts: [{name: prod}, {name: dev}]", ["prod"]),
        ("podfit audit --context p", "{broken", []),
    ],
)
def test_the_shell_completes(run, tmp_path, typed, kubeconfig, offered):
    (tmp_path / "config").write_text(kubeconfig)
    asked = {"_PODFIT_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    result = run(env={**asked, "KUBECONFIG": str(tmp_path / "config")})
    assert [line.removeprefix("plain,") for line in result.stdout.split()] == offered


def judging_examples():
    texts = [main.help, *(command.help for command in main.commands.values())]
    examples = re.findall(r"^ +(?:helm .*\| )?podfit ((?:explain|what-if|audit)\b.*)", "\n".join(texts), re.MULTILINE)
    return [example for example in examples if "--cluster" not in example]  # Those need a store.


@pytest.mark.parametrize("example", judging_examples())
def test_an_example_in_help_works(run, shop_dump, tmp_path, monkeypatch, example):
    monkeypatch.chdir(Path(shutil.copy(shop_dump, tmp_path)).parent)
    result = run(*example.split(), "--from", "dump.json", stdin=b.dump_text(b.deployment("chart")))
    assert result.exit_code in (0, 1)
    assert result.stdout
