"""Ties each grant to its stored cluster, and adds the tables for withheld groups and for forms already sent."""

import uuid
from typing import Any

from django.conf import settings
from django.db import migrations, models


def tie_grants_to_clusters(apps: Any, schema_editor: Any) -> None:
    """Each grant opens just what it opened by name. Of identical ones, the oldest stays."""
    cluster_ids = dict(apps.get_model("scheduling", "StoredCluster").objects.values_list("name", "pk"))
    seen = set()
    for grant in apps.get_model("dashboard", "Grant").objects.order_by("pk"):
        name = grant.unknown_cluster
        namespaces = {each.strip() for each in grant.namespaces.split(",")}
        grant.namespaces = "*" if "*" in namespaces else ", ".join(sorted(namespaces))
        meaning = (grant.group, grant.user_id, name, grant.namespaces)
        if meaning in seen:
            grant.delete()
            continue
        seen.add(meaning)
        if name == "*":
            grant.every_cluster = True
            grant.unknown_cluster = ""
        elif name in cluster_ids:
            grant.cluster_id = cluster_ids[name]
            grant.unknown_cluster = ""
        grant.save()
    # Postgres builds no index on a table whose foreign keys are still waiting to be checked.
    schema_editor.connection.check_constraints(table_names=["dashboard_grant"])


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0001_initial"),
        ("scheduling", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RenameField("grant", "cluster", "unknown_cluster"),
        migrations.AlterField(
            "grant",
            "unknown_cluster",
            models.CharField(
                max_length=253, blank=True, help_text="A name that matched no cluster at an upgrade. It opens nothing."
            ),
        ),
        migrations.AlterField(
            "grant", "namespaces", models.TextField(help_text="Sorted names separated by commas, or * for all.")
        ),
        migrations.AddField("grant", "every_cluster", models.BooleanField(default=False)),
        migrations.AddField(
            "grant",
            "cluster",
            models.ForeignKey("scheduling.storedcluster", models.CASCADE, null=True, related_name="+"),
        ),
        migrations.RunPython(tie_grants_to_clusters),
        migrations.CreateModel(
            "WithheldGroups",
            [
                (
                    "user",
                    models.OneToOneField(
                        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+", serialize=False
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            "Submission",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("salt", models.UUIDField(default=uuid.uuid4)),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
        ),
    ]
