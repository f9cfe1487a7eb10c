"""Converts a text file to UTF-8, with \\n line ends, and refuses text that decodes as garbage."""

import codecs
import re
import string
from pathlib import Path
from typing import NamedTuple

import polars as pl

from loaders.errors import InvalidInputError
from loaders.formats.base import MAX_ROW_BYTES
from loaders.formatting import quote_value

CHUNK_BYTES = 1 << 18
SAMPLE_BYTES = 1 << 14
DETECTED_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
ENCODING_ADVICE = "Name its encoding, as in --set encoding=gbk, or save all of it as UTF-8."
# Non-ASCII characters close together, or the start of UTF-8 read wrongly, with some context.
FRAGMENT = r"[^\n]{0,2}(?:[^\x00-\x7f][@-~]?[^\x00-\x7f]|[ÃÂ])(?:[^\n]{0,2}[^\x00-\x7f])*[^\n]{0,2}"
# What other alphabets look like in Windows-1252: a run of accented letters, or Shift-JIS lead bytes.
OTHER_ALPHABET = re.compile(
    r"[^\x00-\x7f\xa0–—…•]{4}|\b[À-ÖØ-öø-ÿ]{3}\b|[‚ƒ†‡ˆ‰‹][@-~¡-ÿ][‚-ℸŒŽƒˆ]"
)


class Utf8File(NamedTuple):
    path: Path
    original_encoding: str
    notes: list[str]


def convert_to_utf8(
    path: Path, encoding: str | None, output_path: Path, replacement: tuple[str, str] | None = None
) -> Utf8File:
    """Return the file itself if it needs no conversion, or else the converted copy."""
    sample, has_cr = _scan_file(path)
    name = encoding or _detect_encoding(sample)
    if name == "utf-8" and not (has_cr or replacement):
        return Utf8File(path, name, [])
    line, word = 1, None
    try:
        with path.open(encoding=name) as text, output_path.open("wb") as output:
            while chunk := text.read(CHUNK_BYTES * 4) + text.readline(MAX_ROW_BYTES):
                if name != "utf-8" and not chunk.isascii():
                    word = word or _find_word(chunk, r"[^\x00-\x7f\ufeff\xa0]")
                    if name == "cp1252" and not encoding:
                        _check_not_garbled(chunk, line)
                data = (chunk.replace(*replacement) if replacement else chunk).encode()
                line += data.count(b"\n")
                output.write(data)
    except UnicodeError:
        raise build_decoding_error(path, name) from None
    example = f", as in {quote_value(word)}" if word else ""
    return Utf8File(output_path, name, [] if name == "utf-8" else [f"Read as {name}{example}."])


def _scan_file(path: Path) -> tuple[bytes, bool]:
    """Return the first bytes that are not plain ASCII text, and whether the file has a \\r."""
    sample, has_cr = b"", False
    with path.open("rb") as file:
        while not (sample and has_cr) and (chunk := file.read(CHUNK_BYTES)):
            has_cr = has_cr or b"\r" in chunk
            if not sample and (b"\0" in chunk[:SAMPLE_BYTES] or not chunk.isascii()):
                chunk += file.read(SAMPLE_BYTES)
                has_cr = has_cr or b"\r" in chunk
                match = re.search(rb"[^\x01-\x7f]", chunk)
                start = max(match.start() - 100, 0) if match else 0
                sample = chunk[start : start + SAMPLE_BYTES]
    return sample, has_cr


def _detect_encoding(sample: bytes) -> str:
    if not sample:
        return "utf-8"
    import chardet

    name = chardet.detect(sample, include_encodings=DETECTED_ENCODINGS)["encoding"]
    return codecs.lookup(name or "utf-8").name.removesuffix("-sig")


def _find_word(text: str, pattern: str) -> str | None:
    """Return the word around the first match of `pattern`."""
    if not (match := re.search(pattern, text)):
        return None
    delimiters = r"""[\s,;|"'{}<>:\ufeff]"""
    before = re.split(delimiters, text[max(match.start() - 30, 0) : match.start()])[-1]
    return before + match[0] + re.split(delimiters, text[match.end() : match.end() + 30])[0]


def _check_not_garbled(chunk: str, first_line: int) -> None:
    """Nearly any bytes are valid Windows-1252, so only the decoded text shows a wrong guess."""
    fragments = pl.Series([chunk]).str.extract_all(FRAGMENT)[0].unique(maintain_order=True)
    for fragment in fragments:
        from ftfy.badness import is_bad

        if OTHER_ALPHABET.search(fragment) or is_bad(fragment):
            line = first_line + chunk.count("\n", 0, chunk.index(fragment))
            word = _find_word(chunk, re.escape(fragment.strip(string.printable)))
            raise InvalidInputError(
                f"line {line} reads as {quote_value(word)} in Windows-1252, and the file is not "
                f"UTF-8: it has another encoding, or mixes encodings. {ENCODING_ADVICE}"
            )


def build_decoding_error(path: Path, encoding: str) -> InvalidInputError:
    with path.open(encoding=encoding, errors="replace") as text:
        lines = enumerate(iter(lambda: text.readline(MAX_ROW_BYTES), ""), start=1)
        number, line = next(((n, line) for n, line in lines if "\ufffd" in line), (1, ""))
    return InvalidInputError(
        f"line {number} is not {encoding} text, at {quote_value(_find_word(line, '\ufffd') or '')}: "
        f"the file is not text, has another encoding, or mixes encodings. {ENCODING_ADVICE}"
    )
