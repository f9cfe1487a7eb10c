"""The commands. Each imports what it needs, so that all of them start quickly."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from headrace.cli import console
from headrace.orchestration.steps import Step
from loaders.config.write_mode import WriteMode
from loaders.errors import InputNotFoundError, UsageError
from loaders.formatting import format_count

if TYPE_CHECKING:
    from headrace.project import Project

app = typer.Typer(
    description="Load files, tables and messages; build and test the dbt models; deliver the results.",
    epilog="Exit code 0: all done. 1: something was refused or failed. 2: wrong usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


Target = Annotated[
    str | None,
    Option(
        "--target",
        "-t",
        metavar="NAME",
        description="duckdb, dev or bigquery. Default: DBT_TARGET, or duckdb.",
    ),
]
Pipelines = Annotated[
    list[str] | None, Argument(metavar="[PIPELINE]...", description="Default: all.")
]
Overrides = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        description="A reader option, such as date_order=dmy, or COLUMN=HEADER.",
    ),
]
AsJson = Annotated[bool, Option("--json", description="Print JSON.")]
Confirmation = Annotated[
    bool, Option("--yes", description="Do it. By default, only show what it would do.")
]


def _parse_overrides(pairs: list[str] | None) -> dict[str, str]:
    if any("=" not in pair for pair in pairs or []):
        raise UsageError("--set takes KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs or [])


def _open_project(target_name: str | None) -> Project:
    from headrace.project import find_project_root, open_project
    from headrace.scaffold.template import check_project_is_current

    root = find_project_root()
    check_project_is_current(root)
    return open_project(root, target_name, console.print_error)


@app.command()
def run(
    pipelines: Pipelines = None,
    samples: Annotated[
        bool, Option("--samples", description="Load samples/ into pipelines with no data.")
    ] = False,
    rebuild_all: Annotated[
        bool, Option("--all", description="Rebuild in full and test all history.")
    ] = False,
    fresh: Annotated[
        bool, Option("--fresh", description="Start an empty target without the local history.")
    ] = False,
    only: Annotated[Step | None, Option(description="Do one step, as a scheduler's task.")] = None,
    redeliver: Annotated[
        bool, Option("--redeliver", description="Write the current deliveries' files again.")
    ] = False,
    target: Target = None,
) -> None:
    """Load what is new, build and test what changed, publish it, and deliver."""
    from headrace.cli.output import collect_summary
    from headrace.dbt.runner import DbtRunner
    from headrace.orchestration.load_step import ScanPolicy
    from headrace.orchestration.runner import Runner, RunOptions

    options = RunOptions((only,) if only else tuple(Step), samples, rebuild_all, fresh, redeliver)
    with collect_summary() as summary:
        project = _open_project(target)
        selected = project.select_pipelines(pipelines)
        Runner(project, selected, options, summary, DbtRunner(), ScanPolicy()).run_pipelines()


@app.command()
def diff(pipelines: Pipelines = None, as_json: AsJson = False, target: Target = None) -> None:
    """Show what the next `run` would change in each mart.

    It builds the pending loads and edits apart, and publishes and delivers nothing. It exits with 1
    if a test or model fails.
    """
    from headrace.cli.diff_output import print_diff, print_diff_json
    from headrace.orchestration.diff import preview_run

    project = _open_project(target)
    result = preview_run(project, project.select_pipelines(pipelines), console.track_progress)
    (print_diff_json if as_json else print_diff)(result)
    if result.failures:
        raise typer.Exit(1)


@app.command()
def load(
    source_name: Annotated[str, Argument(metavar="SOURCE", description="Such as sales.orders.")],
    locations: Annotated[
        list[str] | None,
        Argument(
            metavar="[WHERE]...",
            description="Files, directories, globs, URLs, a database URL or "
            "pubsub://PROJECT/SUBSCRIPTION. Default: the source's origin.",
        ),
    ] = None,
    deduplicate: Annotated[
        bool, Option("--deduplicate", description="Load only the rows that are not loaded yet.")
    ] = False,
    replace: Annotated[
        bool, Option("--replace", description="Supersede the load that the input corrects.")
    ] = False,
    replace_load_id: Annotated[
        int | None,
        Option("--replace-load", metavar="LOAD_ID", description="Supersede exactly that load."),
    ] = None,
    again: Annotated[
        bool, Option("--again", description="Add the input even if it repeats an earlier load.")
    ] = False,
    overrides: Overrides = None,
    target: Target = None,
) -> None:
    """Load inputs into a source's raw table. `run` then builds from them."""
    from headrace.cli.output import collect_summary
    from headrace.orchestration.load_step import LoadStep, ScanPolicy
    from loaders.load.options import LoadOptions

    if [again, deduplicate, replace].count(True) > 1:
        raise UsageError("Use only one of --deduplicate, --replace and --again.")
    if replace and replace_load_id is not None:
        raise UsageError("Use --replace or --replace-load, not both.")
    options = LoadOptions(again, deduplicate, replace, replace_load_id)
    with collect_summary() as summary:
        project = _open_project(target)
        source = project.get_source(source_name).apply_overrides(_parse_overrides(overrides))
        with project.open_ledger() as ledger:
            step = LoadStep(project, ledger, summary, ScanPolicy())
            step.load_locations(source, locations or [step.require_origin(source)], options)


