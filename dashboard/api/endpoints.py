"""The JSON API: the command line's shapes, paged, for whoever holds a token or is signed in."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeVar

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from msgspec import Struct
from ninja import Field, NinjaAPI, Query, Schema
from ninja.errors import AuthenticationError, ValidationError
from ninja.security import HttpBearer, SessionAuth

from dashboard.access import secrets
from dashboard.models import ApiToken
from dashboard.services import freshness, subjects
from dashboard.services.choices import check_choice, check_filters
from dashboard.services.diagnosing import full_diagnoses, narrowed
from dashboard.services.json_shapes import Audit, Explanation, Freshness, History
from dashboard.services.previewing import preview_for, scenario_from
from dashboard.services.scoped_cluster import ScopedCluster, viewer_of
from dashboard.services.times import parse_time
from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.errors import InputError
from scheduling.engine.model.selectors import parse_selector
from scheduling.engine.plans.what_if import Preview
from scheduling.models import Consequence, Snapshot
from scheduling.store.history import queries as stored_history
from scheduling.store.history.records import Harm

T = TypeVar("T")
# A diagnosis names every node, so a page of them shrinks as the cluster grows.
_NODE_NAMES_IN_A_PAGE = 5000


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> object:
        if found := secrets.find(ApiToken, token):
            request.user = found.user
        return found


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


class ExplanationPage(Explanation):
    snapshot: Freshness
    next: str | None


class HistoryPage(History):
    unblocked: list[Harm]
    next: str | None


class AuditPage(Audit):
    snapshot: Freshness
    next: str | None


class PreviewPage(Preview, kw_only=True):
    snapshot: Freshness
    next: str | None


class Paging(Schema):
    limit: Annotated[int, Field(ge=1, le=1000, description="The most items in a page.")] = 200
    offset: Annotated[
        int, Field(ge=0, le=10**9, description="Follow the answer's next address rather than setting this.")
    ] = 0


_SHAPES = (Clusters, ExplanationPage, HistoryPage, AuditPage, PreviewPage)
_REFERENCES, _COMPONENTS = msgspec.json.schema_components(_SHAPES, ref_template="#/components/schemas/{name}")


class _Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> Any:
        """Responses are msgspec's structs, which ninja cannot describe by itself."""
        schema = super().get_openapi_schema(**options)
        schema["components"]["schemas"].update(_COMPONENTS)
        return schema


api = _Api(title="podfit", version="1", urls_namespace="api", docs_url=None, auth=[Token(), SessionAuth()])


def _returns(shape: type) -> dict[str, Any]:
    content = {"application/json": {"schema": _REFERENCES[_SHAPES.index(shape)]}}
    return {"responses": {200: {"description": "OK", "content": content}}}


def _json(value: object, status: int = 200) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(value), "application/json", status)


def _refusal(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, AuthenticationError):
        return _json({"error": "Send an API token as Authorization: Bearer. Make one on your account page."}, 401)
    if isinstance(error, ValidationError):
        return _json({"error": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors)}, 400)
    if isinstance(error, Snapshot.DoesNotExist):
        return _json({"error": "That snapshot has just been pruned: choose a later time."}, 404)
    text, scoped = str(error), request.__dict__.get("scoped")
    # What an old snapshot lacks may well be in the cluster.
    if scoped and scoped.freshness.stale:
        text = f"{text} {freshness.in_words(scoped.freshness)}"
    return _json({"error": text}, 404 if isinstance(error, Http404 | subjects.NotFound) else 400)


for _failure in (AuthenticationError, ValidationError, Http404, InputError, Snapshot.DoesNotExist):
    api.add_exception_handler(_failure, _refusal)


