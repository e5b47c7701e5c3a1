import email
import email.policy
import ssl
from uuid import uuid4

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from engine import OutcomeUnknown, ToolError
from engine.models import Lane, Message
from engine.net import smtp
from engine.outbox.transport import deliver
from engine.tools.email import Email
from review.notices.models import Channel
from tests.support.processes import free_port

EMAIL = Email()
NOTE = {"to": "to@example.com", "subject": "Hello", "body": "Text"}


class Mailbox:
    def __init__(self):
        self.envelopes, self.answer, self.greylisted = [], "250 OK", set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("unknown@"):
            return "550 No such user"
        if address.startswith("new@") and address not in self.greylisted:
            self.greylisted.add(address)
            return "450 Greylisted"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        if self.answer is None:
            server.transport.abort()
        return self.answer or "250 OK"


@pytest.fixture
def mail_server(monkeypatch, settings):
    started = []

    def start(prefix="smtp://", **options):
        started.append(
            server := Controller(
                Mailbox(), hostname="127.0.0.1", port=free_port(), server_hostname="mail.test", **options
            )
        )
        server.start()
        monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SMTP", f"{prefix}127.0.0.1:{server.port}")
        return server.handler

    settings.TOOLSNODE_EMAIL_FROM = "ToolsNode <flows@example.com>"
    monkeypatch.setattr("socket.getfqdn", lambda: "client.test")
    yield start
    for server in started:
        server.stop()


async def test_a_message_arrives_and_refused_recipients_are_named(call, mail_server):
    mailbox = mail_server()
    input = {
        "to": "Zoë <to@example.com>",
        "cc": "unknown@example.com",
        "bcc": "bcc@example.com",
        "subject": "Grüße",
        "body": "é\n.\nend",
    }
    output = await call(EMAIL, input)
    assert (output["accepted"], output["refused"]) == (
        ["to@example.com", "bcc@example.com"],
        ["unknown@example.com"],
    )
    message = email.message_from_bytes(mailbox.envelopes[0].content, policy=email.policy.default)
    assert (message["Subject"], message["Message-ID"], message["Bcc"]) == (
        "Grüße",
        output["message_id"],
        None,
    )
    assert message.get_content().splitlines() == ["é", ".", "end"]


@pytest.mark.parametrize(
    "subject", ["Hi\r\nX-Added: 1", "=?utf-8?q?Hi=0D=0AX-Added:_1?=", "=\0?utf-8?q?Hi=0D=0AX-Added:_1?="]
)
async def test_a_subject_cannot_add_a_header(call, mail_server, subject):
    mailbox = mail_server()
    await call(EMAIL, NOTE | {"subject": subject})
    assert "X-Added" not in email.message_from_bytes(mailbox.envelopes[0].content)


@pytest.mark.parametrize(
    "to", ["a@example.com, b@example.com", "a@example.com\nBcc: b@example.com", "a", "a@", "<", []]
)
async def test_a_bad_recipient_is_refused_unsent(failure, mail_server, to):
    mailbox = mail_server()
    assert (await failure(EMAIL, NOTE | {"to": to})).retryable is False
    assert mailbox.envelopes == []


async def test_the_operator_can_limit_the_domains(failure, mail_server, settings):
    mail_server()
    settings.TOOLSNODE_EMAIL_DOMAINS = ["example.com"]
    assert "EMAIL_DOMAINS" in str(await failure(EMAIL, NOTE | {"cc": "a@example.org"}))


@pytest.mark.parametrize(("answer", "retryable"), [("451 Later", True), ("554 Never", False), (None, None)])
async def test_only_a_message_that_was_not_taken_is_retryable(failure, mail_server, answer, retryable):
    mail_server().answer = answer
    error = await failure(EMAIL, NOTE)
    assert (error.retryable, isinstance(error, OutcomeUnknown)) == (retryable, answer is None)


async def test_a_server_that_is_down_is_retryable(failure, monkeypatch, dead_port):
    monkeypatch.setenv("TOOLSNODE_CREDENTIAL_SMTP", f"smtp://127.0.0.1:{dead_port}")
    assert (await failure(EMAIL, NOTE, sender="flows@example.com")).retryable is True


@pytest.mark.filterwarnings("ignore:Session.login_data")
async def test_it_signs_in_over_tls(call, mail_server, monkeypatch):
    authority, ours, theirs = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    authority.configure_trust(ours)
    authority.issue_cert("127.0.0.1").configure_cert(theirs)
    monkeypatch.setattr(smtp, "_tls_context", lambda: ours)
    mailbox = mail_server(
        "smtp+tls://flows:p%40ss@",
        tls_context=theirs,
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=tuple(given[-1]) == (b"flows", b"p@ss")),
    )
    await call(EMAIL, NOTE)
    assert len(mailbox.envelopes) == 1