@app.command()
def watch(pipelines: Pipelines = None, target: Target = None) -> None:
    """Keep running, and run for each file or message that arrives."""
    from headrace.cli.output import print_timestamped_summary
    from headrace.orchestration.watch import Watcher

    def print_start(names: list[str]) -> None:
        console.print_line(f"Watching {project.inbox} for {', '.join(names)}. Ctrl-C stops.")

    project = _open_project(target)
    watcher = Watcher(project, pipelines, console.track_progress, print_timestamped_summary)
    watcher.run_until_stopped(print_start)
    console.print_line("Stopped.")


@app.command()
def status(as_json: AsJson = False, target: Target = None) -> None:
    """Show loads, refusals, builds, deliveries and each source's size.

    It shows the latest of each, or with --json, all.
    """
    from headrace.build.store import BuildStore
    from headrace.cli.output import print_status
    from headrace.report.status import RECENT_COUNT, read_status
    from loaders.state.prune import fetch_storage

    project = _open_project(target)
    with project.open_ledger(read_only=True) as ledger:
        state = read_status(project, ledger, BuildStore(ledger), None if as_json else RECENT_COUNT)
        state["storage"] = [source.to_row() for source in fetch_storage(ledger)]
    (console.print_json if as_json else print_status)(state)


@app.command()
def undo(
    load_id: Annotated[int, Argument(metavar="LOAD_ID", description="From `headrace status`.")],
    target: Target = None,
) -> None:
    """Undo a load, and restore whatever it superseded."""
    from loaders.state.load import LoadStatus
    from loaders.state.undo import undo_load

    with _open_project(target).open_ledger() as ledger:
        changed = undo_load(ledger, load_id)
    for load in changed:
        if load.status is not LoadStatus.SUPERSEDED:
            verb = "restored" if load.is_active else "undone"
            rows = format_count(load.loaded_row_count, "row")
            console.print_line(f"{verb} load {load.load_id}: {load.label}, {rows}")
    console.print_line("`headrace run` will bring the marts and deliveries up to date.")


@app.command()
def erase(
    source_names: Annotated[
        list[str], Argument(metavar="SOURCE...", description="Such as sales.orders.")
    ],
    conditions: Annotated[
        list[str], Option("--where", metavar="COLUMN=VALUE", description="The subject's rows.")
    ],
    matches_case: Annotated[
        bool | None,
        Option(
            "--match-case/--ignore-case", description="Whether letter case tells subjects apart."
        ),
    ] = None,
    yes: Confirmation = False,
    target: Target = None,
) -> None:
    """Remove a subject's rows for good, and keep them out of later loads."""
    from headrace.cli.output import collect_summary
    from headrace.orchestration.erase import EraseOptions, erase_subject
    from loaders.state.subject import Subject

    column, separator, value = conditions[0].partition("=")
    if not separator or conditions[1:]:
        raise UsageError("Give --where once, as COLUMN=VALUE.")
    with collect_summary(is_preview=not yes) as summary:
        project = _open_project(target)
        sources = list(map(project.get_source, dict.fromkeys(source_names)))
        subject = Subject(sources, column.strip(), value, bool(matches_case))
        erase_subject(project, subject, EraseOptions(not yes, matches_case is False), summary)


