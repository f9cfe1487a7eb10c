"""raw.erasures: keyed hashes by which a load recognizes an erased subject."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, Self

from msgspec import field
from msgspec.structs import replace

from loaders.config.environment import get_variable
from loaders.config.sources import Source
from loaders.errors import HeadraceError
from loaders.warehouses.records import Record, get_utc_now

if TYPE_CHECKING:
    import polars as pl

KEY_VARIABLE = "HEADRACE_ERASURE_KEY"
REDACTION = "[erased]"
# An address or a decimal is one token, so 7 is not found in 7.5.
TOKEN = re.compile(r"\w+(?:[.@+-]\w+)*")
WHOLE_DECIMAL = r"^(-?[0-9]+)\.0+$"
MAY_NEED_NORMALIZING = r"[^ -~]|^ | $|  |\.0"
# A shorter number in a message is more likely a count or a line.
SHORT_NUMBER = re.compile(r"[0-9]{1,3}")
ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|(?:\\x|%)([0-9a-fA-F]{2})|\\[nrt]")

# Of a reject: the text of each column whose value is known.
type Cells = Mapping[str, str | None]


def normalize_values(values: pl.Expr, matches_case: bool) -> pl.Expr:
    """Drop the differences in spelling that do not make another subject."""
    import polars as pl

    original = values.cast(pl.String)
    # Most values need only their case changed, and the slow steps skip nulls.
    text = pl.when(original.str.contains(MAY_NEED_NORMALIZING)).then(original)
    text = text.str.normalize("NFC").str.strip_chars()
    text = text.str.replace_all(r"\s{2,}|[^\S ]", " ").str.replace(WHOLE_DECIMAL, "$1")
    text = text.fill_null(original)
    return text if matches_case else text.str.to_lowercase()


def _join_tokens(tokens: Sequence[str], matches_case: bool) -> str:
    text = re.sub(WHOLE_DECIMAL, r"\1", " ".join(tokens))
    return text if matches_case else text.lower()


def _decode_escapes(text: str) -> str:
    return ESCAPE.sub(lambda match: chr(int(match[1] or match[2] or "20", 16)), text)


def _list_decoded_offsets(text: str) -> list[int]:
    """Return where each character of the decoded text starts in `text`, and then its length."""
    inner = {i for match in ESCAPE.finditer(text) for i in range(match.start() + 1, match.end())}
    return [index for index in range(len(text) + 1) if index not in inner]


class KeyedHasher:
    def __init__(self, key: str) -> None:
        self._initial = hashlib.blake2b(key=hashlib.sha256(key.encode()).digest(), digest_size=16)

    def compute_hash(self, text: str) -> str:
        return next(self.compute_hashes([text.encode(errors="surrogatepass")]))

    def compute_hashes(self, values: Iterable[bytes]) -> Iterator[str]:
        copy_state = self._initial.copy
        for value in values:
            state = copy_state()
            state.update(value)
            yield state.hexdigest()


class Erasure(Record, kw_only=True):
    table: ClassVar[str] = "erasures"

    erasure_id: str
    source: str
    column_name: str
    matches_case: bool
    key_hash: str
    value_hash: str
    tokens_hash: str
    token_count: int
    is_finished: bool = False
    erased_at: datetime = field(default_factory=get_utc_now)

    @classmethod
    def create(cls, source: str, column: str, value: str, matches_case: bool, key: str) -> Self:
        """`value` is normalized. The same request always has the same id."""
        compute_hash, tokens = KeyedHasher(key).compute_hash, TOKEN.findall(value)
        return cls(
            erasure_id=compute_hash(repr((source, column, value, matches_case))),
            source=source,
            column_name=column,
            matches_case=matches_case,
            key_hash=compute_hash(""),
            value_hash=compute_hash(value),
            tokens_hash=compute_hash(_join_tokens(tokens, matches_case)),
            token_count=len(tokens),
        )


def require_key(erasures: Sequence[Erasure]) -> str:
    """Return the key, once it is known to be that of `erasures`."""
    key = get_variable(KEY_VARIABLE)
    for erasure in (e for e in erasures if e.key_hash != KeyedHasher(key).compute_hash("")):
        raise HeadraceError(
            f"{KEY_VARIABLE} is {'another key' if key else 'not set'}, so the subjects that were "
            f"erased from {erasure.source} cannot be kept out. Set it to the value that the first "
            "`headrace erase` wrote to .env."
        )
    return key


class ErasureFilter:
    """Finds erased subjects in rows and in free text, from their hashes alone."""

    def __init__(self, erasures: Sequence[Erasure], key: str) -> None:
        self._erasures, self._key, self._hasher = erasures, key, KeyedHasher(key)
        # Each is keyed by what decides how its hashes were computed.
        self._value_hashes: dict[tuple[str, bool], set[str]] = {}
        self._token_hashes: dict[tuple[int, bool], set[str]] = {}
        for erasure in erasures:
            by_column = erasure.column_name, erasure.matches_case
            by_length = erasure.token_count, erasure.matches_case
            self._value_hashes.setdefault(by_column, set()).add(erasure.value_hash)
            self._token_hashes.setdefault(by_length, set()).add(erasure.tokens_hash)

    def __bool__(self) -> bool:
        return bool(self._value_hashes)

    def match_rows(self, rows: pl.DataFrame) -> pl.Series:
        import polars as pl

        is_match = pl.repeat(False, rows.height, eager=True)
        for (name, matches_case), hashes in self._value_hashes.items():
            if name in rows.columns:
                values = rows[name].unique().drop_nulls()
                texts = pl.select(normalize_values(pl.lit(values), matches_case)).to_series()
                computed = self._hasher.compute_hashes(texts.cast(pl.Binary).to_list())
                mask = list(map(hashes.__contains__, computed))
                erased = values.filter(pl.Series(mask, dtype=pl.Boolean))
                is_match |= rows[name].is_in(erased.implode()).fill_null(False)
        return is_match

    def match_rejects(self, texts: pl.Series, cells: Sequence[Cells]) -> pl.Series:
        """Match each reject by its cell, or by its tokens if the erased column's is not known."""
        import polars as pl

        is_match = pl.repeat(False, len(cells), eager=True)
        for name in {erasure.column_name for erasure in self._erasures}:
            own = ErasureFilter([e for e in self._erasures if e.column_name == name], self._key)
            values = pl.Series(name, [row.get(name) for row in cells], pl.String)
            has_mention = [
                name not in row and own.has_mention(text)
                for text, row in zip(texts, cells, strict=True)
            ]
            is_match |= own.match_rows(values.to_frame()) | pl.Series(has_mention, dtype=pl.Boolean)
        return is_match

    def _find_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each run of tokens that spells a subject."""
        matches = list(TOKEN.finditer(text))
        for (token_count, matches_case), hashes in self._token_hashes.items():
            for start in range(len(matches) - token_count + 1):
                run = matches[start : start + token_count]
                tokens = _join_tokens([match[0] for match in run], matches_case)
                if self._hasher.compute_hash(tokens) in hashes:
                    yield run[0].start(), run[-1].end()

    def has_mention(self, text: str) -> bool:
        """JSON, a URL or an invalid byte may have escaped part of the value."""
        texts = {unicodedata.normalize("NFC", each) for each in (text, _decode_escapes(text))}
        return any(any(self._find_spans(each)) for each in texts)

    def redact_text(self, text: str) -> str:
        """Replace each whole-token mention. Text that has none is returned unchanged."""
        normalized, parts, position = unicodedata.normalize("NFC", text), [], 0
        for start, end in sorted(self._find_redacted_spans(normalized)) if self else []:
            if start >= position:  # Overlapping mentions become one redaction.
                parts += [normalized[position:start], REDACTION]
            position = max(position, end)
        return "".join([*parts, normalized[position:]]) if parts else text

    def _find_redacted_spans(self, text: str) -> Iterator[tuple[int, int]]:
        versions: dict[str, Sequence[int]] = {text: range(len(text) + 1)}
        if (decoded := _decode_escapes(text)) != text:
            versions[decoded] = _list_decoded_offsets(text)
        for version, offsets in versions.items():
            for start, end in self._find_spans(version):
                if not SHORT_NUMBER.fullmatch(version, start, end):
                    yield offsets[start], offsets[end]


def create_source_filter(erasures: Sequence[Erasure], source: Source) -> ErasureFilter:
    """Raise an error if the source's erased subjects could not be recognized."""
    names = {column.renamed_from: column.name for column in source.columns}
    names |= {column.name: column.name for column in source.columns}
    own = [erasure for erasure in erasures if erasure.source == source.name]
    for name in {erasure.column_name for erasure in own} - names.keys():
        raise HeadraceError(
            f"A subject was erased from {source.name} by its {name}, and cannot be kept out without "
            f"that column. Declare it again in {source.path}, or give its successor `renamed_from: {name}`."
        )
    own = [replace(erasure, column_name=names[erasure.column_name]) for erasure in own]
    return ErasureFilter(own, require_key(own))
