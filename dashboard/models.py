from uuid import uuid4

from django.conf import settings
from django.db import models

from scheduling.engine.audit.finding import FINDING_TITLES, Finding
from scheduling.models import StoredCluster


class Grant(models.Model):
    """Lets a group, or one account, view a cluster. It belongs to the stored cluster, whatever that is called."""

    EVERY = "*"

    group = models.CharField(max_length=150, blank=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    cluster = models.ForeignKey(StoredCluster, models.CASCADE, null=True, related_name="+")
    every_cluster = models.BooleanField(default=False)
    unknown_cluster = models.CharField(
        max_length=253, blank=True, help_text="A name that matched no cluster at an upgrade. It opens nothing."
    )
    namespaces = models.TextField(help_text="Sorted names separated by commas, or * for all.")

    @property
    def namespace_names(self) -> list[str]:
        return [name.strip() for name in self.namespaces.split(",")]

    def opens(self, stored: StoredCluster) -> bool:
        return self.every_cluster or self.cluster_id == stored.pk


class WithheldGroups(models.Model):
    """At this account's last sign-on, the provider said that it has groups but did not list them."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")


class Submission(models.Model):
    """A form that has been acted on, so that sending it again does nothing more."""

    digest = models.CharField(max_length=64, unique=True)
    salt = models.UUIDField(default=uuid4)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)


class Secret(models.Model):
    """Only a hash is kept, so a copy of the database opens nothing."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class LoginLink(Secret):
    pass


class ApiToken(Secret):
    name = models.CharField(max_length=100)


class PinnedDiagnosis(models.Model):
    """A diagnosis whose link was copied. It is stored whole, so it outlives the pod, pruning and upgrades."""

    slug = models.SlugField(unique=True)
    cluster = models.ForeignKey(StoredCluster, models.CASCADE, related_name="+")
    kind = models.TextField()
    namespace = models.TextField()
    name = models.TextField()
    taken_at = models.DateTimeField()
    body = models.BinaryField()
    findings = models.BinaryField(null=True, help_text="Of its workload. Null where they were not kept.")


class GuestLink(Secret):
    diagnosis = models.ForeignKey(PinnedDiagnosis, models.CASCADE, related_name="+")


class Mute(models.Model):
    cluster = models.ForeignKey(StoredCluster, models.CASCADE, related_name="+")
    finding = models.TextField()
    particulars = models.JSONField(
        null=True, help_text="Of the incident that was muted. Null until an upgrade sets it."
    )
    note = models.TextField()
    author = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("cluster", "finding"), name="one_mute_a_finding"),)

    @property
    def title(self) -> str:
        """A finding's key starts with its id."""
        return next((title for start, title in FINDING_TITLES.items() if self.finding.startswith(f"{start} ")), "")

    def covers(self, finding: Finding) -> bool:
        """Not a new incident under the same key, as when another node drifts."""
        return set(finding.particulars) <= set(self.particulars or ())
