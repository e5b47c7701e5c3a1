"""What the operator lets the built-in tools reach. Credentials are never settings: see engine.credentials."""

from toolsnode_site.settings import environment

TOOLSNODE_HTTP_ALLOW = environment.text_list("TOOLSNODE_HTTP_ALLOW")
TOOLSNODE_HTTP_MAX_BYTES = environment.integer("TOOLSNODE_HTTP_MAX_BYTES", default=2 * 1024 * 1024)
TOOLSNODE_HOST_CALLS = environment.integer("TOOLSNODE_HOST_CALLS", default=200)
TOOLSNODE_CALL_ATTACHMENTS = environment.integer("TOOLSNODE_CALL_ATTACHMENTS", default=100)

TOOLSNODE_LLM_URL = environment.text("TOOLSNODE_LLM_URL")
TOOLSNODE_LLM_MODEL = environment.text("TOOLSNODE_LLM_MODEL")
TOOLSNODE_LLM_CREDENTIAL = environment.text("TOOLSNODE_LLM_CREDENTIAL")
TOOLSNODE_LLM_ATTACHMENT_BYTES = environment.integer(
    "TOOLSNODE_LLM_ATTACHMENT_BYTES", default=20 * 1024 * 1024
)

TOOLSNODE_MCP_SERVERS = environment.json_object("TOOLSNODE_MCP_SERVERS")

TOOLSNODE_SQL_MAX_ROWS = environment.integer("TOOLSNODE_SQL_MAX_ROWS", default=10_000)

TOOLSNODE_COMMANDS = environment.json_object("TOOLSNODE_COMMANDS")
TOOLSNODE_COMMAND_MAX_BYTES = environment.integer("TOOLSNODE_COMMAND_MAX_BYTES", default=1024 * 1024)

TOOLSNODE_EMAIL_FROM = environment.text("TOOLSNODE_EMAIL_FROM")
TOOLSNODE_EMAIL_DOMAINS = [entry.lower() for entry in environment.text_list("TOOLSNODE_EMAIL_DOMAINS")]
TOOLSNODE_EMAIL_ATTACHMENT_BYTES = environment.integer(
    "TOOLSNODE_EMAIL_ATTACHMENT_BYTES", default=16 * 1024 * 1024
)
