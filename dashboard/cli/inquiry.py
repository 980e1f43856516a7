"""The flags that explain, what-if and audit have in common: which cluster, what to report, and how."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import TYPE_CHECKING

from dashboard.cli import options
from dashboard.cli.terminal import tell

if TYPE_CHECKING:
    from scheduling.engine.model.cluster import Cluster
    from scheduling.engine.model.objects import Pod
    from scheduling.engine.workloads import Workload
    from scheduling.sources.credentials import Target


@dataclass(frozen=True)
class Inquiry:
    namespace: str
    all_namespaces: bool
    paths: tuple[str, ...]
    kubeconfig: str
    context: str
    output: str
    verbose: bool

    @property
    def only_namespace(self) -> str:
        return "" if self.all_namespaces else self.namespace

    @property
    def scope(self) -> str:
        """Words for a sentence that would be untrue of the whole cluster."""
        return f" in namespace {self.only_namespace}" if self.only_namespace else ""

    def reports(self, namespace: str) -> bool:
        return self.only_namespace in ("", namespace)

    def usual_namespace(self) -> str:
        """Where kubectl would put, or look for, an object that names none."""
        return self.only_namespace or ("default" if self.paths else self._target().namespace())

    def read_cluster(self) -> "Cluster":
        from dashboard.cli.reading import read_cluster

        return read_cluster(self.paths, self._target())

    def warn_of_blind_spots(self, cluster: "Cluster") -> None:
        """Nothing found must not pass for nothing wrong."""
        objects, namespace = cluster.objects, self.only_namespace
        if not objects.pods and self.paths:
            tell("The dump has no pods, so only its nodes and templates are judged.")
        elif namespace and all(profile.namespace != namespace for profile in objects.profiles.values()):
            tell(f"There are no pods in namespace {namespace}: check its name.")

    def find(self, cluster: "Cluster", name: str) -> "Pod | Workload":
        from dashboard.subjects import find_subject

        usual = "" if self.all_namespaces else self.usual_namespace()
        return find_subject(cluster, name, self.only_namespace, usual, lambda namespace: True)

    def _target(self) -> "Target":
        from scheduling.sources.credentials import Target

        return Target(self.kubeconfig, self.context)


def with_inquiry(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and hands them to the command as its first argument."""

    @options.namespaces
    @options.dump
    @options.live
    @options.output
    @options.verbose
    @wraps(command)
    def gather(**flags: object) -> None:
        shared = {each.name: flags.pop(each.name) for each in fields(Inquiry)}
        command(Inquiry(**shared), **flags)  # type: ignore[arg-type]

    return gather
