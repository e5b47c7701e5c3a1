"""Where an `llm` node sends its requests."""

from django.conf import settings

from engine.core.values import JsonObject
from engine.credentials import connection_address, is_set
from engine.net.failures import misconfigured


def endpoint_of(config: JsonObject) -> tuple[str, str]:
    """The base URL, and the name of its credential, if any. Only the default URL gets the default one."""
    if name := config.get("connection"):
        from engine.net.base_address import base_address  # It imports httpx, which is slow to load.

        return str(base_address(name).url), name if is_set(name) or "auth_header" in config else ""
    if not (base := config.get("base_url", settings.TOOLSNODE_LLM_URL)):
        raise misconfigured(
            "There is no endpoint. Give `base_url`, or have the operator set TOOLSNODE_LLM_URL."
        )
    default = "" if "base_url" in config else settings.TOOLSNODE_LLM_CREDENTIAL
    return base, config.get("credential") or default


def operator_settings(config: JsonObject) -> list[str]:
    """The address and the default model that the operator has set, on which a node's answers depend."""
    name = config.get("connection")
    return [connection_address(name) if name else settings.TOOLSNODE_LLM_URL, settings.TOOLSNODE_LLM_MODEL]
