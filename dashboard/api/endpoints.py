"""The JSON API: the command line's shapes, paged, for whoever holds a token or is signed in."""

import io
from typing import Any

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI, Query
from ninja.errors import AuthenticationError, ValidationError
from ninja.security import HttpBearer, SessionAuth

from dashboard.access import secrets
from dashboard.api.schemas import (
    AuditPage,
    AuditQuery,
    Clusters,
    ClusterSummary,
    DedicateQuery,
    ExplainQuery,
    ExplanationPage,
    HistoryPage,
    HistoryQuery,
    Paging,
    PlanQuery,
    PreviewPage,
    ReplaceQuery,
    WhatIfQuery,
)
from dashboard.models import ApiToken
from dashboard.services import caveats, freshness, parameters, previewing, subjects
from dashboard.services.choices import check_choice
from dashboard.services.chronicle import workload_named
from dashboard.services.diagnosing import full_diagnoses, narrowed
from dashboard.services.histories import HistoryLists
from dashboard.services.long_work import RETRY_SECONDS, Abandoned, Busy, LongWork
from dashboard.services.scoped_cluster import ScopedCluster, every_cluster, viewer_of
from dashboard.services.times import parse_end, parse_time
from scheduling.engine.errors import InputError
from scheduling.engine.model.selectors import parse_selector
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.runbook import Runbook
from scheduling.models import Snapshot
from scheduling.sources.files.plans import read_plan

# A diagnosis names every node, so a page of them shrinks as the cluster grows.
_NODE_NAMES_IN_A_PAGE = 5000
# Part of a runbook, or of its warnings, must not pass for all of it.
_NEVER_PAGED = ("steps", "commands", "notes", "remarks")
_PLAN_BODY = {
    "required": True,
    "description": "A plan, as JSON or YAML.",
    "content": {
        "application/json": {"schema": {"type": "object"}, "example": {"steps": [{"drain": {"pool": "general"}}]}}
    },
}


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> object:
        api_token = secrets.find(ApiToken, token)
        if api_token:
            request.user = api_token.user
        return api_token


_SHAPES = (Clusters, ExplanationPage, HistoryPage, AuditPage, PreviewPage)
_REFERENCES, _COMPONENTS = msgspec.json.schema_components(_SHAPES, ref_template="#/components/schemas/{name}")


class _Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> Any:
        """Responses are msgspec's structs, which ninja cannot describe by itself."""
        schema = super().get_openapi_schema(**options)
        schema["components"]["schemas"].update(_COMPONENTS)
        return schema


api = _Api(
    title="podfit",
    version="1",
    description=(
        "Send a token as `Authorization: Bearer …`, and follow `next` until it is null. "
        'Errors are `{"error": "…"}`. On this page, your sign-in serves as the token.'
    ),
    urls_namespace="api",
    docs_url=None,  # docs.py serves the page, behind the sign-in
    auth=[Token(), SessionAuth()],
)


def _returns(shape: type) -> dict[str, Any]:
    content = {"application/json": {"schema": _REFERENCES[_SHAPES.index(shape)]}}
    return {"responses": {200: {"description": "OK", "content": content}}}


def _json(value: object, status: int = 200) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(value), "application/json", status)


def _refusal(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, AuthenticationError):
        return _json({"error": "Send an API token as Authorization: Bearer. Make one on your account page."}, 401)
    if isinstance(error, ValidationError):
        return _json({"error": parameters.in_words(error.errors)}, 400)
    if isinstance(error, Busy):
        response = _json({"error": str(error)}, 503)
        response.headers["Retry-After"] = RETRY_SECONDS
        return response
    if isinstance(error, Snapshot.DoesNotExist):
        return _json({"error": "That snapshot has just been pruned: choose a later time."}, 404)
    text = str(error)
    scoped = request.__dict__.get("scoped")
    # What an old snapshot lacks may well be in the cluster.
    if scoped and scoped.freshness.stale:
        text = f"{text} {freshness.in_words(scoped.freshness)}"
    return _json({"error": text}, 404 if isinstance(error, Http404 | subjects.NotFound) else 400)


for _failure in (AuthenticationError, ValidationError, Http404, InputError, Snapshot.DoesNotExist, Busy, Abandoned):
    api.add_exception_handler(_failure, _refusal)


def _refuse_unknown_parameters(request: HttpRequest, query: Paging) -> None:
    """A filter that is ignored gives a wrong answer."""
    # jQuery and its like add `_` to get past caches.
    for name in sorted(request.GET.keys() - {"_"}):
        check_choice("parameter", name, type(query).model_fields)


