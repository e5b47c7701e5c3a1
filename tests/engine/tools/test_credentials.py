import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from engine import ToolError
from engine.core.secrets import redact
from engine.credentials import conceal_all, credential
from engine.tools._failures import excerpt

SECRET = 'k3y/with "odd"+signs&é'


def test_a_missing_credential_names_its_variable():
    with pytest.raises(ToolError, match="TOOLSNODE_CREDENTIAL_CRM"):
        credential("crm")


@pytest.mark.parametrize("form", [str, quote, quote_plus, html.escape, lambda text: json.dumps(text)[1:-1]])
def test_each_form_of_a_credential_is_masked(monkeypatch, form):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_API", SECRET)
    conceal_all()
    assert redact({"said": [f"bad key {form(SECRET)}!"]}) == {"said": ["bad key [redacted]!"]}


@pytest.mark.parametrize("before", ["", "a", "ab", "Bearer "])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_credential_is_masked_anywhere_within_base64(monkeypatch, before, encode):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_API", SECRET)
    conceal_all()
    assert "[redacted]" in redact(encode(f"{before}{SECRET} after".encode()).decode())


@pytest.mark.parametrize(
    "value",
    [
        "postgresql://shop:p%40ssword@db.test/shop",
        "postgresql://db.test/shop?password=p%40ssword&a=1",
        "shop:p@ssword",
    ],
)
def test_the_password_within_a_credential_is_masked_alone(monkeypatch, value):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SHOP", value)
    conceal_all()
    assert redact("shop may not use p@ssword") == "shop may not use [redacted]"


def test_shortening_a_message_leaves_no_half_of_a_credential(monkeypatch):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_API", SECRET)
    assert "k3y" not in excerpt("x" * 495 + credential("api"))
