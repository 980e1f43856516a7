"""The fields of a manifest's workload that a reader would go to, given its diagnosis."""

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.sources.files.field_lines import fields_named_in
from scheduling.sources.files.manifest_contents import Source

_RESOURCES = ("containers[0].resources", "resources")
# By a cause's rule, within the pod's spec.
_FIELDS = {
    "TaintToleration": ("tolerations",),
    "NodeAffinity": ("nodeSelector", "affinity.nodeAffinity"),
    "NodeName": ("nodeName",),
    "NodePorts": ("containers[0].ports",),
    "InterPodAffinity": ("affinity.podAntiAffinity", "affinity.podAffinity"),
    "PodTopologySpread": ("topologySpreadConstraints",),
    "PriorityClass": ("priorityClassName",),
    "RuntimeClass": ("runtimeClassName",),
    **dict.fromkeys(("NodeResourcesFit", "ResourceQuota", "LimitRange"), _RESOURCES),
}
_OF_VOLUMES = ("VolumeBinding", "VolumeZone", "VolumeRestrictions", "NodeVolumeLimits")


def culprit_fields(diagnosis: Diagnosis, source: Source) -> list[str]:
    """The likeliest first. Where what is wanted is missing, the last is the pod's spec, in which it belongs."""
    if not (cause := diagnosis.cause):
        return []
    if cause.rule == "Validation":
        return fields_named_in(cause.text)
    if cause.rule == "NamespaceLifecycle":
        return ["metadata.namespace"]
    pod_spec = f"{source.path}.spec" if source.path else ".".join(POD_SPEC_PATHS[diagnosis.kind])
    if cause.rule in _OF_VOLUMES:
        return ["spec.volumeClaimTemplates", f"{pod_spec}.volumes"]
    return [*(f"{pod_spec}.{field}" for field in _FIELDS.get(cause.rule, ())), pod_spec]
