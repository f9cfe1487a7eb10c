"""A team's own pipeline, made by `add`, with each kind of model on top of it."""

import signal
import sys
from collections import Counter

VISITS_HEADER = "site,amount\n"
WEIGHTED_VIEW = "models/intermediate/visits/weighted_visits.sql"
FILES = {
    "seeds/site_weights.csv": "site,weight\na,1\nb,2\nc,3\n",
    WEIGHTED_VIEW: """
        select load_id, row_number, site, amount * weight * 1 as score
        from {{ ref('stg_visits__visits') }} inner join {{ ref('site_weights') }} using (site)
    """,
    # An ordinary incremental model, which knows nothing of undo.
    "models/visit_scores.sql": """
        {{ config(materialized='incremental') }}
        select * from {{ ref('weighted_visits') }}
        {% if is_incremental() %}
            where load_id > (select coalesce(max(load_id), 0) from {{ this }})
        {% endif %}
    """,
    # As docs/models.md describes it.
    "models/visit_log.sql": """
        {{ config(
            materialized='incremental',
            meta={'follows_ledger': true},
            pre_hook='{{ delete_inactive_loads() }}'
        ) }}
        select * from {{ ref('weighted_visits') }}
        {% if is_incremental() %}where load_id not in (select load_id from {{ this }}){% endif %}
    """,
    "models/site_totals.sql": """
        select site, cast(sum(score) as int64) as score from {{ ref('visit_scores') }} group by site
    """,
    "models/visits.yml": """
models:
  - name: site_totals
    config: {meta: {charts: [{title: Scores, x: site, y: score}]}}
    data_tests:
      - unique_key: {arguments: {columns: [site]}}
      - expression_is_true: {name: scores_are_plausible, arguments: {condition: score < 1000000}}
  - name: visit_scores
    data_tests:
      - unique_key: {arguments: {columns: [load_id, row_number]}}
exposures:
  - name: totals
    type: application
    owner: {name: Team}
    depends_on: [ref('site_totals')]
    config: {meta: {file_name: totals.csv, recipients_env: HEADRACE_MAIL_TO}}
""",
}
MARTS = ["site_totals", "visit_scores", "visit_log"]
# A load that makes `scores_are_plausible` fail.
IMPLAUSIBLE_LINE = "a,7654321\n"

KILL_SCRIPT = """
import os, signal, sys
from dbt.cli.main import dbtRunner
from headrace.cli import main

program, remaining = sys.argv.pop(1), [int(sys.argv.pop(1))]

def count_node(event):
    remaining[0] -= event.info.name == "NodeFinished"
    if not remaining[0]:
        os.kill(os.getpid(), signal.SIGKILL)

initialize = dbtRunner.__init__
dbtRunner.__init__ = lambda self, manifest=None, _=None: initialize(self, manifest, [count_node])
main() if program == "headrace" else dbtRunner().invoke(sys.argv[1:])
"""


def write_project_files(project, files):
    for name, text in files.items():
        path = project.project_root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def add_visits(project, files=FILES):
    """Load 1 gives site a a score of 10, and site b one of 40."""
    project("add", "visits", project.write_file("first.csv", VISITS_HEADER + "a,10\nb,20\n"))
    write_project_files(project, files)
    return project


def load_visits(project, lines, *arguments):
    name = f"visits_{len(list(project.directory.glob('visits_*')))}.csv"
    return project.load_file("visits.visits", name, VISITS_HEADER + lines, "--again", *arguments)


def fetch_marts(project, names=MARTS):
    return {name: Counter(project.fetch_all(f"from marts.{name}")) for name in names}


def fetch_totals(project):
    return dict(project.fetch_all("from marts.site_totals"))


def kill_after_nodes(project, program, node_count, *arguments):
    """Run `headrace` or `dbt`, and kill it once dbt has finished `node_count` nodes."""
    command = sys.executable, "-c", KILL_SCRIPT, program, node_count, *arguments
    project.run_command(*command, exit_code=-signal.SIGKILL)


def compare_marts(before, after):
    """Return the rows (added, removed, changed) of each mart that differs, computed in Python."""
    key_lengths, counts = {"site_totals": 1, "visit_scores": 2, "visit_log": None}, {}
    for name in (name for name in MARTS if before[name] != after[name]):
        removed, added = (
            Counter(row[: key_lengths[name]] for row in rows.elements())
            for rows in (before[name] - after[name], after[name] - before[name])
        )
        counts[name] = (
            (added - removed).total(),
            (removed - added).total(),
            (added & removed).total(),
        )
    return counts


def read_diff_counts(report):
    return {
        mart["name"]: tuple(
            mart["changes"][f"rows_{kind}"] for kind in ("added", "removed", "changed")
        )
        for mart in report["marts"]
        if mart["name"] in MARTS
    }
