"""The connector for Pub/Sub. A bad message is rejected by itself, and never blocks the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import override

import polars as pl

from loaders.config.sources import Source
from loaders.connectors.base import StreamingConnector
from loaders.connectors.subscription import Message, Subscription
from loaders.errors import UsageError
from loaders.formats.json_extraction import JsonExtractor
from loaders.load.protocol import DateOrders, Input, InputRef, ParseResult, RowSink
from loaders.parsing.batch import BadRow
from loaders.parsing.row_parser import RowParser, build_reject_frame


@dataclass(eq=False, kw_only=True)
class MessageInput(Input):
    messages: list[Message]

    has_message_ids = True

    @override
    def parse_into(self, sink: RowSink, source: Source, date_orders: DateOrders) -> ParseResult:
        _, message_ids, published_micros, payloads = zip(*self.messages, strict=True)
        messages = pl.DataFrame([
            pl.Series("_message_id", message_ids, pl.String),
            pl.Series("_published_at", published_micros, pl.Datetime("us")),
        ])  # fmt: skip
        texts = pl.Series(map(_decode_payload, payloads), dtype=pl.String)
        records = messages.with_columns(text=texts, _payload=texts).with_row_index("line", 1)
        batch = JsonExtractor(source).build_batch(records.drop_nulls("text"), "message")
        bad_rows = RowParser(source).parse_independent_rows(batch, sink) + [
            BadRow(index + 1, payloads[index].decode(errors="backslashreplace"), "not UTF-8")
            for index in texts.is_null().arg_true()
        ]
        if bad_rows:
            rejects = build_reject_frame(bad_rows)
            indices = rejects["line"] - 1
            original_bytes = pl.Series("original_bytes", [payloads[i] for i in indices], pl.Binary)
            sink.write_rejects(rejects.hstack(messages[indices]).with_columns(original_bytes))
        return ParseResult(len(self.messages))


def _decode_payload(data: bytes) -> str | None:
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        return None


class PubSubConnector(StreamingConnector):
    def __init__(self, url: str, source: Source) -> None:
        if not source.accepts_messages:
            raise UsageError(
                f"To load messages, {source.name} needs `mode: append, messages: true`."
            )
        self._subscription = Subscription(url, source.options)
        self._ref = InputRef(self, url, url)
        self._batch_size = source.options.batch_size
        self._messages: list[Message] = []
        self._is_listening = False

    @override
    def listen(self, on_arrival: Callable[[], None]) -> None:
        self._subscription.on_message, self._is_listening = on_arrival, True

    @property
    @override
    def has_pending(self) -> bool:
        return self._subscription.has_pending

    @property
    @override
    def is_full(self) -> bool:
        return self._subscription.is_full

    @property
    @override
    def has_unacknowledged(self) -> bool:
        return bool(self._messages)

    @override
    def list_inputs(self) -> Iterator[list[InputRef]]:
        if self._is_listening and not self.is_full:
            batches = filter(None, [self._subscription.take_batch()])
        else:
            batches = self._subscription.drain_batches()
        for messages in batches:
            self._messages = messages
            yield [self._ref]
            is_drained = self._is_listening and len(messages) < self._batch_size / 10
            if is_drained or self.has_unacknowledged:
                return

    @override
    def open_inputs(self, ref: InputRef, source: Source, temp_directory: Path) -> list[Input]:
        return [MessageInput(ref, messages=self._messages)]

    @override
    def acknowledge(self, ref: InputRef) -> None:
        messages, self._messages = self._messages, []
        self._subscription.acknowledge(messages)

    @override
    def close(self) -> None:
        self._subscription.close()
