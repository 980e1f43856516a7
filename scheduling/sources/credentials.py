"""From a kubeconfig, or a pod's service account, to a configured client. `kubernetes` is slow to import."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from scheduling.engine.errors import InputError
from scheduling.engine.wording import listing
from scheduling.sources.exec_plugin import PluginFailed, run_plugin
from scheduling.sources.kubeconfig import ADVICE, Kubeconfig, Settings, read_kubeconfig

IN_CLUSTER = "in-cluster"


class ClusterError(Exception):
    """The cluster cannot be reached, or will not answer. The message names the cause and the next step."""


class Target(Struct, frozen=True):
    """Which cluster, as kubectl's flags would say."""

    kubeconfig: str = ""
    context: str = ""

    def read(self) -> Kubeconfig:
        listed = self.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        # Unlike Path's own, this leaves an unknown ~user as it is.
        paths = [Path(os.path.expanduser(each)) for each in listed.split(os.pathsep) if each]  # noqa: PTH111
        if self.kubeconfig and not any(map(os.path.exists, paths)):
            raise InputError(f"There is no kubeconfig at {self.kubeconfig}: check the path.")
        return read_kubeconfig(paths)

    def context_name(self) -> str:
        """The context that is meant: IN_CLUSTER for a pod's own, "" where there is none."""
        config = self.read()
        name, names = self.context or config.current_context, list(config.contexts)
        if name in names:
            return name
        if name in ("", IN_CLUSTER) and not self.kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
            return IN_CLUSTER
        if name:
            choices = f"choose from {listing(names, 10, 'or')}" if names else "set KUBECONFIG or pass --kubeconfig"
            raise InputError(f"The kubeconfig has no context {name}: {choices}.")
        return ""

    def context_names(self) -> list[str]:
        return list(self.read().contexts)

    def required_context(self) -> str:
        if name := self.context_name():
            return name
        if names := self.context_names():
            raise InputError(f"No kube context is current: pass --context with {listing(names, 10, 'or')}.")
        raise InputError("No kube context is set: pass --kubeconfig, set KUBECONFIG, or read a dump with --from.")

    def namespace(self) -> str:
        """The context's own namespace, which kubectl uses where -n is not given."""
        context = self.read().contexts.get(self.context_name())
        return (context and context.namespace) or "default"


def connect(target: Target, timeout: float) -> tuple[Any, Any]:
    """The client's Configuration, and a urllib3 pool made from it."""
    from kubernetes import client, config
    from urllib3.exceptions import HTTPError

    name, kubeconfig, settings = target.required_context(), target.read(), client.Configuration()
    try:
        if name in kubeconfig.contexts:
            config.load_kube_config_from_dict(_one_context(kubeconfig, name, timeout), name, settings, False)
        else:
            config.load_incluster_config(settings)
        # http.client would quote a header that it refuses.
        if not ((header := authorization(settings)).isascii() and header.isprintable()):
            raise InputError("its token has characters that no token has")
        settings.connection_pool_maxsize = 32
        return settings, client.rest.RESTClientObject(settings).pool_manager
    except PluginFailed as error:
        raise ClusterError(f"{error}: run kubectl get nodes to see why, and sign in again.") from None
    except InputError as error:
        cause = str(error)
    except OSError as error:
        cause = f"the file {error.filename} cannot be read ({error.strerror})"
    except (
        config.ConfigException,
        HTTPError,
        ImportError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        # The client's own text can quote the kubeconfig, token and all.
        missing = str(error).partition("File does not exist: ")[2]
        cause = f"the file {missing} does not exist" if missing else "its cluster or user entry is not valid"
    if name in kubeconfig.contexts:
        raise InputError(f"Context {name} cannot be used: {cause}. {ADVICE}")
    raise InputError("This pod has no service account token: set automountServiceAccountToken, or pass --kubeconfig.")


def authorization(settings: Any) -> str:
    """The header's value, or "" where a client certificate does the work."""
    return str(settings.auth_settings().get("BearerToken", {}).get("value") or "").strip()


def _one_context(config: Kubeconfig, name: str, timeout: float) -> Settings:
    context = config.contexts[name]
    cluster, user = config.clusters.get(context.cluster, {}), dict(config.users.get(context.user, {}))
    address = urlsplit(cluster.get("server", ""))
    # Left without a server, the client would send the token to localhost.
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise InputError("its cluster has no server address that starts with https://")
    if plugin := user.pop("exec", None):
        user |= run_plugin(plugin, cluster, timeout)
    return {
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    }
