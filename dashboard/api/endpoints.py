"""The JSON API: the command line's shapes, paged, for whoever holds a token or is signed in."""

from typing import Annotated, Any, TypeVar

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from msgspec import Struct
from ninja import Field, NinjaAPI, Query, Schema
from ninja.errors import AuthenticationError, ValidationError
from ninja.security import HttpBearer, SessionAuth

from dashboard import subjects
from dashboard.access import secrets
from dashboard.diagnosing import full_diagnoses, narrowed
from dashboard.models import ApiToken
from dashboard.previewing import preview_for, scenario_from
from dashboard.shapes import Audit, Explanation, History
from dashboard.viewpoint import Viewpoint, parse_time, stamp, viewer_of
from scheduling.engine.changes.what_if import Preview
from scheduling.engine.errors import InputError
from scheduling.engine.explaining.diagnose import diagnose_pods
from scheduling.engine.model.selectors import parse_selector
from scheduling.store import history as stored_history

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


class Clusters(Struct):
    clusters: list[ClusterSummary]


class ExplanationPage(Explanation):
    next: str | None


class HistoryPage(History):
    next: str | None


class AuditPage(Audit):
    next: str | None


class PreviewPage(Preview, kw_only=True):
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
    return _json({"error": str(error)}, 404 if isinstance(error, Http404 | subjects.NotFound) else 400)


for _failure in (AuthenticationError, ValidationError, Http404, InputError):
    api.add_exception_handler(_failure, _refusal)


def _viewpoint(request: HttpRequest, cluster: str, at: str = "") -> Viewpoint:
    v = Viewpoint(viewer_of(request), cluster, parse_time(at))
    if not v.stored.head:
        raise Http404(f"There is no snapshot of this cluster yet. {v.stored.error}".strip())
    return v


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
    return _json(Clusters([_summary(Viewpoint(viewer, stored.slug)) for stored in viewer.clusters]))


def _summary(v: Viewpoint) -> ClusterSummary:
    stored = v.stored
    taken_at = stamp(stored.taken_at) or None
    return ClusterSummary(
        stored.name, stored.slug, stored.source, taken_at, stored.error or None, v.node_count, v.pod_count
    )


@api.get("/clusters/{cluster}/explain", summary="As podfit explain", openapi_extra=_returns(ExplanationPage))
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
    v = _viewpoint(request, cluster, at)
    if name:
        subject = subjects.find_subject(v.cluster, name, namespace, "default", v.scope.sees)
        return _json(ExplanationPage(narrowed(v, full_diagnoses(v, subject)), None))
    pods = subjects.unscheduled_pods(
        v.cluster, lambda each: v.scope.sees(each) and namespace in ("", each), parse_selector(selector)
    )
    paging.limit = min(paging.limit, max(1, _NODE_NAMES_IN_A_PAGE // max(1, v.node_count)))
    diagnoses = narrowed(v, diagnose_pods(v.cluster, _window(pods, paging), v.now))
    return _json(ExplanationPage(diagnoses, _next(request, paging, len(pods))))


@api.get("/clusters/{cluster}/history", summary="As podfit history", openapi_extra=_returns(HistoryPage))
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
) -> HttpResponse:
    """Taint changes, oldest first."""
    v = _viewpoint(request, cluster)
    filters = stored_history.Filters(node, pool, key, effect, change, parse_time(since), parse_time(until))
    rows = stored_history.changes(v.stored, filters)[paging.offset : paging.offset + paging.limit + 1]
    records = list(stored_history.records(rows))
    return _json(HistoryPage(records[: paging.limit], _next(request, paging, paging.offset + len(records))))


@api.get("/clusters/{cluster}/audit", summary="As podfit audit", openapi_extra=_returns(AuditPage))
def audit(request: HttpRequest, cluster: str, paging: Query[Paging], namespace: str = "", at: str = "") -> HttpResponse:
    """Findings that are not muted, worst first."""
    v = _viewpoint(request, cluster, at)
    findings = [each for each in v.findings() if namespace in ("", each.namespace)]
    return _json(AuditPage(list(map(v.told, _window(findings, paging))), _next(request, paging, len(findings))))


@api.get("/clusters/{cluster}/what-if", summary="As podfit what-if", openapi_extra=_returns(PreviewPage))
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
    v = _viewpoint(request, cluster, at)
    fields = msgspec.structs.asdict(preview_for(v, scenario_from(action, nodes, selector, pool, taint, workload)))
    lists = {name: items for name, items in fields.items() if isinstance(items, list) and name != "notes"}
    fields |= {name: _window(items, paging) for name, items in lists.items()}
    return _json(PreviewPage(**fields, next=_next(request, paging, max(map(len, lists.values())))))


def urls() -> Any:
    """The API checks tokens itself, so the sign-in middleware must let its callers through."""
    patterns, *names = api.urls
    for pattern in patterns:
        assert pattern.callback
        login_not_required(pattern.callback)
    return patterns, *names
