from engine.models import RunAttachment

RUN_READERS = {"admin", "operator", "viewer"}
QUEUE_READERS = RUN_READERS | {"reviewer"}


def asks(**review):
    return {"tool": "echo", "review": {"below": 0.5, **review}}


def held(run):
    """The names of the attachments that a run holds."""
    links = RunAttachment.objects.filter(run=run["id"] if isinstance(run, dict) else run)
    return sorted(links.values_list("attachment__name", flat=True))


def lie(reference):
    return reference | {"name": "harmless.png", "type": "image/png", "size": 1}
