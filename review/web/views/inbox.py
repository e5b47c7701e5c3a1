from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from engine.core.errors import InvalidInput, NotFound
from engine.web.views.guard import page
from review.tasks.filters import Filters
from review.tasks.words import REASONS
from review.web.inbox import flow_names, read_inbox

_HOUR, _DAY = 3600, 86_400


@require_safe
@page
def inbox(request: HttpRequest) -> HttpResponse:
    sent = request.GET
    try:
        filters = Filters.of(sent)
        found = read_inbox(
            request.user, queue=sent.get("queue", ""), cursor=sent.get("cursor", ""), filters=filters
        )
    except InvalidInput as error:
        raise NotFound(str(error)) from None
    menus = []
    for name, label, options in _menus(flow_names(request.user)):
        # A link may carry any value, and the menu must then show it.
        if (chosen := sent.get(name, "")) not in options:
            options[chosen] = chosen
        menus.append((name, label, chosen, options.items()))
    return render(request, "review/inbox.html", {"inbox": found, "menus": menus})


def _menus(flows: list[str]) -> list[tuple[str, str, dict[str, str]]]:
    under = {f"0.{tenths}": _("Under %(share)s") % {"share": f"{tenths}0%"} for tenths in range(3, 10)}
    least = {f"0.{tenths}": _("%(share)s or more") % {"share": f"{tenths}0%"} for tenths in range(3, 10)}
    ages = {
        600: _("Over 10 minutes"),
        _HOUR: _("Over an hour"),
        _DAY: _("Over a day"),
        7 * _DAY: _("Over a week"),
    }
    only = {"mine": _("Assigned to me"), "overdue": _("Overdue"), "disputed": _("Disagreements")}
    menus: list[tuple[str, str, dict[str, str]]] = [
        ("flow", _("Flow"), {name: name for name in flows}),
        ("reason", _("Reason"), {reason: _(wording.name) for reason, wording in REASONS.items()}),
        ("min_confidence", _("Min. confidence"), least),
        ("max_confidence", _("Max. confidence"), under),
        ("min_age", _("Age"), {str(seconds): words for seconds, words in ages.items()}),
        ("only", _("State"), only),
    ]
    return [(name, label, {"": _("Any"), **options}) for name, label, options in menus]
