"""The examples of docs/deploying.md, so that tests run what the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.processes import clean_environment
from tests.support.programs import REPOSITORY, tools_bin

TEXT = (REPOSITORY / "docs/deploying.md").read_text()


def example(containing):
    (found,) = [block for block in re.findall(r"```\w+\n(.*?)```", TEXT, re.DOTALL) if containing in block]
    return found


def shell_environment(folder, variables):
    """With podfit's commands and the installed programs on PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), str(tools_bin()), os.environ["PATH"]])
    return clean_environment(folder, {**variables, "PATH": path})


def run(command, folder, **variables):
    """Runs a script or an argument list that must succeed, and gives what it printed."""
    words = ["sh", "-euc", command] if isinstance(command, str) else command
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 180}
    result = subprocess.run(words, cwd=folder, env=shell_environment(folder, variables), **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
