"""`--as USER`, for commands that otherwise act with full rights."""

from argparse import ArgumentParser

from engine.actors import SYSTEM, Actor
from engine.core.errors import Forbidden, NotFound, printable, unknown
from toolsnode_site.models import User


def add_as_option(parser: ArgumentParser) -> None:
    parser.add_argument("--as", dest="actor", metavar="USER", help="act with this user's rights and name")


def acting_user(name: str | None) -> Actor:
    return SYSTEM if name is None else active_user(name)


def named_user(name: str) -> User:
    name = User.normalize_username(printable(name))
    user = User.objects.filter(username=name).first()
    if user is None:
        raise NotFound(unknown("user", name, User.objects.values_list("username", flat=True)))
    return user


def active_user(name: str) -> User:
    user = named_user(name)
    if not user.is_active:
        raise Forbidden(f"The user '{user}' is not active.")
    return user
