"""Turns the declarations of a pipeline's elements into the data that the page draws."""

import re
from collections import Counter
from datetime import date

from headrace.dbt.graph import ModelNode
from headrace.dbt.report_meta import CardConfig, ElementConfig, MeasureConfig, TableConfig
from headrace.report.elements.batch import Element, Plan, run_plans
from headrace.report.elements.card import query_card
from headrace.report.elements.ranking import query_ranking
from headrace.report.elements.series import query_series
from headrace.report.elements.sql import Scope
from headrace.report.elements.table import query_table
from loaders.warehouses.base import Warehouse

# In the order of a section.
KINDS = ("card", "series", "ranking", "table")


def query_elements(
    warehouse: Warehouse,
    models: dict[str, ModelNode],
    related_models: dict[str, ModelNode],
    loaded_on: date | None,
    built_revision: int,
) -> list[Element]:
    """`models` are by dbt's unique id, and `related_models` by name."""
    headers, plans, id_counts = [], [], Counter()
    for model_id, model in models.items():
        for config in model.report_elements:
            scope = Scope(warehouse, model, related_models, config.where, loaded_on, built_revision)
            kind, plan = _create_plan(scope, config)
            # It names the element's selection in the URL.
            element_id = f"{model.name}.{re.sub(r'\W+', '-', str(config.title).lower())}"
            id_counts[element_id] += 1
            if id_counts[element_id] > 1:
                element_id += f".{id_counts[element_id]}"
            header: Element = {"kind": kind, "id": element_id, "title": str(config.title)}
            header |= {"model": model.name, "model_id": model_id, "loaded_on": loaded_on}
            header |= {"note": config.note, "position": config.position}
            header["has_condition"] = bool(config.where)
            if isinstance(config, MeasureConfig):
                header |= {key: getattr(config, key) for key in ("format", "decimals", "unit")}
            headers.append(header)
            plans.append(plan)
    results = zip(headers, run_plans(warehouse, plans), strict=True)
    elements = [header | result for header, result in results]
    return sorted(elements, key=lambda e: (KINDS.index(e["kind"]), e["position"] or float("inf")))


def _create_plan(scope: Scope, config: ElementConfig) -> tuple[str, Plan[Element]]:
    if isinstance(config, CardConfig):
        return "card", query_card(scope, config)
    if isinstance(config, TableConfig):
        return "table", query_table(scope, config)
    if config.type == "bar":
        return "ranking", query_ranking(scope, config)
    return "series", query_series(scope, config)
