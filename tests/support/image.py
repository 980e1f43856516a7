"""The Dockerfile, built by buildah with no engine and no registry.

Its base cannot be pulled, so a stand-in takes that name: a minimal Debian, with conda-forge's Python in /usr/local.
"""

import json
import os
import re
import shutil
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.programs import REPOSITORY, program

_AUTHORITIES = "etc/ssl/certs/ca-certificates.crt"


class Image(NamedTuple):
    root: Path
    user: str
    environment: dict[str, str]
    command: list[str]

    def inside(self, command, user=None, environment=None):
        """The command line that runs this one as a container would, with only the image's files and variables."""
        variables = [f"{name}={value}" for name, value in (self.environment | (environment or {})).items()]
        return [program("chroot"), f"--userspec={user or self.user}", self.root, "env", "-i", *variables, *command]


@contextmanager
def built_image(folder):
    if os.geteuid() != 0:
        pytest.skip("only root can build the image without an engine")

    def buildah(*words):
        storage = ["--root", folder / "storage", "--runroot", folder / "run", "--storage-driver=overlay"]
        return _run([program("buildah"), *storage, *words])

    try:
        yield _build(buildah)
    finally:
        buildah("rm", "--all")
        buildah("rmi", "--all", "--force")


def _build(buildah):
    base = re.search(r"FROM (python:([\d.]+)\S*)", (REPOSITORY / "Dockerfile").read_text())
    container = buildah("from", "scratch")
    _fill_base(Path(buildah("mount", container)), python_version=base[2])
    buildah("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", container)
    buildah("commit", "--rm", container, base[1])
    buildah("build", "--isolation=chroot", "--pull-never", "--tag=podfit", REPOSITORY)
    config = json.loads(buildah("inspect", "--type=image", "podfit"))["OCIv1"]["config"]
    root = Path(buildah("mount", buildah("from", "--pull-never", "podfit")))
    _add_devices(root)
    return Image(root, config["User"], dict(pair.split("=", 1) for pair in config["Env"]), config["Cmd"])


def _fill_base(root, python_version):
    _run([program("debootstrap"), "--variant=minbase", "bookworm", root])
    shutil.rmtree(root / "usr/local")
    where = ["--prefix", root / "usr/local", "--relocate-prefix=/usr/local", "--always-copy"]
    channel = ["--override-channels", "--channel=conda-forge"]
    _run([program("micromamba"), "create", "--yes", "--quiet", *where, *channel, f"python={python_version}", "pip"])
    # pip must trust whom this machine trusts.
    (root / _AUTHORITIES).parent.mkdir(parents=True)
    shutil.copy(os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile, root / _AUTHORITIES)
    (root / "etc/pip.conf").write_text(f"[global]\ncert = /{_AUTHORITIES}\n")


def _add_devices(root):
    """An engine would give a container these."""
    (root / "dev/shm").mkdir(parents=True, exist_ok=True)
    (root / "dev/shm").chmod(0o1777)
    _run(["cp", "--archive", "--remove-destination", "/dev/null", "/dev/urandom", root / "dev"])


def _run(command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, (result.stdout + result.stderr)[-3000:]
    return result.stdout.strip()
