"""Random loads, corrections, renames and undos, checked against a model that shares no code."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

HEADER = ("customer_name", "product_id", "item_count", "item_cost", "sold_at")
TABLE_SIZE = 400


def make_table(rng, has_dates, has_repeats):
    """Rows differ, except that with `has_repeats` some lines are sold again three rows later."""
    rows = []
    for index in range(TABLE_SIZE):
        day = date(2024, 1, 1) + timedelta(index // 9) if has_dates else None
        price = Decimal(rng.randrange(1, 10**5)) / 100
        rows.append((f"c{index}", f"p{rng.randrange(5)}", rng.randint(1, 9), price, day))
        if has_repeats and index % 27 == 5:
            rows[-1] = rows[-4]
    return rows


def save_rows(rng, rows):
    """Return the rows as a file in one of several spellings."""
    separator, mark = rng.choice([(",", "."), (";", ","), ("\t", ".")])
    day_format, price_format = rng.choice(["%Y-%m-%d", "%d %b %Y"]), rng.choice([".2f", ".4f"])
    lines = [HEADER if rows[0][4] else HEADER[:4]]
    for customer, product, count, price, day in rows:
        cells = [customer, product, str(count), format(price, price_format).replace(".", mark)]
        lines.append([*cells, day.strftime(day_format)] if day else cells)
    return rng.choice(["\n", "\r\n"]).join(map(separator.join, [*lines, []]))


@dataclass
class ModelLoad:
    # Index in the table to the row as loaded.
    rows: dict
    replaced: ModelLoad | None = None
    load_id: int = 0


class WriteModeScenario:
    """`fetch_current_rows` returns (customer, product, count, amount) from the staging model."""

    def __init__(self, runner, source, mode, table, rng, fetch_current_rows):
        self.runner, self.source, self.mode, self.table, self.rng = runner, source, mode, table, rng
        self.fetch_current_rows = fetch_current_rows
        self.loads, self.outcomes, self._file_count = [], Counter(), 0
        self._inbox = source.replace(".", "/")

    def get_expected_rows(self):
        loads = self.loads[-1:] if self.mode == "replace" else self.loads
        return {index: row for load in loads for index, row in load.rows.items()}

    def check_current_rows(self):
        expected = [(c, p, n, n * price) for c, p, n, price, _ in self.get_expected_rows().values()]
        assert Counter(self.fetch_current_rows()) == Counter(expected)

    def run_steps(self, step_count):
        for _ in range(step_count):
            steps = [self.load_window] * 4
            if self.loads:
                steps += [self.save_again, self.correct_load, self.rename_files, self.undo_load]
            self.rng.choice(steps)()
            self.check_current_rows()

    def _name_file(self):
        self._file_count += 1
        return f"export_{2000 + self._file_count}.csv"

    def _load_rows(self, rows, *flags):
        """Return the new load's id, or None if the file was refused or skipped."""
        content = save_rows(self.rng, list(rows.values()))
        path = self.runner.add_to_inbox(f"{self._inbox}/{self._name_file()}", content)
        output = self.runner("load", self.source, path, *flags, exit_code={0, 1})
        if "refused" in output or "skipped" in output:
            assert "skipped" in output or "--again" in output or "--replace-load" in output, output
            self.outcomes["refused" if "refused" in output else "skipped"] += 1
            path.unlink()
            self.check_current_rows()
            return None
        return int(output.partition(" as load ")[2].split()[0].rstrip(","))

    def _add_load(self, rows, load_id, replaced=None):
        if load_id:
            self.loads = [load for load in self.loads if load is not replaced]
            self.loads.append(ModelLoad(rows, replaced, load_id))

    def load_window(self):
        start, current = self.rng.randrange(TABLE_SIZE - 3), self.get_expected_rows()
        indices = range(start, min(start + self.rng.randint(3, 60), TABLE_SIZE))
        rows = {index: current.get(index, self.table[index]) for index in indices}
        if self.mode != "append":
            self._add_load(rows, self._load_rows(rows))
        elif current.keys().isdisjoint(rows):
            load_id = self._load_rows(rows)
            assert load_id, "a disjoint file was refused"
            self.outcomes["disjoint"] += 1
            self._add_load(rows, load_id)
        else:
            assert not self._load_rows(rows), "an overlapping file was added"
            new_rows = {index: row for index, row in rows.items() if index not in current}
            self._add_load(new_rows, self._load_rows(rows, "--deduplicate"))

    def _choose_load(self):
        return self.loads[-1] if self.mode == "replace" else self.rng.choice(self.loads)

    def save_again(self):
        if items := list(self._choose_load().rows.items()):
            rows = dict(self.rng.sample(items, len(items)))
            load_id = self._load_rows(rows)
            assert not (load_id and self.mode == "append"), "a re-saved file was added"
            self._add_load(rows, load_id)

    def correct_load(self):
        if not (load := self._choose_load()).rows:
            return
        index = self.rng.choice(list(load.rows))
        row = load.rows[index]
        corrected = {index: (*row[:3], row[3] + self.rng.randint(1, 999), row[4])}
        self.outcomes["corrected"] += 1
        if self.mode == "merge":
            self._add_load(corrected, self._load_rows(corrected))
            return
        rows = load.rows | corrected
        if self.mode == "replace":
            self._add_load(rows, self._load_rows(rows))
            return
        load_id = self._load_rows(rows, "--replace")
        self._add_load(
            rows, load_id or self._load_rows(rows, f"--replace-load={load.load_id}"), load
        )

    def rename_files(self):
        directory = self.runner.data_directory / "inbox" / self._inbox
        paths = sorted(directory.glob("*.csv"))
        for path in self.rng.sample(paths, min(len(paths), 2)):
            path.rename(directory / self._name_file())
        self.runner("run", self.source.partition(".")[0], "--only=load")

    def undo_load(self):
        load = self.rng.choice(self.loads)
        output = self.runner("undo", load.load_id, exit_code={0, 1})
        if "undone" not in output:
            assert "as duplicates" in output, output
            return
        self.outcomes["undone"] += 1
        self.loads.remove(load)
        if load.replaced:
            self.loads.append(load.replaced)
