import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduling", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="consequence",
            name="after",
            field=models.DateTimeField(
                help_text="Where it was not watched: it happened between this and `at`.", null=True
            ),
        ),
        migrations.AddField(
            model_name="notification",
            name="first_consequence",
            field=models.BigIntegerField(default=0, help_text="Those with a lower id are in earlier messages."),
        ),
        migrations.AddField(
            model_name="report",
            name="versions",
            field=models.JSONField(help_text="In the newest dump, for telling an older one from it.", null=True),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="imported_at",
            field=models.DateTimeField(help_text="Of a dump, which may have been made long before.", null=True),
        ),
        migrations.AlterField(
            model_name="notification",
            name="action",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="scheduling.action"
            ),
        ),
        migrations.AlterField(
            model_name="storedcluster",
            name="source",
            field=models.CharField(
                choices=[("live", "Live"), ("files", "Files"), ("demo", "Demo"), ("retired", "Retired")], max_length=8
            ),
        ),
    ]
