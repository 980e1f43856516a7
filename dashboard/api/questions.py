"""Answers the command line's --server. A question comes in the body, and is neither stored nor logged."""

from http import HTTPStatus
from typing import Any

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from dashboard.access.scope import Viewer
from dashboard.api.endpoints import Token
from dashboard.services import freshness
from dashboard.services.long_work import RETRY_SECONDS, Abandoned, Busy
from dashboard.services.questions import protocol
from dashboard.services.questions.audit import AuditQuestion
from dashboard.services.questions.base import Answer, Question
from dashboard.services.questions.explain import ExplainQuestion
from dashboard.services.questions.history import HistoryQuestion
from dashboard.services.questions.manifest import ManifestQuestion
from dashboard.services.questions.pages import page_for
from dashboard.services.questions.stored_vantage import StoredVantage
from dashboard.services.questions.what_if import WhatIfQuestion
from dashboard.services.scoped_cluster import ScopedCluster, viewer_of
from dashboard.services.times import end_of
from scheduling.engine.errors import InputError
from scheduling.engine.wording import listing

_QUESTIONS: dict[str, type[Question[Any]]] = {
    kind.verb: kind for kind in (ExplainQuestion, ManifestQuestion, WhatIfQuestion, AuditQuestion, HistoryQuestion)
}
_MOST_CLUSTERS_NAMED = 20


@csrf_exempt  # A sign-in's cookie counts for nothing here.
@login_not_required
@require_POST
def ask(request: HttpRequest, verb: str) -> HttpResponse:
    if not Token()(request):
        text = 'The token is unknown, expired or revoked: make another under "Tokens and links" in the account menu.'
        return _refusal(HTTPStatus.UNAUTHORIZED, text)
    theirs, ours = request.headers.get(protocol.VERSION_HEADER, "unknown")[:40], protocol.own_version()
    if not protocol.understands(theirs) or verb not in _QUESTIONS:
        return _refusal(HTTPStatus.CONFLICT, f"It runs podfit {ours}, and yours is {theirs}: install {ours}.")
    try:
        question = _read(request.body, verb)
        return HttpResponse(msgspec.json.encode(_answer(request, question)), "application/json")
    except (InputError, Http404, Abandoned) as error:
        return _refusal(protocol.BAD_QUESTION, str(error))
    except Busy as error:
        return _refusal(HTTPStatus.TOO_MANY_REQUESTS, str(error), {"Retry-After": str(RETRY_SECONDS)})


def _read(body: bytes, verb: str) -> Question[Any]:
    try:
        question: Question[Any] = msgspec.json.decode(body, type=_QUESTIONS[verb])
    except msgspec.DecodeError, UnicodeError, RecursionError:
        raise InputError(f"The server cannot read the question: it runs podfit {protocol.own_version()}.") from None
    return question


def _answer(request: HttpRequest, question: Question[Any]) -> Answer:
    viewer = viewer_of(request)
    scoped = ScopedCluster(viewer, _cluster_meant(viewer, request.GET.get("cluster", "")), end_of(question.at))
    try:
        answer: Answer = StoredVantage(scoped, request).ask(question)
    except InputError as error:
        # What an old snapshot lacks may well be in the cluster.
        if scoped.stored.head and scoped.freshness.stale:
            raise InputError(f"{error} {freshness.in_words(scoped.freshness)}") from error
        raise
    assert answer.origin
    answer.origin.page = page_for(scoped, question, answer)
    return answer


def _cluster_meant(viewer: Viewer, typed: str) -> str:
    names = [stored.name for stored in viewer.clusters]
    if not names:
        raise InputError("The server has no cluster that your token may see.")
    choices = listing(names, _MOST_CLUSTERS_NAMED, "or")
    if not typed and len(names) > 1:
        raise InputError(f"Say which cluster: pass --cluster with {choices}.")
    if typed and not any(typed in (stored.name, stored.slug) for stored in viewer.clusters):
        raise InputError(f"The server has no cluster {typed[:100]!r} that your token may see: name {choices}.")
    return typed or names[0]


def _refusal(status: int, text: str, headers: dict[str, str] | None = None) -> HttpResponse:
    return JsonResponse({"error": text}, status=status, headers=headers)
