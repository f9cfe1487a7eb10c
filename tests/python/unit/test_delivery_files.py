"""How a delivered file is written and put in place."""

import random
import stat
from itertools import pairwise

import polars as pl
import pytest

from headrace.delivery import files


@pytest.mark.parametrize("row_count", [0, 3000, 7777])
def test_parquet_bytes_do_not_depend_on_the_paging(tmp_path, monkeypatch, row_count):
    monkeypatch.setattr(files, "ROW_GROUP_SIZE", 3000)
    rng, contents = random.Random(1), set()
    rows = pl.select(n=pl.int_range(row_count)).with_columns(text=pl.format("{}", pl.col("n") % 97))
    for page_count in (1, 2, 30):
        offsets = [0, *sorted(rng.choices(range(row_count + 1), k=page_count - 1)), row_count]
        pages = (rows[start:end] for start, end in pairwise(offsets))
        assert files._write_parquet(pages, tmp_path / "rows.parquet") == row_count
        contents.add((tmp_path / "rows.parquet").read_bytes())
    assert len(contents) == 1 and pl.read_parquet(contents.pop()).equals(rows)


def test_a_published_file_keeps_its_mode_and_link_and_passes_its_mode_on(tmp_path):
    new, old, link, successor = (tmp_path / name for name in ("new", "old", "link", "successor"))
    new.write_text("new")
    old.touch(mode=0o640)
    link.symlink_to(old)
    files.publish_file(new, str(link), "test")
    files.publish_file(new, str(successor), "test", predecessor=str(old))
    assert link.is_symlink() and old.read_text() == successor.read_text() == "new"
    assert {stat.S_IMODE(path.stat().st_mode) for path in (old, successor)} == {0o640}