@app.command()
def prune(
    retention_days: Annotated[
        float | None,
        Option(
            "--older-than",
            metavar="DAYS",
            description="How long a load has been inactive. Default: 30.",
        ),
    ] = None,
    yes: Confirmation = False,
    target: Target = None,
) -> None:
    """Free the rows of inactive loads, which `undo` can then no longer restore."""
    from headrace.cli.output import collect_summary
    from headrace.orchestration.prune import prune_loads
    from loaders.state.prune import DEFAULT_RETENTION_DAYS, MAX_RETENTION_DAYS

    days = DEFAULT_RETENTION_DAYS if retention_days is None else retention_days
    if not 0 <= days <= MAX_RETENTION_DAYS:
        raise UsageError(f"--older-than takes 0 to {MAX_RETENTION_DAYS:,} days.")
    with collect_summary(is_preview=not yes) as summary:
        prune_loads(_open_project(target), days, not yes, summary)


@app.command()
def query(
    sql: Annotated[
        str, Argument(metavar="SQL", description="One SELECT, or - to read it from standard input.")
    ],
    output_format: Annotated[
        Literal["table", "csv", "json"],
        Option("--format", description="A table shows the first 100 rows."),
    ] = "table",
    target: Target = None,
) -> None:
    """Run a read-only query. Name tables as raw.T, staging.T or marts.T on either target."""
    from headrace.cli.query_output import print_query

    print_query(_open_project(target), sys.stdin.read() if sql == "-" else sql, output_format)


@app.command()
def export(
    model: Annotated[str, Argument(metavar="MODEL", description="Such as sales_daily.")],
    destination: Annotated[
        str,
        Argument(
            metavar="DEST", description="A .csv or .parquet path or bucket URL, or a directory."
        ),
    ],
    target: Target = None,
) -> None:
    """Write a model as CSV or Parquet."""
    from headrace.delivery.export import export_model
    from headrace.summary import SAMPLE_LABEL

    result = export_model(_open_project(target), model, destination)
    text = f"exported {format_count(result.row_count, 'row')} to {result.destination}"
    console.print_line(text + SAMPLE_LABEL if result.is_sample else text)


@app.command()
def copy(
    origin: Annotated[
        str, Option("--from", metavar="TARGET", description="The target that has the history.")
    ],
    destination: Annotated[
        str, Option("--to", metavar="TARGET", description="The target to copy it to.")
    ],
) -> None:
    """Copy raw history, snapshots and the ledger to another target. It is resumable."""
    from headrace.orchestration.copy import copy_to_target

    if origin == destination:
        raise UsageError("--from and --to must differ.")
    with console.track_progress() as update:
        loads, notes = copy_to_target(
            _open_project(origin), destination, lambda *counts: update("Copying loads", *counts)
        )
    rows = format_count(sum(load.loaded_row_count for load in loads), "row")
    console.print_line(
        f"copied {format_count(len(loads), 'load')} with {rows} from {origin} to {destination}"
    )
    for note in notes:
        console.print_line(note)
    console.print_line(f"`headrace run --target {destination}` will build the marts there.")


