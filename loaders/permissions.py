"""Gives a new file the permissions of the one that it replaces."""

import shutil
from contextlib import suppress
from pathlib import Path


def copy_permissions(origin: Path, destination: Path) -> None:
    with suppress(PermissionError):  # Only a member of the group may assign it.
        shutil.chown(destination, group=origin.stat().st_gid)
    shutil.copymode(origin, destination)
