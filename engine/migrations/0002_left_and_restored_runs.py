import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import engine.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("engine", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Requirement",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("flow_id", models.BigIntegerField()),
                ("work", models.TextField()),
                ("reasons", engine.models.fields.JSONTextField()),
                ("left_at", models.FloatField()),
                ("unmet_at", models.FloatField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="run",
            name="restored",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="requirement",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="runs",
                to="engine.requirement",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("requirement__isnull", False)),
                fields=["requirement", "id"],
                name="run_left",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("finished_at", None), ("restored", True)),
                fields=["id"],
                name="run_restored",
            ),
        ),
        # It describes the database itself, so it has no model, and is not copied or flushed with the data.
        migrations.RunSQL(
            [
                "CREATE TABLE engine_database_identity (identity text)",
                "INSERT INTO engine_database_identity VALUES (NULL)",
            ],
            "DROP TABLE engine_database_identity",
        ),
    ]
