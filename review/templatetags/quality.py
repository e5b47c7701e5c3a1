"""`{% load quality %}`: the words of the quality pages."""

from django import template

from review.web.quality.verdict import share, verdict

register = template.Library()
register.filter(share)
register.filter(verdict)
