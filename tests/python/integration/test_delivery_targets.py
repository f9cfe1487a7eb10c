"""Which target delivers, and when a file or email is written again."""

import stat

import pytest
from support.harness import SALES_HEADER, make_sales_lines
from support.team_project import add_visits, load_visits, write_project_files

pytestmark = pytest.mark.slow


def test_only_the_delivery_target_delivers(headrace, smtp):
    headrace.env |= smtp.settings
    headrace.load_sales("a.csv", make_sales_lines("a"))
    headrace("run", "sales")
    report = headrace.data_directory / "report/index.html"
    production_report = report.read_bytes()

    headrace.env |= {"DBT_TARGET": "dev", "HR_LAKE_URL": str(headrace.directory / "lake")}
    headrace.add_to_inbox("sales/orders/b.csv", SALES_HEADER + make_sales_lines("b", 3))
    headrace.add_to_inbox("sales/orders/bad.csv", SALES_HEADER + "a,P,two,1\n")
    output = headrace("run", "sales", exit_code=1)
    assert "Nothing was sent, since the delivery target is duckdb" in output
    assert len(list(headrace.outbox.glob("dev/sales_*.csv"))) == 1
    assert (headrace.sum_delivered_items(), len(smtp.messages)) == (78, 1)
    assert report.read_bytes() == production_report

    headrace.env["HEADRACE_DELIVERY_TARGET"] = "dve"
    assert "cannot be dve" in headrace("run", "sales", exit_code=2)
    headrace.env["HEADRACE_DELIVERY_TARGET"] = "dev"
    headrace("run", "sales", exit_code=1)
    assert (headrace.sum_delivered_items(), len(smtp.get_messages_to("tickets"))) == (6, 2)


def test_redeliver_rewrites_the_file_and_a_mode_is_kept(headrace):
    headrace.load_sales("a.csv", make_sales_lines("a"))
    headrace("run", "sales")
    (file,) = headrace.outbox.glob("sales_*.csv")
    file.unlink()
    assert headrace("run", "sales") == "Nothing new.\n"
    assert "emailed" not in headrace("run", "sales", "--redeliver")
    assert headrace.sum_delivered_items() == 78

    paths = [file, headrace.data_directory / "report/index.html"]
    for path in paths:
        path.chmod(0o600)
    headrace.load_sales("b.csv", make_sales_lines("b"))
    headrace("run", "sales")
    paths.append(max(headrace.outbox.glob("archive/*"), key=lambda path: path.stat().st_size))
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600] * 3


@pytest.mark.parametrize("pipeline", ["sales", "visits"])
def test_a_mart_on_two_pipelines_is_emailed_by_a_run_of_either(editable_project, pipeline):
    project = add_visits(editable_project)
    joined = """
        select site, score + (select coalesce(sum(total_items), 0) from {{ ref('sales_daily') }}) as score
        from {{ ref('visit_scores') }}
    """
    write_project_files(project, {"models/site_totals.sql": joined})
    project("run", pipeline)
    load_visits(project, "c,1\n") if pipeline == "visits" else project.load_sales(
        "a.csv", "a,P,1,1\n"
    )
    project("run", pipeline)
    assert len(list(project.outbox.glob("totals_*.eml"))) == 2
