from typing import Any

from django.db import migrations, models


def withdraw_thresholds(apps: Any, editor: Any) -> None:
    """A certificate that was withdrawn before the upgrade stops its threshold from now on."""
    certificates = apps.get_model("review", "Certificate").objects
    for each in certificates.filter(withdrawn_at__isnull=False):
        apps.get_model("engine", "WithdrawnThreshold").objects.create(
            flow_id=each.flow_id, node=each.node, threshold=each.threshold
        )


class Migration(migrations.Migration):
    dependencies = [
        ("engine", "0003_start_keys_and_withdrawn_thresholds"),
        ("review", "0002_default_queue"),
    ]

    operations = [
        migrations.AlterField(
            model_name="task",
            name="reason",
            field=models.CharField(
                choices=[
                    ("low_confidence", "low confidence"),
                    ("rule", "rule"),
                    ("error", "error"),
                    ("requested", "requested"),
                    ("approval", "approval"),
                    ("unknown_outcome", "unknown outcome"),
                    ("audit", "audit"),
                    ("withdrawn", "withdrawn"),
                    ("check", "check"),
                ],
                max_length=16,
            ),
        ),
        migrations.RunPython(withdraw_thresholds),
    ]
