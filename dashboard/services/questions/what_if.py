"""How one change, a plan, or a job whose plan podfit writes would end."""

from typing import Any, Self

from msgspec.structs import replace

from dashboard.services.questions.base import Answer, Question
from dashboard.services.questions.what_if_arguments import Arguments
from scheduling.engine.errors import InputError
from scheduling.engine.plans.plan import Plan, StepError
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.steps import Apply, Drain
from scheduling.sources.files.manifest_contents import ManifestContents
from scheduling.sources.files.manifests import ParsedManifest
lazy from dashboard.services import subjects
lazy from dashboard.services.plan_scope import as_seen, check_workloads
lazy from dashboard.services.questions.manifest import admit
lazy from dashboard.services.questions.vantage import Progress, Vantage
lazy from scheduling.engine.plans.dedicate import dedicate_pool
lazy from scheduling.engine.plans.replace import replace_pool
lazy from scheduling.engine.plans.runbook import Runbook
lazy from scheduling.engine.plans.runner import check_plan, run_plan
lazy from scheduling.engine.release import first_mistakes
lazy from scheduling.engine.workloads.grouping import Workload, workload_key


class WhatIfAnswer(Answer, kw_only=True):
    plan: dict[str, Any]  # as its file has it
    preview: Preview


class WhatIfQuestion(Question[WhatIfAnswer], kw_only=True):
    verb = "what-if"
    answer_type = WhatIfAnswer

    arguments: Arguments
    plan: dict[str, Any] = {}  # for the action "plan", as its file has it
    manifests: dict[str, ParsedManifest] = {}  # by the file that an apply step names

    def as_sent(self) -> Self:
        return replace(self, manifests={file: each.without_secrets() for file, each in self.manifests.items()})

    def answer(self, vantage: Vantage) -> WhatIfAnswer:
        if mistake := self.arguments.mistake:
            raise InputError(mistake)
        remarks = vantage.check_namespace(self.namespace)
        caveats = vantage.caveats()
        is_written = self.arguments.is_written_by_podfit
        runbook = self._written(vantage) if is_written else self._rehearsed(vantage)
        preview = runbook.preview if vantage.is_whole else as_seen(runbook, vantage.sees)
        # With a written plan, -n only says where the named workloads are.
        if self.namespace and not is_written:
            preview = self._narrowed(preview)
        preview = preview.with_caveats(caveats)
        if preview.evicted and any(isinstance(step, Drain) for step in runbook.plan.steps):
            remarks = [*remarks, *vantage.how_to_complete(["PodDisruptionBudget"])]
        return WhatIfAnswer(plan=runbook.plan.as_data(), preview=preview, caveats=caveats, remarks=remarks)

    def _rehearsed(self, vantage: Vantage) -> Runbook:
        cluster = vantage.cluster
        plan = self._plan(vantage)
        plan = replace(plan, grow=plan.grow or self.arguments.grow)
        check_workloads(plan, vantage.sees)
        check_plan(cluster, plan)
        manifests = {}
        for position, step in enumerate(plan.steps):
            if isinstance(step, Apply):
                try:
                    manifests[step.file] = self._to_apply(step, vantage)
                except InputError as error:
                    raise StepError(position, step.verb, str(error)) from error

        def rehearse(progress: Progress) -> Preview:
            return run_plan(cluster, plan, manifests=manifests, progress=progress, now=vantage.now)

        return Runbook(plan, vantage.slowly(rehearse))

    def _plan(self, vantage: Vantage) -> Plan:
        if self.arguments.action == "plan":
            return Plan.from_data(self.plan)
        workloads = self._workloads(vantage) if self.arguments.action == "tolerate" else ()
        return Plan((self.arguments.step(vantage.cluster, workloads),))

    def _to_apply(self, step: Apply, vantage: Vantage) -> ManifestContents:
        if step.file not in self.manifests:
            raise InputError(f"The manifest {step.file!r} did not come with the plan.")
        manifest = self.manifests[step.file]
        check_mistakes(manifest)
        admit(manifest.contents, vantage)
        return manifest.contents

    def _written(self, vantage: Vantage) -> Runbook:
        cluster, now, job = vantage.cluster, vantage.now, self.arguments
        staying = self._workloads(vantage)

        def write(progress: Progress) -> Runbook:
            if job.action == "dedicate":
                return dedicate_pool(cluster, job.pool, job.changes[0], staying, progress=progress, now=now)
            return replace_pool(
                cluster,
                job.pool,
                job.new_pool,
                cpu=job.cpu,
                memory=job.memory,
                at_a_time=job.at_a_time or 1,
                progress=progress,
                now=now,
            )

        return vantage.slowly(write)

    def _workloads(self, vantage: Vantage) -> tuple[str, ...]:
        """Their keys. A pod's name stands for the workload that owns it."""
        cluster = vantage.cluster
        names = subjects.with_kinds(self.arguments.names)
        found = (vantage.find(name, self.namespace, self.usual_namespace) for name in names)
        return tuple(
            subject.key if isinstance(subject, Workload) else workload_key(cluster, subject, cluster.shape_of(subject))
            for subject in found
        )

    def _narrowed(self, whole: Preview) -> Preview:
        """The commands stay whole, since part of a runbook would do something else."""
        narrowed = whole.within(self.reports)
        for part, original in zip([narrowed, *narrowed.steps], [whole, *whole.steps], strict=True):
            part.commands = original.commands
        narrowed.summary += f", as seen in namespace {self.namespace}"
        return narrowed


def check_mistakes(manifest: ParsedManifest) -> None:
    if manifest.contents.mistakes:
        raise InputError("\n".join(first_mistakes(manifest.contents.mistakes)))
