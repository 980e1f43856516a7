import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduling", "0002_uncertain_times_and_retired_clusters"),
    ]

    operations = [
        migrations.CreateModel(
            name="Lookahead",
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
                ("begun_at", models.DateTimeField(help_text="Of the last run, which may not have ended.")),
                ("begun_state", models.BigIntegerField()),
                ("forecast", models.BinaryField(null=True)),
                ("state", models.BigIntegerField(default=0, help_text="Of the snapshot that the forecast is from.")),
                ("taken_at", models.DateTimeField(help_text="Of that snapshot.", null=True)),
            ],
        ),
    ]
