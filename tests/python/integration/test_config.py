"""A mistake in a project's YAML is an error that names the file, the key and a valid choice."""

import pytest

SOURCES, MODELS = "models/staging/sales/_sources.yml", "models/marts/sales/_models.yml"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("not_null", "not_nul", "unknown key not_nul. The nearest valid key is not_null."),
        ("not_null: true", "not_null: sometimes", 'meta.not_null cannot be "sometimes": use true or false'),
        ("aliases: [sales]", "aliases: sales", 'meta.aliases cannot be "sales": use a list'),
        ("mode: append", "mdoe: append", "unknown key mdoe. The nearest valid key is mode."),
        ("mode: append", "mode: upsert", 'use "append" or "replace" or "merge"'),
        ("mode: append", "mode: merge", "lacks the key `key`"),
        ("one_of: [[item_cost, line_total]]", "one_of: [item_cost]", "a list of lists"),
        ("[item_cost, line_total]", "[item_cots]", "The nearest column is item_cost."),
        ("one_of: [[item_cost, line_total]]", "date_order: dmy", "nearest valid key is reader.date_order."),
        ("one_of: [[item_cost, line_total]]", "reader: {seperator: x}", "nearest valid key is separator."),
        ("one_of: [[item_cost, line_total]]", "reader: {encoding: hex}", 'encoding cannot be "hex"'),
        ("data_type: timestamp", "data_type: datetime", "column sold_at: data_type must be one of"),
    ],
)  # fmt: skip
def test_a_source_mistake_is_named(editable_project, old, new, expected):
    editable_project.edit_project_file(SOURCES, old, new)
    output = editable_project("status", exit_code=1)
    assert output.startswith(f"{SOURCES}: sales.orders") and expected in output


def test_delivery_and_chart_mistakes_are_named_and_other_tools_keys_are_allowed(editable_project):
    project = editable_project
    project.edit_project_file(
        SOURCES, "mode: append", "mode: append\n            model: x\n            owner: y"
    )
    project.edit_project_file(SOURCES, "optional: true}", "optional: true, contains_pii: false}")
    project.edit_project_file(
        MODELS, "        format: csv", "        format: csv\n        slack: data"
    )
    for old, new, expected in [
        (
            "recipients_env: HEADRACE_MAIL_TO",
            "recipients: boss@example.com",
            "meta.recipients cannot be",
        ),
        ("x: sold_on", "x: sold_on, agregate: max", "nearest valid key is aggregate."),
    ]:
        project.edit_project_file(MODELS, old, new)
        output = project("run", "sales", exit_code=1)
        assert f"{MODELS}: sales_" in output and expected in output
        project.edit_project_file(MODELS, new, old)
    project("run", "sales")


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("encoding=hex", 'encoding cannot be "hex"'),
        ("max_bad_rows=-1", "use a whole number from 0"),
        ("item_cuont=Menge", "nearest valid key is item_count."),
        ("max_removed_share=50", "a number from 0 to 1"),
    ],
)
def test_a_bad_override_is_a_usage_error(headrace, override, expected):
    assert expected in headrace("load", "sales.orders", "a.csv", f"--set={override}", exit_code=2)
