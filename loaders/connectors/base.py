"""What the connectors share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, override

from loaders.config.sources import Source
from loaders.load.protocol import Connector, DateOrders, Input, InputRef, ParseResult, RowSink
from loaders.urls import redact_url

if TYPE_CHECKING:
    from loaders.formats.base import TableReader


class TabularInput(Input):
    """An input with a header: a file or a database table."""

    @abstractmethod
    def open_reader(self, source: Source) -> TableReader: ...

    @override
    def parse_into(self, sink: RowSink, source: Source, date_orders: DateOrders) -> ParseResult:
        from loaders.formats.column_matching import (
            describe_unmatched_columns,
            find_header_date_orders,
        )
        from loaders.parsing.row_parser import RowParser

        reader = self.open_reader(source)
        header_orders = {}
        if any(column.date_orders for column in source.columns):
            header_orders = find_header_date_orders(reader.column_names, source)
        parser = RowParser(source, date_orders, header_orders)
        result = parser.parse_table(reader.read_batches, sink)
        result.notes += reader.get_notes()
        if result.read_row_count:
            result.column_note = describe_unmatched_columns(*reader.get_column_usage(), source)
        return result


type ReaderFactory = Callable[[str, Source], TableReader]


@dataclass(eq=False, kw_only=True)
class TableInput(TabularInput):
    create_reader: ReaderFactory

    @override
    def open_reader(self, source: Source) -> TableReader:
        return self.create_reader(self.ref.location, source)


class TableConnector(Connector):
    """One table of a database, which `create_reader` reads from its URL."""

    def __init__(self, url: str, create_reader: ReaderFactory) -> None:
        self._ref = InputRef(self, url, redact_url(url))
        self._create_reader = create_reader

    @override
    def list_inputs(self) -> Iterator[list[InputRef]]:
        yield [self._ref]

    @override
    def open_inputs(self, ref: InputRef, source: Source, temp_directory: Path) -> list[Input]:
        return [TableInput(ref, source.options.table, create_reader=self._create_reader)]


class StreamingConnector(Connector):
    """Receives inputs in the background, so `watch` keeps it open between runs."""

    @abstractmethod
    def listen(self, on_arrival: Callable[[], None]) -> None:
        """From now on, make `list_inputs` yield what has arrived instead of waiting for more."""

    @property
    @abstractmethod
    def has_pending(self) -> bool: ...

    @property
    @abstractmethod
    def is_full(self) -> bool: ...

    @property
    @abstractmethod
    def has_unacknowledged(self) -> bool:
        """Whether a listed input was not committed."""
