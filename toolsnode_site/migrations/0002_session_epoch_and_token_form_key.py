from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("toolsnode_site", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="token",
            name="form_key",
            field=models.UUIDField(editable=False, null=True, unique=True),
        ),
        migrations.AddField(
            model_name="user",
            name="session_epoch",
            field=models.PositiveIntegerField(db_default=0, default=0, editable=False),
        ),
    ]
