"""A form beside its answer. A slow answer is streamed, so it shows progress without polling or a script."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.template.loader import render_to_string

from dashboard.services import plan_words
from dashboard.services.long_work import RETRY_SECONDS, Abandoned, Busy, LongWork
from dashboard.services.plan_addresses import pinned_address
from dashboard.services.plan_drafts import DraftStep
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import render_page
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pools import pools
from scheduling.engine.plans.plan import StepError
from scheduling.engine.plans.runbook import Runbook
from scheduling.sources.files.plans import plan_as_yaml

_MOST_POOLS = 1000
_SLOT = "<!-- streamed -->"

type Context = dict[str, Any]
# Gives a context that names its template as "answer_template".
type Presenter[T] = Callable[[HttpRequest, ScopedCluster, T], Context]

logger = logging.getLogger(__name__)


@dataclass
class RehearsalPage:
    request: HttpRequest
    scoped: ScopedCluster
    template: str
    context: Context
    drafts: list[DraftStep] = field(default_factory=list)

    def __post_init__(self) -> None:
        # An address that names the newest snapshot must not hold the form and the links at that time.
        if not self.scoped.past:
            self.scoped.at = None

    def answer[T](self, start: Callable[[], LongWork[T] | None], present: Presenter[T]) -> HttpResponseBase:
        """`start` gives None while the question is unfinished or wrong."""
        try:
            work = start()
            if work is None:
                return self._render({}, 400 if any(draft.error for draft in self.drafts) else 200)
            return self._deliver(work, present)
        except Busy as busy:
            response = self._render({"busy": busy}, 503)
            response.headers["Retry-After"] = response.headers["Refresh"] = RETRY_SECONDS
            return response
        except (InputError, Abandoned) as error:
            return self.refuse(error)

    def refuse(self, error: Exception) -> HttpResponse:
        if self.drafts and isinstance(error, StepError):
            self.drafts[error.step].error = error.problem
            return self._render({}, 400)
        return self._render({"error": error}, 400)

    def _deliver[T](self, work: LongWork[T], present: Presenter[T]) -> HttpResponseBase:
        request = self.request
        if "download" in request.GET and isinstance(runbook := work.wait(request), Runbook):
            return _download(runbook, request.GET.get("download", ""))
        self.context["address"] = "" if request.method == "POST" else pinned_address(request, self.scoped)
        if work.is_done:
            return self._render(present(request, self.scoped, work.result()))
        page = self._render({"is_working": True}).content.decode()
        # Without the header, nginx would hold it all back until the end.
        return StreamingHttpResponse(self._stream(page, work, present), headers={"X-Accel-Buffering": "no"})

    def _render(self, more: Context, status: int = 200) -> HttpResponse:
        context = {"pools": list(pools(self.scoped.cluster))[:_MOST_POOLS], **self.context, **more}
        return render_page(self.request, self.scoped, self.template, context, status)

    def _stream[T](self, page: str, work: LongWork[T], present: Presenter[T]) -> Iterator[str]:
        top, _, bottom = page.partition(_SLOT)
        yield top
        shown = None
        for progress in work.updates(self.request):
            # A proxy gives up on a silent answer.
            yield "\n" if progress == shown else render_to_string("what_if/progress.html", {"progress": progress})
            shown = progress
        yield self._late_answer(work, present)
        yield bottom

    def _late_answer[T](self, work: LongWork[T], present: Presenter[T]) -> str:
        try:
            context = {"scoped": self.scoped, **self.context, **present(self.request, self.scoped, work.result())}
            return render_to_string(context["answer_template"], context, self.request)
        except (InputError, Abandoned) as error:
            return render_to_string("what_if/late_error.html", {"error": error})
        except Exception:
            # The status has been sent, so Django's own error page cannot be.
            logger.exception("A rehearsal failed")
            fault = "podfit has a fault. The server's log says where."
            return render_to_string("what_if/late_error.html", {"error": fault})


def _download(runbook: Runbook, what: str) -> HttpResponse:
    if what == "plan":
        name, text = "plan.yaml", plan_as_yaml(runbook.plan)
    else:
        name, text = "runbook.txt", plan_words.runbook_text(runbook.preview)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HttpResponse(text, "text/plain; charset=utf-8", headers=headers)
