"""Only `SYSTEM` has every right: no function lets its caller leave the actor out."""

import ast
from pathlib import Path

import pytest
from django.contrib.auth.models import AnonymousUser

from engine import access
from engine.actors import SYSTEM, user_of
from engine.core.errors import Forbidden


def test_the_system_has_every_right_and_is_stored_as_no_user():
    assert access.is_operator(SYSTEM)
    assert user_of(SYSTEM) is None


def test_nobody_has_no_rights():
    with pytest.raises(Forbidden):
        access.require(AnonymousUser(), access.OPERATE_RUNS)
    with pytest.raises(AttributeError):
        access.require(None, access.OPERATE_RUNS)


def test_no_actor_has_a_default():
    root = Path(access.__file__).parents[1]
    defaults = []
    for path in (
        each for app in ("engine", "review", "toolsnode_site") for each in (root / app).rglob("*.py")
    ):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.arguments):
                positional = zip(reversed(node.args), reversed(node.defaults), strict=False)
                for argument, default in (*positional, *zip(node.kwonlyargs, node.kw_defaults, strict=True)):
                    if default and argument.annotation and "Actor" in ast.unparse(argument.annotation):
                        defaults.append(f"{path}:{argument.lineno}")
    assert defaults == []
