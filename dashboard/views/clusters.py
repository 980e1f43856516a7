"""The first page, the fleet, and the two ways to get a cluster with no connection: an upload and the demo."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from dashboard.services.scoped_cluster import ScopedCluster, viewer_of
from dashboard.views.common import for_administrators
from scheduling.collection.demo import load_demo
from scheduling.collection.snapshots import import_dump
from scheduling.engine.errors import InputError
from scheduling.sources.files.dumps import DUMP_COMMAND, Dump


def home(request: HttpRequest) -> HttpResponse:
    clusters = viewer_of(request).clusters
    chosen = [each for each in clusters if each.slug == request.GET.get("cluster")] or clusters
    return redirect("overview", chosen[0].slug) if len(chosen) == 1 else fleet(request)


def fleet(request: HttpRequest) -> HttpResponse:
    viewer, rows = viewer_of(request), []
    for stored in viewer.clusters:
        scoped = ScopedCluster(viewer, stored.slug)
        findings = scoped.findings()
        stranded = sum(each.id == "stranded" for each in findings)
        rows.append((scoped, sum(each.pod_count for each in scoped.stuck), stranded, len(findings)))
    return render(request, "fleet.html" if rows else "welcome.html", {"rows": rows})


@for_administrators
def upload(request: HttpRequest) -> HttpResponse:
    context: dict[str, object] = {"command": DUMP_COMMAND, "limit": settings.PODFIT_LARGEST_UPLOAD}
    if request.method != "POST":
        return render(request, "upload.html", context)
    dump = Dump(settings.PODFIT_LARGEST_UPLOAD)
    try:
        if not (files := request.FILES.getlist("files")):
            raise InputError("Choose at least one file.")
        for file in files:
            dump.add_file(file.name or "the file", file)
        stored = import_dump(dump, request.POST.get("name", "").strip())
    except InputError as error:
        return render(request, "upload.html", context | {"error": error}, status=400)
    messages.info(request, dump.summary())
    return redirect("overview", stored.slug)


@require_POST
@for_administrators
def demo(request: HttpRequest) -> HttpResponse:
    return redirect("overview", load_demo().slug)
