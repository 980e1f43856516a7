from uuid import uuid4

from django.db import models


class StoredCluster(models.Model):
    class Source(models.TextChoices):
        LIVE = "live"
        FILES = "files"
        DEMO = "demo"
        RETIRED = "retired"  # it was live, until another cluster took its context

    name = models.CharField(max_length=253, unique=True)
    slug = models.SlugField(max_length=80, unique=True)
    source = models.CharField(max_length=8, choices=Source)
    uid = models.CharField(max_length=64, blank=True, help_text="Of the kube-system namespace, once seen.")
    lineage = models.UUIDField(default=uuid4, help_text="Changes when snapshot numbers start again.")
    head = models.BigIntegerField(default=0, help_text="The newest snapshot's number.")
    state = models.BigIntegerField(default=0, help_text="The number of the newest snapshot that changed anything.")
    taken_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(null=True, help_text="Every taint change up to here is stored.")
    was_followed = models.BooleanField(default=False, help_text="Whether a follower stored the newest change.")
    error = models.TextField(blank=True)
    failures = models.BigIntegerField(default=0)
    lease_holder = models.CharField(max_length=64, blank=True)
    lease_until = models.DateTimeField(null=True)
    processed = models.BigIntegerField(default=0, help_text="The audit and consequences are as of this snapshot.")
    processed_state = models.BigIntegerField(default=0)
    unprocessed_since = models.DateTimeField(null=True, help_text="The time of the snapshot after that, if any.")
    processing_seconds = models.FloatField(default=0, help_text="Of processor time, for the last change.")
    processor = models.CharField(max_length=64, blank=True, help_text="Holds the lease on processing.")
    processor_until = models.DateTimeField(null=True)

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name


class Snapshot(models.Model):
    """A cluster at one instant: what changed since the one before, nothing if nothing did, now and then everything."""

    cluster = models.ForeignKey(StoredCluster, models.CASCADE, related_name="snapshots", db_index=False)
    number = models.BigIntegerField()
    state = models.BigIntegerField(help_text="Snapshots with the same state hold the same objects.")
    taken_at = models.DateTimeField()
    imported_at = models.DateTimeField(null=True, help_text="Of a dump, which may have been made long before.")
    body = models.BinaryField(null=True)
    is_whole = models.BooleanField(default=False)
    replay_cost = models.BigIntegerField(default=0, help_text="Of the changes since the last whole snapshot.")
    assessment = models.BinaryField(null=True, help_text="A cache, which only large clusters have.")
    assessment_base = models.BigIntegerField(
        null=True, help_text="The number of the one that it is compressed against."
    )

    class Meta:
        constraints = (models.UniqueConstraint(fields=("cluster", "number"), name="snapshot_number"),)
        indexes = (
            models.Index(fields=("cluster", "taken_at"), name="snapshot_time"),
            models.Index(fields=("cluster", "number"), condition=models.Q(is_whole=True), name="snapshot_whole"),
        )


class Unprocessed(models.Model):
    """A snapshot that waits for a worker."""

    cluster = models.ForeignKey(StoredCluster, models.CASCADE, related_name="+", db_index=False)
    number = models.BigIntegerField()
    state = models.BigIntegerField()
    taken_at = models.DateTimeField()
    is_routine = models.BooleanField(help_text="It holds nothing that could be blamed for a later change.")
    body = models.BinaryField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("cluster", "number"), name="unprocessed_number"),)


class Follower(models.Model):
    """A running `podfit follow`. Each list holds clusters' names."""

    id = models.UUIDField(primary_key=True)
    alive_until = models.DateTimeField()
    offered = models.JSONField(default=list, help_text="Those that it is set up to read.")
    failing = models.JSONField(default=list)
    share = models.JSONField(default=list)


class Report(models.Model):
    """What was worked out for the last processed snapshot, so that overview pages need not load the cluster."""

    cluster = models.OneToOneField(StoredCluster, models.CASCADE, primary_key=True)
    digest = models.CharField(max_length=32)
    assessment = models.BinaryField()
    memory = models.BinaryField(help_text="Of nodes that came and went, for telling when a taint is lost.")
    loose_ends = models.BinaryField(null=True, help_text="Consequences that a later snapshot may settle.")
    versions = models.JSONField(null=True, help_text="In the newest dump, for telling an older one from it.")


class Lookahead(models.Model):
    """The findings that a periodic task works out. Like the assessment, a cache."""

    cluster = models.OneToOneField(StoredCluster, models.CASCADE, primary_key=True)
    begun_at = models.DateTimeField(help_text="Of the last run, which may not have ended.")
    begun_state = models.BigIntegerField()
    forecast = models.BinaryField(null=True)
    state = models.BigIntegerField(default=0, help_text="Of the snapshot that the forecast is from.")
    taken_at = models.DateTimeField(null=True, help_text="Of that snapshot.")
