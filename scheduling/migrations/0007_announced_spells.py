from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduling", "0006_processing"),
    ]

    operations = [
        migrations.AddField(
            model_name="notification",
            name="spells",
            field=models.JSONField(help_text="Where it tells of those: `change`, `workloads` and `since`.", null=True),
        ),
        migrations.AddIndex(
            model_name="spell",
            index=models.Index(
                condition=models.Q(("end_announced", False), ("start_announced", True)),
                fields=["cluster", "end"],
                name="spell_announced",
            ),
        ),
    ]
