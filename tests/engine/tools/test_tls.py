import ssl

import certifi
import pytest
import trustme

from engine.net import client, smtp
from engine.tools.http import Http

CONTEXTS = [client.tls_context, smtp._tls_context]


@pytest.fixture(autouse=True)
def authority(monkeypatch, tmp_path, settings):
    settings.TOOLSNODE_HTTP_ALLOW = ["127.0.0.1"]
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "private.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "private.pem"))
    for each in CONTEXTS:
        each.cache_clear()
    yield authority
    for each in CONTEXTS:
        each.cache_clear()


async def test_a_private_authority_is_trusted_beside_the_public_ones(call, serve, authority):
    public = ssl.create_default_context(cafile=certifi.where()).get_ca_certs(binary_form=True)
    private = ssl.PEM_cert_to_DER_cert(authority.cert_pem.bytes().decode())
    for context in CONTEXTS:  # The first serves `http`, `llm`, `mcp` and webhooks; the second, all mail.
        assert {private, *public} <= set(context().get_ca_certs(binary_form=True))
    authority.issue_cert("127.0.0.1").configure_cert(theirs := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    assert (await call(Http(), url=f"https://127.0.0.1:{serve(tls=theirs).port}"))["status"] == 200


async def test_a_file_that_is_missing_is_named(failure, serve, tmp_path):
    (tmp_path / "private.pem").unlink()
    assert "SSL_CERT_FILE" in str(await failure(Http(), url=f"https://127.0.0.1:{serve().port}"))
