from django import template

from review.learning.reusing import is_revocable
from review.web.learning.panel import panel_of

register = template.Library()
register.simple_tag(panel_of)
register.filter(is_revocable)
