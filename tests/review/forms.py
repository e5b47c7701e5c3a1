"""Draws an editor with the real templates, and reads the page as a browser would."""

from html.parser import HTMLParser
from types import SimpleNamespace

from django.template.loader import render_to_string

from review.web.forms.controls import draw


class Form(HTMLParser):
    def __init__(self, editor):
        super().__init__()
        self.posted, self._textarea = {}, None
        self.html = render_to_string(
            "review/form/_editor.html", {"task": SimpleNamespace(pk=1), "form": draw(editor)}
        )
        self.feed(self.html.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd"))
        self.posted = {name: text.replace("\n", "\r\n") for name, text in self.posted.items()}

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        if tag == "textarea":
            self._textarea = found["name"]
        elif tag == "select":
            self._select = found["name"]
        elif tag == "option" and "selected" in found:
            self.posted[self._select] = found["value"]
        elif "name" in found and (found["type"] not in ("radio", "checkbox") or "checked" in found):
            self.posted[found["name"]] = found["value"].replace("\n", "")

    def handle_data(self, data):
        if self._textarea:
            self.posted[self._textarea], self._textarea = data.removeprefix("\n"), None
