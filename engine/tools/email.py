"""The `email` tool."""

from engine.core import blocking
from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.values import JsonObject
from engine.credentials import credential
from engine.net.mail import send_email
from engine.tools._attachments import TotalLimit, open_all
from engine.tools._schema import attachment_list, closed, credential_name, field, record


def _addresses(title: str, description: str) -> JsonObject:
    return field(["string", "array"], title, description, items={"type": "string"}, maxItems=100)


class Email(ToolsNode):
    name = "email"
    description = "Sends an email through the operator's mail server."
    effect = "once"
    restricted_inputs = ("to", "cc", "bcc", "reply_to", "attachments")
    config_schema = closed(
        server=credential_name("Server", "The credential that holds the mail server's URL.")
        | {"default": "smtp"},
        sender=field("string", "Sender", "The From address. By default, the operator's."),
    )
    input_schema = record(
        "to",
        "subject",
        "body",
        to=_addresses("To", "An address, or a list of them."),
        cc=_addresses("Cc", "Who gets a copy."),
        bcc=_addresses("Bcc", "Who gets a copy, unseen by the others."),
        reply_to=field("string", "Reply to", "Where answers should go."),
        subject=field("string", "Subject", "Line breaks become spaces.", maxLength=1000),
        body=field("string", "Body", "The message, as plain text."),
        attachments=attachment_list("Files to send with it."),
    )
    output_schema = record(
        message_id=field("string", "Message id", "The same for every attempt of the step."),
        accepted=field("array", "Accepted", "The recipients that the server took.", items={"type": "string"}),
        refused=field("array", "Refused", "The recipients that it did not.", items={"type": "string"}),
    )

    def check_available(self, config: JsonObject) -> None:
        credential(config.get("server", "smtp"))

    def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        if not (references := input_data.get("attachments")):
            return send_email(input_data, context.config, context.idempotency_key)
        limit = TotalLimit.of("TOOLSNODE_EMAIL_ATTACHMENT_BYTES")
        with blocking.enter(open_all(context, references, "attachments", limit)) as files:
            return send_email(input_data, context.config, context.idempotency_key, files)
