"""The flags that explain, what-if and audit have in common: which cluster, what to report, and how."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps

from dashboard.cli import options
from dashboard.cli.terminal import tell
from scheduling.engine.errors import InputError
lazy from dashboard.cli.reading import read_cluster
lazy from dashboard.services.subjects import close_names, find_subject, namespaces_of
lazy from scheduling.engine.indexes.unreadable import unreadable_objects
lazy from scheduling.engine.model import features
lazy from scheduling.engine.model.cluster import Cluster
lazy from scheduling.engine.model.objects import Pod
lazy from scheduling.engine.wording import count, listing
lazy from scheduling.engine.workloads.grouping import Workload
lazy from scheduling.sources.kube.target import Target


@dataclass(frozen=True)
class CommonFlags:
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
        if self.only_namespace:
            return self.only_namespace
        return "default" if self.paths else self._target().namespace()

    def read_cluster(self) -> Cluster:
        return read_cluster(self.paths, self._target())

    def check_namespace(self, cluster: Cluster) -> None:
        """A mistyped -n would find nothing, and that must not pass for nothing wrong."""

        namespace = self.only_namespace
        if not namespace:
            return
        existing = namespaces_of(cluster)
        if namespace in existing:
            return
        close = close_names(namespace, existing)
        hint = f"Did you mean {listing(close, conjunction='or')}?" if close else "Check the name."
        if self.paths:
            raise InputError(f"There is no namespace {namespace} in the dump. {hint}")
        if close or "Namespace" not in cluster.facts.unknown:
            raise InputError(f"There is no namespace {namespace}. {hint}")
        tell(f"There is nothing in namespace {namespace}, and podfit cannot list namespaces to see if it exists.")

    def caveats(self, cluster: Cluster) -> list[str]:
        """A clause for each thing that an answer does not cover."""

        clauses = features.caveats_of(cluster.version)
        if cluster.facts.partial_pods:
            clauses.append(cluster.facts.partial_pods)
        elif self.paths and not cluster.objects.pods:
            clauses.append("the dump has no pods")
        if unreadable := unreadable_objects(cluster):
            clauses.append(f"{count(len(unreadable), 'object')} could not be read")
        return clauses

    def find(self, cluster: Cluster, name: str) -> Pod | Workload:
        usual = "" if self.all_namespaces else self.usual_namespace()
        return find_subject(cluster, name, self.only_namespace, usual, lambda namespace: True)

    def _target(self) -> Target:
        return Target(self.kubeconfig, self.context)


def with_common_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and hands them to the command as its first argument."""

    @options.namespaces
    @options.dump
    @options.live
    @options.report_output
    @options.verbose
    @wraps(command)
    def gather(**flags: object) -> None:
        shared = {field.name: flags.pop(field.name) for field in fields(CommonFlags)}
        command(CommonFlags(**shared), **flags)  # type: ignore[arg-type]

    return gather
