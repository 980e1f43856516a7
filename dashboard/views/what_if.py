"""The page of a plan, and those that write one. Each has its whole question in its address."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from dashboard.services import parameters, previewing
from dashboard.services.long_work import LongWork
from dashboard.services.plan_addresses import address_of_plan, read_drafts
from dashboard.services.plan_drafts import VERBS, DraftStep, finished_plan
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page
from dashboard.views.plan_answer import present_answer, present_diagnoses
from dashboard.views.plan_editor import apply_edit, inputs_of, lets_pools_grow
from dashboard.views.rehearsal_page import RehearsalPage
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.growable import growable_pools
from scheduling.engine.indexes.pools import pools
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plans.runbook import Runbook
from scheduling.engine.who_tolerates import workload_of_shape

_MOST_OFFERED = 30
_NEVER_OFFERED = ("DaemonSet", "Node")


@cluster_page
def what_if(request: HttpRequest, scoped: ScopedCluster) -> HttpResponseBase:
    """The form is posted, since a plan can outgrow an address before it is packed. That changes nothing."""
    drafts = read_drafts((request.POST or request.GET).dict())
    grow = bool((request.POST or request.GET).get("grow"))
    if request.method == "POST":
        try:
            focus = apply_edit(drafts, request.POST)
            grow = lets_pools_grow(request.POST)
        except InputError as error:
            return _editor(request, scoped, drafts, grow=grow).refuse(error)
        if address := address_of_plan(scoped, drafts, grow=grow):
            return redirect(f"{address}#{focus}" if focus else address)

    def rehearse() -> LongWork[Runbook] | None:
        plan = finished_plan(drafts, grow=grow)
        return previewing.rehearse(scoped, plan) if plan else None

    def diagnose() -> LongWork[list[Diagnosis]] | None:
        plan = finished_plan(drafts, grow=grow)
        return previewing.diagnose_after(scoped, plan, request.GET.get("why", "")) if plan else None

    page = _editor(request, scoped, drafts, grow=grow)
    if "why" in request.GET:
        return page.answer(diagnose, present_diagnoses)
    return page.answer(rehearse, present_answer)


def _editor(request: HttpRequest, scoped: ScopedCluster, drafts: list[DraftStep], *, grow: bool) -> RehearsalPage:
    unfinished = next((draft for draft in drafts if draft.missing), None)
    context = {
        "verbs": VERBS,
        "steps": [(draft, inputs_of(draft, takes_focus=draft is unfinished)) for draft in drafts],
        "grow": grow,
        "may_grow": grow or bool(growable_pools(scoped.cluster)),
        "pasted": request.POST.get("yaml", ""),
    }
    return RehearsalPage(request, scoped, "what_if.html", context, drafts)


@cluster_page
def dedicate(request: HttpRequest, scoped: ScopedCluster) -> HttpResponseBase:
    """Those that run on the pool can be ticked, and any others typed."""
    staying = parameters.split_words(" ".join(request.GET.getlist("stay")))
    residents = _workloads_on(scoped, request.GET.get("pool", "").strip())
    context = {
        "staying": staying,
        "residents": [(key, key in staying) for key in residents],
        "others": "\n".join(key for key in staying if key not in residents),
    }
    page = RehearsalPage(request, scoped, "what_if/dedicate.html", context)
    return _job(page, parameters.DedicateParameters, {**request.GET.dict(), "stay": " ".join(staying)})


def _workloads_on(scoped: ScopedCluster, pool: str) -> list[str]:
    """Those with the most pods there. podfit sees to the DaemonSets itself."""
    cluster = scoped.cluster
    key_of_shape = workload_of_shape(cluster)
    nodes = cluster.names_in(pools(cluster).get(pool, 0))
    pods = Counter(key_of_shape.get(pod.shape, "") for node in nodes for pod in cluster.pods_on(node))
    keys = (key for key, _ in pods.most_common() if key and scoped.scope.sees_key(key))
    return sorted(islice((key for key in keys if WorkloadRef.parse(key).kind not in _NEVER_OFFERED), _MOST_OFFERED))


@cluster_page
def replace(request: HttpRequest, scoped: ScopedCluster) -> HttpResponseBase:
    page = RehearsalPage(request, scoped, "what_if/replace.html", {})
    return _job(page, parameters.ReplaceParameters, request.GET.dict())


def _job(page: RehearsalPage, schema: type[parameters.JobParameters], values: Mapping[str, str]) -> HttpResponseBase:
    given = {name: text for name, text in values.items() if text.strip()}
    required = {name for name, field in schema.model_fields.items() if field.is_required()}

    def write() -> LongWork[Runbook] | None:
        if required - given.keys():
            return None
        return previewing.write_and_rehearse(page.scoped, parameters.read(schema, given))

    page.context["is_written"] = True
    return page.answer(write, present_answer)
