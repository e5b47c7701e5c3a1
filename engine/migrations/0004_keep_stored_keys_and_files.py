"""Copies the keys out of the runs, and records the files that have been started.

The digests repeat those of `engine.transitions.idempotency_keys` and `engine.uploads.repeats`.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, islice
from typing import Any
from uuid import UUID

from django.db import migrations, models
from django.db.models.functions import Cast

INPUT_TEXT = Cast("input", models.TextField())


def digest(text: str, parse_float: Callable[[str], float] = float) -> str:
    with suppress(ValueError):  # A corrupt run must not stop the upgrade. Its key stays used.
        text = json.dumps(json.loads(text, parse_float=parse_float), sort_keys=True, separators=(",", ":"))
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value


def without_defaults(text: str, definition: dict[str, Any]) -> str:
    fields = (definition.get("input_schema") or {}).get("properties", {}).items()
    defaults = [
        (key, each["default"]) for key, each in fields if isinstance(each, dict) and "default" in each
    ]
    with suppress(ValueError):
        text = json.dumps(dict(item for item in json.loads(text).items() if item not in defaults))
    return text


def copy_keys(apps: Any, editor: Any) -> None:
    StartKey = apps.get_model("engine", "StartKey")
    runs = apps.get_model("engine", "Run").objects.filter(idempotency_key__isnull=False)
    rows = runs.values_list("id", "flow", "version", "idempotency_key", INPUT_TEXT).iterator(100)
    keys = (
        StartKey(
            first_run=id, flow_id=flow, coerced_by_id=version, key=key, input_digest=digest(text, number)
        )
        for id, flow, version, key, text in rows
    )
    while batch := list(islice(keys, 1000)):
        StartKey.objects.bulk_create(batch)


def record_files(apps: Any, editor: Any) -> None:
    Run, StartedFile = apps.get_model("engine", "Run"), apps.get_model("engine", "StartedFile")
    Block = apps.get_model("engine", "UploadBlock")
    uploads = apps.get_model("engine", "Upload").objects.exclude(stage="checking")
    for upload in uploads.order_by("created_at").iterator(100):
        runs = Run.objects.none()
        if upload.first_run:
            runs = Run.objects.filter(
                id__gte=upload.first_run, id__lt=UUID(int=upload.first_run.int + upload.started_rows)
            )
        blocks = Block.objects.filter(upload=upload.pk, inputs__isnull=False).values_list("inputs", flat=True)
        texts = chain(
            runs.values_list(INPUT_TEXT, flat=True).iterator(100), chain.from_iterable(blocks.iterator(1))
        )
        digests = (digest(without_defaults(text, upload.version.definition)) for text in texts)
        rows_digest = f"{sum(int(each, 16) for each in digests) % 2**128:032x}"
        upload.report["rows_digest"] = rows_digest
        upload.save(update_fields=["report"])
        if upload.first_run:
            StartedFile.objects.create(
                flow_id=upload.flow_id,
                upload=upload,
                name=upload.name,
                rows_digest=rows_digest,
                started_at=upload.created_at,
            )


class Migration(migrations.Migration):
    dependencies = [("engine", "0003_start_keys_and_withdrawn_thresholds")]

    operations = [
        migrations.RunPython(copy_keys),
        migrations.RunPython(record_files),
        migrations.RemoveConstraint(model_name="run", name="run_key_unique"),
        migrations.RemoveField(model_name="run", name="idempotency_key"),
    ]
