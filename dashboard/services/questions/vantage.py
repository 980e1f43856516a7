"""A cluster at one time, as one asker sees it: all that a question's service needs."""

import time
from collections.abc import Callable, Sequence

from dashboard.services import subjects
from scheduling.engine.audit.finding import Clock, Finding
from scheduling.engine.diagnosis.document import Diagnosis, for_viewer
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.unreadable import Unreadable, unreadable_objects
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.grouping import Workload
from scheduling.sources.wire.kinds import KINDS
lazy from scheduling.engine.audit.ahead.forecast import Forecast, look_ahead
lazy from scheduling.engine.audit.assessment import assess

type Progress = Callable[[str], None]


class Vantage:
    """Of someone who has just read the whole cluster, or a dump of it. `StoredVantage` is of a stored one."""

    is_whole = True  # every namespace is seen
    is_shared = False  # others wait while this works, so there are limits

    def __init__(
        self, cluster: Cluster, *, is_dump: bool, progress: Progress = lambda text: None, caveats: Sequence[str] = ()
    ) -> None:
        self._caveats = list(caveats)
        self._cluster = cluster
        self._progress = progress
        self.is_dump = is_dump
        self.now = time.time()

    @property
    def cluster(self) -> Cluster:
        return self._cluster

    def sees(self, namespace: str) -> bool:
        return True

    def how_to_complete(self, kinds: Sequence[str]) -> list[str]:
        """kubectl get leaves no trace of a kind that the cluster has none of, but the API's own empty list does."""
        paths = [KINDS[name].path for name in kinds if name in self.cluster.facts.unknown]
        if not (paths and self.is_dump):
            return []
        commands = [f"  kubectl get --raw {path} >> dump.json" for path in paths]
        return ["A kind that the dump lacks leaves the answer in doubt. Add these, even if there are none:", *commands]

    def slowly[T](self, work: Callable[[Progress], T]) -> T:
        """For work that may take seconds, and says how far it is."""
        return work(self._progress)

    def shown(self, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
        return [for_viewer(diagnosis, self.sees) for diagnosis in diagnoses]

    def with_history(self, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
        return diagnoses

    def findings(self) -> list[Finding]:
        """Of every namespace."""
        return assess(self.cluster, Clock(self.now)).findings

    def forecast(self) -> Forecast:
        """Of every namespace."""
        return look_ahead(self.cluster, self.now)

    def is_muted(self, finding: Finding) -> bool:
        return False

    def unreadable(self) -> list[Unreadable]:
        return list(unreadable_objects(self.cluster))

    def caveats(self) -> list[str]:
        """A clause for each thing that no answer covers."""
        return self._caveats + self._caveats_of_objects()

    def _caveats_of_objects(self) -> list[str]:
        cluster = self.cluster
        clauses = features.caveats_of(cluster.version)
        if cluster.facts.partial_pods:
            clauses.append(cluster.facts.partial_pods)
        elif self.is_dump and not cluster.objects.pods:
            clauses.append("the dump has no pods")
        if unreadable := self.unreadable():
            clauses.append(f"{count(len(unreadable), 'object')} could not be read")
        return clauses

    def audit_caveats(self) -> list[str]:
        return self.caveats()

    def scope_words(self, namespace: str) -> str:
        if namespace:
            return f" in namespace {namespace}"
        return "" if self.is_whole else " in your namespaces"

    def find(self, name: str, namespace: str, usual_namespace: str) -> Pod | Workload:
        return subjects.find_subject(self.cluster, name, namespace, usual_namespace, self.sees)

    def check_namespace(self, namespace: str) -> list[str]:
        """A mistyped -n would find nothing, and that must not pass for nothing wrong. Gives any remark."""
        if not namespace:
            return []
        existing = set(filter(self.sees, subjects.namespaces_of(self.cluster)))
        if namespace in existing:
            return []
        close = subjects.close_names(namespace, existing)
        hint = f"Did you mean {listing(close, conjunction='or')}?" if close else "Check the name."
        if not self.sees(namespace):
            raise InputError(f"There is no namespace {namespace}, or you have not been given access to it. {hint}")
        if self.is_dump:
            raise InputError(f"There is no namespace {namespace} in the dump. {hint}")
        if close or "Namespace" not in self.cluster.facts.unknown:
            raise InputError(f"There is no namespace {namespace}. {hint}")
        return [f"There is nothing in namespace {namespace}, and podfit cannot list namespaces to see if it exists."]
