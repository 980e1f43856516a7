from django.db import models

from scheduling.models.snapshots import StoredCluster


class OfCluster(models.Model):
    cluster = models.ForeignKey(StoredCluster, models.CASCADE, related_name="+", db_index=False)

    class Meta:
        abstract = True


class Action(OfCluster):
    """One entry of the history: the same change on any number of nodes, or a run of flapping."""

    FLAPPING = "flapping"

    change = models.CharField(max_length=8)
    key = models.TextField()
    effect = models.CharField(max_length=16)
    taint = models.TextField()
    previous = models.TextField(blank=True)
    at = models.DateTimeField()
    last_at = models.DateTimeField()
    after = models.DateTimeField(null=True, help_text="Where it was not watched: it happened between this and `at`.")
    change_count = models.IntegerField(default=0)
    node_count = models.IntegerField(default=0)
    nodes = models.JSONField(default=list, help_text="The first few.")
    pools = models.JSONField(default=list)
    shifts = models.JSONField(default=dict, help_text="Nodes fitted before and after, for the workloads hit hardest.")
    shift_count = models.IntegerField(default=0)
    unprocessed_count = models.IntegerField(default=0, help_text="Changes whose consequences are not worked out.")
    on_devices = models.BooleanField(default=False, help_text="Its changes are then `device_changes`.")

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "at"), name="action_by_time"),
            models.Index(fields=("cluster", "key", "at"), name="action_by_key"),
            models.Index(fields=("cluster", "effect", "at"), name="action_by_effect"),
            models.Index(fields=("cluster", "change", "at"), name="action_by_change"),
        )


class TaintChange(OfCluster):
    action = models.ForeignKey(Action, models.CASCADE, related_name="changes")
    node = models.TextField()
    node_uid = models.TextField(blank=True)
    pool = models.TextField()
    change = models.CharField(max_length=8)
    taint = models.TextField()
    previous = models.TextField(blank=True)
    at = models.DateTimeField()
    after = models.DateTimeField(null=True)
    list_writer = models.TextField(blank=True, help_text="From managedFields. It does not prove who set the taint.")

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "at"), name="change_by_time"),
            models.Index(fields=("cluster", "node", "at"), name="change_by_node"),
            models.Index(fields=("cluster", "pool", "at"), name="change_by_pool"),
        )


class DeviceTaintChange(OfCluster):
    action = models.ForeignKey(Action, models.CASCADE, related_name="device_changes")
    device = models.TextField(help_text="driver/pool/name")
    node = models.TextField(blank=True, help_text="Empty for a device that several nodes reach.")
    pool = models.TextField(blank=True, help_text="The node's.")
    change = models.CharField(max_length=8)
    taint = models.TextField()
    previous = models.TextField(blank=True)
    rule = models.TextField(blank=True, help_text="The DeviceTaintRule. Empty where the driver set the taint.")
    at = models.DateTimeField()
    after = models.DateTimeField(null=True)

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "at"), name="device_change_by_time"),
            models.Index(fields=("cluster", "node", "at"), name="device_change_by_node"),
        )


class Consequence(OfCluster):
    """Whom a change hurt or helped. It outlives the snapshots that it was worked out from."""

    class Kind(models.TextChoices):
        EVICTED = "evicted"
        STRANDED = "stranded"
        UNBLOCKED = "unblocked"

    action = models.ForeignKey(Action, models.CASCADE, related_name="consequences", null=True)
    kind = models.CharField(max_length=10, choices=Kind)
    at = models.DateTimeField()
    after = models.DateTimeField(null=True, help_text="Where it was not watched: it happened between this and `at`.")
    namespace = models.TextField()
    workload = models.TextField()
    pod = models.TextField(blank=True)
    node = models.TextField(blank=True)
    taint = models.TextField()
    fitted = models.IntegerField(default=0, help_text="Nodes before a stranding, or after an unblocking.")
    confirmed = models.BooleanField(default=True, help_text="False: the pod was only seen to be gone when it was due.")
    device = models.TextField(blank=True, default="", help_text="Of an eviction, where the taint was a device's.")

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "workload", "at"), name="consequence_by_workload"),
            models.Index(fields=("cluster", "pod"), name="consequence_by_pod"),
            models.Index(fields=("cluster", "at"), name="consequence_by_time"),
        )

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.pod}" if self.pod else self.workload


class TaintSpan(OfCluster):
    """A taint's life on a node or, with no node, on any node of a pool."""

    pool = models.TextField()
    node = models.TextField(blank=True)
    taint = models.TextField()
    start = models.DateTimeField()
    earliest_start = models.DateTimeField(null=True, help_text="Null where it was there in the first snapshot.")
    end = models.DateTimeField(null=True)
    action = models.ForeignKey(Action, models.SET_NULL, related_name="+", null=True)

    class Meta:
        indexes = (
            models.Index(fields=("cluster", "node", "end"), name="span_by_node"),
            models.Index(fields=("cluster", "pool", "end"), name="span_by_pool"),
            models.Index(fields=("cluster", "end"), name="span_by_end"),
        )


class Gap(OfCluster):
    """A stretch that podfit did not see."""

    start = models.DateTimeField()
    end = models.DateTimeField()

    class Meta:
        indexes = (models.Index(fields=("cluster", "end"), name="gap_by_end"),)


class Notification(OfCluster):
    """The outbox. A row is written with the change that it tells of, so a crash loses none."""

    action = models.ForeignKey(Action, models.CASCADE, related_name="+", null=True)
    first_consequence = models.BigIntegerField(default=0, help_text="Those with a lower id are in earlier messages.")
    text = models.TextField(blank=True, help_text="Where there is no action to describe.")
    spells = models.JSONField(null=True, help_text="Where it tells of those: `change`, `workloads` and `since`.")
    created_at = models.DateTimeField(auto_now_add=True)
    due_at = models.DateTimeField(null=True, db_index=True, help_text="Null once it is sent or given up.")
    attempts = models.IntegerField(default=0)
