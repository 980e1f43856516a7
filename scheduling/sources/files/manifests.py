"""Manifests that have not been applied yet, such as the output of helm template or kustomize."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import IO, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.admission.manifest_lint import mistakes_in
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.selectors import matches
from scheduling.engine.release import first_mistakes
from scheduling.engine.wording import listing
from scheduling.engine.workloads.custom_groups import Group
from scheduling.engine.workloads.rollouts import Delivery, Scale
from scheduling.sources.files import custom_kinds
from scheduling.sources.files.autoscalers import autoscaler_in
from scheduling.sources.files.custom_kinds import FoundTemplate, Parsed
from scheduling.sources.files.deliveries import delivery_of
from scheduling.sources.files.documents import UnrenderedTemplate
from scheduling.sources.files.field_lines import MOST_LOCATED, FieldLines, fields_named_in
from scheduling.sources.files.manifest_contents import Borrower, ManifestContents, Mistake, Skipped, Source
from scheduling.sources.files.manifest_objects import (
    ManifestObject,
    Part,
    PassedOver,
    Unparsed,
    kind_to_read,
    name_of,
    parts_of,
    skipped_entry,
)
from scheduling.sources.files.withholding import without_secrets
from scheduling.sources.wire import controllers
from scheduling.sources.wire.common import Metadata, Object, OwnerReference, to_owner, without_nuls
from scheduling.sources.wire.decoding import TOO_DEEP, UNDECODABLE, decode_parsed, describe
from scheduling.sources.wire.intake import Intake, convert, read_in_part
from scheduling.sources.wire.kinds import KINDS, POD, Kind
from scheduling.sources.wire.pod_security import security_level
from scheduling.sources.wire.template_digests import values_digest

_CLAIM = KINDS["PersistentVolumeClaim"]
_MOST_REPLICAS = 2**31 - 1
_NO_PODS = (0, "0%")


class ParsedManifest(Struct, dict=True):
    """It can be sent to a server, which then reads it as it would a file."""

    namespace: str  # for objects that name none
    files: list[str] = []
    parts: list[Part] = []

    @classmethod
    def of(cls, files: Iterable[tuple[str, IO[bytes]]], namespace: str) -> ParsedManifest:
        manifest = cls(namespace)
        for name, stream in files:
            manifest.files.append(name)
            manifest.parts += parts_of(name, stream, manifest.field_lines)
        return manifest

    @cached_property
    def field_lines(self) -> dict[str, FieldLines]:
        """They hold the files' text, and so are not sent."""
        return {}

    @cached_property
    def contents(self) -> ManifestContents:
        """It may have mistakes alone."""
        return _contents_of(self)

    def without_secrets(self) -> ParsedManifest:
        return replace(self, parts=[without_secrets(part) for part in self.parts])


def read_manifests(files: Iterable[tuple[str, IO[bytes]]], namespace: str) -> ManifestContents:
    """`namespace` is for objects that name none.

    A mistake costs only its own object, document or file. It raises where that leaves nothing to judge.
    """
    manifest = ParsedManifest.of(files, namespace).contents
    if manifest.mistakes and not manifest.workloads:
        raise InputError("\n".join(first_mistakes(manifest.mistakes)))
    return manifest


def _contents_of(parsed: ParsedManifest) -> ManifestContents:
    reader = _Reader(parsed.namespace, parsed.field_lines)
    for part in parsed.parts:
        reader.add(part)
    manifest = reader.manifest
    manifest.lend_templates({workload.key: workload for workload in manifest.workloads})
    if not (manifest.workloads or manifest.borrowers or manifest.mistakes or manifest.supporting.node_pools):
        problem = f"There is no pod or workload in {', '.join(parsed.files[:5]) or 'that folder'}: nothing to judge."
        if makers := [f"{entry.kind} {entry.name}" for entry in manifest.skipped if entry.may_make_pods]:
            problem += f" {listing(makers)} may make pods, but podfit finds no pod template there."
        raise InputError(problem)
    return manifest


