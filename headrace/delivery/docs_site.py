"""Adapts dbt's docs site for sharing: it links to the report, and holds no absolute path."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from headrace.dbt.graph import Graph
from headrace.delivery.paths import get_base_name, strip_project_paths
from headrace.project import Project
from loaders.errors import HeadraceError
from loaders.urls import get_scheme, redact_url

# dbt's own paths, and the keys of `meta` that hold a path or a URL.
LOCATION_KEYS = {"root_path", "compiled_path", "build_path", "origin", "destination"}
REPORT_LINK = (
    '<a href="index.html" class="btn btn-primary btn-sm text-white" '
    'style="position: fixed; right: 96px; bottom: 32px; z-index: 1">Open the report</a>'
)


def adapt_docs_page(html: str, project: Project, graph: Graph) -> str:
    for name in ("manifest", "catalog"):
        if not (match := re.search(rf'\b{name}:\s*(?=\{{"metadata")', html)):
            raise HeadraceError(f"dbt's docs site has no inline {name}, so its paths would show.")
        document, end = json.JSONDecoder().raw_decode(html, match.end())
        for exposure in document.get("exposures", {}).values():
            # The pipeline's section of the report links to the current file.
            if (delivery := graph.deliveries.get(exposure["name"])) and not exposure["url"]:
                pipeline = graph.models[delivery.model_id].pipelines[0]
                exposure["url"] = f"index.html#{quote(pipeline)}"
        # With no "<" left, no description can close the script element.
        text = json.dumps(_redact_strings(document, project)).replace("<", "\\u003c")
        html = html[: match.end()] + text + html[end:]
    head, _, tail = html.rpartition("</body>")
    return f"{head}{REPORT_LINK}</body>{tail}"


def _redact_strings(value: Any, project: Project, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _redact_strings(item, project, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_redact_strings(item, project, key) for item in value]
    if not isinstance(value, str):
        return value
    value = strip_project_paths(value, project)
    if key not in LOCATION_KEYS:
        return value
    is_local = Path(value).is_absolute() or get_scheme(value) in {"sqlite", "file"}
    return get_base_name(value) if is_local else redact_url(value)
