"""Which cluster is meant, and the error for one that cannot be read."""

import os
from pathlib import Path

from msgspec import Struct

from scheduling.engine.errors import InputError
from scheduling.engine.wording import listing
from scheduling.sources.kube.kubeconfig import Kubeconfig, read_kubeconfig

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
        paths = [Path(os.path.expanduser(path)) for path in listed.split(os.pathsep) if path]  # noqa: PTH111
        if self.kubeconfig and not any(map(os.path.exists, paths)):
            raise InputError(f"There is no kubeconfig at {self.kubeconfig}: check the path.")
        return read_kubeconfig(paths)

    def context_name(self) -> str:
        """The context that is meant: IN_CLUSTER for a pod's own, "" where there is none."""
        config = self.read()
        name = self.context or config.current_context
        names = list(config.contexts)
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
        if context and context.namespace:
            return context.namespace
        return "default"
