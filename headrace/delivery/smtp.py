"""Sends one message to an SMTP server, over verified TLS unless the URL says ?tls=off."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from typing import NamedTuple
from urllib.parse import unquote

from loaders.errors import HeadraceError, format_error, translate_errors
from loaders.urls import parse_url

TIMEOUT_SECONDS = 30
# RFC 5321, 4.5.3.2.6. A client that stops waiting sooner sends an accepted message again.
MESSAGE_TIMEOUT_SECONDS = 600
LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}


class Outcome(NamedTuple):
    """The recipients, by the server's reply."""

    accepted: list[str]
    deferred: list[str]
    refused: list[str]
    replies: str


def send_message(url: str, message: EmailMessage, recipients: list[str]) -> Outcome:
    with translate_errors(url):
        parts = parse_url(url)
        host, port = parts.hostname, parts.port
    if not host or parts.scheme not in {"smtp", "smtps"}:
        raise HeadraceError(
            "HEADRACE_SMTP_URL must be smtp://USER:PASSWORD@HOST:PORT or smtps://..."
        )
    tls = ssl.create_default_context()
    with translate_errors(url):
        if parts.scheme == "smtps":
            server = smtplib.SMTP_SSL(host, port or 465, timeout=TIMEOUT_SECONDS, context=tls)
        else:
            server = smtplib.SMTP(host, port or 587, timeout=TIMEOUT_SECONDS)
        with closing(server):
            server.ehlo()
            if parts.scheme == "smtp" and parts.query != "tls=off":
                if server.has_extn("starttls"):
                    server.starttls(context=tls)
                elif parts.username or host not in LOOPBACK_HOSTS:
                    raise HeadraceError(
                        f"{host} offers no TLS. To send in the clear, end the URL with ?tls=off."
                    )
            if parts.username:
                server.login(unquote(parts.username), unquote(parts.password or ""))
            assert server.sock
            server.sock.settimeout(MESSAGE_TIMEOUT_SECONDS)
            try:
                errors = server.send_message(message, to_addrs=recipients)
                accepted = [address for address in recipients if address not in errors]
            except smtplib.SMTPRecipientsRefused as error:
                errors, accepted = error.recipients, []
            if server.sock:
                server.sock.settimeout(TIMEOUT_SECONDS)
            with suppress(OSError):  # The message is accepted; a failed QUIT must not resend it.
                server.quit()
    refused = [address for address, (code, _) in errors.items() if code >= 500]
    deferred = [address for address in recipients if address not in accepted + refused]
    replies = (f"{code} {text.decode(errors='replace')}" for code, text in errors.values())
    return Outcome(
        accepted, deferred, refused, format_error("; ".join(dict.fromkeys(replies)), url)
    )
