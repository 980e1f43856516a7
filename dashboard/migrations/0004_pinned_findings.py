from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0003_mute_particulars")]

    operations = [
        migrations.AddField(
            model_name="pinneddiagnosis",
            name="findings",
            field=models.BinaryField(help_text="Of its workload. Null where they were not kept.", null=True),
        ),
    ]