def _strict(endpoint: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Refuses a parameter that the endpoint does not take, since a filter that is ignored gives a wrong answer."""
    taken = {*inspect.signature(endpoint).parameters, *Paging.model_fields} - {"request", "cluster", "paging"}

    @wraps(endpoint)
    def checked(request: HttpRequest, **arguments: Any) -> HttpResponse:
        # jQuery and its like add `_` to get past caches.
        for name in sorted(request.GET.keys() - {"_"}):
            check_choice("parameter", name, taken)
        return endpoint(request, **arguments)

    return checked


def _scoped_cluster(request: HttpRequest, cluster: str, at: str = "") -> ScopedCluster:
    scoped = ScopedCluster(viewer_of(request), cluster, parse_time(at))
    if not scoped.stored.head:
        raise Http404(f"There is no snapshot of this cluster yet. {scoped.stored.error}".strip())
    request.__dict__["scoped"] = scoped
    return scoped


def _check_namespace(scoped: ScopedCluster, namespace: str) -> None:
    """One outside the viewer's scope looks just like one that does not exist."""
    if not namespace or namespace in scoped.sizes:
        return
    objects = scoped.cluster.objects
    named = {*objects.namespaces, *scoped.sizes}
    named.update(each.namespace for each in objects.shapes.values())
    named.update(each.namespace for each in objects.controllers.values())
    check_choice("namespace", namespace, set(filter(scoped.scope.sees, named)))


def _next(request: HttpRequest, paging: Paging, total: int) -> str | None:
    if total <= paging.offset + paging.limit:
        return None
    query = request.GET.copy()
    query["offset"] = str(paging.offset + paging.limit)
    return f"{request.build_absolute_uri(request.path)}?{query.urlencode()}"


def _window(items: list[T], paging: Paging) -> list[T]:
    return items[paging.offset : paging.offset + paging.limit]


@api.get("/clusters", summary="The clusters that you may see", openapi_extra=_returns(Clusters))
def clusters(request: HttpRequest) -> HttpResponse:
    viewer = viewer_of(request)
    return _json(Clusters([_summary(ScopedCluster(viewer, stored.slug)) for stored in viewer.clusters]))


def _summary(scoped: ScopedCluster) -> ClusterSummary:
    snapshot = scoped.freshness
    return ClusterSummary(
        name=scoped.stored.name,
        slug=scoped.stored.slug,
        source=snapshot.source,
        taken_at=snapshot.taken_at,
        error=snapshot.error,
        nodes=scoped.node_count,
        pods=scoped.pod_count,
        stale=snapshot.stale,
        dated=snapshot.dated,
    )


@api.get("/clusters/{cluster}/explain", summary="As podfit explain", openapi_extra=_returns(ExplanationPage))
@_strict
def explain(
    request: HttpRequest,
    cluster: str,
    paging: Query[Paging],
    name: str = "",
    namespace: str = "",
    selector: str = "",
    at: str = "",
) -> HttpResponse:
    """Diagnoses each name (POD or KIND/NAME), or with none every unscheduled pod, now or at a past time."""
    scoped = _scoped_cluster(request, cluster, at)
    if name:
        subject = subjects.find_subject(scoped.cluster, name, namespace, "default", scoped.scope.sees)
        return _json(ExplanationPage(narrowed(scoped, full_diagnoses(scoped, subject)), scoped.freshness, None))
    _check_namespace(scoped, namespace)
    pods = subjects.unscheduled_pods(
        scoped.cluster, lambda each: scoped.scope.sees(each) and namespace in ("", each), parse_selector(selector)
    )
    paging.limit = min(paging.limit, max(1, _NODE_NAMES_IN_A_PAGE // max(1, scoped.node_count)))
    diagnoses = narrowed(scoped, diagnose_pods(scoped.cluster, _window(pods, paging), scoped.now))
    return _json(ExplanationPage(diagnoses, scoped.freshness, _next(request, paging, len(pods))))


@api.get("/clusters/{cluster}/history", summary="As podfit history", openapi_extra=_returns(HistoryPage))
@_strict
def history(
    request: HttpRequest,
    cluster: str,
    paging: Query[Paging],
    node: str = "",
    pool: str = "",
    key: str = "",
    effect: str = "",
    change: str = "",
    since: str = "",
    until: str = "",
    action: Annotated[int, Query(ge=0, le=10**15)] = 0,
) -> HttpResponse:
    """Taint changes and whom they hurt or unblocked, oldest first. A page holds the same stretch of every list."""
    scoped = _scoped_cluster(request, cluster)
    filters = stored_history.Filters(node, pool, key, effect, change, parse_time(since), parse_time(until), action)
    # One more than a page tells whether there is another, without counting a million rows.
    stretch = slice(paging.offset, paging.offset + paging.limit + 1)
    changes = list(stored_history.records(stored_history.changes(scoped.stored, filters)[stretch]))
    if not changes:
        check_filters(scoped.stored, filters)
    consequences = scoped.scope.narrow(stored_history.consequences(scoped.stored, filters))
    harm = list(map(stored_history.harm_record, consequences.exclude(kind=Consequence.Kind.UNBLOCKED)[stretch]))
    unblocked = list(map(stored_history.harm_record, consequences.filter(kind=Consequence.Kind.UNBLOCKED)[stretch]))
    page = HistoryPage(
        changes=changes[: paging.limit],
        harm=harm[: paging.limit],
        unblocked=unblocked[: paging.limit],
        snapshot=scoped.freshness,
        next=_next(request, paging, paging.offset + max(len(changes), len(harm), len(unblocked))),
    )
    return _json(page)


@api.get("/clusters/{cluster}/audit", summary="As podfit audit", openapi_extra=_returns(AuditPage))
@_strict
def audit(request: HttpRequest, cluster: str, paging: Query[Paging], namespace: str = "", at: str = "") -> HttpResponse:
    """Findings that are not muted, worst first."""
    scoped = _scoped_cluster(request, cluster, at)
    _check_namespace(scoped, namespace)
    findings = [each for each in scoped.findings() if namespace in ("", each.namespace)]
    shown = list(map(scoped.with_pod_names, _window(findings, paging)))
    return _json(AuditPage(shown, scoped.freshness, _next(request, paging, len(findings))))


@api.get("/clusters/{cluster}/what-if", summary="As podfit what-if", openapi_extra=_returns(PreviewPage))
@_strict
def what_if(
    request: HttpRequest,
    cluster: str,
    action: str,
    paging: Query[Paging],
    nodes: str = "",
    selector: str = "",
    pool: str = "",
    taint: str = "",
    workload: str = "",
    at: str = "",
) -> HttpResponse:
    """The action is taint, cordon, uncordon, drain or tolerate. A page holds the same stretch of every list."""
    scoped = _scoped_cluster(request, cluster, at)
    fields = msgspec.structs.asdict(preview_for(scoped, scenario_from(action, nodes, selector, pool, taint, workload)))
    lists = {name: items for name, items in fields.items() if isinstance(items, list) and name != "notes"}
    fields |= {name: _window(items, paging) for name, items in lists.items()}
    longest = max(map(len, lists.values()))
    return _json(PreviewPage(**fields, snapshot=scoped.freshness, next=_next(request, paging, longest)))


def urls() -> Any:
    """The API checks tokens itself, so the sign-in middleware must let its callers through."""
    patterns, *names = api.urls
    for pattern in patterns:
        assert pattern.callback
        login_not_required(pattern.callback)
    return patterns, *names
