"""The answer for a whole plan: what its steps did that still holds at its end."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plans.fit_effects import gap, is_left_with_no_node
from scheduling.engine.plans.growing import all_new_nodes
from scheduling.engine.plans.guards import findings_about
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.results import Affected, Remark
from scheduling.engine.plans.scene import Setting
from scheduling.engine.simulation.daemons import daemons
from scheduling.engine.wording import count
from scheduling.engine.workloads.grouping import workloads


def gathered(steps: list[Preview], end: Cluster, setting: Setting) -> Preview:
    """All but what becomes of the pods, which is told as for a single step."""
    reached = [step for step in steps if step.is_reached]
    last = reached[-1]
    whole = Preview(
        f"A plan of {count(len(steps), 'step')}",
        outcome=last.outcome,
        hangs_at=last.hangs_at,
        hangs=last.hangs,
        held=last.held,
        new_nodes=all_new_nodes(reached),
        evicted=list({entry.pod: entry for step in reversed(reached) for entry in step.evicted}.values()),
        let_in=_distinct(entry for step in reached for entry in step.let_in),
        tight=sorted({key for step in reached for key in step.tight}),
        nodes_may_differ=any(step.nodes_may_differ for step in reached),
        is_one_possible_end=any(step.is_one_possible_end for step in reached),
        remarks=list(dict.fromkeys(remark for step in reached for remark in step.remarks)),
        notes=list(dict.fromkeys(note for step in reached for note in step.notes)),
        commands=[command for step in steps for command in step.commands],
    )
    if not setting.is_trial:
        _note_lasting_fit_changes(whole, reached, end)
        _note_lasting_findings(whole, reached, end, setting.now)
    return whole


def remark_on_passing_harm(whole: Preview, steps: list[Preview]) -> None:
    """Pods that wait from one step until a later one are down for as long as that takes."""
    lasting = {(each.kind, each.subject) for each in whole.workloads if each.state == "bad"}
    for number, step in enumerate(steps, start=1):
        for each in step.workloads:
            is_short = each.state == "bad" and each.ready_after < each.ready_before
            if is_short and (each.kind, each.subject) not in lasting:
                clause = f"{each.kind} {each.subject} is short of pods from step {number} until a later one"
                whole.remarks.append(Remark(clause, WorkloadRef.of(each.kind, each.subject).namespace))


def _note_lasting_fit_changes(whole: Preview, steps: list[Preview], end: Cluster) -> None:
    first_stranded: set[str] = set()
    unblocked: dict[str, Affected] = {}
    for step in steps:
        first_stranded |= {_key(entry) for entry in step.stranded + step.daemonset_gaps} - unblocked.keys()
        unblocked |= {_key(entry): entry for entry in step.unblocked if _key(entry) not in first_stranded}

    for entry in _distinct(entry for step in steps for entry in step.stranded):
        workload = workloads(end).get(_key(entry))
        if workload and is_left_with_no_node(end, workload) and not unblocked.pop(workload.key, None):
            whole.stranded.append(entry)
    whole.unblocked = [replace(entry, nodes=[n for n in entry.nodes if n in end.bit]) for entry in unblocked.values()]

    gaps = [entry for step in steps for entry in step.daemonset_gaps]
    for daemon in daemons(end) if gaps else ():
        names = (name for entry in gaps if entry.subject == daemon.workload.subject for name in entry.nodes)
        if missed := end.node_set(names) & ~daemon.wanted_nodes(end):
            whole.daemonset_gaps.append(gap(end, daemon.workload, missed))


def _note_lasting_findings(whole: Preview, steps: list[Preview], end: Cluster, now: float) -> None:
    raised = {finding.key: finding for step in steps for finding in step.findings}
    if raised:
        keys = {WorkloadRef.of(finding.kind, finding.subject).key for finding in raised.values()}
        at_the_end = {finding.key: finding for finding in findings_about(end, keys, now)}
        whole.findings = [at_the_end[key] for key in raised if key in at_the_end]


def _distinct(entries: Iterable[Affected]) -> list[Affected]:
    return list({_key(entry): entry for entry in entries}.values())


def _key(entry: Affected) -> str:
    return WorkloadRef.of(entry.kind, entry.subject).key
