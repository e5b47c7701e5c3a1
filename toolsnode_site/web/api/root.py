"""The HTTP API: the engine's and the review app's routes, behind bearer tokens."""

from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.errors import AuthenticationError
from ninja.openapi.docs import Swagger
from ninja.security import HttpBearer

from engine.actors import Actor, ScopedToken
from toolsnode_site.accounts import tokens
from toolsnode_site.web.api import errors
from toolsnode_site.web.api.bodies import BodyParser, BodyRenderer
from toolsnode_site.web.api.parameters import refuse_unknown_parameters
from toolsnode_site.web.api.scoped_routes import require_open_route


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        """Raises `Forbidden` for a scoped token on a route that is closed to it."""

        def authenticate_again() -> Actor:
            """Checks the token again, for a request that has waited: it may have been revoked since."""
            if (user := tokens.authenticate(token.strip())) is None:
                raise AuthenticationError
            return user

        request.authenticate_again = authenticate_again  # type: ignore[attr-defined]
        actor = tokens.authenticate(token.strip())
        if isinstance(actor, ScopedToken):
            require_open_route(request)
        return actor


api = NinjaAPI(
    title="ToolsNode",
    version="1",
    description="Send `Authorization: Bearer TOKEN`. `toolsnode token create USER` prints a token.",
    urls_namespace="api",
    auth=Bearer(),
    parser=BodyParser(),
    renderer=BodyRenderer(),
    # Swagger's validator badge would send the page's address to an outside host.
    docs=Swagger(settings={"validatorUrl": None}),
)
errors.install(api)
api.add_decorator(refuse_unknown_parameters, mode="operation")
api.add_router("", "engine.web.api.router")
api.add_router("", "review.web.api.router")
api.add_router("", "review.web.quality.api.router")
api.add_router("", "review.web.learning.api.router")
