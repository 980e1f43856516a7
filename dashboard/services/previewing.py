"""A what-if as the viewer may see it, for the page and the API alike."""

from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.errors import InputError
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.scenario import Scenario
from scheduling.engine.plans.what_if import what_if


def preview_for(scoped: ScopedCluster, scenario: Scenario) -> Preview:
    if scenario.action == "tolerate" and not scoped.scope.sees_key(scenario.workload):
        raise InputError("Name a workload in one of your namespaces, as Kind/namespace/name.")
    preview = what_if(scoped.cluster, scenario)
    if scoped.scope.is_whole:
        return preview
    preview = preview.within(scoped.scope.sees)
    preview.notes = [*preview.notes, "Only your namespaces are shown: others may be affected too."]
    return preview
