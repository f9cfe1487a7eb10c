"""Each pipeline's elements, queried again only when its published rows or its YAML change."""

import msgspec

from headrace.build.store import BuildStore
from headrace.dbt.graph import Graph
from headrace.delivery.paths import redact_paths
from headrace.project import STANDALONE_PIPELINE, Project
from headrace.report.budget import encode_element
from headrace.summary import Summary
from loaders.digest import compute_digest


class Section(msgspec.Struct):
    digest: str
    # Kept as JSON, so that a refresh does not decode the sections that it leaves unchanged.
    elements: list[msgspec.Raw]
    is_sample: bool
    has_errors: bool


def refresh_section(
    project: Project,
    graph: Graph,
    builds: BuildStore,
    summary: Summary,
    pipeline: str,
    cached: Section | None,
) -> Section | None:
    """Only tested rows are shown. Where there are others, the cached section stays."""
    ledger = builds.ledger
    models = {
        model_id: model
        for model_id, model in graph.models.items()
        if model.report_elements and model.pipelines[:1] == [pipeline]
        if pipeline == STANDALONE_PIPELINE
        or ledger.get_pipeline_summary(*model.pipelines).active_load_count
    }
    if not models:
        return None
    group = graph.pipelines[pipeline].group
    declarations = [(model.path, model.report_elements) for model in models.values()]
    digest = compute_digest(builds.get_published_ids(group), declarations)
    is_repeat = bool(cached and cached.digest == digest)
    # After a failed edit, the declarations may not fit the published tables.
    if cached and ((is_repeat and not cached.has_errors) or not builds.is_current(pipeline, graph)):
        return cached
    if not all(builds.is_tested(model, graph) for model in models.values()):
        return cached

    from headrace.report.elements.factory import query_elements

    sources = ledger.get_pipeline_summary(*group).sources
    loaded_on = max((s.last_loaded_at.date() for s in sources if s.last_loaded_at), default=None)
    related_models = {
        model.name: model
        for model in graph.models.values()
        if set(model.pipelines) & set(group) and builds.is_tested(model, graph)
    }
    revision = max((build.revision for build in builds.get_published(group)), default=0)
    elements = query_elements(ledger.warehouse, models, related_models, loaded_on, revision)
    failed = [element for element in elements if "error" in element]
    for element in failed:
        if not is_repeat:
            text = f'the report cannot show "{element["title"]}" of {element["model"]}'
            summary.record_failure([pipeline], f"{text}: {element['error']}")
        element["error"] = redact_paths(element["error"], project)
    is_sample = any(builds.has_samples(model, graph) for model in models.values())
    return Section(digest, list(map(encode_element, elements)), is_sample, bool(failed))
