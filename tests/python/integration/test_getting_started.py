"""The commands of the README and the tutorials, run as they are written."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.harness import ROOT, Headrace, read_csv_rows, skip_unless


def read_shell_blocks(page, heading=""):
    text = (ROOT / page).read_text().partition(heading)[2] if heading else (ROOT / page).read_text()
    return re.findall(r"(?s)```sh\n(.*?)```", text)


@pytest.mark.slow
def test_tutorial_commands_produce_the_documented_results(empty_project):
    headrace = Headrace(empty_project.project_root, empty_project.project_root)
    blocks = read_shell_blocks("docs/tutorial.md") + read_shell_blocks("docs/querying.md")[1:]
    output = headrace.run_command("bash", "-ec", "".join(blocks))
    assert re.search(r"visits.csv +NULL +3 +5.25", output)
    assert "branch,visits,paid\nNorth,2,15\nSouth,1,5.25\n" in output
    assert (headrace.outbox / "branch_takings.csv").read_text().endswith("South,2,10.5\n")
    assert (
        '"title":"Takings by branch"' in (headrace.data_directory / "report/index.html").read_text()
    )
    assert headrace.fetch_active_rows("visits_visits", "member_no")[0] == ("0041",)


@pytest.mark.slow
def test_database_tutorial_commands_produce_the_documented_results(editable_project):
    headrace = Headrace(editable_project.project_root, editable_project.project_root)
    script = "".join(read_shell_blocks("docs/tutorial-database.md"))
    output = headrace.run_command("bash", "-ec", script)
    assert "country,orders,revenue\nGB,1,20.5\nSE,1,12.25\n" in output
    assert "shop.orders: 1 row and 1 delete" in output
    assert (headrace.outbox / "shop_revenue.csv").read_text().endswith("revenue\nGB,2,25.5\n")
    versions = read_csv_rows(headrace.project_root / "history.csv")
    assert sorted((row["id"], row["status"], bool(row["_valid_to"])) for row in versions) == [
        ("1", "paid", False),
        ("2", "new", True),
        ("2", "paid", False),
        ("3", "paid", True),
    ]


@pytest.mark.services
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_readme_install_commands_work_without_a_clone(tmp_path, origin):
    uv = os.environ.get("UV") or shutil.which("uv")
    skip_unless(uv, "uv")
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        subprocess.run([uv, "build", "-q", "--out-dir", tmp_path, ROOT], check=True)
        source = next(tmp_path.glob("*.whl")).as_uri()
    path = os.pathsep.join([str(tmp_path / "bin"), str(Path(uv).parent), os.environ["PATH"]])
    settings = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    headrace = Headrace(
        tmp_path / "my-project",
        tmp_path,
        settings | {"PATH": path, "SOURCE": source, "HEADRACE_DATA": ""},
    )
    script = read_shell_blocks("README.md", "## Install it without a clone")[0]
    output = headrace.run_command(
        "bash", "-ec", script + "dbt test -s movies; command -v headrace dbt"
    )
    assert (
        output.count("delivered ") == 5 and f"{tmp_path}/bin/headrace\n{tmp_path}/bin/dbt" in output
    )
    assert (headrace.data_directory / "report/index.html").exists()
    if origin == "wheel":
        check_own_project(Headrace(tmp_path / "acme", tmp_path, headrace.env))


def check_own_project(headrace):
    """The README's second way in, by the installed command, and then a renamed project's first mart."""
    (headrace.project_root / "orders.csv").write_text("shop,amount\nNorth,1.25\nNorth,2.5\n")
    (headrace.project_root / "shops.csv").write_text("shop,town\nNorth,Leeds\n")
    script = read_shell_blocks("README.md", "**Start a project of your own")[0]
    script += """
        sed -i 's/^name: headrace/name: acme/; s/^  headrace:/  acme:/' dbt_project.yml
        headrace add shop ../shops.csv --table shops
        mkdir -p models/marts/shop
        echo "select town, sum(amount) as amount, count(*) as orders from {{ ref('stg_shop__orders') }}
            join {{ ref('stg_shop__shops') }} using (shop) group by town" > models/marts/shop/towns.sql
        headrace run 2>&1 | sed -n '/^models:/,/^$/p' > models/marts/shop/_towns.yml
        headrace run
        headrace query 'select * from marts.towns'
        headrace query 'select table_name from information_schema.tables' --format csv > tables.csv
        ! grep -rIiwE 'sales|covid|movies|clicks|hr' . --exclude-dir=.cache --exclude-dir=report"""
    output = headrace.run_command("bash", "-ec", script)
    assert output.endswith("town   amount  orders\nLeeds    3.75       2\n1 row\n")
    tables = {row["table_name"] for row in read_csv_rows(headrace.directory / "tables.csv")}
    assert {name for name in tables if "_" in name} == {
        "shop_orders", "shop_shops", "stg_shop__orders", "stg_shop__shops", "stg_ledger__loads"
    }  # fmt: skip


def test_relative_links_in_the_docs_resolve():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / name).exists(), (page, name)
            if anchor:
                assert (
                    f"# {anchor.replace('-', ' ')}\n" in (page.parent / name).read_text().lower()
                ), (page, anchor)
