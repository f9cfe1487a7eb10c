"""How a subject is recognized from its keyed hashes."""

import json
from decimal import Decimal
from unittest import mock

import polars as pl
import pytest

from loaders.config.sources import Column, Source
from loaders.connectors.factory import create_connector
from loaders.errors import UsageError
from loaders.formats.rejects import read_reject_cells
from loaders.state.erasures import ErasureFilter, normalize_values
from loaders.state.subject import Subject


def create_subject(value, data_type="string"):
    return Subject([Source("shop", "orders", (Column("who", data_type),))], "who", value, False)


def create_filter(value):
    return ErasureFilter(create_subject(value).create_erasures("key"), "key")


@pytest.mark.parametrize(
    ("value", "same", "other"),
    [
        ("José Quill", [" JOSÉ  quill", "Jose\u0301\u00a0Quill"], ["Jose Quill", "José", None]),
        ("17850", ["17850.0", " 17850"], ["017850", "178500", "17850.5", "-17850"]),
        ("7", [7], [-7, 17, None]),
        ("7", [Decimal("7.000")], [Decimal("7.001"), Decimal("70.000")]),
    ],
)
def test_rows_match_in_any_spelling_of_the_value(value, same, other):
    mask = create_filter(value).match_rows(pl.DataFrame({"who": same + other}))
    assert mask.to_list() == [True] * len(same) + [False] * len(other)


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("ann@x.org", '1,"Ann@x.org",two', True),
        ("ann@x.org", "/join?by=ann%40x.org", True),
        ("ann@x.org", "jo.ann@x.org,ann@x.org.uk,joann@x.org", False),
        ("José Quill", '{"name": "Jos\\u00e9 Quill"}', True),
        ("O'Neil", "'O''Neil';3", True),
        ("7", "a;7;b", True),
        ("7", "17,7.5,2026-01-7,7th", False),
    ],
)
def test_free_text_mentions_the_value_only_as_whole_tokens(value, text, expected):
    assert create_filter(value).has_mention(text) is expected


def test_a_short_number_is_not_redacted_from_a_message():
    assert create_filter("7").redact_text("line 7") == "line 7"
    assert create_filter("17850").redact_text('id "17850"') == 'id "[erased]"'


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("ann@x.org", "joann@x.org, Ann@x.org, ann@x.org.uk", "joann@x.org, [erased], ann@x.org.uk"),
        ("ann@x.org", "ann@x.org to joann@x.org", "[erased] to joann@x.org"),
        ("17850", "17850,178501,17850.5", "[erased],178501,17850.5"),
        ("Li Li", "Li Li Li, Li Lim", "[erased] Lim"),
        ("José", "Jose\u0301 and Josée", "[erased] and Josée"),
        ("ann", "Jose\u0301", "Jose\u0301"),
        ("Müller", r'["\u00e9", "M\u00fcller", "M\u00fcllers"]', r'["\u00e9", "[erased]", "M\u00fcllers"]'),
        ("ann@x.org", r"?to=ann%40x.org&cc=joann%40x.org\nann@x.org", r"?to=[erased]&cc=joann%40x.org\n[erased]"),
        ("7", "line%207", "line%207"),
    ],
)  # fmt: skip
def test_only_whole_tokens_are_redacted(value, text, expected):
    assert create_filter(value).redact_text(text) == expected


def test_the_stored_hashes_depend_on_the_key():
    first, second = (create_subject("ann").create_erasures(key)[0] for key in ("a", "b"))
    names = ("erasure_id", "key_hash", "value_hash", "tokens_hash")
    assert all(getattr(first, name) != getattr(second, name) for name in names)


@pytest.mark.parametrize(
    ("value", "data_type"),
    [(" ", "string"), ("007", "int64"), ("1,5", "numeric"), ("1", "float64")],
)
def test_a_value_that_cannot_be_matched_exactly_is_refused(value, data_type):
    with pytest.raises(UsageError):
        create_subject(value, data_type)


@pytest.mark.parametrize(
    ("text", "stored_cells", "expected"),
    [
        ("8,7", b'{"who": "8"}', False),
        (",7", b'{"who": null}', False),
        ("007,x", b'{"who": "7"}', True),
        ("8,7", b'{"member": "8"}', False),
        ("7,x", b'{"member": "7"}', True),
        ("8,7", b'{"other": "7"}', True),
        ("8,7", None, True),
        ('{"who": 8, "quantity": 7}', None, False),
        ('{"quantity": 7}', None, False),
        ('{"Who": " 7.00"}', None, True),
        ('{"who": [7]}', None, True),
        ('{"who": 8, "Who": 7}', None, True),
    ],
)
def test_a_stored_reject_matches_by_tokens_only_if_its_cell_is_unknown(
    text, stored_cells, expected
):
    source = Source("shop", "orders", (Column("who", "int64", renamed_from="member"),))
    schema = {"original_text": pl.String, "original_bytes": pl.Binary, "_message_id": pl.String}
    rejects = pl.DataFrame([(text, stored_cells, None)], schema, orient="row")
    cells = read_reject_cells(source, "who", rejects)
    assert create_filter("7").match_rejects(rejects["original_text"], cells).item() is expected


def test_every_kind_of_spelling_is_normalized():
    expected = {" a": "a", "a ": "a", "a  b": "a b", "a\tb": "a b", "A B": "a b", "a\n": "a"}
    expected |= {"-7.00": "-7", "7.01": "7.01", "E\u0301": "é", "a\u00a0": "a", "": "", None: None}
    values = pl.select(normalize_values(pl.lit(pl.Series(list(expected))), False)).to_series()
    assert dict(zip(expected, values, strict=True)) == expected


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'n,who\n1,1\nx,"1,234.0"\n', {"who": "1234", "n": "x"}),
        ("a.csv", "n,who\n1,1\n7,x\n", {"who": "x", "n": "7"}),
        ("a.csv", "n,who\n1,1\n7,8,9\n2,2\n", None),
        ("a.jsonl", '{"who": 1, "n": 1}\n{"who": 8, "n": [7]}\n', {"who": "8"}),
    ],
)
def test_a_reject_has_the_cells_that_are_known(tmp_path, name, content, expected):
    source = Source("shop", "orders", (Column("who", "int64"), Column("n", "int64")))
    source, sink = source.apply_overrides({"max_bad_rows": "1"}), mock.Mock()
    (path := tmp_path / name).write_text(content)
    connector = create_connector(str(path), source)
    ((ref,),) = connector.list_inputs()
    connector.open_inputs(ref, source, tmp_path)[0].parse_into(sink, source, {})
    (cells,) = sink.write_rejects.call_args.args[0]["cells"]
    assert (cells and json.loads(cells)) == expected
