"""Moves each step's history out of its row, into a row for each replaced result."""

import json
from typing import Any

import django.db.models.deletion
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import engine.models.fields

_CONTENT = ("input", "output", "proposal", "error")
_SQLITE_COLUMNS = {
    "run_id": "char(32) NOT NULL",
    "name": "text NOT NULL",
    "status": "varchar(16) NOT NULL",
    "source": "varchar(16) NULL",
    "attempts": "integer NOT NULL",
    "started_at": "real NULL",
    "finished_at": "real NULL",
    "wake_at": "real NULL",
    "epoch": "integer NOT NULL",
    "notes": "text NULL",
    "error": "text NULL",
    "output": "text NULL",
    "input": "text NULL",
}


def split_histories(apps: Any, schema_editor: BaseDatabaseSchemaEditor) -> None:
    steps, results = (
        apps.get_model("engine", "Step").objects,
        apps.get_model("engine", "EarlierResult").objects,
    )
    for run_id, name in list(steps.filter(history__isnull=False).values_list("run_id", "name")):
        for entry in steps.filter(run_id=run_id, name=name).values_list("history", flat=True).get():
            values = {key: entry.pop(key, None) for key in _CONTENT}
            content = json.dumps(values, ensure_ascii=False, separators=(",", ":"))
            results.create(run_id=run_id, step=name, size=len(content), facts=entry, content=content)


def drop_history(apps: Any, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """SQLite has to copy the table anyway, and the copy gets the large values as its last columns.

    It reaches a column only by reading through all before it, so a step's times cost as much as its input.
    """
    if schema_editor.connection.vendor != "sqlite":
        schema_editor.execute("ALTER TABLE engine_step DROP COLUMN history")
        return
    columns = ", ".join(f'"{name}" {kind}' for name, kind in _SQLITE_COLUMNS.items())
    names = ", ".join(f'"{name}"' for name in _SQLITE_COLUMNS)
    schema_editor.execute(f'CREATE TABLE "new_step" ({columns}, PRIMARY KEY ("run_id", "name"))')
    schema_editor.execute(f"INSERT INTO new_step SELECT {names} FROM engine_step")
    schema_editor.execute("DROP TABLE engine_step")
    schema_editor.execute("ALTER TABLE new_step RENAME TO engine_step")


class Migration(migrations.Migration):
    dependencies = [("engine", "0005_cancelled_uploads")]

    operations = [
        migrations.CreateModel(
            name="EarlierResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="earlier_results",
                        to="engine.run",
                    ),
                ),
                ("step", models.TextField()),
                ("size", models.IntegerField()),
                ("facts", engine.models.fields.JSONTextField()),
                ("content", models.TextField()),
            ],
            options={
                "default_permissions": [],
                "indexes": [models.Index(fields=["run", "step", "id"], name="earlier_result_by_step")],
            },
        ),
        migrations.RunPython(split_histories),
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.RunPython(drop_history)],
            state_operations=[migrations.RemoveField(model_name="step", name="history")],
        ),
    ]
