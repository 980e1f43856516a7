"""A what-if from the fields of an address, for the page and the API alike."""

from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.errors import InputError
from scheduling.engine.plans.scenario import ACTIONS, Scenario
from scheduling.engine.plans.what_if import Preview, what_if


def scenario_from(action: str, nodes: str, selector: str, pool: str, taints: str, workload: str) -> Scenario:
    for known in ACTIONS:
        if action == known:
            return Scenario(known, _words(nodes), selector.strip(), pool.strip(), _words(taints), workload.strip())
    raise InputError(f"The action must be one of {', '.join(ACTIONS)}.")


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def preview_for(scoped: ScopedCluster, scenario: Scenario) -> Preview:
    if scenario.action == "tolerate" and not scoped.scope.sees_key(scenario.workload):
        raise InputError("Name a workload in one of your namespaces, as Kind/namespace/name.")
    preview = what_if(scoped.cluster, scenario)
    if scoped.scope.is_whole:
        return preview
    preview = preview.within(scoped.scope.sees)
    preview.notes = [*preview.notes, "Only your namespaces are shown: others may be affected too."]
    return preview
