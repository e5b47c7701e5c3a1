"""Activates the browser's time zone, for the times that the server formats or parses, as in the admin."""

import zoneinfo
from functools import cache

from django.http import HttpRequest
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

_COOKIE = "toolsnode_zone"  # Set by static/js/zone.js.
_zones = cache(zoneinfo.available_timezones)


class BrowserTimezone(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        name = request.COOKIES.get(_COOKIE)
        if name and name in _zones():
            timezone.activate(name)
        else:
            timezone.deactivate()
