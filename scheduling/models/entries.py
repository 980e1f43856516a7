"""The history of everything but taints: templates, labels, cordons, nodes, preemptions, and spells."""

import msgspec
from django.db import models

from scheduling.engine.history.steering import SteeringChange
from scheduling.models.history import Action, OfCluster
from scheduling.models.snapshots import StoredCluster

_UNWATCHED = "Where it was not watched: it happened between this and `at`."


class Entry(OfCluster):
    """What an `Action` is for taints: one rollout, or the same change on any number of nodes."""

    class Kind(models.TextChoices):
        TEMPLATE = "template"
        LABEL = "label"
        CORDON = "cordon"
        UNCORDON = "uncordon"
        NODES = "nodes"  # they joined or left one pool
        PREEMPTION = "preemption"

    kind = models.CharField(max_length=16, choices=Kind)
    at = models.DateTimeField()
    last_at = models.DateTimeField()
    after = models.DateTimeField(null=True, help_text=_UNWATCHED)
    open_until = models.DateTimeField(null=True, help_text="More of the same is folded in until then.")

    # Of a template, or of the pods that preempted others.
    namespace = models.TextField(blank=True)
    workload = models.TextField(blank=True)
    owner = models.TextField(blank=True, help_text="The workload's topmost owner, or else the workload.")
    revision = models.TextField(blank=True, help_text="Empty until its controller has numbered it.")
    previous_revision = models.TextField(blank=True)
    steering = models.JSONField(null=True, help_text="Read it as `change`.")
    fitted_before = models.IntegerField(null=True, help_text="Nodes, for the template. Null where not worked out.")
    fitted_after = models.IntegerField(null=True)

    # Of nodes.
    label = models.TextField(blank=True)
    value = models.TextField(null=True, help_text="Null where the label was removed.")  # noqa: DJ001
    previous = models.TextField(null=True, help_text="Null where the label was added.")  # noqa: DJ001
    node_count = models.IntegerField(default=0)
    left_count = models.IntegerField(default=0, help_text="Of nodes that joined or left, those that left.")
    nodes = models.JSONField(default=list, help_text="The first few.")
    pools = models.JSONField(default=list)

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "at"), name="entry_by_time"),
            models.Index(fields=("cluster", "kind", "at"), name="entry_by_kind"),
            models.Index(fields=("cluster", "workload", "at"), name="entry_by_workload"),
            models.Index(fields=("cluster", "owner", "at"), name="entry_by_owner"),
            models.Index(fields=("cluster", "kind", "namespace", "at"), name="entry_by_namespace"),
        )

    @property
    def change(self) -> SteeringChange:
        """Only of a template."""
        return msgspec.convert(self.steering, SteeringChange)

    @property
    def joined_count(self) -> int:
        return self.node_count - self.left_count


