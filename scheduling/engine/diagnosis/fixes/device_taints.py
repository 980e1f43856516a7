"""Edits that lift a taint on a device. The toleration goes on the claim or its template, never on the pod."""

import json
from collections.abc import Iterator

import msgspec
import yaml
from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.commands import delete_pod, kubectl, recreate
from scheduling.engine.diagnosis.fixes.edit import Cost, Edit
from scheduling.engine.diagnosis.siblings import waiting_pods
from scheduling.engine.indexes.devices.inventory import nodes_with
from scheduling.engine.indexes.devices.taints import means_trouble, slices_without, taints_by_device
from scheduling.engine.indexes.devices.usage import usage
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.devices import ClaimSpec, DeviceRequest
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Owner
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.taints import NO_EXECUTE, Taint, Toleration, first_match
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.device_claims import Source
from scheduling.engine.plugins.in_tree.device_reasons import DeviceTainted
from scheduling.engine.wording import listing


def edits_for_device_taint(evaluation: Evaluation, blocking: Reason, nodes: NodeSet) -> Iterator[Edit]:
    """Each lifts all the taints that keep this claim off these nodes, so that it is recreated only once."""
    assert isinstance(blocking, DeviceTainted)
    cluster, source = evaluation.cluster, blocking.source
    reasons = [
        reason
        for reason, rejected in evaluation.rejections
        if isinstance(reason, DeviceTainted) and reason.source == source and rejected & nodes
    ]
    taints = sorted({reason.taint for reason in reasons})
    is_evicted_anyway = any(taint.effect == NO_EXECUTE for taint in taints) and not (
        features.ALLOCATION_KEEPS_TOLERATIONS.is_on(cluster.version)
    )
    if source.kind != "extended resources" and not is_evicted_anyway:
        yield _tolerate(evaluation, source, reasons, taints)
    yield _remove(cluster, taints, nodes)


def _tolerate(evaluation: Evaluation, source: Source, reasons: list[DeviceTainted], taints: list[Taint]) -> Edit:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    misses = [reason.near_miss(cluster, incoming) for reason in reasons]
    wrong = {miss.toleration for miss in misses if miss and miss.is_slip}
    right = [Toleration.of(taint) for taint in taints]
    if wrong:
        text = f"correct the toleration {listing(sorted(map(str, wrong)))} of {source} to {listing(map(str, right))}"
    else:
        text = f"add a toleration for {listing(map(str, taints))} to {source}"
    is_unwise = not wrong and any(means_trouble(cluster, taint) for taint in taints)
    edit = Edit(
        text,
        Cost.CORRECT_A_SLIP if wrong else Cost.TOLERATE,
        gives_up="keeping it off a device that is marked as out of order" if is_unwise else "",
        snippet=yaml.safe_dump({"tolerations": msgspec.to_builtins(right)}, sort_keys=False),
    )

    def tolerating(request: DeviceRequest) -> DeviceRequest:
        needed = [reason.taint for reason in reasons if request.path in reason.requests]
        added = dict.fromkeys(Toleration.of(taint) for taint in needed if not first_match(request.tolerations, taint))
        kept = [each for each in request.tolerations if each not in wrong]
        return replace(request, tolerations=(*kept, *added)) if added else request

    key = ObjectRef(incoming.pod.namespace, source.name).key
    is_template = source.kind == "ResourceClaimTemplate"
    written = (cluster.objects.claim_templates if is_template else cluster.objects.resource_claims).get(key)
    if not written:
        return replace(edit, by_hand=True)
    spec = replace(written.spec, requests=tuple(tuple(map(tolerating, each)) for each in written.spec.requests))
    return _recreating(evaluation, edit, source, written.spec, spec)


