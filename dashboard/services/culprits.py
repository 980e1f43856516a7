"""The fields of a manifest's workload that a reader would go to, given its diagnosis."""

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.engine.plugins.in_tree.node_resources_fit import NodeResourcesFit
from scheduling.engine.plugins.registry import BY_NAME
from scheduling.sources.files.field_lines import fields_named_in
from scheduling.sources.files.manifest_contents import Source

# Within the pod's spec. A scheduler plugin declares its own.
_REFUSED_FIELDS: dict[str, tuple[str, ...]] = {
    "PriorityClass": ("priorityClassName",),
    "RuntimeClass": ("runtimeClassName",),
    "ResourceQuota": NodeResourcesFit.spec_fields,
    "LimitRange": NodeResourcesFit.spec_fields,
}


def culprit_fields(diagnosis: Diagnosis, source: Source) -> list[str]:
    """The likeliest first. Where what is wanted is missing, the last is the pod's spec, in which it belongs."""
    if not (cause := diagnosis.cause):
        return []
    if cause.rule == "Validation":
        return fields_named_in(cause.text)
    if cause.rule == "NamespaceLifecycle":
        return ["metadata.namespace"]
    pod_spec = f"{source.path}.spec" if source.path else ".".join(POD_SPEC_PATHS[diagnosis.kind])
    plugin = BY_NAME.get(cause.rule)
    fields = plugin.spec_fields if plugin else _REFUSED_FIELDS.get(cause.rule, ())
    if "volumes" in fields:
        return ["spec.volumeClaimTemplates", f"{pod_spec}.volumes"]
    return [*(f"{pod_spec}.{field}" for field in fields), pod_spec]
