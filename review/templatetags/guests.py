from typing import Any

from django import template

from engine.models import Message
from review.guests.links import ending_of
from review.guests.models import GuestLink
from review.models import Task

register = template.Library()


@register.inclusion_tag("guests/_link_state.html")
def guest_link_state(task: Task) -> dict[str, Any]:
    """For operators: whether the guest of this open task has a link that works."""
    if not (link := GuestLink.objects.filter(task=task).first()):
        return {"task": task, "ending": "closed"}
    link.task = task
    email = Message.objects.filter(id=link.message_id).first()
    return {"task": task, "link": link, "ending": ending_of(link), "email": email}
