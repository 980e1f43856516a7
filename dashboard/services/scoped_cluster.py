"""Which cluster a request is about, at what time, and through whose eyes."""

from datetime import datetime, timedelta
from functools import cached_property
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.http import Http404, HttpRequest
from django.urls import reverse
from django.utils import timezone
from msgspec.structs import replace

from dashboard.access.scope import Scope, Viewer
from dashboard.services import freshness
from dashboard.services.freshness import stamp
from dashboard.services.json_shapes import Freshness
from dashboard.services.mutes import Mutes
from scheduling.engine.audit.assessment import Assessment, Trouble
from scheduling.engine.audit.finding import Finding, most_severe_first
from scheduling.engine.audit.stuck import Stuck
from scheduling.engine.diagnosis.document import with_pod_names
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.wording import moment
from scheduling.models import Gap, Snapshot, StoredCluster
from scheduling.store.snapshots import assessments, forecasts, states


class TooOld(Http404):
    """There is no snapshot of a time, because it was pruned or podfit had not started."""

    def __init__(self, at: datetime, oldest: datetime) -> None:
        super().__init__(f"No snapshot is that old: the oldest is of {moment(oldest.timestamp())} ({stamp(oldest)}).")
        self.at = at
        self.oldest = oldest


def viewer_of(request: HttpRequest) -> Viewer:
    assert isinstance(request.user, User)
    viewer: Viewer = request.__dict__.setdefault("viewer", Viewer(request.user))
    return viewer


