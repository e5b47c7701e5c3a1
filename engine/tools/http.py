"""The `http` tool."""

from collections.abc import Iterator

from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.errors import ToolError
from engine.core.values import JsonObject, digest
from engine.credentials import bound_hosts, connection_address, credential, is_set
from engine.throttling.hosts import host_of
from engine.tools._lazy_import import preload
from engine.tools._schema import closed, connection_name, credential_name, field, record

_EFFECTS = {
    "GET": "none",
    "HEAD": "none",
    "PUT": "repeatable",
    "DELETE": "repeatable",
    "POST": "once",
    "PATCH": "once",
}
_TEXTS = {"type": "string"}
_SCALAR = ["string", "number", "boolean"]
_PARAMETERS = {"type": [*_SCALAR, "null", "array"], "items": {"type": _SCALAR}}
_TEXT_OR_OBJECT = {"if": {"type": "object"}, "else": {"type": "string"}}
"""With a list of types in its place, a reviewer's form would show a text as JSON."""
_FORM_FIELD = {
    "type": [*_SCALAR, "null", "array", "object"],
    "items": {"type": [*_SCALAR, "object"]},
}


class Http(ToolsNode):
    name = "http"
    description = "Makes an HTTP request, and returns the reply's status, headers and body."
    effect = "once"
    restricted_inputs = ("url", "path", "query", "headers")
    config_schema = closed(
        method=field("string", "Method", "It decides the effect.", enum=list(_EFFECTS), default="GET"),
        connection=connection_name(),
        url=field(
            "string", "Address", "A fixed address, or with a connection a path. It wins over the input's."
        ),
        headers=field("object", "Headers", "Fixed headers.", additionalProperties=_TEXTS),
        credential=credential_name("Credential", "The name of the credential to send."),
        auth=field(
            "string",
            "Authentication",
            "How to send the credential.",
            enum=["bearer", "basic", "header", "query"],
            default="bearer",
        ),
        auth_name=field(
            "string",
            "Parameter",
            "The header or query parameter that carries the credential.",
            pattern=r"^[A-Za-z0-9_.-]+$",
        ),
        idempotent=field(
            "boolean", "Idempotent", "Whether this POST or PATCH is safe to repeat.", default=False
        ),
        accept_status=field(
            "array",
            "Accepted statuses",
            "Statuses beyond 2xx that are no failure.",
            items={"type": "integer", "minimum": 300, "maximum": 599},
        ),
        follow_redirects=field("boolean", "Follow redirects", "Up to five are followed.", default=True),
        response=field(
            "string",
            "Reply format",
            "How to read the body. `auto` goes by its Content-Type.",
            enum=["auto", "json", "text", "base64", "attachment"],
            default="auto",
        ),
    )
    input_schema = record(
        url=field("string", "Address", "Where to send the request, unless the config says."),
        path=field(
            "array",
            "Path",
            "Parts to add to the address, each escaped.",
            items={"type": ["string", "integer"]},
        ),
        query=field("object", "Query", "Parameters to add to the address.", additionalProperties=_PARAMETERS),
        headers=field("object", "Headers", "Headers to send.", additionalProperties=_TEXTS),
        json=field(None, "JSON body", "A value to send as JSON."),
        form=field(
            "object",
            "Form body",
            "Fields and attachments to send as a form.",
            additionalProperties=_FORM_FIELD,
        ),
        body=field(None, "Body", "Text, or an attachment, to send as it is.") | _TEXT_OR_OBJECT,
    )
    output_schema = record(
        "status",
        status=field("integer", "Status", "The reply's status code."),
        body=field(None, "Body", "The reply: parsed if it is JSON, else text, or an attachment."),
        headers=field("object", "Headers", "The reply's headers, named in lower case."),
        url=field("string", "Address", "The address that answered, after any redirects."),
    )

    def effect_for(self, config: JsonObject) -> str:
        return "repeatable" if self.idempotent_for(config) else _effect_of_method(config)

    def idempotent_for(self, config: JsonObject) -> bool:
        return _effect_of_method(config) == "once" and bool(config.get("idempotent"))

    def restricted_inputs_for(self, config: JsonObject) -> list[str]:
        # Where the config has a `url`, the input's is never read.
        return [name for name in self.restricted_inputs if name != "url" or "url" not in config]

    def check_config(self, config: JsonObject) -> list[str]:
        return list(_faults(config))

    def check_available(self, config: JsonObject) -> None:
        if name := config.get("connection"):
            from engine.net.base_address import base_address

            base_address(name)
        if "credential" in config or "auth" in config:
            credential(name or config["credential"])

    def version_for(self, config: JsonObject) -> str:
        name = config.get("connection")
        return f"{self.version}:{digest(connection_address(name))}" if name else self.version

    def host_for(self, input_data: JsonObject, config: JsonObject) -> str | None:
        if name := config.get("connection"):
            return host_of(connection_address(name))
        return host_of(config.get("url") or input_data.get("url"))

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        await preload("_http_call")
        from engine.tools._http_call import call, call_idempotent

        if self.idempotent_for(context.config):
            return await call_idempotent(input_data, context)
        return await call(input_data, context, once=self.effect_for(context.config) == "once")


def _effect_of_method(config: JsonObject) -> str:
    return _EFFECTS.get(config.get("method", "GET"), "once")


def _faults(config: JsonObject) -> Iterator[str]:
    from engine.net.auth import needs_hosts
    from engine.net.base_address import check_path
    from engine.net.client import parse_url

    # A process that lacks the credential cannot know its hosts either, and leaves this to the worker.
    if (name := config.get("credential")) and "url" not in config and is_set(name) and not bound_hosts(name):
        yield needs_hosts(name)
    if "connection" in config and "credential" in config:
        yield "Give `connection` or `credential`, not both. A connection has the credential of its own name."
    if "auth" in config and "credential" not in config and "connection" not in config:
        yield "`auth` needs a `credential` or a `connection`."
    if (config.get("auth") in ("header", "query")) != ("auth_name" in config):
        yield "`auth_name` goes with `auth: header` or `auth: query`, and both need it."
    if "authorization" in map(str.lower, config.get("headers", ())):
        yield "A flow may not hold an Authorization header. Name a `credential` instead."
    if "{{" in config.get("url", ""):
        yield "`config` is not evaluated. Put an address with an expression in the node's `input`."
    elif "url" in config:
        try:
            check_path(config["url"]) if "connection" in config else parse_url(config["url"])
        except ToolError as error:
            yield str(error)
