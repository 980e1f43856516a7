"""A stored cluster as one viewer sees it."""

from collections.abc import Callable

from django.http import HttpRequest

from dashboard.services import caveats, freshness
from dashboard.services.diagnosing import with_hindsight
from dashboard.services.long_work import LongWork
from dashboard.services.questions.base import Answer, Origin, Question
from dashboard.services.questions.vantage import Progress, Vantage
from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.audit.ahead.forecast import Forecast
from scheduling.engine.audit.finding import Finding
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.unreadable import Unreadable
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.wording import duration
from scheduling.store.snapshots.forecasts import StoredForecast


class StoredVantage(Vantage):
    def __init__(self, scoped: ScopedCluster, request: HttpRequest | None = None) -> None:
        """`request` is the one that a server is answering."""
        self.scoped = scoped
        self._request = request
        self.now = scoped.now
        self.is_dump = scoped.is_dump
        self.is_whole = scoped.scope.is_whole
        self.is_shared = request is not None

    def ask[A: Answer](self, question: Question[A]) -> A:
        answer = question.answer(self)
        answer.origin = Origin(self.scoped.freshness, freshness.in_words(self.scoped.freshness))
        return answer

    @property
    def cluster(self) -> Cluster:
        stored = self.scoped.stored
        if not stored.head:
            raise InputError(f"There is no snapshot of {stored.name} yet. {stored.error}".strip())
        return self.scoped.cluster

    def sees(self, namespace: str) -> bool:
        return self.scoped.scope.sees(namespace)

    def slowly[T](self, work: Callable[[Progress], T]) -> T:
        return LongWork(work).wait(self._request) if self._request else work(lambda text: None)

    def with_history(self, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
        return with_hindsight(self.scoped, diagnoses)

    def findings(self) -> list[Finding]:
        return self.scoped.assessment.findings

    def forecast(self) -> Forecast:
        ahead = self._usable_forecast()
        return ahead.forecast if ahead else super().forecast()

    def is_muted(self, finding: Finding) -> bool:
        return bool(self.scoped.mutes.covering(finding))

    def unreadable(self) -> list[Unreadable]:
        return caveats.unreadable_objects(self.scoped)

    def caveats(self) -> list[str]:
        lag = caveats.of_processing(self.scoped) if self.scoped.is_processing_overdue else []
        return caveats.of_age(self.scoped) + lag + self._caveats_of_objects()

    def audit_caveats(self) -> list[str]:
        clauses = list(dict.fromkeys(self.caveats() + caveats.of_processing(self.scoped)))
        ahead = self._usable_forecast()
        if ahead and not self.scoped.past and ahead.state != self.scoped.stored.state:
            age = duration(self.now - ahead.taken_at.timestamp())
            clauses.append(f"drains, rollouts and the loss of a zone were last tried {age} before this snapshot")
        return clauses

    def _usable_forecast(self) -> StoredForecast | None:
        ahead = self.scoped.ahead
        return ahead if ahead and not ahead.is_stale(self.scoped.stored) else None
