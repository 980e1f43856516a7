"""A refusal, with all that its sentence and its remedies draw on."""

import json
import shlex

import yaml
from msgspec import Struct

from scheduling.engine.admission.limit_ranges import limit_ranges_in
from scheduling.engine.admission.namespaces import namespace_of
from scheduling.engine.admission.refusals import admitted_shape
from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import commands, pod_spec
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.diagnosis.fixes.pod_spec import Json
from scheduling.engine.model.admission import Breach, Limits, Refusal
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.objects import Owner, PodShape
from scheduling.engine.model.selectors import Selector, describe
from scheduling.engine.wording import listing

_KINDS_WITH_A_CONDITION = ("Deployment", "ReplicaSet", "ReplicationController")
_CONDITION_MESSAGE = 'jsonpath={.status.conditions[?(@.type=="ReplicaFailure")].message}'


class Refused(Struct, frozen=True):
    cluster: Cluster
    controller: Controller
    refusal: Refusal
    missing: int | None
    applied: bool

    @property
    def namespace(self) -> str:
        return self.controller.namespace

    @property
    def shape(self) -> PodShape | None:
        """The pod as admitted, where the snapshot has all of its template."""
        template = self.controller.template
        return admitted_shape(self.cluster, self.controller) if template and template.knows_limits else None

    @property
    def injected(self) -> list[str]:
        """The containers at fault that the template lacks."""
        if not (template := self.controller.template):
            return []
        written = {container.name for container in template.containers}
        return [name for name in self.refusal.containers if name not in written]

    @property
    def imposed_selector(self) -> Selector:
        """That of the RuntimeClass or the namespace, whichever refused."""
        if not (template := self.controller.template):
            return ()
        if self.refusal.by == "PodNodeSelector":
            return namespace_of(self.cluster, template).node_selector
        runtime_class = self.cluster.objects.runtime_classes.get(template.runtime_class)
        return runtime_class.node_selector if runtime_class else ()

    @property
    def needs_quota_for(self) -> str:
        """Completes "a pod …"."""
        scopes = self.refusal.scopes
        template = self.controller.template
        if not scopes:
            return f"that uses {listing(self.refusal.details)}" if self.refusal.details else "of its scope"
        if scopes[0].key != "PriorityClass":
            return f"in the scope {describe(scopes)}"
        if template and template.priority_class:
            return f"of the priority class {template.priority_class}"
        return f"of the priority class {listing(scopes[0].values, conjunction='or')}".rstrip()

    @property
    def limit_range_name(self) -> str:
        """Kubernetes' message has the bound, and not whose it is."""
        if self.refusal.name or not self.refusal.breaches:
            return self.refusal.name
        for name, limit_range in limit_ranges_in(self.cluster, self.namespace).items():
            if any(_sets(limits, self.refusal.breaches[0]) for limits in limit_range.limits):
                return name
        return ""

    def kubectl(self, *words: str) -> str:
        return kubectl(self.cluster, *words)

    def in_namespace(self, *words: str) -> str:
        return self.kubectl("-n", self.namespace, *words)

    def create(self, body: Json) -> str:
        echo = shlex.join(["echo", json.dumps(body, separators=(",", ":"))])
        return f"{echo} | {self.kubectl('create', '-f', '-')}"

    def full_message(self) -> str:
        """The command that shows what Kubernetes said."""
        kind, name = self.controller.kind, self.controller.name
        if kind in _KINDS_WITH_A_CONDITION:
            return self.in_namespace("get", kind.lower(), name, "-o", _CONDITION_MESSAGE)
        # The Events about a CronJob's pods are on its Jobs.
        about = "" if kind == "CronJob" else f",involvedObject.name={name}"
        return self.in_namespace("get", "events", "--field-selector", f"reason=FailedCreate{about}")

    def edit(self, text: str, spec: Json) -> Fix:
        """A fix that makes these changes to the pod's spec."""
        controller = self.controller
        target = Owner(controller.kind, controller.name)
        fix = Fix(text, snippet=yaml.safe_dump(pod_spec.within(target.kind, spec), sort_keys=False))
        if not self.applied:
            fix.notes.append("Make this edit in the manifest.")
            return fix
        if target.kind == "Job":
            fix.commands.append(commands.recreate(self.cluster, self.namespace, target, spec))
            fix.notes.append("A Job's template cannot be changed, so the command deletes and recreates it.")
        else:
            fix.commands.append(
                commands.patch(self.cluster, self.namespace, target, pod_spec.within(target.kind, spec))
            )
        if manager := _manager(controller):
            fix.notes.append(f"{manager} manages this workload: make the edit there, or it will be undone.")
        return fix


def _manager(controller: Controller) -> str:
    return f"{controller.owner.kind} {controller.owner.name}" if controller.owner else controller.managed_by


def _sets(limits: Limits, breach: Breach) -> bool:
    bounds = {"min": limits.min, "max": limits.max, "ratio": limits.ratio, "limit": limits.default_limit}
    return limits.per == breach.per and bounds[breach.bound].get(breach.resource) == breach.allowed
