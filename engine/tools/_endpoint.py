"""Where an `llm` node sends its requests."""

from django.conf import settings

from engine.core.values import JsonObject
from engine.net.failures import misconfigured


def endpoint_of(config: JsonObject) -> tuple[str, str]:
    """The base URL, and the name of its credential, if any. Only the operator's URL gets the default one."""
    if not (base := config.get("base_url", settings.TOOLSNODE_LLM_URL)):
        raise misconfigured(
            "There is no endpoint. Give `base_url`, or have the operator set TOOLSNODE_LLM_URL."
        )
    default = "" if "base_url" in config else settings.TOOLSNODE_LLM_CREDENTIAL
    return base, config.get("credential") or default
