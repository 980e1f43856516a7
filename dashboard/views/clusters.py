"""The first page, the fleet, and the two ways to get a cluster with no connection: an upload and the demo."""

from typing import NamedTuple

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from dashboard.services import caveats
from dashboard.services.scoped_cluster import ScopedCluster, every_cluster, viewer_of
from dashboard.views.cluster_pages import render_page, with_cluster
from dashboard.views.common import for_administrators, notify, wants
from dashboard.views.forms import HomeForm, UploadForm
from scheduling.collection.demo import load_demo
from scheduling.collection.snapshots import import_dump
from scheduling.engine.errors import InputError
from scheduling.sources.files.dumps import Advice, Dump
from scheduling.store.dumps import Misfiled
from scheduling.store.snapshots.clusters import forget

_ADVICE = Advice(
    for_no_dump="Choose a support bundle's archive, or a dump that has the cluster's nodes and pods.",
    for_a_manifest="judge a manifest on the Manifest page",
)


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
    viewer = viewer_of(request)
    current = HomeForm.read(request.GET)["cluster"]
    if wants(request, "cluster-choices"):
        return render(request, "bar/cluster_choices.html", {"viewer": viewer, "current": current})
    rows = [_fleet_row(scoped) for scoped in every_cluster(viewer)]
    # The welcome and the list give way to each other, as the first cluster comes or the last goes.
    if wants(request, "welcome" if rows else "clusters"):
        return HttpResponse(headers={"HX-Refresh": "true"})
    return render(request, "fleet.html" if rows else "welcome.html", {"rows": rows, "current": current})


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
    context: dict[str, object] = {"limit": settings.PODFIT_LARGEST_UPLOAD}
    if request.method != "POST":
        return render(request, "upload.html", context)
    dump = Dump(settings.PODFIT_LARGEST_UPLOAD, advice=_ADVICE)
    try:
        form = UploadForm.read(request.POST, request.FILES)
        dump.add_files((file.name or "the file", file) for file in form["files"])
        stored = import_dump(dump, form["name"])
    except Misfiled as error:
        problem = f"{error.problem} Store it under another name, or first remove the old upload from the cluster list."
        return render(request, "upload.html", context | {"error": problem}, status=400)
    except InputError as error:
        return render(request, "upload.html", context | {"error": error}, status=400)
    messages.info(request, dump.summary())
    return redirect("overview", stored.slug)


@with_cluster
@for_administrators
def remove(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """Asks first, and removes only what it then showed."""
    stored = scoped.stored
    if not scoped.is_dump:
        notify(request, f"{stored.name} was not uploaded, so it cannot be removed here.")
        return redirect("fleet")
    contents = f"{stored.lineage} {stored.head}"
    if request.method == "POST" and request.POST.get("shown") == contents:
        forget(stored)
        notify(request, f"Removed {stored.name}.")
        return redirect("fleet")
    has_changed = request.method == "POST"
    context = {"contents": contents, "has_changed": has_changed}
    return render_page(request, scoped, "remove.html", context, status=409 if has_changed else 200)


@require_POST
@for_administrators
def demo(request: HttpRequest) -> HttpResponse:
    return redirect("overview", load_demo().slug)
