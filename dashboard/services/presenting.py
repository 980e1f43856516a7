"""How a diagnosis is laid out for a person, on a page, in the terminal and in Markdown alike."""

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis, Fix, RejectedNodes, Replicas
from scheduling.engine.indexes.pools import NO_POOL
from scheduling.engine.model.known_taints import KnownTaint
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.wording import count, listing


class Standing(Struct, frozen=True):
    """How a workload stands, in the one line that leads its diagnoses."""

    workload: WorkloadRef
    text: str
    is_short: bool


class Layout(Struct):
    rejections: list[RejectedNodes]  # those that are worth reading
    unwanted: list[RejectedNodes]  # folded into one line
    known_taints: dict[str, KnownTaint]  # of the groups that are shown, without what the fixes say
    fixes: list[Fix]  # each note stands once

    @property
    def unwanted_line(self) -> str:
        nodes = sum(len(group.nodes) for group in self.unwanted)
        pools = dict.fromkeys(pool for group in self.unwanted for pool in group.pools if pool != NO_POOL)
        where = f" in {listing(pools)}" if pools else ""
        return f"{count(nodes, 'other node')}{where}, which it was not meant for"


def standing(diagnosis: Diagnosis) -> Standing | None:
    replicas = diagnosis.replicas
    if not replicas or not diagnosis.workload:
        return None
    if replicas == Replicas(wanted=None, ready=0, pending=0, missing=0):
        return None
    is_short = bool(replicas.pending or replicas.missing) or replicas.ready < (replicas.wanted or 0)
    return Standing(WorkloadRef.parse(diagnosis.workload), _in_words(replicas), is_short)


def _in_words(replicas: Replicas) -> str:
    parts = [f"{replicas.ready:,} ready"]
    if replicas.wanted is not None:
        parts = [f"{replicas.ready:,} of {replicas.wanted:,} ready"]
    if replicas.pending:
        parts.append(f"{replicas.pending:,} Pending")
    if replicas.missing:
        parts.append(f"{replicas.missing:,} not created")
    return ", ".join(parts)


def sort_of(diagnosis: Diagnosis) -> tuple[str | None, ...]:
    """The same for pods that wait for the same reason, which are told of once."""
    owner = diagnosis.workload or diagnosis.subject
    cause = diagnosis.cause.text if diagnosis.cause else None
    return diagnosis.namespace, owner, diagnosis.state, diagnosis.headline, cause


def needs_caution(diagnosis: Diagnosis) -> bool:
    """Something is wrong that the verdict does not show."""
    if diagnosis.new_nodes or diagnosis.replicas_left_over:
        return True
    if diagnosis.verdict == "fits" and diagnosis.state in ("unscheduled", "starting", "suspended"):
        return True
    return diagnosis.cause is not None and diagnosis.verdict != "blocked"


def answer_classes(diagnosis: Diagnosis) -> str:
    """Those that colour its box on a page."""
    if diagnosis.shortfall:
        return "blocked"
    return f"{diagnosis.verdict} caution" if needs_caution(diagnosis) else diagnosis.verdict


def in_brief(diagnosis: Diagnosis) -> str:
    """Whom a folded diagnosis speaks for, and how they stand."""
    if not diagnosis.pod:
        return "The pods that its template would make"
    pods = count(diagnosis.pod_count, f"{diagnosis.state} pod")
    if not diagnosis.node:
        return pods
    outlook = {"blocked": "could not", "unknown": "may be able to", "fits": "could"}[diagnosis.verdict]
    return f"{pods}, which {outlook} come back"


def revision_note(diagnosis: Diagnosis) -> str:
    revision = diagnosis.revision
    if not revision or not revision.differences:
        return ""
    return f"What the new revision changes: {'; '.join(revision.differences)}."


def what_was_checked(fix: Fix) -> str:
    opens = f"opens {count(len(fix.opens), 'node')}" if fix.opens else "lets its pool add a node"
    if not fix.patches:
        return opens
    workload = WorkloadRef.parse(fix.patches)
    return f"{opens} to {workload.kind} {workload.name}"


def layout(diagnosis: Diagnosis) -> Layout:
    rejections = [group for group in diagnosis.rejections if not _is_foldable(diagnosis, group)]
    unwanted = [group for group in diagnosis.rejections if _is_foldable(diagnosis, group)]
    if not (rejections or diagnosis.fitting):
        rejections, unwanted = unwanted, []
    taints = {reason.taint for group in rejections for reason in group.reasons}
    entries = {text: _unsaid(diagnosis, entry) for text, entry in diagnosis.known_taints.items() if text in taints}
    return Layout(rejections, unwanted, entries, _without_repeated_notes(diagnosis.fixes))


def _is_foldable(diagnosis: Diagnosis, group: RejectedNodes) -> bool:
    """A near miss, the pod's own node, and a node that cannot be judged are always worth a look."""
    has_near_miss = any(reason.near_miss in ("key", "effect") for reason in group.reasons)
    return group.unwanted and not (has_near_miss or group.is_unjudged or diagnosis.node in group.nodes)


def _unsaid(diagnosis: Diagnosis, entry: KnownTaint) -> KnownTaint:
    """The fixes know this pod's case, so the catalogue's general remedy gives way to them."""
    if not diagnosis.fixes:
        return entry
    said = [text for fix in diagnosis.fixes for text in (fix.text, *fix.notes)]
    is_said = any(entry.meaning in text for text in said)
    return replace(entry, remedy="", meaning="" if is_said else entry.meaning)


def _without_repeated_notes(fixes: list[Fix]) -> list[Fix]:
    said: set[str] = set()
    distinct = []
    for fix in fixes:
        distinct.append(replace(fix, notes=[note for note in fix.notes if note not in said]))
        said.update(fix.notes)
    return distinct
