"""A root on a few nodes must not hide that the pod's other nodes are, say, full."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.cause import find_cause
from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes.ranking import find_fixes
from scheduling.engine.diagnosis.roots.root import Root, as_clause
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.evaluation import Evaluation


def with_other_nodes(root: Root, evaluation: Evaluation, others: NodeSet) -> Root:
    there = find_cause(evaluation, among=others) if others else None
    if not there:
        return root

    def fixes() -> list[Fix]:
        return [*root.fixes(), *(proposal.fix for proposal in find_fixes(evaluation, among=others))]

    besides = f"Besides, {as_clause(there.text)}."
    cause = replace(
        root.cause,
        text=f"{root.cause.text} {besides}",
        anonymous=f"{root.cause.anonymous} {besides}" if root.cause.anonymous else "",
        pods=there.pods,
        pod_count=there.pod_count,
        horizon=there.horizon,
    )
    return replace(root, cause=cause, fixes=fixes)