class _Reader:
    def __init__(self, namespace: str, field_lines: dict[str, FieldLines]) -> None:
        self._namespace = namespace
        self._intake = Intake()
        self.manifest = ManifestContents([], self._intake.objects, field_lines=field_lines)

    def add(self, part: Part) -> None:
        match part:
            case Unparsed(source, text, place):
                self._add_mistake(source, text, place)
            case PassedOver(entry):
                self.manifest.skipped.append(entry)
            case ManifestObject(source, item):
                self._add_or_blame(source, item)

    def _add_or_blame(self, source: Source, item: Parsed) -> None:
        try:
            mistakes = self._add_object(source, item)
        except RecursionError:
            mistakes = [f"{TOO_DEEP}."]
        for mistake in mistakes:
            self._add_mistake(self._at_fault(source, mistake), f"{_title(item)}: {mistake}", _place(source))

    def _add_mistake(self, source: Source, text: str, place: str) -> None:
        self.manifest.mistakes.append(f"{place}: {text}" if place else text)
        self.manifest.located_mistakes.append(Mistake(source, text))

    def _at_fault(self, source: Source, mistake: str) -> Source:
        """A mistake starts with its field, after the path of its template in a custom kind."""
        fields = fields_named_in(mistake)
        if len(self.manifest.mistakes) >= MOST_LOCATED or not fields:
            return source
        return self.manifest.at_field(source, [".".join(fields[:2]), fields[0], fields[0].rpartition(".")[0]])

    def _add_object(self, source: Source, item: Parsed) -> list[str]:
        """Returns its mistakes. With any, it is left out."""
        try:
            if not (kind := kind_to_read(item)):
                return self._add_other(source, item)
            if mistakes := list(mistakes_in(item)):
                return mistakes
            self._add_known(source, kind, item)
        except UNDECODABLE as error:
            self._keep_place_of_claim(item, describe(error))
            return [f"{describe(error)}."]
        return []

    def _add_known(self, source: Source, kind: Kind, item: Parsed) -> None:
        wire: Object
        if kind is POD:
            # A pod is its own template.
            spec = controllers.ControllerSpec(decode_parsed(controllers.Template, item))
            wire = controllers.Controller(spec, metadata=decode_parsed(controllers.ObjectWithGeneration, item).metadata)
        else:
            wire = decode_parsed(kind.wire, item)
        has_generated_name = not wire.metadata.name
        self._complete(wire.metadata)
        if isinstance(wire, controllers.Controller):
            delivery = delivery_of(item, has_helm_source=bool(source.template))
            if has_generated_name:
                delivery = replace(delivery, is_replaced=True)
            self._add_workload(source, kind.name, wire, _template_in(item, POD_SPEC_PATHS[kind.name]), delivery)
        else:
            self._intake.add(kind, wire)

    def _complete(self, meta: Metadata) -> None:
        meta.name = meta.name or meta.generate_name
        meta.namespace = meta.namespace or self._namespace
        meta.owner_references = ()

    def _add_workload(
        self, source: Source, kind: str, wire: controllers.Controller, template: Parsed, delivery: Delivery
    ) -> None:
        workload = convert(partial(controllers.to_controller, kind), wire)
        if not (workload.name and workload.template and workload.template.containers):
            raise InputError(f"it needs a name, and containers under {source.path or '.'.join(POD_SPEC_PATHS[kind])}")
        if (wire.spec.replicas or 0) < 0:
            raise InputError("its replicas must not be negative")
        update = wire.spec.strategy.rolling_update
        if update.max_surge in _NO_PODS and update.max_unavailable in _NO_PODS:
            raise InputError("its maxSurge and maxUnavailable must not both be 0")
        # In quotes, a template's actions are valid YAML. Nothing that scheduling reads may hold braces.
        if b"{{" in msgspec.json.encode((workload.name, workload.template)):
            raise UnrenderedTemplate
        if not matches(controllers.written_selector(kind, wire.spec) or (), workload.template.labels):
            raise InputError("spec.selector does not match the labels of its template, which Kubernetes refuses")
        annotation_keys = without_nuls(_annotation_keys(template))
        level = security_level(template.get("spec") or {}, annotation_keys)
        assert wire.spec.pod_template
        values = values_digest(wire.spec.pod_template.settings)
        workload = replace(workload, annotation_keys=annotation_keys, security_level=level, values=values)
        self.manifest.add_workload(workload, replace(controllers.to_scale(kind, wire), delivery=delivery), source)

    def _add_other(self, source: Source, item: Parsed) -> list[str]:
        if autoscaler := autoscaler_in(item, self._namespace):
            entry = without_nuls(Skipped(item["kind"], name_of(item), source, may_make_pods=autoscaler.fewest > 1))
            self.manifest.autoscalers.append((autoscaler, entry))
            self.manifest.skipped.append(entry)
            return []
        is_custom = custom_kinds.is_custom(str(item.get("apiVersion") or ""))
        if is_custom and (templates := custom_kinds.pod_templates(item)):
            return self._add_templates(source, item, templates)
        entry = skipped_entry(source, item)
        if is_custom and (borrowed := custom_kinds.borrowed_workload(item)):
            own = self._reference(item)
            workload = Controller(own.kind, own.namespace, own.name, replicas=custom_kinds.count_in(item["spec"]))
            lender_kind, lender_name = borrowed
            lender = WorkloadRef(lender_kind, own.namespace, lender_name)
            scale = custom_kinds.with_strategy(Scale(workload.replicas), item)
            self.manifest.borrowers.append(Borrower(workload, scale, lender.key, entry))
        self.manifest.skipped.append(entry)
        return []

    def _add_templates(self, source: Source, item: Parsed, templates: list[FoundTemplate]) -> list[str]:
        """Each is a workload. Of several, each is named after its group too."""
        own = self._reference(item)
        names = without_nuls(custom_kinds.group_names(templates))
        mistakes = []
        for name, found in zip(names, templates, strict=True):
            group = Group(own.name, name, names) if len(templates) > 1 else None
            workload = replace(own, name=f"{own.name}/{name}") if group else own
            if problems := self._add_template(replace(source, path=found.path), workload, found):
                mistakes += [f"in {found.path}, {problem}" for problem in problems]
                continue
            scale = replace(self.manifest.scales[workload.key], group=group)
            self.manifest.scales[workload.key] = custom_kinds.with_strategy(scale, item)
        return mistakes

    def _add_template(self, source: Source, own: WorkloadRef, found: FoundTemplate) -> list[str]:
        if mistakes := list(mistakes_in(found.template | {"kind": POD.name})):
            return mistakes
        replicas = None if found.replicas is None else max(0, min(found.replicas, _MOST_REPLICAS))
        try:
            spec = controllers.ControllerSpec(decode_parsed(controllers.Template, found.template), replicas=replicas)
            meta = controllers.ControllerMetadata(name=own.name, namespace=own.namespace)
            delivery = Delivery(is_from_helm=bool(source.template))
            self._add_workload(source, own.kind, controllers.Controller(spec, metadata=meta), found.template, delivery)
        except UNDECODABLE as error:
            return [f"{describe(error)}."]
        return []

    def _reference(self, item: Parsed) -> WorkloadRef:
        """Under the kind that its pods would know their owner by."""
        wire = decode_parsed(Object, item)
        self._complete(wire.metadata)
        if not wire.metadata.name:
            raise InputError("it needs a name")
        owner = to_owner(OwnerReference(wire.kind, wire.metadata.name, wire.api_version))
        assert owner
        return without_nuls(WorkloadRef(owner.kind, wire.metadata.namespace, owner.name))

    def _keep_place_of_claim(self, item: Parsed, problem: str) -> None:
        """So that the workload which mounts it is not told that there is no such claim."""
        if item["kind"] == _CLAIM.name:
            salvaged, flaw = read_in_part(_CLAIM, msgspec.Raw(msgspec.json.encode(item)), problem)
            salvaged.metadata.namespace = salvaged.metadata.namespace or self._namespace
            self._intake.add_stand_in(_CLAIM, salvaged, flaw)


def _place(source: Source) -> str:
    place = f"{source.file}, document at line {source.line}" if source.line else source.file
    return f"{place}, from {source.template}" if source.template else place


def _title(item: Parsed) -> str:
    return f"{item['kind'] or 'an object with no kind'} {name_of(item)}".strip()


def _template_in(item: Parsed, pod_spec_path: tuple[str, ...]) -> Parsed:
    holder: Any = item
    for key in pod_spec_path[:-1]:
        holder = holder.get(key) or {}
    return dict(holder)


def _annotation_keys(template: Parsed) -> tuple[str, ...]:
    match template:
        case {"metadata": {"annotations": dict(annotations)}}:
            return tuple(annotations)
    return ()
