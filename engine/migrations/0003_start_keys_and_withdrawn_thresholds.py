import django.db.models.deletion
from django.db import migrations, models

import engine.models.thresholds


class Migration(migrations.Migration):
    dependencies = [
        ("engine", "0002_left_and_restored_runs"),
    ]

    operations = [
        migrations.CreateModel(
            name="StartedFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("bytes_digest", models.CharField(db_index=True, max_length=64)),
                ("rows_digest", models.CharField(db_index=True, max_length=32)),
                ("started_at", models.DateTimeField()),
                (
                    "flow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="engine.flow"
                    ),
                ),
                (
                    "upload",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="engine.upload",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="WithdrawnThreshold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("node", models.TextField()),
                ("threshold", models.FloatField()),
                ("any_threshold_through", models.BigIntegerField(default=0)),
                ("restored_from", models.BigIntegerField(null=True)),
                ("token", models.IntegerField(default=engine.models.thresholds.new_token)),
                (
                    "flow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="engine.flow"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="StartKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=255)),
                ("input_digest", models.CharField(max_length=32)),
                ("first_run", models.UUIDField()),
                (
                    "coerced_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.flowversion",
                    ),
                ),
                (
                    "flow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.flow",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("flow", "key"), name="start_key_unique")],
            },
        ),
    ]