def _scoped_cluster(request: HttpRequest, cluster: str, at: str = "") -> ScopedCluster:
    scoped = ScopedCluster(viewer_of(request), cluster, parse_end(at))
    if not scoped.stored.head:
        raise Http404(f"There is no snapshot of this cluster yet. {scoped.stored.error}".strip())
    request.__dict__["scoped"] = scoped
    return scoped


def _check_namespace(scoped: ScopedCluster, namespace: str) -> None:
    """One outside the viewer's scope looks just like one that does not exist."""
    if not namespace or namespace in scoped.sizes:
        return
    objects = scoped.cluster.objects
    namespaces = {*objects.namespaces, *scoped.sizes}
    namespaces.update(shape.namespace for shape in objects.shapes.values())
    namespaces.update(controller.namespace for controller in objects.controllers.values())
    check_choice("namespace", namespace, set(filter(scoped.scope.sees, namespaces)))


def _next(request: HttpRequest, paging: Paging, total: int) -> str | None:
    if total <= paging.end:
        return None
    query = request.GET.copy()
    query["offset"] = str(paging.end)
    return f"{request.build_absolute_uri(request.path)}?{query.urlencode()}"


@api.get("/clusters", summary="The clusters that you may see", openapi_extra=_returns(Clusters))
def clusters(request: HttpRequest) -> HttpResponse:
    return _json(Clusters([_summary(scoped) for scoped in every_cluster(viewer_of(request))]))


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
def explain(request: HttpRequest, cluster: str, query: Query[ExplainQuery]) -> HttpResponse:
    """Diagnoses each name (POD or KIND/NAME), or with none every refused workload and unscheduled pod."""
    _refuse_unknown_parameters(request, query)
    scoped = _scoped_cluster(request, cluster, query.at)
    if query.name:
        subject = subjects.find_subject(scoped.cluster, query.name, query.namespace, "default", scoped.scope.sees)
        diagnoses = narrowed(scoped, full_diagnoses(scoped, subject))
        return _json(
            ExplanationPage(diagnoses, snapshot=scoped.freshness, caveats=caveats.of_snapshot(scoped), next=None)
        )
    _check_namespace(scoped, query.namespace)

    def is_asked_for(namespace: str) -> bool:
        return scoped.scope.sees(namespace) and query.namespace in ("", namespace)

    waiting = subjects.waiting_subjects(scoped.cluster, is_asked_for, parse_selector(query.selector), scoped.now)
    most_diagnoses = max(1, _NODE_NAMES_IN_A_PAGE // max(1, scoped.node_count))
    query.limit = min(query.limit, most_diagnoses)
    diagnoses = subjects.diagnose_waiting(scoped.cluster, query.window(waiting), scoped.now)
    # What the history adds takes several queries for each diagnosis, so it comes only with a name.
    diagnoses = narrowed(scoped, diagnoses)
    page = ExplanationPage(
        diagnoses,
        snapshot=scoped.freshness,
        caveats=caveats.of_workloads(scoped),
        next=_next(request, query, len(waiting)),
    )
    return _json(page)


@api.get("/clusters/{cluster}/history", summary="As podfit history", openapi_extra=_returns(HistoryPage))
def history(request: HttpRequest, cluster: str, query: Query[HistoryQuery]) -> HttpResponse:
    """Changes and whom they hurt or unblocked, oldest first, the taints that pools have lost, and spells.

    A page holds the same stretch of every list.
    """
    _refuse_unknown_parameters(request, query)
    scoped = _scoped_cluster(request, cluster)
    filters = query.filters(parse_time(query.since), parse_end(query.until))
    # One more than a page tells whether there is another, without counting a million rows.
    stretch = slice(query.offset, query.end + 1)
    workload = workload_named(scoped.stored, scoped.scope, query.workload)
    asked = HistoryLists(scoped.stored, scoped.scope, filters, workload, stretch)
    fields = {**msgspec.structs.asdict(asked.history()), "unblocked": asked.unblocked()}
    lists = {name: items for name, items in fields.items() if isinstance(items, list)}
    fields |= {name: items[: query.limit] for name, items in lists.items()}
    longest = max(map(len, lists.values()))
    return _json(HistoryPage(**fields, next=_next(request, query, query.offset + longest)))


@api.get("/clusters/{cluster}/audit", summary="As podfit audit", openapi_extra=_returns(AuditPage))
def audit(request: HttpRequest, cluster: str, query: Query[AuditQuery]) -> HttpResponse:
    """Findings that are not muted, worst first."""
    _refuse_unknown_parameters(request, query)
    scoped = _scoped_cluster(request, cluster, query.at)
    _check_namespace(scoped, query.namespace)
    findings = [finding for finding in scoped.findings() if query.namespace in ("", finding.namespace)]
    on_page = [scoped.with_pod_names(finding) for finding in query.window(findings)]
    page = AuditPage(
        on_page,
        snapshot=scoped.freshness,
        caveats=caveats.of_findings(scoped),
        next=_next(request, query, len(findings)),
    )
    return _json(page)


@api.get("/clusters/{cluster}/what-if", summary="As podfit what-if", openapi_extra=_returns(PreviewPage))
def what_if(request: HttpRequest, cluster: str, query: Query[WhatIfQuery]) -> HttpResponse:
    """Previews a change. A page holds the same stretch of every list."""
    _refuse_unknown_parameters(request, query)
    scoped = _scoped_cluster(request, cluster, query.at)
    return _rehearsal(request, scoped, query, previewing.rehearse(scoped, query.scenario().as_plan()))


@api.post(
    "/clusters/{cluster}/what-if/plan",
    summary="As podfit what-if plan",
    openapi_extra=_returns(PreviewPage) | {"requestBody": _PLAN_BODY},
)
def what_if_plan(request: HttpRequest, cluster: str, query: Query[PlanQuery]) -> HttpResponse:
    """Rehearses the plan in the body, which is not stored. For the next page, post it again to `next`."""
    _refuse_unknown_parameters(request, query)
    scoped = _scoped_cluster(request, cluster, query.at)
    if request.content_type == "multipart/form-data":
        raise InputError("Send the plan itself as the body, not a form.")
    return _rehearsal(
        request, scoped, query, previewing.rehearse(scoped, read_plan("the body", io.BytesIO(request.body)))
    )


@api.get(
    "/clusters/{cluster}/what-if/dedicate", summary="As podfit what-if dedicate", openapi_extra=_returns(PreviewPage)
)
def what_if_dedicate(request: HttpRequest, cluster: str, query: Query[DedicateQuery]) -> HttpResponse:
    """Writes the plan that keeps a pool for some workloads, and rehearses it."""
    _refuse_unknown_parameters(request, query)
    scoped = _scoped_cluster(request, cluster, query.at)
    return _rehearsal(request, scoped, query, previewing.write_and_rehearse(scoped, query))


@api.get(
    "/clusters/{cluster}/what-if/replace", summary="As podfit what-if replace", openapi_extra=_returns(PreviewPage)
)
def what_if_replace(request: HttpRequest, cluster: str, query: Query[ReplaceQuery]) -> HttpResponse:
    """Writes the plan that replaces a pool with a new one, and rehearses it."""
    _refuse_unknown_parameters(request, query)
    scoped = _scoped_cluster(request, cluster, query.at)
    return _rehearsal(request, scoped, query, previewing.write_and_rehearse(scoped, query))


def _rehearsal(request: HttpRequest, scoped: ScopedCluster, paging: Paging, work: LongWork[Runbook]) -> HttpResponse:
    runbook = work.wait(request)
    preview = runbook.preview
    longest = max(len(items) for each in (preview, *preview.steps) for items in _paged_lists(each).values())
    page = PreviewPage(
        **msgspec.structs.asdict(_window_of(preview, paging)),
        plan=runbook.plan.as_data(),
        snapshot=scoped.freshness,
        caveats=caveats.of_snapshot(scoped),
        next=_next(request, paging, longest),
    )
    return _json(page)


def _paged_lists(preview: Preview) -> dict[str, list[Any]]:
    fields = msgspec.structs.asdict(preview)
    return {name: items for name, items in fields.items() if isinstance(items, list) and name not in _NEVER_PAGED}


def _window_of(preview: Preview, paging: Paging) -> Preview:
    windows = {name: paging.window(items) for name, items in _paged_lists(preview).items()}
    return msgspec.structs.replace(preview, steps=[_window_of(step, paging) for step in preview.steps], **windows)


def urls() -> Any:
    """The API checks tokens itself, so the sign-in middleware must let its callers through."""
    patterns, *names = api.urls
    for pattern in patterns:
        assert pattern.callback
        login_not_required(pattern.callback)
    return patterns, *names
