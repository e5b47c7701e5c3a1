from django import template

from review.learning.panel import panel_of
from review.learning.reusing import is_revocable

register = template.Library()
register.simple_tag(panel_of)
register.filter(is_revocable)
