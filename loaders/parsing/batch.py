"""The batch of cells that every format reader passes to the parser."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import polars as pl

DTYPES: dict[str, pl.DataType] = {
    "string": pl.String(),
    "int64": pl.Int64(),
    "numeric": pl.Decimal(38, 9),
    "float64": pl.Float64(),
    "bool": pl.Boolean(),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us"),
}


class SourceLine(NamedTuple):
    line: int
    text: str


class BadRow(NamedTuple):
    line: int
    text: str
    reason: str
    # The text of each declared column whose value is known. None if the row cannot be split.
    cells: Mapping[str, str | None] | None = None


type LineLocator = Callable[[Sequence[int]], list[SourceLine]]


@dataclass
class Batch:
    # The declared columns that the input has, as text or already of their declared type.
    cells: pl.DataFrame
    # Maps indices in `cells` to the input's lines. It may be slow, since only errors need it.
    locate_rows: LineLocator
    # Rows that could not be split into cells, or that may not be data.
    malformed_rows: list[BadRow] = field(default_factory=list)
    # What error messages call a row of this format.
    unit: str = "line"
    separator: str | None = None

    @property
    def row_count(self) -> int:
        return self.cells.height + len(self.malformed_rows)

    def mask_rows(self, indices: Iterable[int] | pl.Series) -> pl.Series:
        mask = pl.repeat(False, self.cells.height, eager=True)
        return mask.scatter(pl.Series(indices, dtype=pl.UInt32), True)

    def drop_rows(self, mask: pl.Series) -> Batch:
        kept, locate_rows = (~mask).arg_true(), self.locate_rows
        return replace(
            self,
            cells=self.cells.filter(~mask),
            locate_rows=lambda indices: locate_rows(kept.gather(list(indices)).to_list()),
        )

    def reject_rows(self, mask: pl.Series, reason: str, indices: Mapping[str, int]) -> Batch:
        """`indices` maps each declared column to its index in `cells`."""
        lines = self.locate_rows(mask.arg_true().to_list()) if mask.any() else []
        rejected = (
            BadRow(*line, reason, {name: row[index] for name, index in indices.items()})
            for line, row in zip(lines, self.cells.filter(mask).iter_rows(), strict=True)
        )
        bad_rows = sorted([*self.malformed_rows, *rejected])
        return replace(self.drop_rows(mask), malformed_rows=bad_rows)

    def append_rows(self, other: Batch) -> Batch:
        height = self.cells.height

        def locate_rows(indices: Sequence[int]) -> list[SourceLine]:
            lines = {}
            for batch, start in ((self, 0), (other, height)):
                if own := [i for i in indices if 0 <= i - start < batch.cells.height]:
                    lines.update(zip(own, batch.locate_rows([i - start for i in own]), strict=True))
            return [lines[index] for index in indices]

        return replace(
            self,
            cells=pl.concat([self.cells, other.cells]),
            locate_rows=locate_rows,
            malformed_rows=self.malformed_rows + other.malformed_rows,
        )


def prefetch_batches(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yield each non-empty batch, reading the next one in a thread."""
    items = (batch for batch in batches if batch.row_count)
    # An input of one batch needs no thread.
    yield from islice(items, 1)
    if (current := next(items, None)) is None:
        return
    with ThreadPoolExecutor(1) as executor:
        while current is not None:
            future = executor.submit(lambda: next(items, None))
            yield current
            current = future.result()
