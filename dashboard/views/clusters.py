"""The first page, the fleet, and the two ways to get a cluster with no connection: an upload and the demo."""

from typing import NamedTuple

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from dashboard.services import caveats
from dashboard.services.scoped_cluster import ScopedCluster, every_cluster, viewer_of
from dashboard.views.common import for_administrators
from dashboard.views.forms import HomeForm, UploadForm
from scheduling.collection.demo import load_demo
from scheduling.collection.snapshots import import_dump
from scheduling.engine.errors import InputError
from scheduling.sources.files.dumps import DUMP_COMMAND, Dump


class FleetRow(NamedTuple):
    scoped: ScopedCluster
    waiting_pods: int
    refused: int
    stranded: int
    findings: int
    caveats: list[str]


def home(request: HttpRequest) -> HttpResponse:
    clusters = viewer_of(request).clusters
    slug = HomeForm.read(request.GET)["cluster"]
    if any(stored.slug == slug for stored in clusters):
        return redirect("overview", slug)
    if len(clusters) == 1:
        return redirect("overview", clusters[0].slug)
    return fleet(request)


def fleet(request: HttpRequest) -> HttpResponse:
    rows = [_fleet_row(scoped) for scoped in every_cluster(viewer_of(request))]
    return render(request, "fleet.html" if rows else "welcome.html", {"rows": rows})


def _fleet_row(scoped: ScopedCluster) -> FleetRow:
    findings = scoped.findings()
    return FleetRow(
        scoped,
        waiting_pods=sum(stuck.pod_count for stuck in scoped.stuck),
        refused=sum(stuck.is_workload for stuck in scoped.stuck),
        stranded=sum(finding.id == "stranded" for finding in findings),
        findings=len(findings),
        caveats=caveats.of_findings(scoped) if scoped.stored.head else [],
    )


@for_administrators
def upload(request: HttpRequest) -> HttpResponse:
    context: dict[str, object] = {"command": DUMP_COMMAND, "limit": settings.PODFIT_LARGEST_UPLOAD}
    if request.method != "POST":
        return render(request, "upload.html", context)
    dump = Dump(settings.PODFIT_LARGEST_UPLOAD)
    try:
        form = UploadForm.read(request.POST, request.FILES)
        for file in form["files"]:
            dump.add_file(file.name or "the file", file)
        stored = import_dump(dump, form["name"])
    except InputError as error:
        return render(request, "upload.html", context | {"error": error}, status=400)
    messages.info(request, dump.summary())
    return redirect("overview", stored.slug)


@require_POST
@for_administrators
def demo(request: HttpRequest) -> HttpResponse:
    return redirect("overview", load_demo().slug)
