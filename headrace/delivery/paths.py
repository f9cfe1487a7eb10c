"""Keeps this machine's paths out of the pages that are shared: the report and the docs site."""

import re
from pathlib import Path

from headrace.project import Project

# The directories of a path, after a delimiter or a scheme for local files. `top` is the first.
DIRECTORIES = re.compile(
    r"""(?:(?<![^\s"'`(\[=,])|(?<=file://)|(?<=sqlite:///))"""
    r"""(?P<top>/[\w.-]+|[A-Za-z]:)[/\\](?:[^/\\"'`\n,:;]*[^\s/\\"'`,:;][/\\])*"""
)


def get_base_name(location: str) -> str:
    return re.split(r"[/\\]", location.rstrip("/"))[-1]


def strip_project_paths(text: str, project: Project) -> str:
    """Make the paths in the project and in its data directory relative."""
    for directory, name in ((project.data_directory, "data"), (project.root, ".")):
        if directory.name and str(directory) in text:
            text = re.sub(rf"(?<![\w.-]){re.escape(str(directory))}(?![\w.-])", name, text)
    return text


def redact_paths(message: str, project: Project) -> str:
    """Also cut any other path to its file name. A value such as /cart/checkout is not a path."""
    return DIRECTORIES.sub(
        lambda match: "" if Path(match["top"]).exists() else match[0],
        strip_project_paths(message, project),
    )
