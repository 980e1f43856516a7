"""Which entry of the history broke a workload. The rows only suggest one: the engine has to agree."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from django.db.models import Q
from msgspec import Struct

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.history import undoing
from scheduling.engine.history.undoing import Undo
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.models import Entry, Impact, Spell, StoredCluster
from scheduling.store.history import entry_descriptions, timeline

# A change that did no harm for longer than this is not why a pod waits, even if undoing it would find the pod a node.
_TAKES_EFFECT_WITHIN = timedelta(minutes=30)
_MOST_TEMPLATES_TRIED = 3


class Blame(Struct, frozen=True):
    entry: Entry
    undo: Undo
    stranding: Impact | None = None  # where the change took the workload's last node

    @property
    def clause(self) -> str:
        if self.stranding:
            return entry_descriptions.describe_for(self.stranding)
        return entry_descriptions.describe(self.entry)


def find_blame(stored: StoredCluster, cluster: Cluster, diagnosis: Diagnosis, at: datetime) -> Blame | None:
    if diagnosis.fits or diagnosis.state == "finished":
        return None
    stranding = timeline.standing_impact(stored, diagnosis.workload, at)
    suspects = [stranding.entry] if stranding and stranding.entry else []
    suspects += _near_its_start(stored, diagnosis, at)
    evaluation = undoing.evaluation_behind(cluster, diagnosis) if suspects else None
    if not evaluation or evaluation.fits:
        return None
    for entry in dict.fromkeys(suspects):
        own_stranding = stranding if stranding and entry == stranding.entry else None
        if entry.kind == Entry.Kind.NODES:
            undo = _undo_departure(stored, cluster, own_stranding, at)
        else:
            undo = _undo(entry, evaluation, diagnosis, at)
        if undo:
            return Blame(entry, undo, own_stranding)
    return None


def _near_its_start(stored: StoredCluster, diagnosis: Diagnosis, at: datetime) -> Iterator[Entry]:
    """What may have left the workload some nodes, but too few for all its pods."""
    if diagnosis.state != "unscheduled":
        return
    spells = Spell.objects.filter(cluster=stored, workload=diagnosis.workload, start__lte=at)
    spell = spells.select_related("starting_entry").order_by("-start").first()
    if spell and spell.end and spell.end <= at:
        spell = None
    start = spell.start if spell else datetime.fromtimestamp(diagnosis.created, UTC)
    yield from _own_templates(stored, diagnosis.workload, start - _TAKES_EFFECT_WITHIN, at)
    if spell and spell.starting_entry:
        yield spell.starting_entry


def _own_templates(stored: StoredCluster, workload: str, since: datetime, until: datetime) -> list[Entry]:
    """Newest first. A query for each index."""
    rows = Entry.objects.filter(cluster=stored, at__range=(since, until)).order_by("-at")
    own = {entry for whose in (Q(workload=workload), Q(owner=workload)) for entry in rows.filter(whose)[:50]}
    templates = [entry for entry in own if entry.kind == Entry.Kind.TEMPLATE]
    return sorted(templates, key=lambda entry: entry.at, reverse=True)[:_MOST_TEMPLATES_TRIED]


def _undo(entry: Entry, evaluation: Evaluation, diagnosis: Diagnosis, at: datetime) -> Undo | None:
    nodes = entry.changes.filter(at__lte=at).values_list("node", flat=True)
    match entry.kind:
        case Entry.Kind.TEMPLATE:
            return _undo_template(entry, evaluation, diagnosis)
        case Entry.Kind.LABEL:
            return undoing.undo_label(evaluation, nodes, entry.label, entry.value, entry.previous)
        case Entry.Kind.CORDON:
            return undoing.undo_cordon(evaluation, nodes)
    return None


def _undo_template(entry: Entry, evaluation: Evaluation, diagnosis: Diagnosis) -> Undo | None:
    undo = undoing.undo_template(evaluation, entry.change, entry_descriptions.revision_of(entry))
    revision = diagnosis.revision
    if not (undo and revision) or revision.is_newest:
        return undo
    incoming = evaluation.incoming
    if incoming.shape is not evaluation.cluster.shape_of(incoming.pod):
        return undo  # its replacement is of the newest revision
    # The template has moved on from this pod's, so the usual fixes say how to get it replaced.
    return Undo() if revision.name and revision.name == entry.revision else None


def _undo_departure(stored: StoredCluster, cluster: Cluster, stranding: Impact | None, at: datetime) -> Undo | None:
    """The engine put the node back when it left. That holds while neither the node nor the template is another."""
    if not stranding or stranding.node in cluster.objects.nodes:
        return None
    return None if _own_templates(stored, stranding.workload, stranding.at, at) else Undo()
