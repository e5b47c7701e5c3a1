import json
from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from engine.actors import SYSTEM
from engine.core.errors import printable
from engine.events.posting import check_event_name
from engine.flows import versions
from engine.models import Flow
from toolsnode_site.accounts import tokens
from toolsnode_site.management.acting import active_user, named_user
from toolsnode_site.models import Token

LONGEST_DAYS = 36_500


class Command(BaseCommand):
    help = "Makes, lists and revokes API tokens."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(required=True, dest="action")
        create = actions.add_parser("create", help="print a new token")
        create.add_argument("name", help="the user")
        create.add_argument("--label", default="", help="what the token is for")
        create.add_argument("--days", type=int, help="days until it expires; never by default")
        create.add_argument(
            "--flow",
            action="append",
            default=[],
            help="limit it to starting this flow, and to the runs that it starts; repeatable",
        )
        create.add_argument(
            "--event", action="append", default=[], help="limit it to posting this event; repeatable"
        )
        actions.add_parser("list", help="describe tokens").add_argument("name", nargs="?", help="the user")
        revoke = actions.add_parser("revoke", help="end tokens at once")
        which = revoke.add_mutually_exclusive_group(required=True)
        which.add_argument("token", nargs="?", help="a token, or its prefix as `token list` shows it")
        which.add_argument("--user", dest="name", help="every token of this user")

    def handle(self, *args: Any, action: str, name: str, **options: Any) -> None:
        if action == "create":
            self._create(name, options["label"], options["days"], options["flow"], options["event"])
            return
        chosen = Token.objects.all() if name is None else named_user(name).tokens.all()
        if action == "list":
            for token in chosen.select_related("user").prefetch_related("flows").order_by("pk"):
                self._describe(token)
            return
        if name is None:
            chosen = tokens.matching(printable(options["token"]))
            if (count := chosen.count()) != 1:
                raise CommandError(f"{count or 'No'} tokens match that. `toolsnode token list` shows them.")
        self.stdout.write(json.dumps({"revoked": tokens.revoke(chosen, by=SYSTEM)}))

    def _create(self, name: str, label: str, days: int | None, flows: list[str], events: list[str]) -> None:
        if days is not None and not 1 <= days <= LONGEST_DAYS:
            raise CommandError(f"--days must be from 1 to {LONGEST_DAYS:,}.")
        expires_at = timezone.now() + timedelta(days=days) if days else None
        token = Token(user=active_user(name), label=printable(label), expires_at=expires_at)
        try:
            token.clean_fields(exclude=["prefix", "digest"])
        except ValidationError as error:
            raise CommandError(f"--label: {error.messages[0]}") from None
        for event in events:
            check_event_name(event, "--event")
        token.events = " ".join(sorted(set(events)))
        chosen = [Flow.objects.get(pk=versions.current_ids(printable(flow))[0]) for flow in flows]
        self.stdout.write(tokens.issue(token, by=SYSTEM, flows=chosen))

    def _describe(self, token: Token) -> None:
        line = {"prefix": token.prefix, "user": token.user.username, "valid": tokens.is_valid(token)}
        line |= {key: getattr(token, key) for key in ("label", "created_at", "expires_at", "revoked_at")}
        self.stdout.write(json.dumps(line | {"scope": tokens.scope_of(token)}, cls=DjangoJSONEncoder))
