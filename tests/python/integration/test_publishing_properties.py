"""Whatever happens between runs, only tested rows are published, and they equal a full refresh."""

import json
import os
import random
import shutil
from collections import Counter

import pytest
from support.harness import read_csv_rows
from support.team_project import (
    FILES,
    WEIGHTED_VIEW,
    add_visits,
    compare_marts,
    fetch_marts,
    kill_after_nodes,
    load_visits,
    read_diff_counts,
    write_project_files,
)

STEP_COUNT = 40
ALL_NODES = ["source:visits+", "site_weights"]
SELECTIONS = [
    ALL_NODES,
    ["site_weights"],
    ["weighted_visits"],
    ["weighted_visits+"],
    ["visit_scores"],
    ["visit_log", "site_totals"],
]
ACTION_WEIGHTS = {
    "load": 5,
    "undo": 3,
    "edit_model": 3,
    "edit_seed": 2,
    "toggle_failing_test": 1,
    "run_plain_dbt": 4,
    "try_and_revert_edit": 3,
    "kill_plain_dbt": 1,
    "kill_run": 1,
    "deliver": 2,
    "run": 8,
}


class ReferenceModel:
    """Performs each action on the project, and computes in Python what a build must give."""

    def __init__(self, project, rng):
        self.project, self.rng = project, rng
        self.loads, self.last_load_id = {1: [("a", 10), ("b", 20)]}, 1
        self.factor, self.weights, self.has_failing_test = 1, {"a": 1, "b": 2, "c": 3}, False
        project("run", "visits")
        self.marts = self.passed_marts = self.compute_marts()
        self.outcomes = Counter()

    def compute_marts(self):
        rows = Counter(
            (load_id, number, site, amount * self.weights[site] * self.factor)
            for load_id, lines in self.loads.items()
            for number, (site, amount) in enumerate(lines, 1)
        )
        totals = Counter()
        for _, _, site, score in rows:
            totals[site] += score
        return {"site_totals": Counter(totals.items()), "visit_scores": rows, "visit_log": rows}

    @property
    def should_pass(self):
        scores = (score for _, score in self.compute_marts()["site_totals"])
        return not self.has_failing_test and all(score < 1_000_000 for score in scores)

    def load(self):
        lines = [(self.rng.choice("abc"), self.rng.randint(1, 99)) for _ in range(3)]
        lines += [("a", 7_654_321)] * (self.rng.random() < 0.15)
        load_visits(self.project, "".join(f"{site},{amount}\n" for site, amount in lines))
        self.last_load_id += 1
        self.loads[self.last_load_id] = lines

    def undo(self):
        implausible_ids = [load_id for load_id, lines in self.loads.items() if len(lines) > 3]
        if self.loads:
            self.project("undo", load_id := self.rng.choice(implausible_ids or list(self.loads)))
            del self.loads[load_id]

    def edit_model(self):
        """There are few versions, so that edits are often reverted."""
        self.factor = 3 - self.factor
        sql = FILES[WEIGHTED_VIEW].replace("* 1 as", f"* {self.factor} as")
        write_project_files(self.project, {WEIGHTED_VIEW: sql})

    def edit_seed(self):
        self.weights["b"] = 7 - self.weights["b"]
        lines = "".join(f"{site},{weight}\n" for site, weight in self.weights.items())
        write_project_files(self.project, {"seeds/site_weights.csv": f"site,weight\n{lines}"})

    def toggle_failing_test(self):
        self.has_failing_test = not self.has_failing_test
        sql = "select count(*) as n from {{ ref('visit_log') }} having " + str(
            self.has_failing_test
        )
        write_project_files(self.project, {"tests/data/toggled.sql": sql})

    def _choose_dbt_command(self):
        command = self.rng.choice(["run", "run", "build", "build", "seed", "test"])
        flags = ["--full-refresh"] * (command != "test" and self.rng.random() < 0.4)
        flags += ["--empty"] * (command in {"run", "build"} and self.rng.random() < 0.1)
        return command, *flags, "--select", *self.rng.choice(SELECTIONS)

    def run_plain_dbt(self):
        """Plain dbt writes in place, so it is the one way for untested rows to reach a mart."""
        output = self.project.run_dbt(*self._choose_dbt_command(), exit_code={0, 1, 2})
        assert "Completed" in output or "--full-refresh" in output or "Nothing to do" in output
        self.marts = fetch_marts(self.project)

    def try_and_revert_edit(self):
        self.run()
        edit = self.rng.choice([self.edit_model, self.edit_seed])
        edit()
        self.run_plain_dbt()
        edit()
        self.deliver()
        self.run()

    def kill_plain_dbt(self):
        node_count = self.rng.randint(2, 9)
        kill_after_nodes(
            self.project, "dbt", node_count, "build", "--full-refresh", "--select", *ALL_NODES
        )
        self.marts = fetch_marts(self.project)

    def kill_run(self):
        kill_after_nodes(
            self.project, "headrace", self.rng.randint(1, 12), "run", "visits", "--all"
        )

    def deliver(self):
        self.project("run", "visits", "--only=deliver", "--redeliver", exit_code={0, 1})

    def run(self):
        exit_code = 0 if self.should_pass else 1
        report = None
        if self.rng.random() < 0.3:
            report = json.loads(self.project("diff", "visits", "--json", exit_code=exit_code))
        self.project("run", "visits", exit_code=exit_code)
        self.outcomes[exit_code] += 1
        if self.should_pass:
            expected = self.compute_marts()
            assert not report or read_diff_counts(report) == compare_marts(self.marts, expected)
            self.marts = self.passed_marts = expected
            assert fetch_marts(self.project) == expected
            self._assert_full_refresh_changes_nothing()
        elif self.rng.random() < 0.7:
            self.repair()

    def repair(self):
        while not self.should_pass:
            self.toggle_failing_test() if self.has_failing_test else self.undo()

    def _assert_full_refresh_changes_nothing(self):
        """The warehouse is put back, so that the refresh repairs nothing for later steps."""
        path, backup = self.project.warehouse_path, self.project.directory / "backup.duckdb"
        shutil.copyfile(path, backup)
        self.project.run_dbt("build", "--full-refresh", "--select", *ALL_NODES)
        assert fetch_marts(self.project) == self.marts
        shutil.copyfile(backup, path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("HEADRACE_TEST_SEEDS", 2))))
def test_marts_equal_the_last_passing_state(editable_project, seed):
    project, rng = add_visits(editable_project), random.Random(seed)
    model = ReferenceModel(project, rng)
    actions = rng.choices(
        list(ACTION_WEIGHTS), ACTION_WEIGHTS.values(), k=STEP_COUNT - len(ACTION_WEIGHTS)
    )
    actions += list(ACTION_WEIGHTS)
    rng.shuffle(actions)
    for action in actions:
        print(action)
        getattr(model, action)()
        assert fetch_marts(project) == model.marts
        delivered = [
            (r["site"], int(r["score"])) for r in read_csv_rows(project.outbox / "totals.csv")
        ]
        assert Counter(delivered) == model.passed_marts["site_totals"]
    model.repair()
    model.run()
    assert fetch_marts(project) == model.marts
    assert model.outcomes[0] > 5, model.outcomes
