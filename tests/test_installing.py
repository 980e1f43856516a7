"""The commands of docs/installing.md."""

import os
import shutil
import sys
from string import Template

import pytest
import yaml

from tests.support import builders as b
from tests.support import manual
from tests.support.programs import REPOSITORY

# They say where packages come from, and whom to trust on the way there.
INSTALLERS_SETTINGS = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("PIP_", "UV_", "SSL_", "REQUESTS_")) or name.lower().endswith("_proxy")
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Of the working tree, which need not be committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("dashboard", "scheduling", "static", "templates"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("README.md", "pyproject.toml"):
        shutil.copy(REPOSITORY / name, folder)
    manual.run("git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm .", folder)
    return folder.as_uri()


@pytest.mark.parametrize("line", manual.example("pipx install", "installing").splitlines())
def test_it_installs_from_a_git_url(line, repository, tmp_path):
    python = {"UV_PYTHON": sys.executable, "PIPX_DEFAULT_PYTHON": sys.executable, "PIP_NO_COMPILE": "false"}
    manual.run(line, tmp_path, PODFIT_REPOSITORY=repository, **INSTALLERS_SETTINGS | python)
    (tmp_path / "dump.json").write_text(b.dump_text(b.node("n1"), b.pod("web")))
    printed = manual.run("~/.local/bin/kubectl-podfit explain web --from dump.json", tmp_path)
    assert "It would land on n1" in printed


def test_the_k9s_shortcut_explains_what_is_selected(tmp_path, control_plane):
    plugin = yaml.safe_load(manual.example("shortCut", "installing"))["plugins"]["podfit"]
    stuck = b.with_pods(b.deployment("web", namespace="shop", cpu="99"), None)
    control_plane.create_all([b.namespace("shop"), b.node("n1"), *stuck])
    for resource, name, heading in (("pods", "web-0", "Pod shop/web-0"), ("deployments", "web", "Deployment shop/web")):
        selected = {"CONTEXT": "test", "NAMESPACE": "shop", "RESOURCE_NAME": resource, "NAME": name}
        words = [plugin["command"], *(Template(word).substitute(selected) for word in plugin["args"])]
        printed = manual.run(words, tmp_path, KUBECONFIG=control_plane.kubeconfig)
        assert f"{heading}: blocked" in printed