class NodeChange(OfCluster):
    """One node's part in an entry."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="changes")
    node = models.TextField()
    pool = models.TextField()
    change = models.CharField(max_length=16, help_text="joined, left, cordoned, uncordoned, labelled or preempted")
    at = models.DateTimeField()
    after = models.DateTimeField(null=True, help_text=_UNWATCHED)

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "node", "at"), name="node_change_by_node"),
            models.Index(fields=("cluster", "pool", "at"), name="node_change_by_pool"),
        )


class Impact(OfCluster):
    """Whom an entry hurt or helped, as a `Consequence` is for an action."""

    class Kind(models.TextChoices):
        STRANDED = "stranded"
        UNBLOCKED = "unblocked"  # with no entry: it fits again, for some other reason
        DISPLACED = "displaced"  # the pod left a cordoned node, or lost its node
        PREEMPTED = "preempted"

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="impacts", null=True)
    kind = models.CharField(max_length=16, choices=Kind)
    at = models.DateTimeField()
    after = models.DateTimeField(null=True, help_text=_UNWATCHED)
    namespace = models.TextField()
    workload = models.TextField(help_text="A topmost owner.")
    pod = models.TextField(blank=True)
    node = models.TextField(blank=True, help_text="The pod's, or one of those whose change did this.")
    fitted = models.IntegerField(default=0, help_text="Nodes before a stranding, or after an unblocking.")
    by_pod = models.TextField(blank=True, help_text="Which took its place, in the entry's namespace.")

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "workload", "at"), name="impact_by_workload"),
            models.Index(fields=("cluster", "at"), name="impact_by_time"),
            models.Index(fields=("cluster", "kind", "at"), name="impact_by_kind"),
        )

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.pod}" if self.pod else self.workload


class Spell(OfCluster):
    """A stretch in which a workload was short of pods."""

    class Ending(models.TextChoices):
        CHANGE = "change"  # `ending_entry` or `ending_action`
        ROLLOUT = "rollout"
        SCALED_DOWN = "scaled-down"
        GONE = "gone"
        PLACED = "placed"  # it got its pods, and no recorded change says why
        UNSEEN = "unseen"  # the workload could no longer be read

    namespace = models.TextField()
    workload = models.TextField()
    start = models.DateTimeField()
    counts_from = models.DateTimeField(help_text="It is no spell unless it lasts until then.")
    end = models.DateTimeField(null=True)
    end_after = models.DateTimeField(null=True, help_text="Where it was not watched: it ended between this and `end`.")
    blocked = models.BooleanField(help_text="At some time waiting alone would not have helped.")
    wanted = models.IntegerField(null=True, help_text="Pods, at its worst.")
    lacking = models.IntegerField(help_text="Pods, at its worst.")
    revision = models.TextField(blank=True)
    cause = models.JSONField(help_text="It can name other namespaces' pods: read it through `timeline`.")
    starting_entry = models.ForeignKey(Entry, models.SET_NULL, related_name="+", null=True)
    starting_action = models.ForeignKey(Action, models.SET_NULL, related_name="+", null=True)
    ending = models.CharField(max_length=16, choices=Ending, blank=True)
    ending_text = models.TextField(blank=True, help_text="A clause.")
    ending_entry = models.ForeignKey(Entry, models.SET_NULL, related_name="+", null=True)
    ending_action = models.ForeignKey(Action, models.SET_NULL, related_name="+", null=True)
    start_announced = models.BooleanField(default=False)
    end_announced = models.BooleanField(default=False)

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "workload", "start"), name="spell_by_workload"),
            models.Index(fields=("cluster", "start"), name="spell_by_start"),
            models.Index(fields=("cluster", "namespace", "start"), name="spell_by_namespace"),
            models.Index(fields=("cluster", "end"), name="spell_by_end"),
            models.Index(
                fields=("cluster", "end"),
                condition=models.Q(start_announced=True, end_announced=False),
                name="spell_announced",
            ),
        )


class TolerationSpan(OfCluster):
    """A toleration's life in a workload. The view `podfit_tolerations` shows these."""

    workload = models.TextField()
    kind = models.TextField()
    namespace = models.TextField()
    name = models.TextField()
    key = models.TextField(blank=True)
    operator = models.TextField()
    value = models.TextField(blank=True)
    effect = models.TextField(blank=True)
    seconds = models.BigIntegerField(null=True)
    start = models.DateTimeField()
    end = models.DateTimeField(null=True)

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "workload"), condition=models.Q(end=None), name="toleration_open"),
            models.Index(fields=("cluster", "start"), name="toleration_by_start"),
            models.Index(fields=("cluster", "end"), name="toleration_by_end"),
        )


class Backfill(models.Model):
    """What is left to read from the snapshots that were stored before tolerations had rows. It goes once done."""

    cluster = models.OneToOneField(StoredCluster, models.CASCADE, primary_key=True)
    number = models.BigIntegerField(help_text="The rows reach back to this snapshot.")
    has_begun = models.BooleanField(default=False, help_text="False: that snapshot has no rows yet either.")


class Nowhere(models.Model):
    """The workloads that no node fitted when entries were last written."""

    cluster = models.OneToOneField(StoredCluster, models.CASCADE, primary_key=True)
    workloads = models.JSONField(default=list)
