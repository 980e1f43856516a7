"""Finds the real programs that tests run against."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]


def tools_bin():
    return (REPOSITORY / os.environ.get("PODFIT_TEST_TOOLS", ".tools")).resolve() / "bin"


def program(name):
    """The program's path. Skips the test where it is not installed."""
    found = shutil.which(name, path=tools_bin()) or shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        pytest.skip(f"{name} is neither in {tools_bin()} nor on PATH; .ci/install-programs installs it")
    return found
