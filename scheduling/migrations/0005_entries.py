import django.db.models.deletion
from django.db import migrations, models
from django.db.migrations.state import StateApps


def note_snapshots_to_read(apps: StateApps, schema_editor: object) -> None:
    """Reading them can take minutes, and needs the engine: `store/history/entries/backfill.py` does that."""
    backfill = apps.get_model("scheduling", "Backfill")
    for stored in apps.get_model("scheduling", "StoredCluster").objects.filter(head__gt=0):
        backfill.objects.create(cluster=stored, number=stored.head)


class Migration(migrations.Migration):
    dependencies = [
        ("scheduling", "0004_device_taints"),
    ]

    operations = [
        migrations.CreateModel(
            name="Backfill",
            fields=[
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="scheduling.storedcluster",
                    ),
                ),
                ("number", models.BigIntegerField(help_text="The rows reach back to this snapshot.")),
                (
                    "has_begun",
                    models.BooleanField(default=False, help_text="False: that snapshot has no rows yet either."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Nowhere",
            fields=[
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="scheduling.storedcluster",
                    ),
                ),
                ("workloads", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("template", "Template"),
                            ("label", "Label"),
                            ("cordon", "Cordon"),
                            ("uncordon", "Uncordon"),
                            ("nodes", "Nodes"),
                            ("preemption", "Preemption"),
                        ],
                        max_length=16,
                    ),
                ),
                ("at", models.DateTimeField()),
                ("last_at", models.DateTimeField()),
                (
                    "after",
                    models.DateTimeField(
                        help_text="Where it was not watched: it happened between this and `at`.", null=True
                    ),
                ),
                ("open_until", models.DateTimeField(help_text="More of the same is folded in until then.", null=True)),
                ("namespace", models.TextField(blank=True)),
                ("workload", models.TextField(blank=True)),
                (
                    "owner",
                    models.TextField(blank=True, help_text="The workload's topmost owner, or else the workload."),
                ),
                ("revision", models.TextField(blank=True, help_text="Empty until its controller has numbered it.")),
                ("previous_revision", models.TextField(blank=True)),
                ("steering", models.JSONField(help_text="Read it as `change`.", null=True)),
                (
                    "fitted_before",
                    models.IntegerField(help_text="Nodes, for the template. Null where not worked out.", null=True),
                ),
                ("fitted_after", models.IntegerField(null=True)),
                ("label", models.TextField(blank=True)),
                ("value", models.TextField(help_text="Null where the label was removed.", null=True)),
                ("previous", models.TextField(help_text="Null where the label was added.", null=True)),
                ("node_count", models.IntegerField(default=0)),
                (
                    "left_count",
                    models.IntegerField(default=0, help_text="Of nodes that joined or left, those that left."),
                ),
                ("nodes", models.JSONField(default=list, help_text="The first few.")),
                ("pools", models.JSONField(default=list)),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduling.storedcluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Impact",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("stranded", "Stranded"),
                            ("unblocked", "Unblocked"),
                            ("displaced", "Displaced"),
                            ("preempted", "Preempted"),
                        ],
                        max_length=16,
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "after",
                    models.DateTimeField(
                        help_text="Where it was not watched: it happened between this and `at`.", null=True
                    ),
                ),
                ("namespace", models.TextField()),
                ("workload", models.TextField(help_text="A topmost owner.")),
                ("pod", models.TextField(blank=True)),
                ("node", models.TextField(blank=True, help_text="The pod's, or one of those whose change did this.")),
                (
                    "fitted",
                    models.IntegerField(default=0, help_text="Nodes before a stranding, or after an unblocking."),
                ),
                ("by_pod", models.TextField(blank=True, help_text="Which took its place, in the entry's namespace.")),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduling.storedcluster",
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="impacts",
                        to="scheduling.entry",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="NodeChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("node", models.TextField()),
                ("pool", models.TextField()),
                (
                    "change",
                    models.CharField(
                        help_text="joined, left, cordoned, uncordoned, labelled or preempted", max_length=16
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "after",
                    models.DateTimeField(
                        help_text="Where it was not watched: it happened between this and `at`.", null=True
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduling.storedcluster",
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="changes", to="scheduling.entry"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Spell",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("namespace", models.TextField()),
                ("workload", models.TextField()),
                ("start", models.DateTimeField()),
                ("counts_from", models.DateTimeField(help_text="It is no spell unless it lasts until then.")),
                ("end", models.DateTimeField(null=True)),
                (
                    "end_after",
                    models.DateTimeField(
                        help_text="Where it was not watched: it ended between this and `end`.", null=True
                    ),
                ),
                ("blocked", models.BooleanField(help_text="At some time waiting alone would not have helped.")),
                ("wanted", models.IntegerField(help_text="Pods, at its worst.", null=True)),
                ("lacking", models.IntegerField(help_text="Pods, at its worst.")),
                ("revision", models.TextField(blank=True)),
                (
                    "cause",
                    models.JSONField(help_text="It can name other namespaces' pods: read it through `timeline`."),
                ),
                (
                    "ending",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("change", "Change"),
                            ("rollout", "Rollout"),
                            ("scaled-down", "Scaled Down"),
                            ("gone", "Gone"),
                            ("placed", "Placed"),
                            ("unseen", "Unseen"),
                        ],
                        max_length=16,
                    ),
                ),
                ("ending_text", models.TextField(blank=True, help_text="A clause.")),
                ("start_announced", models.BooleanField(default=False)),
                ("end_announced", models.BooleanField(default=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduling.storedcluster",
                    ),
                ),
                (
                    "ending_action",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="scheduling.action",
                    ),
                ),
                (
                    "ending_entry",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="scheduling.entry"
                    ),
                ),
                (
                    "starting_action",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="scheduling.action",
                    ),
                ),
                (
                    "starting_entry",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="scheduling.entry"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TolerationSpan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("workload", models.TextField()),
                ("kind", models.TextField()),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("key", models.TextField(blank=True)),
                ("operator", models.TextField()),
                ("value", models.TextField(blank=True)),
                ("effect", models.TextField(blank=True)),
                ("seconds", models.BigIntegerField(null=True)),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduling.storedcluster",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["cluster", "at"], name="entry_by_time"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["cluster", "kind", "at"], name="entry_by_kind"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["cluster", "workload", "at"], name="entry_by_workload"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["cluster", "owner", "at"], name="entry_by_owner"),
        ),
        migrations.AddIndex(
            model_name="impact",
            index=models.Index(fields=["cluster", "workload", "at"], name="impact_by_workload"),
        ),
        migrations.AddIndex(
            model_name="impact",
            index=models.Index(fields=["cluster", "at"], name="impact_by_time"),
        ),
        migrations.AddIndex(
            model_name="nodechange",
            index=models.Index(fields=["cluster", "node", "at"], name="node_change_by_node"),
        ),
        migrations.AddIndex(
            model_name="nodechange",
            index=models.Index(fields=["cluster", "pool", "at"], name="node_change_by_pool"),
        ),
        migrations.AddIndex(
            model_name="spell",
            index=models.Index(fields=["cluster", "workload", "start"], name="spell_by_workload"),
        ),
        migrations.AddIndex(
            model_name="spell",
            index=models.Index(fields=["cluster", "start"], name="spell_by_start"),
        ),
        migrations.AddIndex(
            model_name="spell",
            index=models.Index(fields=["cluster", "end"], name="spell_by_end"),
        ),
        migrations.AddIndex(
            model_name="tolerationspan",
            index=models.Index(
                condition=models.Q(("end", None)), fields=["cluster", "workload"], name="toleration_open"
            ),
        ),
        migrations.AddIndex(
            model_name="tolerationspan",
            index=models.Index(fields=["cluster", "start"], name="toleration_by_start"),
        ),
        migrations.AddIndex(
            model_name="tolerationspan",
            index=models.Index(fields=["cluster", "end"], name="toleration_by_end"),
        ),
        migrations.RunPython(note_snapshots_to_read, migrations.RunPython.noop),
    ]
