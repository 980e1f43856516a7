"""What every page of a cluster does before and after its own view."""

from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from dashboard.services import preloading
from dashboard.services.scoped_cluster import ScopedCluster, TooOld, viewer_of
from dashboard.views.common import View, is_fragment
from dashboard.views.forms import PastTimeForm
from scheduling.store.history import queries


def render_page(
    request: HttpRequest, scoped: ScopedCluster, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    return render(request, template, {"scoped": scoped, **context}, status=status)


def with_cluster(view: View) -> View:
    """Hands the view a ScopedCluster in place of the slug in its address. It may have no snapshot yet."""

    @wraps(view)
    def wrapped(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
        viewer = viewer_of(request)
        scoped = ScopedCluster(viewer, slug)
        # Error pages keep the cluster's menu, even when it is the time that is wrong.
        request.__dict__["scoped"] = scoped
        if at := PastTimeForm.read(request.GET)["at"]:
            try:
                scoped = ScopedCluster(viewer, slug, at)
            except TooOld as error:
                # A download must fail, or the explanation would be saved in its place.
                if is_fragment(request) or request.path.endswith(".csv"):
                    raise
                return _too_old(request, scoped, error)
        preloading.note_visit(scoped.stored)
        return view(request, scoped, **arguments)

    return wrapped


def cluster_page(view: View) -> View:
    """As `with_cluster`, but a waiting page stands in until the first snapshot."""

    @wraps(view)
    def wrapped(request: HttpRequest, scoped: ScopedCluster, **arguments: Any) -> HttpResponseBase:
        if not scoped.stored.head:
            return render_page(request, scoped, "waiting.html", {})
        return view(request, scoped, **arguments)

    return with_cluster(wrapped)


def _too_old(request: HttpRequest, scoped: ScopedCluster, error: TooOld) -> HttpResponse:
    began = queries.began(scoped.stored) or error.oldest
    was_watched = began <= error.at
    context = {"at": error.at, "oldest": error.oldest, "began": began, "was_watched": was_watched}
    return render_page(request, scoped, "history/too_old.html", context, status=200 if was_watched else 404)
