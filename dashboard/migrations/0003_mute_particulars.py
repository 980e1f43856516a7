from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboard", "0002_access"),
    ]

    operations = [
        migrations.AddField(
            model_name="mute",
            name="particulars",
            field=models.JSONField(
                help_text="Of the incident that was muted. Null until an upgrade sets it.", null=True
            ),
        ),
    ]
