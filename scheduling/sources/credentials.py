"""From a kubeconfig, or a pod's service account, to a configured client. `kubernetes` is slow to import."""

import json
import os
import subprocess
from base64 import b64encode
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from scheduling.engine.errors import InputError
from scheduling.engine.wording import listing

IN_CLUSTER = "in-cluster"


class ClusterError(Exception):
    """The cluster cannot be reached, or will not answer. The message names the cause and the next step."""


class Target(Struct, frozen=True):
    """Which cluster, as kubectl's flags would say."""

    kubeconfig: str = ""
    context: str = ""

    @property
    def paths(self) -> list[Path]:
        listed = self.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        return [Path(each).expanduser() for each in listed.split(os.pathsep) if each]

    def context_name(self) -> str:
        """The context that is meant: IN_CLUSTER for a pod's own, "" where there is none."""
        if self.kubeconfig and not any(path.is_file() for path in self.paths):
            raise InputError(f"There is no kubeconfig at {self.kubeconfig}: check the path.")
        configs, names = self._configs(), self.context_names()
        # As in kubectl, the first file that names a current context decides.
        name = self.context or next(filter(None, (config.get("current-context") for config in configs)), "")
        if name in ("", IN_CLUSTER) and name not in names and "KUBERNETES_SERVICE_HOST" in os.environ:
            return IN_CLUSTER
        if name and name not in names:
            choices = f"choose from {listing(names, 10, 'or')}" if names else "set KUBECONFIG or pass --kubeconfig"
            raise InputError(f"The kubeconfig has no context {name}: {choices}.")
        return str(name)

    def context_names(self) -> list[str]:
        return [str(each["name"]) for config in self._configs() for each in config.get("contexts") or ()]

    def required_context(self) -> str:
        if name := self.context_name():
            return name
        raise InputError("No kube context is set: pass --kubeconfig or --context, or read a dump with --from.")

    def namespace(self) -> str:
        """The context's own namespace, which kubectl uses where -n is not given."""
        name = self.context_name()
        contexts = (each for config in self._configs() for each in config.get("contexts") or () if each["name"] == name)
        return str((next(contexts, {}).get("context") or {}).get("namespace") or "default")

    def _configs(self) -> list[dict[str, Any]]:
        return [_read_kubeconfig(path) for path in self.paths if path.is_file()]


def _read_kubeconfig(path: Path) -> dict[str, Any]:
    try:
        config = yaml.load(path.read_bytes(), Loader=yaml.CSafeLoader) or {}
        if all("name" in each for each in config.get("contexts") or ()):
            return dict(config)
    except OSError as error:
        raise InputError(f"Cannot read the kubeconfig {path}: {error.strerror}. Check its permissions.") from error
    except (yaml.YAMLError, AttributeError, TypeError):
        pass
    raise InputError(f"{path} is not a valid kubeconfig: check it with kubectl config view.")


def configuration(target: Target, timeout: float) -> Any:
    from kubernetes import client, config
    from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

    name, result = target.required_context(), client.Configuration()
    try:
        if name == IN_CLUSTER:
            config.load_incluster_config(result)
            return result
        merged = KubeConfigMerger(
            os.pathsep.join(str(path) for path in target.paths if path.is_file() and path.stat().st_size)
        ).config
        context = merged["contexts"].get_with_name(name)["context"]
        entry = merged["users"].get_with_name(context.safe_get("user"), safe=True)
        user = entry.value.get("user") or {} if entry else {}
        if "exec" in user:
            cluster = merged["clusters"].get_with_name(context["cluster"])["cluster"].value
            user.update(_run_plugin(user.pop("exec"), cluster, Path(entry.path).parent, timeout))
        KubeConfigLoader(merged, name, config_base_path=None).load_and_set(result)
    except (config.ConfigException, OSError, ValueError, KeyError, TypeError, yaml.YAMLError) as error:
        # The client's own text can quote the kubeconfig, token and all.
        missing = str(error).partition("File does not exist: ")[2]
        cause = f"the file {missing} does not exist" if missing else "its cluster or user entry is missing or not valid"
        raise InputError(f"Context {name} cannot be used: {cause}. Check it with kubectl config view.") from None
    return result


def _run_plugin(plugin: dict[str, Any], cluster: dict[str, Any], folder: Path, timeout: float) -> dict[str, str]:
    """Runs a credential plugin. The client's own runner has no timeout, and only logs a failure."""
    command = plugin["command"]
    spec = {"interactive": False} | ({"cluster": cluster} if plugin.get("provideClusterInfo") else {})
    info = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {each["name"]: each["value"] for each in plugin.get("env") or ()}
    try:
        done = subprocess.run(
            [command, *(plugin.get("args") or ())],
            cwd=folder,
            env=environment | {"KUBERNETES_EXEC_INFO": json.dumps(info)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            check=True,
        )
        status = json.loads(done.stdout)["status"]
        if "token" in status:
            return {"token": status["token"]}
        pairs = (("client-certificate-data", "clientCertificateData"), ("client-key-data", "clientKeyData"))
        return {name: b64encode(status[field].encode()).decode() for name, field in pairs}
    except subprocess.TimeoutExpired:
        problem = f"did not finish within {timeout:g} s"
    except subprocess.CalledProcessError as error:
        problem = f"failed with exit code {error.returncode}"
    except OSError as error:
        problem = f"could not be started ({error.strerror})"
    except (ValueError, KeyError, TypeError):
        problem = "printed no credential"
    # What it printed is left out: this text is stored and shown on pages.
    raise ClusterError(
        f"The credential plugin {command} {problem}: run kubectl get nodes to see why, and sign in again."
    )