def _recreating(evaluation: Evaluation, edit: Edit, source: Source, before: ClaimSpec, after: ClaimSpec) -> Edit:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    reference = ObjectRef(incoming.pod.namespace, source.name)
    objects, put = cluster.objects, Objects()
    if source.kind == "ResourceClaimTemplate":
        put.claim_templates[reference.key] = replace(objects.claim_templates[reference.key], spec=after)
        # So that the pod is judged as its successor would be, with a claim from the new template.
        made = usage(cluster).made.get(incoming.pod.key, ())
        put.resource_claims = {key: replace(objects.resource_claims[key], terminating=True) for key in made}
    else:
        put.resource_claims[reference.key] = replace(objects.resource_claims[reference.key], spec=after)
    edit = replace(edit, edit_cluster=lambda edited: edited.apply(Delta(put)))
    if not incoming.applied:
        return replace(edit, note=f"Make this edit in the manifest. If the {source.kind} exists, delete it first.")
    if source.kind == "ResourceClaim" and objects.resource_claims[reference.key].allocation:
        return replace(edit, by_hand=True, note="The claim can be made anew only once no pod uses it.")
    commands = (_replace_command(cluster, source, reference, before, after),) if after != before else ()
    edit = replace(edit, commands=commands, note=f"A {source.kind} cannot be changed, so it is deleted and made anew.")
    return _with_new_pods(evaluation, edit) if put.claim_templates else edit


def _with_new_pods(evaluation: Evaluation, edit: Edit) -> Edit:
    """A pod keeps the claim that it was given. Deleting only that does not make the controller give it another."""
    cluster, pod, owner = evaluation.cluster, evaluation.incoming.pod, evaluation.incoming.shape.owner
    note = f"{edit.note} So are the pods that wait, whose claims were made from the old one."
    if pod.node or not pod.shape:
        return edit
    if not owner:
        command = recreate(cluster, pod.namespace, Owner("Pod", pod.name), {})
        return replace(edit, commands=(*edit.commands, command), note=note, names_the_pod=True)
    if owner.kind == "Job":
        note += " The Job counts each against its backoffLimit."
    names = [each.name for each in waiting_pods(cluster, evaluation.incoming.shape)]
    return replace(edit, commands=(*edit.commands, delete_pod(cluster, pod.namespace, *names)), note=note)


def _replace_command(
    cluster: Cluster, source: Source, reference: ObjectRef, before: ClaimSpec, after: ClaimSpec
) -> str:
    """It goes through kubectl, so that the opaque config, which podfit does not have, is kept."""
    root = "/spec/spec" if source.kind == "ResourceClaimTemplate" else "/spec"
    operations = [
        {"op": "add", "path": f"{root}{new.path}/tolerations", "value": msgspec.to_builtins(new.tolerations)}
        for old, new in zip(before.every_request, after.every_request, strict=True)
        if new != old
    ]
    patch = json.dumps(operations, separators=(",", ":"))
    pipeline = [
        kubectl(cluster, "-n", reference.namespace, "get", source.kind.lower(), reference.name, "-o", "json"),
        kubectl(cluster, "patch", "--local", "-f", "-", "-o", "json", "--type=json", "-p", patch),
        kubectl(cluster, "replace", "--force", "-f", "-"),
    ]
    return " | ".join(pipeline)


def _remove(cluster: Cluster, taints: list[Taint], nodes: NodeSet) -> Edit:
    carried = {
        device: origins
        for device, found in taints_by_device(cluster).items()
        if (origins := {each.rule for each in found if each.taint in taints}) and nodes_with(cluster, [device]) & nodes
    }
    rules = {rule for origins in carried.values() for rule in origins if rule}
    drivers = {driver for (driver, _, _), origins in carried.items() if "" in origins}
    without_rules = Delta(gone={"device_taint_rules": sorted(rules)})
    is_trouble = any(means_trouble(cluster, taint) for taint in taints)
    named = listing(map(str, taints))
    if not drivers:
        return Edit(
            f"delete DeviceTaintRule {listing(sorted(rules))}, which sets {named}",
            Cost.REMOVE_TAINT,
            edit_cluster=lambda edited: edited.apply(without_rules),
            commands=(kubectl(cluster, "delete", "devicetaintrule", *sorted(rules)),),
            note="That opens its devices to every other claim too. First make sure that whoever made it has finished.",
        )
    mended = Delta(Objects(resource_slices=slices_without(cluster, carried, taints)))
    whose = f"the driver {listing(sorted(drivers))}"
    return Edit(
        f"repair the device, so that {whose} takes {named} off" if is_trouble else f"have {whose} stop setting {named}",
        Cost.WAIT_OR_REPAIR if is_trouble else Cost.REDEFINE_POOL,
        edit_cluster=lambda edited: edited.apply(without_rules).apply(mended),
        by_hand=True,
        note="The driver owns its ResourceSlices: taken off by hand, the taint would come back.",
    )
