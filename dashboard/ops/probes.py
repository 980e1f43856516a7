"""Liveness, readiness and metrics. They are called by pod address over plain HTTP, so no host check comes first."""

from collections.abc import Callable

from django.db import Error
from django.http import HttpRequest, HttpResponse

from dashboard.ops.metrics import metrics
from scheduling.models import StoredCluster


def _alive(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


def _ready(request: HttpRequest) -> HttpResponse:
    StoredCluster.objects.exists()
    return _alive(request)


PROBES = {"/healthz": _alive, "/readyz": _ready, "/metrics": metrics}


class ProbeMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if not (probe := PROBES.get(request.path_info)):
            return self._get_response(request)
        try:
            return probe(request)
        except Error:
            return HttpResponse("The database cannot be reached, or is not migrated.\n", "text/plain", status=503)