@app.command()
def profile(
    location: Annotated[
        str,
        Argument(
            metavar="FILE|MODEL",
            description="A file, a URL, a database URL with --set table=NAME, or a model.",
        ),
    ],
    as_json: AsJson = False,
    overrides: Overrides = None,
    target: Target = None,
) -> None:
    """Describe each column of a file or a model.

    It gives the likely type, gaps, range, top values and a histogram, over all the rows.
    """
    import tempfile
    from dataclasses import asdict

    from headrace.cli.output import print_profile
    from headrace.scaffold.profile import profile_input
    from loaders.config.sources import Source

    source = Source().apply_overrides(_parse_overrides(overrides))
    try:
        with tempfile.TemporaryDirectory() as temp_directory:
            result = profile_input(location, source, Path(temp_directory))
    except InputNotFoundError:
        from headrace.project import search_project_root
        from headrace.scaffold.profile_model import MODEL_NAME, profile_model

        if not (MODEL_NAME.fullmatch(location) and search_project_root()):
            raise
        result = profile_model(_open_project(target), location)
    if as_json:
        console.print_json(asdict(result))
    else:
        print_profile(result)


@app.command()
def add(
    name: Annotated[
        str, Argument(metavar="NAME", description="The pipeline's name, such as visits.")
    ],
    location: Annotated[
        str | None,
        Argument(
            metavar="[FILE]",
            description="A file, a URL or a database URL. Default: the pipeline's database.",
        ),
    ] = None,
    tables: Annotated[
        list[str] | None,
        Option(
            "--table",
            metavar="NAME",
            description="A database's table to add (default: all), or the name for the file's.",
        ),
    ] = None,
    mode: Annotated[
        WriteMode | None,
        Option(description="Default: files append; tables sync, or with no key, replace."),
    ] = None,
    key: Annotated[
        list[str] | None,
        Option("--key", metavar="COLUMN", description="A column that identifies a row."),
    ] = None,
    yes: Annotated[
        bool, Option("--yes", description="Declare new columns without asking.")
    ] = False,
    overrides: Overrides = None,
    target: Target = None,
) -> None:
    """Make a pipeline from a file or a database, or add to one.

    It writes a source, a staging model and tests for each table, and then loads it. For a table
    that is already declared, it offers to declare its new columns.
    """
    from headrace.cli.output import collect_summary
    from headrace.scaffold.add import add_pipeline
    from headrace.scaffold.add_request import AddRequest

    with collect_summary() as summary:
        request = AddRequest(
            _open_project(target),
            name,
            tables or [],
            mode,
            key or [],
            _parse_overrides(overrides),
            summary,
            lambda question: yes or console.confirm(question),
        )
        add_pipeline(request, location)


@app.command()
def docs(target: Target = None) -> None:
    """Write dbt's docs site as one file, report/docs.html."""
    from headrace.delivery.export import export_docs_site

    console.print_line(f"wrote {export_docs_site(_open_project(target))}")


@app.command()
def init(
    directory: Annotated[Path, Argument(metavar="DIR", description="Where to write it.")],
    is_empty: Annotated[bool, Option("--empty", description="Write no built-in pipeline.")] = False,
    first_names: Annotated[
        list[str] | None,
        Option("--pipeline", metavar="NAME...", description="Write only these built-in pipelines."),
    ] = None,
    # An option takes one value, so the names after the first arrive as arguments.
    other_names: Annotated[list[str] | None, Argument(hidden=True, metavar="NAME")] = None,
) -> None:
    """Write an editable project, by default with every built-in pipeline."""
    from headrace.scaffold.template import write_project

    if is_empty and first_names:
        raise UsageError("Use --empty or --pipeline, not both.")
    if other_names and not first_names:
        raise UsageError("init takes one DIR. To name pipelines, use --pipeline NAME...")
    names = [*(first_names or []), *(other_names or [])]
    write_project(directory, names if names or is_empty else None)
    command = "add NAME FILE" if is_empty else "run --samples"
    console.print_line(f"Wrote a project to {directory}. Go there and try `headrace {command}`.")


@app.command()
def upgrade(target: Target = None) -> None:
    """Bring a project from an earlier `init` up to this release.

    It refreshes the files that you have not edited, and shows the difference for those you have.
    """
    from headrace.cli.output import print_upgrade
    from headrace.project import find_project_root
    from headrace.scaffold.upgrade import upgrade_project

    print_upgrade(upgrade_project(find_project_root()))
    with _open_project(target).open_ledger():  # Opening it applies the migrations.
        console.print_line("The project and the warehouse are up to date.")
