from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduling", "0008_kept_assessments"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["cluster", "kind", "namespace", "at"], name="entry_by_namespace"),
        ),
        migrations.AddIndex(
            model_name="impact",
            index=models.Index(fields=["cluster", "kind", "at"], name="impact_by_kind"),
        ),
        migrations.AddIndex(
            model_name="spell",
            index=models.Index(fields=["cluster", "namespace", "start"], name="spell_by_namespace"),
        ),
    ]
