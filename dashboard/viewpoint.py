"""Which cluster a request is about, at what time, and through whose eyes."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cached_property, wraps
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.dateparse import parse_datetime
from msgspec.structs import replace

from dashboard import warming
from dashboard.access.scope import Scope, Viewer
from dashboard.models import Mute
from scheduling.engine.assessment import Assessment, Stuck, Trouble
from scheduling.engine.errors import InputError
from scheduling.engine.explaining.diagnosis import naming_pods
from scheduling.engine.findings.base import Finding
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.wording import moment
from scheduling.models import Snapshot, StoredCluster
from scheduling.store import states

_INTERVALS_UNTIL_STALE = 3


def viewer_of(request: HttpRequest) -> Viewer:
    assert isinstance(request.user, User)
    viewer: Viewer = request.__dict__.setdefault("viewer", Viewer(request.user))
    return viewer


def parse_time(text: str) -> datetime | None:
    """A time with no zone is UTC, as everything on the pages is."""
    if not text:
        return None
    try:
        # In a hand-written address, the plus sign of a zone arrives as a space.
        time = parse_datetime(text) or parse_datetime(text.replace(" ", "+"))
    except ValueError:
        time = None
    if time is None or not 1971 < time.year < 9000:
        raise InputError(f"{text[:60]!r} is not a time: write it like 2027-01-31T14:02:00Z.")
    return time.replace(tzinfo=time.tzinfo or UTC)


class Viewpoint:
    def __init__(self, viewer: Viewer, slug: str, at: datetime | None = None) -> None:
        # A cluster outside the viewer's scope looks just like one that does not exist.
        stored = next((each for each in viewer.clusters if slug in (each.slug, each.name)), None)
        if not stored or not (scope := viewer.scope(stored)):
            raise Http404("There is no such cluster, or you have not been given access to it.")
        self.viewer, self.at = viewer, at
        self.stored: StoredCluster = stored
        self.scope: Scope = scope
        self.past: Snapshot | None = None
        if at and stored.taken_at and at < stored.taken_at:
            self.past = states.snapshot_at(stored, at)
            if not self.past:
                oldest = states.oldest_time(stored)
                raise Http404(f"No snapshot is that old: the oldest is of {moment(oldest.timestamp())}.")

    @property
    def number(self) -> int:
        return self.past.number if self.past else self.stored.head

    @property
    def taken_at(self) -> datetime:
        return self.past.taken_at if self.past else self.stored.taken_at or timezone.now()

    @property
    def now(self) -> float:
        return self.taken_at.timestamp()

    @property
    def stuck_until(self) -> float:
        """What the ages of `stuck` count up to."""
        return self._assessment.made_at or self.now

    @property
    def is_live(self) -> bool:
        return self.stored.source == StoredCluster.Source.LIVE

    @property
    def is_stale(self) -> bool:
        limit = timedelta(seconds=max(60, settings.PODFIT_INTERVAL * _INTERVALS_UNTIL_STALE))
        return self.is_live and not self.past and timezone.now() - self.taken_at > limit

    @cached_property
    def cluster(self) -> Cluster:
        if self.past:
            return states.state_of(self.stored, self.past.number, self.past.state)
        return states.newest_state(self.stored)

    @cached_property
    def _assessment(self) -> Assessment:
        return states.past_assessment(self.stored, self.past) if self.past else states.newest_assessment(self.stored)

    @property
    def node_count(self) -> int:
        return self._assessment.node_count

    @cached_property
    def sizes(self) -> dict[str, tuple[int, int]]:
        return {name: size for name, size in self._assessment.sizes.items() if self.scope.sees(name)}

    @property
    def workload_count(self) -> int:
        return sum(workloads for workloads, _ in self.sizes.values())

    @property
    def pod_count(self) -> int:
        return sum(pods for _, pods in self.sizes.values())

    @cached_property
    def stuck(self) -> list[Stuck]:
        """The blocked first, and of those the latest, since that is what someone has just been paged for."""
        visible = [each for each in self._assessment.stuck if self.scope.sees(each.namespace)]
        return sorted(visible, key=lambda each: (not each.blocked, -each.since))

    @cached_property
    def trouble(self) -> dict[str, Trouble]:
        trouble = replace(self._assessment, stuck=self.stuck).trouble()
        return {key: kind for key, kind in trouble.items() if self.scope.sees_key(key)}

    @cached_property
    def mutes(self) -> dict[str, Mute]:
        return {mute.finding: mute for mute in Mute.objects.filter(cluster=self.stored)}

    def findings(self, *, muted: bool = False) -> list[Finding]:
        """Pass each through `told` before showing it."""
        mutes = self.mutes
        return [
            finding
            for finding in self._assessment.findings
            if (bool(mutes) and finding.key in mutes) == muted
            and (self.scope.is_whole or not finding.namespace or self.scope.sees(finding.namespace))
        ]

    def told(self, finding: Finding) -> Finding:
        return naming_pods(finding, self.scope.sees)

    def url(self, name: str, *args: object, **query: object) -> str:
        """Links keep the time that is being looked at."""
        given = {key: value for key, value in ({"at": stamp(self.at)} | query).items() if value}
        path = reverse(name, args=[self.stored.slug, *args])
        return f"{path}?{urlencode(given, doseq=True, safe='/:')}" if given else path

    def url_of(self, kind: str, subject: str) -> str:
        if kind in ("Pod", "Node", "Pool"):
            return self.url(kind.lower(), subject)
        return self.url("workload", f"{kind}/{subject}")

    def render(self, request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
        return render(request, template, {"v": self, **context}, status=status)


def stamp(time: datetime | None) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z") if time else ""


def cluster_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Hands the view a Viewpoint in place of the slug in its address."""

    @wraps(view)
    def wrapped(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
        viewer = viewer_of(request)
        # Error pages keep the cluster's menu, even when it is the time that is wrong.
        request.__dict__["viewpoint"] = v = Viewpoint(viewer, slug)
        if at := parse_time(request.GET.get("at", "")):
            v = Viewpoint(viewer, slug, at)
        warming.note_visit(v.stored)
        if not v.stored.head and view.__name__ != "status":
            return v.render(request, "waiting.html", {})
        return view(request, v, **arguments)

    return wrapped
