"""The examples of docs/, so that tests run what the pages show."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.processes import clean_environment
from tests.support.programs import REPOSITORY, tools_bin


def page(name):
    return (REPOSITORY / f"docs/{name}.md").read_text()


def examples(name, language=r"\w+"):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def example(containing, name="deploying"):
    (found,) = [block for block in examples(name) if containing in block]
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
