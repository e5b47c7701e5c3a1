from typing import Any

from django.db import migrations


def join_default_queue(apps: Any, schema_editor: Any) -> None:
    """A reviewer in no queue used to work `default`, and now would get no tasks."""
    reviewers = apps.get_model("toolsnode_site", "User").objects.filter(role="reviewer", queues=None)
    members = apps.get_model("review", "Queue").members.through
    members.objects.bulk_create(
        members(queue_id="default", user_id=pk) for pk in reviewers.values_list("pk", flat=True)
    )


def free_tasks_of_inactive_users(apps: Any, schema_editor: Any) -> None:
    tasks = apps.get_model("review", "Task").objects.filter(status="open")
    tasks.filter(assignee__is_active=False).update(assignee=None)


class Migration(migrations.Migration):
    dependencies = [
        ("toolsnode_site", "0002_session_epoch_and_token_form_key"),
        ("review", "0002_default_queue"),
    ]
    operations = [
        migrations.RunPython(join_default_queue, migrations.RunPython.noop),
        migrations.RunPython(free_tasks_of_inactive_users, migrations.RunPython.noop),
    ]
