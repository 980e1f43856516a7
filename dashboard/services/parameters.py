"""The query parameters that a page and the API both take."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any

from ninja import Field, Schema
from pydantic import BeforeValidator, StringConstraints, ValidationError

from scheduling.engine.errors import InputError
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plans.dedicate import dedicate_pool
from scheduling.engine.plans.replace import replace_pool
from scheduling.engine.plans.runbook import Runbook
from scheduling.engine.plans.scenario import ACTIONS, Scenario
from scheduling.store.history.queries import Filters

Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]
NumberOrBlank = Annotated[int, Field(ge=0, le=10**15), BeforeValidator(lambda text: text or 0)]


class HistoryParameters(Schema):
    """Without the times, which a page rounds to the seconds that it shows."""

    node: Trimmed = ""
    pool: Trimmed = ""
    key: Trimmed = Field("", description="A taint's key.")
    effect: Trimmed = Field("", description="NoSchedule, PreferNoSchedule or NoExecute.")
    change: Trimmed = Field("", description="added, removed, changed, lost or flapping.")
    action: NumberOrBlank = Field(0, description="The number that changes made together share.")

    def filters(self, since: datetime | None, until: datetime | None) -> Filters:
        return Filters(self.node, self.pool, self.key, self.effect, self.change, since, until, self.action)


class ScenarioParameters(Schema):
    action: str = Field(description="taint, cordon, uncordon, drain or tolerate.")
    nodes: str = Field("", description="Names, with commas or spaces between them.")
    selector: Trimmed = Field("", description="A selector of node labels.")
    pool: Trimmed = ""
    taint: str = Field("", description="key=value:Effect to add, or key- to remove.")
    workload: Trimmed = Field("", description="Kind/namespace/name, for tolerate.")

    def scenario(self) -> Scenario:
        for action in ACTIONS:
            if action == self.action:
                return Scenario(
                    action, split_words(self.nodes), self.selector, self.pool, split_words(self.taint), self.workload
                )
        raise InputError(f"The action must be one of {', '.join(ACTIONS)}.")


class JobParameters(Schema):
    """Of a job whose plan podfit writes."""

    pool: Trimmed

    @property
    def key(self) -> object:
        return tuple(self.model_dump(exclude={"limit", "offset", "at"}).items())

    @property
    def workloads(self) -> tuple[str, ...]:
        return ()

    def write(self, cluster: Cluster, progress: Callable[[str], None], now: float) -> Runbook:
        raise NotImplementedError


class DedicateParameters(JobParameters):
    taint: Trimmed = Field(description="key=value:Effect, which will keep the others off.")
    stay: str = Field(description="The workloads that stay, as Kind/namespace/name, with commas or spaces between.")

    @property
    def workloads(self) -> tuple[str, ...]:
        return split_words(self.stay)

    def write(self, cluster: Cluster, progress: Callable[[str], None], now: float) -> Runbook:
        return dedicate_pool(cluster, self.pool, self.taint, self.workloads, progress=progress, now=now)


class ReplaceParameters(JobParameters):
    new_pool: Trimmed = Field(description="The name of the pool that takes its place.")
    cpu: Trimmed = Field("", description="Allocatable on each new node, if not as on the old.")
    memory: Trimmed = Field("", description="Allocatable on each new node, if not as on the old.")
    at_a_time: int = Field(1, ge=1, description="How many nodes are drained at a time.")

    def write(self, cluster: Cluster, progress: Callable[[str], None], now: float) -> Runbook:
        return replace_pool(
            cluster,
            self.pool,
            self.new_pool,
            cpu=self.cpu,
            memory=self.memory,
            at_a_time=self.at_a_time,
            progress=progress,
            now=now,
        )


def split_words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def read[S: Schema](schema: type[S], values: Mapping[str, object]) -> S:
    """For a page. Ninja does the same for the API."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise InputError(in_words(error.errors())) from None


def in_words(mistakes: Iterable[Mapping[str, Any]]) -> str:
    return "; ".join(f"{mistake['loc'][-1]}: {mistake['msg']}" for mistake in mistakes)