class ScopedCluster:
    def __init__(self, viewer: Viewer, slug: str, at: datetime | None = None) -> None:
        # A cluster outside the viewer's scope looks just like one that does not exist.
        stored = next((stored for stored in viewer.clusters if slug in (stored.slug, stored.name)), None)
        scope = viewer.scope(stored) if stored else None
        if not (stored and scope):
            raise Http404("There is no such cluster, or you have not been given access to it.")
        self.viewer = viewer
        self.at = at
        self.stored: StoredCluster = stored
        self.scope: Scope = scope
        self.past: Snapshot | None = None
        if at and stored.taken_at and at < stored.taken_at:
            self.past = states.snapshot_at(stored, at)
            if not self.past:
                raise TooOld(at, states.oldest_time(stored))

    def go_back_to(self, number: int) -> None:
        """To the snapshot that a page showed. Call it before reading anything. Links still lead where they did."""
        snapshot = self.stored.snapshots.defer("body").filter(number=number).first()
        if not snapshot:
            raise Http404("The snapshot that this page shows has been pruned: reload the page.")
        if snapshot.state != (self.past or self.stored).state:
            self.past = snapshot

    @property
    def number(self) -> int:
        return self.past.number if self.past else self.stored.head

    @property
    def taken_at(self) -> datetime:
        if self.past:
            return self.past.taken_at
        return self.stored.taken_at or timezone.now()

    @property
    def now(self) -> float:
        return self.taken_at.timestamp()

    @property
    def stuck_until(self) -> float:
        """What the ages of `stuck` count up to."""
        return self.assessment.made_at or self.now

    @property
    def is_live(self) -> bool:
        return self.stored.source == StoredCluster.Source.LIVE

    @property
    def is_retired(self) -> bool:
        return self.stored.source == StoredCluster.Source.RETIRED

    @property
    def is_dump(self) -> bool:
        return self.stored.source == StoredCluster.Source.FILES

    @property
    def is_stale(self) -> bool:
        return self.is_live and not self.past and freshness.is_overdue(self.taken_at, timezone.now())

    @property
    def is_behind(self) -> bool:
        """Whether the newest changes are missing from the stored assessment and from the history's consequences."""
        return freshness.is_behind(self.stored)

    @property
    def is_processing_overdue(self) -> bool:
        return freshness.is_processing_overdue(self.stored)

    @property
    def version(self) -> str:
        """Changes whenever a page of the newest snapshot would."""
        state, processed = self.stored.state, self.stored.processed_state
        return str(state) if processed == state else f"{state}-{processed}"

    @property
    def is_current(self) -> bool:
        """Whether the snapshot shows the cluster as it is now."""
        return self.is_live and not (self.past or self.is_stale or self.stored.error)

    @cached_property
    def misses_its_time(self) -> bool:
        """Whether podfit was not watching at the time asked for, so that an earlier snapshot stands in."""
        if self.at is None or self.at - self.taken_at < timedelta(seconds=1):
            return False
        if freshness.is_overdue(self.taken_at, self.at):
            return True
        return Gap.objects.filter(cluster=self.stored, start__lt=self.at, end__gt=self.at).exists()

    @cached_property
    def made_at(self) -> datetime | None:
        """Of a dump that shows it. For a past one, this loads the cluster."""
        return freshness.dump_time(self.assessment.made_at)

    @cached_property
    def freshness(self) -> Freshness:
        newest = freshness.of_newest(self.stored)
        if not self.past:
            return newest
        made_at = self.made_at if self.is_dump else self.taken_at
        taken_at = stamp(made_at or self.taken_at)
        return replace(newest, taken_at=taken_at, stale=self.misses_its_time, dated=made_at is not None)

    @cached_property
    def cluster(self) -> Cluster:
        if self.past:
            return states.state_of(self.stored, self.past.number, self.past.state)
        return states.newest_state(self.stored)

    @cached_property
    def assessment(self) -> Assessment:
        """Of every namespace: narrow what is taken from it."""
        if self.past:
            return assessments.past_assessment(self.stored, self.past)
        return assessments.newest_assessment(self.stored)

    @property
    def node_count(self) -> int:
        return self.assessment.node_count

    @cached_property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """The workloads and pods of each namespace that the viewer sees."""
        return {name: size for name, size in self.assessment.sizes.items() if self.scope.sees(name)}

    @property
    def workload_count(self) -> int:
        return sum(workloads for workloads, _ in self.sizes.values())

    @property
    def pod_count(self) -> int:
        return sum(pods for _, pods in self.sizes.values())

    @cached_property
    def stuck(self) -> list[Stuck]:
        """The blocked first, and of those the latest, since that is what someone has just been paged for."""
        visible = [stuck for stuck in self.assessment.stuck if self.scope.sees(stuck.namespace)]
        return sorted(visible, key=lambda stuck: (not stuck.blocked, not stuck.is_workload, -stuck.since))

    @cached_property
    def trouble(self) -> dict[str, Trouble]:
        trouble = replace(self.assessment, stuck=self.stuck).trouble()
        return {key: kind for key, kind in trouble.items() if self.scope.sees_key(key)}

    @cached_property
    def mutes(self) -> Mutes:
        return Mutes.of(self.stored)

    @cached_property
    def ahead(self) -> forecasts.StoredForecast | None:
        """Of every namespace. Only the newest is kept, so an earlier state has none."""
        ahead = forecasts.newest_forecast(self.stored)
        return None if ahead and self.past and self.past.state != ahead.state else ahead

    @cached_property
    def all_findings(self) -> list[Finding]:
        """Of every namespace, muted or not."""
        if not (self.ahead and self.ahead.forecast.findings):
            return self.assessment.findings
        return most_severe_first(self.assessment.findings + self.ahead.forecast.findings)

    def findings(self, *, muted: bool = False) -> list[Finding]:
        """Pass each through `with_pod_names` before showing it."""
        return [
            finding
            for finding in self.all_findings
            if bool(self.mutes.covering(finding)) == muted
            and (self.scope.is_whole or not finding.namespace or self.scope.sees(finding.namespace))
        ]

    def with_pod_names(self, finding: Finding) -> Finding:
        return with_pod_names(finding, self.scope.sees)

    def url(self, name: str, *args: object, **query: object) -> str:
        """Links keep the time that is being looked at."""
        query = {"at": stamp(self.at), **query}
        given = {key: value for key, value in query.items() if value}
        path = reverse(name, args=[self.stored.slug, *args])
        return f"{path}?{urlencode(given, doseq=True, safe='/:')}" if given else path

    def url_of(self, kind: str, subject: str) -> str:
        if kind in ("Pod", "Node", "Pool"):
            return self.url(kind.lower(), subject)
        return self.url("workload", f"{kind}/{subject}")


def every_cluster(viewer: Viewer) -> list[ScopedCluster]:
    """As they are now. What a list of them shows is read for all at once."""
    scoped = [ScopedCluster(viewer, stored.slug) for stored in viewer.clusters]
    clusters = [each.stored for each in scoped]
    summaries = assessments.newest_assessments(clusters), forecasts.newest_forecasts(clusters), Mutes.of_each(clusters)
    for each, assessment, ahead, mutes in zip(scoped, *summaries, strict=True):
        each.assessment = assessment
        each.ahead = ahead
        each.mutes = mutes
    return scoped
