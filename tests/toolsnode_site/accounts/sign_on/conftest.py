import threading

import pytest

from tests.toolsnode_site.accounts.sign_on.providers import GROUPS, StandIn, environment


@pytest.fixture
def provider(db, settings, monkeypatch):
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, value in environment(server.url, "https://flows.example.com").items():
            monkeypatch.setenv(name, value)
            setattr(settings, name, value)
        settings.TOOLSNODE_OIDC_GROUPS = GROUPS
        yield server
        server.open.set()
        server.shutdown()


@pytest.fixture
def sign_on(provider, client):
    """Goes to the provider and back, and returns the site's last response."""

    def sign_on(client=client, next="", **claims):
        location = client.get("/login/sso/", {"next": next})["Location"]
        return client.get("/login/sso/callback/", provider.authorize(location, **claims))

    return sign_on