async def test_a_refused_customer_is_no_success_and_nobody_gets_a_copy(failure, mail_server):
    mailbox = mail_server()
    error = await failure(
        EMAIL, NOTE | {"to": ["to@example.com", "unknown@example.com"], "bcc": "b@example.com"}
    )
    assert (error.retryable, mailbox.envelopes) == (False, [])
    assert "unknown@example.com, the mail server answered 550" in str(error)


@pytest.mark.parametrize(("new", "known"), [("to", "bcc"), ("bcc", "to")])
async def test_after_greylisting_everyone_gets_it_once(call, failure, mail_server, new, known):
    mailbox, note = mail_server(), NOTE | {new: "new@example.com", known: "known@example.com"}
    assert (await failure(EMAIL, note)).retryable is True
    await call(EMAIL, note)
    assert [sorted(each.rcpt_tos) for each in mailbox.envelopes] == [["known@example.com", "new@example.com"]]


def test_a_notice_is_sent_again_only_to_the_deferred(db, mail_server):
    mailbox = mail_server()
    to = Channel(address="to@example.com, new@example.com, unknown@example.com")
    lane = Lane.objects.create(name="review.Channel:1")
    Message.objects.create(key=uuid4(), lane=lane, body={"subject": "Hello", "body": "Text"})
    with pytest.raises(ToolError, match="deferred new@"):
        deliver(to, Message.objects.get())
    assert deliver(to, Message.objects.get()) == "The mail server refused unknown@example.com."
    assert [each.rcpt_tos for each in mailbox.envelopes] == [["to@example.com"], ["new@example.com"]]


async def test_addresses_are_taken_as_people_write_them(call, mail_server, settings):
    mailbox, settings.TOOLSNODE_EMAIL_DOMAINS = mail_server(), ["straße.example"]
    await call(EMAIL, NOTE | {"to": "a@Straße.example"}, sender="Acme Inc. <a@b.example>")
    assert mailbox.envelopes[0].rcpt_tos == ["a@xn--strae-oqa.example"]
    assert b'From: "Acme Inc." <a@b.example>' in mailbox.envelopes[0].content


@pytest.mark.parametrize(
    ("password", "words"), [("pa/ss", "%2F"), ("0/ss", "%2F"), ("pa#ss", "%23"), ("p%C3%A4ss", "ASCII")]
)
async def test_a_password_that_breaks_its_url_is_explained(failure, mail_server, password, words):
    mail_server(f"smtp://localhost:{password}@")
    error = await failure(EMAIL, NOTE)
    assert (words in str(error), password in str(error), error.kind) == (True, False, "configuration")


@pytest.mark.parametrize("name", ['Zoë\'s "bill"; x=1.csv', "=?utf-8?q?a=0ABcc:_b@example.com?=", "長" * 200])
async def test_attachments_arrive_unchanged_whatever_their_name(call, files, mail_server, name):
    mailbox, contents = mail_server(), ["a,é\r\n.\nb\n".encode(), b"%PDF-1.4\n\0\xff"]
    attached = [await files.attach(each, name) for each in contents]
    await call(EMAIL, NOTE | {"attachments": attached})
    message = email.message_from_bytes(mailbox.envelopes[0].content, policy=email.policy.default)
    parts = list(message.iter_attachments())
    assert [each.get_payload(decode=True) for each in parts] == contents
    assert [each.get_content_type() for each in parts] == ["text/plain", "application/pdf"]
    assert [each.get_filename() for each in parts] == [name.replace("=?", "= ?")] * 2
    assert message.get_body().get_content().strip() == "Text"


async def test_nothing_is_sent_if_an_attachment_is_missing_or_they_are_too_large(
    failure, files, mail_server, settings
):
    mailbox, settings.TOOLSNODE_EMAIL_ATTACHMENT_BYTES = mail_server(), 5
    small = await files.attach(b"abc", "a.txt")
    missing = await failure(EMAIL, NOTE | {"attachments": [small | {"attachment": str(uuid4())}]})
    large = await failure(EMAIL, NOTE | {"attachments": [small, small | {"size": 0}]})
    assert "input.attachments: This run holds no attachment" in str(missing)
    assert "6 bytes, over the limit of 5 (TOOLSNODE_EMAIL_ATTACHMENT_BYTES)" in str(large)
    assert mailbox.envelopes == []
