"""The admin's forms, as a browser sends them."""

from html.parser import HTMLParser


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self._select = {}, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "select":
            self._select = attrs.get("name")
        elif tag == "option" and "selected" in attrs:
            self.values.setdefault(self._select, []).append(attrs["value"])
        elif tag == "input" and "name" in attrs and attrs.get("type") != "submit":
            if attrs.get("type") not in ("checkbox", "radio"):
                self.values[attrs["name"]] = attrs.get("value", "")
            elif "checked" in attrs:
                self.values.setdefault(attrs["name"], []).append(attrs.get("value", "on"))


def open_form(client, path):
    """What saving the page unchanged would send, less its text areas. An empty list unticks a box."""
    fields = _Fields()
    fields.feed(client.get(path).text)
    return fields.values


def save_form(client, path, changes):
    return client.post(path, data=open_form(client, path) | changes)
