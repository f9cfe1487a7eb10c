"""The text of the emails. In each, the first line is the subject."""

from decimal import Decimal

from headrace.delivery.store import Delivery
from loaders.formatting import escape_control_characters, format_count, format_decimal
from loaders.state.load import Load

MAX_LISTED_ITEMS = 200


def render_announcement(
    delivery: Delivery,
    archive_location: str,
    totals: dict[str, Decimal],
    added: list[Load],
    removed: list[Load],
    refused: list[Load],
    report_url: str,
) -> str:
    name = str(delivery.location).rpartition("/")[2]
    lines = [
        f"{name} is ready"
        + (f", without {format_count(len(refused), 'refused input')}" if refused else ""),
        f"File: {archive_location}",
        f"Latest copy, which later deliveries may overwrite: {delivery.location}",
        f"Rows: {delivery.row_count:,}",
        *(f"{column}: {format_decimal(total)}" for column, total in totals.items()),
        f"SHA-256: {delivery.checksum}",
        f"Report: {report_url}",
        *_render_section("Loads that it adds", [_describe_load(load) for load in added]),
        *_render_section("Loads that no longer count", [_describe_load(load) for load in removed]),
        *_render_section(
            "Refused, and so missing from it", [f"{x.label}: {x.message}" for x in refused]
        ),
    ]
    return "\n".join(map(escape_control_characters, lines))


def render_alert(pipeline: str, problems: list[str]) -> str:
    lines = [f"Headrace: {pipeline} needs attention", "`headrace status` shows more."]
    return "\n".join(map(escape_control_characters, lines + _render_section("Problems", problems)))


def _describe_load(load: Load) -> str:
    rejected = f", and {load.rejected_row_count:,} rejected" if load.rejected_row_count else ""
    return (
        f"load {load.load_id}, {load.label}: {format_count(load.loaded_row_count, 'row')}{rejected}"
    )


def _render_section(heading: str, items: list[str]) -> list[str]:
    overflow = (
        [f"and {len(items) - MAX_LISTED_ITEMS:,} more"] if len(items) > MAX_LISTED_ITEMS else []
    )
    return (
        ["", f"{heading}:", *(f"- {item}" for item in items[:MAX_LISTED_ITEMS] + overflow)]
        if items
        else []
    )
