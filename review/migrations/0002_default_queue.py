from typing import Any

from django.db import migrations


def create_default_queue(apps: Any, schema_editor: Any) -> None:
    apps.get_model("review", "Queue").objects.get_or_create(name="default")


class Migration(migrations.Migration):
    dependencies = [("review", "0001_initial")]
    operations = [migrations.RunPython(create_default_queue, migrations.RunPython.noop)]
