"""The one protocol through which every connector feeds the loader."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from loaders.config.sources import Source
from loaders.errors import InvalidInputError

if TYPE_CHECKING:
    import polars as pl

    from loaders.load.current_rows import CurrentRows

# A date spelling, such as "n/n/yyyy", to the order that a source's earlier loads proved for it.
type DateOrders = Mapping[str, str]


@dataclass(frozen=True)
class InputRef:
    """An input that has been listed but not opened."""

    connector: Connector = field(compare=False, repr=False)
    # May hold a secret, so only `origin` is shown or stored.
    location: str = field(repr=False)
    origin: str
    # Changes whenever the content does. None if only reading the input can tell.
    signature: str | None = None
    modified_at: float = 0.0


class RowSink(Protocol):
    def write_rows(self, rows: pl.DataFrame) -> None:
        """`rows` has the source's columns, typed, and `_row_number`."""

    def write_rejects(self, rejects: pl.DataFrame) -> None:
        """`rejects` has `line`, `original_text`, `reason`, and `cells` as a JSON object or null."""

    def reset(self) -> None:
        """Discard all that was written, before the input is parsed again."""


@dataclass
class ParseResult:
    read_row_count: int = 0
    duplicate_row_count: int = 0
    date_order: str | None = None
    date_spellings: list[str] = field(default_factory=list)
    # Column name to currency code.
    currencies: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Names the unused and the missing columns.
    column_note: str | None = None
    # JSON. It is saved with the load, and so is rewound by an undo.
    state: str | None = None
    # Of the rows that a sync wrote, those that are tombstones.
    deleted_row_count: int | None = None
    # Whether a sync left out rows because earlier loads have them.
    is_partial: bool = False


@dataclass(eq=False)
class Input(ABC):
    """One file, table or batch of messages, which becomes one load."""

    ref: InputRef
    member: str | None = None
    # Known before parsing only for a file.
    checksum: str | None = None
    size_bytes: int | None = None

    # Whether each row has an id, by which the writer drops redeliveries.
    has_message_ids = False
    # Whether it reads only what follows its `saved_state`, so that no rows means no change.
    is_incremental = False
    # The `state` of the source's latest active load. It is set before each `parse_into`.
    saved_state: str | None = field(default=None, init=False)

    @abstractmethod
    def parse_into(self, sink: RowSink, source: Source, date_orders: DateOrders) -> ParseResult:
        """Write every row to `sink`, or raise InvalidInputError."""

    def prepare_sync(self, current_rows: CurrentRows, compare_all_rows: bool) -> None:
        """Make `parse_into` write only what differs from `current_rows`."""
        raise InvalidInputError(
            "a source with `mode: sync` loads only from PostgreSQL, MySQL or SQLite."
        )

    def starts_with(self, size_bytes: int, checksum: str) -> bool:
        """Return whether the input is a longer version of the file with that size and checksum."""
        return False


class Connector(ABC):
    @abstractmethod
    def list_inputs(self) -> Iterator[list[InputRef]]:
        """Yield batches of inputs. Each is committed before the next is requested."""

    @abstractmethod
    def open_inputs(self, ref: InputRef, source: Source, temp_directory: Path) -> list[Input]:
        """Return one input, or one for each member of an archive."""

    def acknowledge(self, ref: InputRef) -> None:  # noqa: B027 (optional)
        """Called once the input's rows are committed."""

    def close(self) -> None:  # noqa: B027 (optional)
        """Release the connector's resources."""
