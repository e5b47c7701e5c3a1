from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("review", "0003_withdrawn_certificates"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="queue",
            name="members",
            field=models.ManyToManyField(
                blank=True,
                help_text="Reviewers who work this queue. One who is in no queue gets no tasks.",
                related_name="queues",
                to=settings.AUTH_USER_MODEL,
                verbose_name="members",
            ),
        ),
    ]
