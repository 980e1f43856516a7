"""The ways out that change a budget."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.drains.change import Change
from scheduling.engine.diagnosis.drains.impasse import Impasse
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.pod_spec import Json
from scheduling.engine.indexes.budget_index import pods_under
from scheduling.engine.model.budgets import Budget, BudgetSpec
from scheduling.engine.model.objects import Owner
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.simulation.allowance import count_allowance, is_healthy
from scheduling.engine.wording import count, listing


def keep_one_budget(impasse: Impasse) -> Iterator[Change]:
    """Best is to keep the widest, which leaves no pod unguarded, and of equals the strictest."""
    end = impasse.end
    pods_of = {key: {pod.key for pod in pods_under(end, key)} for key in impasse.overlapping}
    for kept in sorted(pods_of, key=lambda key: (-len(pods_of[key]), count_allowance(end, key).disruptions)):
        others = [key for key in pods_of if key != kept]
        fix = Fix(f"Keep budget {kept} alone: delete {listing(others)}.")
        if unguarded := {pod for key in others for pod in pods_of[key]} - pods_of[kept]:
            fix.notes.append(f"That takes the budget from {count(len(unguarded), 'other pod')}.")
        change = _deleting(impasse, others, fix)
        # The controller does not keep up the status of a budget that shares its pods. Any edit makes it count again.
        reference = ObjectRef.parse(kept)
        words = ("-n", reference.namespace, "annotate", "pdb", reference.name, "recounted=true", "--overwrite")
        fix.commands.append(commands.kubectl(end, *words))
        yield change


def count_pods_instead(impasse: Impasse) -> Iterator[Change]:
    """Only a whole minAvailable needs no controller's scale."""
    if impasse.spec and not (impasse.overlapping or impasse.allowance.expected):
        least = max(0, impasse.allowance.healthy - 1)
        spec = replace(impasse.spec, min_available=least, max_unavailable=None)
        text = f"Give budget {impasse.key} minAvailable: {least}, which counts pods and not replicas."
        yield _patching(impasse, spec, text, {"minAvailable": least, "maxUnavailable": None})


def always_allow(impasse: Impasse) -> Iterator[Change]:
    if impasse.spec and not impasse.overlapping and not any(map(is_healthy, impasse.held)):
        spec = replace(impasse.spec, always_evicts_unready=True)
        text = f"Let budget {impasse.key} release unready pods, with unhealthyPodEvictionPolicy: AlwaysAllow."
        yield _patching(impasse, spec, text, {"unhealthyPodEvictionPolicy": "AlwaysAllow"})


def relax(impasse: Impasse) -> Iterator[Change]:
    """By one pod, which is enough where replacements get ready, or else by all that have yet to leave."""
    spec, allowance = impasse.spec, impasse.allowance
    if not spec or impasse.overlapping or not allowance.expected:
        return
    draining = set(impasse.drain.nodes)
    leaving = sum(pod.node in draining and is_healthy(pod) for pod in impasse.pods)
    for least in dict.fromkeys(max(0, allowance.healthy - fewer) for fewer in (1, leaving or 1)):
        if spec.needs_scale:
            most = allowance.expected - least
            relaxed = replace(spec, min_available=None, max_unavailable=most)
        else:
            relaxed = replace(spec, min_available=least)
        body = {"minAvailable": relaxed.min_available, "maxUnavailable": relaxed.max_unavailable}
        change = _patching(impasse, relaxed, f"Relax budget {impasse.key} from {spec} to {relaxed}.", body)
        change.fix.notes.append(f"That lets it fall to {count(least, 'ready pod')}.")
        yield change


def set_aside(impasse: Impasse) -> Iterator[Change]:
    keys = impasse.overlapping or [impasse.key]
    fix = Fix(f"Delete {'budgets' if impasse.overlapping else 'budget'} {listing(keys)} until the drain is over.")
    fix.notes.append("Keep a copy to apply afterwards. Meanwhile all of the pods can be evicted at once.")
    yield _deleting(impasse, keys, fix)


def _patching(impasse: Impasse, spec: BudgetSpec, text: str, body: Json) -> Change:
    namespace, name = impasse.reference.namespace, impasse.reference.name
    command = commands.patch(impasse.end, namespace, Owner("pdb", name), {"spec": body})
    patched = {impasse.key: replace(impasse.budget, spec=spec)}
    return Change(Fix(text, [command]), lambda simulator: simulator.fork.put("budgets", patched))


def _deleting(impasse: Impasse, keys: list[str], fix: Fix) -> Change:
    names = [ObjectRef.parse(key).name for key in keys]
    fix.commands = [commands.kubectl(impasse.end, "-n", impasse.reference.namespace, "delete", "pdb", *names)]
    selecting_nothing = dict.fromkeys(keys, Budget())
    return Change(fix, lambda simulator: simulator.fork.put("budgets", selecting_nothing))
