import json
import os

import pytest
import yaml

from scheduling.engine.errors import InputError
from scheduling.sources.kube.connection import connect
from scheduling.sources.kube.target import IN_CLUSTER, Target

TOKEN = "s3cret-token"
SERVER = "https://127.0.0.1:1"  # Nothing here sends a request.


def config(name="prod", current="prod", cluster=None, user=None, **context):
    return {
        "current-context": current,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        "clusters": [{"name": name, "cluster": {"server": SERVER} if cluster is None else cluster}],
        "users": [{"name": name, "user": user or {"token": TOKEN}}],
    }


@pytest.fixture
def write(tmp_path):
    def write(content, name="config"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else yaml.dump(content).encode())
        return str(path)

    return write


def test_in_several_files_the_first_to_say_a_thing_decides_it(write, tmp_path, monkeypatch):
    write(b"from-the-file\n", "b/token")
    files = [
        str(tmp_path / "missing"),
        write(b"", "empty"),
        write({"current-context": "", "users": None}, "blank"),
        write({"current-context": "dev", "clusters": [{"name": "dev", "cluster": {"server": f"{SERVER}/first"}}]}, "a"),
        write(config("dev", "prod", user={"token": "", "tokenFile": "token", "exec": None}, namespace="shop"), "b/c"),
        write(config("prod")),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    connection = connect(Target(), 5)
    assert (connection.url, connection.headers["Authorization"]) == (f"{SERVER}/first", "Bearer from-the-file")
    assert (Target().context_names(), Target().namespace()) == (["dev", "prod"], "shop")
    assert Target(context="prod").namespace() == "default"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dump", [json.dumps, yaml.dump])
def test_how_it_was_saved_makes_no_difference(write, encoding, dump):
    connection = connect(Target(write(dump(config()).replace("\n", "\r\n").encode(encoding))), 5)
    assert (connection.url, connection.headers["Authorization"]) == (SERVER, f"Bearer {TOKEN}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"users:\n- token: {TOKEN}: x\n".encode(), "not valid YAML"),
        (f"{TOKEN}\n".encode(), "it is text where a mapping belongs"),
        ({"users": [{"user": {"token": TOKEN}}]}, "missing required field `name`"),
        ({"contexts": TOKEN}, "contexts is text where a list belongs"),
        (b"", "No kube context is set"),
        (config(current=""), "pass --context with prod"),
        (config(current="gone"), "no context gone: choose from prod"),
        (config(cluster={}), "no server address"),
        (config(cluster={"server": "127.0.0.1:1"}), "no server address"),
        (config(cluster={"server": f"https://me:{TOKEN}@127.0.0.1:x"}), "entry is not valid"),
        (config(cluster={"server": SERVER, "proxy-url": f"me:{TOKEN}@127.0.0.1:1"}), "proxy-url is not an http://"),
        (config(cluster={"server": SERVER, "certificate-authority": "ca.crt"}), "ca.crt does not exist"),
        (config(cluster={"server": SERVER, "certificate-authority-data": "a"}), "is not base64"),
        (config(user={"tokenFile": "token"}), "token does not exist"),
        (config(user={"token": f"{TOKEN}\nmore"}), "characters that no token has"),
        (config(user={"token": f"“{TOKEN}”"}), "characters that no token has"),
        (config(user={"exec": {"args": [TOKEN]}}), "missing required field `command`"),
        (config(user={"as": "me", "as-groups": TOKEN}), "as-groups is text where a list belongs"),
        (config(user={"as": "me\nX-Other: header"}), "has a control character"),
        (config(user={"auth-provider": {"name": "gcp"}}), "exec entry for gke-gcloud-auth-plugin"),
        (config(user={"auth-provider": {"name": "oidc", "config": {"id-token": TOKEN}}}), "not a JSON Web Token"),
        (config() | {"users": []}, "has no user prod"),
        (config() | {"users": config()["users"] * 2}, "2 users named prod"),
        (
            config(
                cluster={"server": "http://127.0.0.1:1", "proxy-url": SERVER},
                user={"as": "a", "as-groups": ["b", "c"]},
            ),
            "cannot send several as-groups",
        ),
    ],
)
def test_a_broken_kubeconfig_gets_one_line_with_no_token_in_it(write, content, cause):
    with pytest.raises(InputError) as caught:
        connect(Target(write(content)), 5)
    assert cause in str(caught.value)
    assert TOKEN not in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_path_that_is_no_kubeconfig_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no kubeconfig at .*missing"):
        Target(str(tmp_path / "missing")).context_name()
    with pytest.raises(InputError, match="Is a directory"):
        Target(str(tmp_path)).context_name()


def test_a_pod_uses_its_own_cluster_only_where_no_kubeconfig_says_otherwise(write, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    assert Target().context_name() == IN_CLUSTER
    assert Target(write(config(current=""))).context_name() == ""
    monkeypatch.setenv("KUBECONFIG", write(config()))
    assert Target().context_name() == "prod"
