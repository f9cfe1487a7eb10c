"""Sends each pending email, or saves it in the outbox if no server is set."""

import json
from datetime import UTC, timedelta
from typing import TYPE_CHECKING

from headrace.dbt.graph import Graph
from headrace.delivery.alerts import ALERT_RECIPIENTS_VARIABLE
from headrace.delivery.files import publish_file
from headrace.delivery.store import ALERT_NAME, Delivery, DeliveryStatus, DeliveryStore
from headrace.project import Project
from headrace.summary import Summary, shorten_path
from loaders.config.environment import get_variable
from loaders.errors import HeadraceError
from loaders.state.lease import Lease
from loaders.warehouses.records import get_utc_now

if TYPE_CHECKING:
    from email.message import EmailMessage

# RFC 5321, 4.5.4.1.
MAX_DEFERRAL = timedelta(days=5)
# In SMTP, and for encoded text in MIME.
MAX_LINE_LENGTH = 998
MAX_ENCODED_LINE_LENGTH = 76


def send_pending_emails(
    project: Project,
    graph: Graph | None,
    pipelines: list[str],
    store: DeliveryStore,
    lease: Lease,
    summary: Summary,
) -> None:
    # For each name, the variable that holds its recipients, and the addresses if that is unset.
    recipients = {
        name: (node.config.recipients_env, node.config.recipients)
        for name, node in (graph.deliveries if graph else {}).items()
    } | {ALERT_NAME: (ALERT_RECIPIENTS_VARIABLE, ())}
    for delivery in store.recent:
        is_pending = delivery.status is DeliveryStatus.EMAILING and delivery.pipeline in pipelines
        if not is_pending or delivery.name not in recipients:
            continue
        lease.verify()
        try:
            _send_email(project, delivery, *recipients[delivery.name], summary)
        except HeadraceError as error:
            del recipients[delivery.name]  # Its later emails wait, to keep their order.
            delivery.error = str(error)
        if delivery.error:
            text = f"the email for {delivery.name} was not sent: {delivery.error}"
            summary.record_failure([delivery.pipeline], text)
        store.save_deliveries(delivery)


def _send_email(
    project: Project,
    delivery: Delivery,
    variable_name: str | None,
    addresses: tuple[str, ...],
    summary: Summary,
) -> None:
    sender = get_variable("HEADRACE_MAIL_FROM")
    recipients = get_variable(variable_name, ", ".join(addresses))
    message = _build_message(delivery, sender, recipients)
    if url := get_variable("HEADRACE_SMTP_URL"):
        if not (sender and recipients):
            raise HeadraceError(f"{variable_name if sender else 'HEADRACE_MAIL_FROM'} is not set.")
        _submit_message(url, message, delivery, summary)
        return
    file = project.temp_directory / "email"
    file.write_bytes(bytes(message))
    name = f"{delivery.name}_{delivery.created_at:%Y%m%dT%H%M%S}_{delivery.delivery_id[:6]}.eml"
    publish_file(file, location := f"{project.outbox}/{name}", "email", delivery.location)
    summary.record_action("emailed", f"no HEADRACE_SMTP_URL, so saved as {shorten_path(location)}")
    delivery.status, delivery.error = DeliveryStatus.DELIVERED, None


def _submit_message(url: str, message: EmailMessage, delivery: Delivery, summary: Summary) -> None:
    """A retry goes only to those whom the server deferred, and who are still recipients."""
    from headrace.delivery.smtp import Outcome, send_message

    addresses = list(dict.fromkeys(address.addr_spec for address in message["To"].addresses))
    if is_retry := bool(delivery.deferred_recipients):
        addresses = [a for a in addresses if a in json.loads(str(delivery.deferred_recipients))]
    outcome = (
        send_message(url, message, addresses)
        if addresses
        else Outcome([], [], [], "none is listed")
    )
    deferred, delivery.error = outcome.deferred, None
    if not (outcome.accepted or is_retry):
        raise HeadraceError(f"the server accepted no recipient: {outcome.replies}")
    if outcome.accepted:
        summary.record_action("emailed", f"{', '.join(outcome.accepted)}: {message['Subject']}")
    if outcome.refused:
        text = f"the server refused {', '.join(outcome.refused)}: {outcome.replies}"
        summary.record_note("warning", text)
    if deferred:
        is_expired = get_utc_now() - delivery.created_at > MAX_DEFERRAL
        plan = "No run will try again" if is_expired else "The next run tries again"
        delivery.error = f"the server deferred {', '.join(deferred)}: {outcome.replies}. {plan}."
        deferred = [] if is_expired else deferred
    delivery.deferred_recipients = json.dumps(deferred) if deferred else None
    delivery.status = DeliveryStatus.EMAILING if deferred else DeliveryStatus.DELIVERED


def _build_message(delivery: Delivery, sender: str, recipients: str) -> EmailMessage:
    from email import policy
    from email.message import EmailMessage

    subject, _, body = str(delivery.email_text).partition("\n")
    # Text that needs no encoding is not wrapped, so that a path stays whole in a saved file.
    text = f"{delivery.email_text}\n{sender}\n{recipients}"
    is_plain = text.isascii() and max(map(len, text.splitlines())) <= MAX_LINE_LENGTH
    line_length = MAX_LINE_LENGTH if is_plain else MAX_ENCODED_LINE_LENGTH
    message = EmailMessage(policy.default.clone(max_line_length=line_length, cte_type="7bit"))
    headers = {
        "Subject": subject,
        "From": " ".join(sender.split()),
        "To": " ".join(recipients.replace(";", ",").split()),
        "Date": delivery.created_at.replace(tzinfo=UTC),
        "Message-ID": f"<{delivery.delivery_id}@headrace.invalid>",
    }
    for name, value in headers.items():
        if value:
            message[name] = value
    message.set_content(body)
    return message
