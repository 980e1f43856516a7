"""What the API's endpoints take, and what they return."""

from typing import Annotated, Any

from msgspec import Struct
from ninja import Field, Schema

from dashboard.services.json_shapes import Audit, Explanation, Freshness, History
from dashboard.services.parameters import DedicateParameters, HistoryParameters, ReplaceParameters, ScenarioParameters
from scheduling.engine.plans.preview import Preview
from scheduling.store.history.records import Harm

Time = Annotated[str, Field(description="A time such as 2027-01-31T14:02:00Z.")]


class Paging(Schema):
    limit: int = Field(200, ge=1, le=1000, description="The most items in a page.")
    offset: int = Field(0, ge=0, le=10**9, description="Follow the answer's next address rather than setting this.")

    @property
    def end(self) -> int:
        return self.offset + self.limit

    def window[T](self, items: list[T]) -> list[T]:
        return items[self.offset : self.end]


class ExplainQuery(Paging):
    name: str = Field("", description="POD or KIND/NAME.")
    namespace: str = ""
    selector: str = Field("", description="A selector of pod labels.")
    at: Time = ""


class HistoryQuery(HistoryParameters, Paging):
    workload: str = Field("", description="KIND/NAMESPACE/NAME: only what changed, hurt or helped it.")
    since: Time = ""
    until: Time = ""


class AuditQuery(Paging):
    namespace: str = ""
    at: Time = ""


class WhatIfQuery(ScenarioParameters, Paging):
    at: Time = ""


class PlanQuery(Paging):
    at: Time = ""


class DedicateQuery(DedicateParameters, PlanQuery):
    pass


class ReplaceQuery(ReplaceParameters, PlanQuery):
    pass


class ClusterSummary(Struct):
    name: str
    slug: str
    source: str
    taken_at: str | None
    error: str | None
    nodes: int
    pods: int
    stale: bool
    dated: bool


class Clusters(Struct):
    clusters: list[ClusterSummary]


class ExplanationPage(Explanation, kw_only=True):
    snapshot: Freshness
    caveats: list[str]
    next: str | None


class HistoryPage(History, kw_only=True):
    unblocked: list[Harm]
    next: str | None


class AuditPage(Audit, kw_only=True):
    snapshot: Freshness
    caveats: list[str]
    next: str | None


class PreviewPage(Preview, kw_only=True):
    plan: dict[str, Any]  # as its file has it
    snapshot: Freshness
    caveats: list[str]
    next: str | None
